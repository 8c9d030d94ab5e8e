//! Fills one bin, again and again taking an item that is worth much for its room and leaves the bin nearly full.

use std::cmp::Reverse;

use multiversion::multiversion;
use multiversion::target::match_target;

use crate::problem::{Bin, LANES, LimitCount, Load, MOST_AXES, Packing};
use crate::simd::{self, Leaders, Offer, Scores, Space};
use crate::tuning::FREE_RESOURCE_WEIGHT;

/// What an item is worth to a fill.
#[derive(Clone, Copy)]
pub struct Merit {
    /// Scales how much its fit counts.
    pub priority: f32,
    pub value: f32,
}

/// Items of one class, side by side for vector instructions.
struct Batch {
    class: u32,
    items: [u32; LANES],
    offer: Offer,
}

pub struct Filler<'a> {
    packing: &'a Packing<'a>,
    pub left: Vec<u32>,
    merits: Vec<Merit>,
    batches: Vec<Batch>,
    /// One block for each axis of each batch.
    sizes: Vec<Scores>,
    /// For each item, its batch and lane as one index.
    place_of: Vec<usize>,
    /// How many items the batches were made with, and how many of those have no copy left.
    batched: usize,
    used_up: usize,
    /// The batches that still have something for the bin being filled.
    live: Vec<u32>,
    /// The items of which that bin can have no more. Their priority is zero until it is full.
    refused: Vec<u32>,
    counts: Vec<LimitCount>,
    taken: Vec<u32>,
    pub contents: Vec<(u32, u32)>,
    /// How many batches have been looked at.
    pub work: usize,
}

impl<'a> Filler<'a> {
    pub fn new(packing: &'a Packing<'a>, left: Vec<u32>, merits: Vec<Merit>) -> Self {
        let mut filler = Self {
            packing,
            left,
            merits,
            batches: Vec::new(),
            sizes: Vec::new(),
            place_of: vec![0; packing.items.len()],
            batched: 0,
            used_up: 0,
            live: Vec::new(),
            refused: Vec::new(),
            counts: vec![LimitCount::default(); packing.limits.len()],
            taken: vec![0; packing.items.len()],
            contents: Vec::new(),
            work: 0,
        };
        filler.rebatch();
        filler
    }

    fn rebatch(&mut self) {
        let items = &self.packing.items;
        let mut order: Vec<u32> = (0..items.len() as u32).filter(|&item| self.left[item as usize] > 0).collect();
        // Items of a size stop fitting together, so that whole batches drop out of the scan. Of like items a fill takes
        // the first, which should be the one that may need most bins.
        order.sort_by_cached_key(|&id| {
            (items[id as usize].class, Reverse((items[id as usize].load.0[0], self.left[id as usize])))
        });
        (self.batched, self.used_up) = (order.len(), 0);
        self.batches.clear();
        self.sizes.clear();
        let same_mask = order.chunk_by(|&a, &b| items[a as usize].class == items[b as usize].class);
        for chunk in same_mask.flat_map(|group| group.chunks(LANES)) {
            let mut batch = Batch { class: items[chunk[0] as usize].class, items: [0; LANES], offer: Offer::default() };
            for (lane, &item) in chunk.iter().enumerate() {
                batch.items[lane] = item;
                batch.offer.priority[lane] = self.merits[item as usize].priority;
                batch.offer.values[lane] = self.merits[item as usize].value;
                self.place_of[item as usize] = self.batches.len() * LANES + lane;
            }
            let block = |axis: usize| batch.items.map(|item| items[item as usize].load.0[axis] as f32);
            self.sizes.extend((0..self.packing.catalog.axes).map(block));
            self.batches.push(batch);
        }
    }

    pub fn is_done(&self) -> bool {
        self.used_up == self.batched
    }

    /// Adds to what a bin holds: the `first` items as far as they go, then any. `prices` weighs the resources. With more
    /// `squarings`, it cares more for an item's value for its share of the free room, and less for its size.
    pub fn fill(&mut self, bin: &Bin, prices: &[f64], first: impl Iterator<Item = u32>, squarings: u32) {
        let bin_type = bin.bin_type as usize;
        let (packing, axes) = (self.packing, self.packing.catalog.axes);
        let of_type = &packing.catalog.types[bin_type];
        let mut free = of_type.room.plus(&packing.load_of(&bin.contents), -1);
        self.contents.clear();
        packing.reset_counts(bin_type, &mut self.counts);
        bin.contents
            .iter()
            .for_each(|&(item, count)| packing.items[item as usize].count_in(&mut self.counts, count as i32));
        for item in first.filter(|&item| of_type.accepts(packing.items[item as usize].class)) {
            if packing.items[item as usize].load.fits(&free) {
                self.take(item, 1, &mut free);
            }
        }
        self.live.clear();
        self.live.extend((0..).zip(&self.batches).filter(|(_, batch)| of_type.accepts(batch.class)).map(|(at, _)| at));
        // A resource that costs nothing still counts a little, since running out of it ends the fill.
        let worth = of_type.room.dot(prices).max(1e-12);
        let mut weights = [0.0; MOST_AXES];
        for (axis, &room) in of_type.room.0[..axes].iter().enumerate().filter(|(_, room)| **room > 0) {
            let room = f64::from(room);
            weights[axis] = ((prices[axis] * room / worth + FREE_RESOURCE_WEIGHT) / (room * room)) as f32;
        }
        let mut space = Space { unit_shares: [0.0; MOST_AXES], weights, worth: 0.0, squarings };
        loop {
            space.worth = free.dot(&prices[..axes]) as f32;
            for (axis, free) in free.0[..axes].iter().map(|&free| (free as f32).max(0.5)).enumerate() {
                (space.unit_shares[axis], space.weights[axis]) = (1.0 / free, weights[axis] * free * free);
            }
            let Some(item) = best_fit(&mut self.live, &self.batches, &self.sizes, &space, axes) else { break };
            self.work += self.live.len() + 6;
            // The scan's test of the fit is not exact.
            if !(packing.items[item as usize].load.fits(&free) && self.take(item, 4, &mut free)) {
                self.set_priority(item, 0.0);
                self.refused.push(item);
            }
        }
        while let Some(item) = self.refused.pop() {
            self.set_priority(item, self.merits[item as usize].priority);
        }
        self.contents.iter_mut().for_each(|(item, count)| *count = std::mem::take(&mut self.taken[*item as usize]));
        for &(item, count) in self.contents.iter().chain(&bin.contents) {
            packing.items[item as usize].count_in(&mut self.counts, -(count as i32));
        }
        if bin_type >= packing.catalog.for_sale {
            self.counts.fill(LimitCount::default());
        }
    }

    /// Takes one `part`th of the copies that fit, and at least one. Returns whether more may be had.
    #[inline]
    fn take(&mut self, id: u32, part: u32, free: &mut Load) -> bool {
        let item = &self.packing.items[id as usize];
        let taken = &mut self.taken[id as usize];
        let available = (self.left[id as usize] - *taken).min(self.packing.allowance(id as usize, &self.counts));
        let count = match available {
            0 => return false,
            1 => 1,
            _ => (item.load.times_in(free, self.packing.catalog.axes) / part).clamp(1, available),
        };
        if *taken == 0 {
            self.contents.push((id, 0));
        }
        *taken += count;
        *free = free.plus(&item.load, -(count as i32));
        item.count_in(&mut self.counts, count as i32);
        count < available
    }

    fn set_priority(&mut self, item: u32, priority: f32) {
        let place = self.place_of[item as usize];
        self.batches[place / LANES].offer.priority[place % LANES] = priority;
    }

    /// Takes a bin's contents out of what is left.
    pub fn consume(&mut self, contents: &[(u32, u32)]) {
        for &(item, count) in contents {
            self.left[item as usize] -= count;
            if self.left[item as usize] == 0 {
                self.set_priority(item, 0.0);
                self.used_up += 1;
            }
        }
        if self.used_up * 4 > self.batched + LANES {
            self.rebatch();
        }
    }
}

/// The item with the greatest gain. Drops batches of which nothing fits.
fn best_fit(live: &mut Vec<u32>, batches: &[Batch], sizes: &[Scores], space: &Space, axes: usize) -> Option<u32> {
    // A known number of axes unrolls the innermost loop.
    let leaders = match axes {
        2 => scan_batches::<2>(live, batches, sizes, space, axes),
        3 => scan_batches::<3>(live, batches, sizes, space, axes),
        4 => scan_batches::<4>(live, batches, sizes, space, axes),
        5 => scan_batches::<5>(live, batches, sizes, space, axes),
        _ => scan_batches::<0>(live, batches, sizes, space, axes),
    };
    // Positive floats sort as their bits do. Of equal gains, the first batch's wins.
    let key = |lane: usize| {
        u64::from(leaders.gains[lane].to_bits()) << 32
            | u64::from(!(leaders.batches[lane] * LANES as u32 + lane as u32))
    };
    let place = !((0..LANES).map(key).fold(0, u64::max) as u32) as usize;
    (!live.is_empty()).then(|| batches[place / LANES].items[place % LANES])
}

/// `AXES` is `axes`, or zero for any.
#[multiversion(targets("x86_64+avx2"))]
fn scan_batches<const AXES: usize>(
    live: &mut Vec<u32>,
    batches: &[Batch],
    sizes: &[Scores],
    space: &Space,
    axes: usize,
) -> Leaders {
    let axes = if AXES > 0 { AXES } else { axes };
    let (mut leaders, mut kept, listed) = (Leaders::default(), 0, &mut live[..]);
    for at in 0..listed.len() {
        let batch = listed[at];
        let (blocks, offer) = (&sizes[batch as usize * axes..][..axes], &batches[batch as usize].offer);
        let fits = match_target! {
            "x86_64+avx2" => simd::avx2::enter_gains::<AXES>(blocks, space, offer, batch, &mut leaders),
            _ => simd::portable::enter_gains::<AXES>(blocks, space, offer, batch, &mut leaders),
        };
        listed[kept] = batch;
        kept += usize::from(fits);
    }
    live.truncate(kept);
    leaders
}
