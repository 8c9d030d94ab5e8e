//! Fills one bin, again and again taking an item that is worth much for its room and leaves the bin nearly full.

use std::cmp::Reverse;

use multiversion::multiversion;
use multiversion::target::match_target;

use crate::problem::{Bin, Block, LANES, LimitCount, Load, MOST_AXES, Packing};
use crate::simd::{self, Offer, Space};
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

/// A batch that still has something for the bin being filled.
struct LiveBatch {
    batch: usize,
    offer: Offer,
}

pub struct Filler<'a> {
    packing: &'a Packing<'a>,
    pub left: Vec<u32>,
    merits: Vec<Merit>,
    batches: Vec<Batch>,
    /// One block for each axis of each batch.
    sizes: Vec<Block>,
    /// For each item, its batch and lane as one index.
    place_of: Vec<usize>,
    /// How many items the batches were made with, and how many of those have no copy left.
    batched: usize,
    used_up: usize,
    live: Vec<LiveBatch>,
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
        // Items of a size stop fitting together, so that whole batches drop out of the scan.
        order.sort_unstable_by_key(|&item| (items[item as usize].class, Reverse(items[item as usize].load.0[0]), item));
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
            let block = |axis: usize| batch.items.map(|item| items[item as usize].load.0[axis]);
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
        let accepted = self.batches.iter().enumerate().filter(|(_, batch)| of_type.accepts(batch.class));
        self.live.extend(accepted.map(|(at, batch)| LiveBatch { batch: at, offer: batch.offer }));
        // A resource that costs nothing still counts a little, since running out of it ends the fill.
        let worth = of_type.room.dot(prices).max(1e-12);
        let mut weights = [0.0; MOST_AXES];
        for (axis, &room) in of_type.room.0[..axes].iter().enumerate().filter(|(_, room)| **room > 0) {
            let room = f64::from(room);
            weights[axis] = ((prices[axis] * room / worth + FREE_RESOURCE_WEIGHT) / (room * room)) as f32;
        }
        let mut space = Space { free, weights, rates: [0.0; MOST_AXES], squarings };
        loop {
            let worth = space.free.dot(&prices[..axes]) as f32;
            (0..axes).for_each(|axis| space.rates[axis] = worth / (space.free.0[axis] as f32).max(1.0));
            let Some((at, lane)) = best_fit(&mut self.live, &self.sizes, &space, axes) else { break };
            self.work += self.live.len() + 6;
            if !self.take(self.batches[self.live[at].batch].items[lane], 4, &mut space.free) {
                self.live[at].offer.priority[lane] = 0.0;
            }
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

    /// Takes a bin's contents out of what is left.
    pub fn consume(&mut self, contents: &[(u32, u32)]) {
        for &(item, count) in contents {
            self.left[item as usize] -= count;
            if self.left[item as usize] == 0 {
                let place = self.place_of[item as usize];
                self.batches[place / LANES].offer.priority[place % LANES] = 0.0;
                self.used_up += 1;
            }
        }
        if self.used_up * 4 > self.batched + LANES {
            self.rebatch();
        }
    }
}

/// The item with the greatest gain. Drops batches of which nothing fits.
fn best_fit(live: &mut Vec<LiveBatch>, sizes: &[Block], space: &Space, axes: usize) -> Option<(usize, usize)> {
    // A known number of axes unrolls the innermost loop.
    match axes {
        2 => scan_batches::<2>(live, sizes, space, axes),
        3 => scan_batches::<3>(live, sizes, space, axes),
        4 => scan_batches::<4>(live, sizes, space, axes),
        5 => scan_batches::<5>(live, sizes, space, axes),
        _ => scan_batches::<0>(live, sizes, space, axes),
    }
}

/// `AXES` is `axes`, or zero for any.
#[multiversion(targets("x86_64+avx2"))]
fn scan_batches<const AXES: usize>(
    live: &mut Vec<LiveBatch>,
    sizes: &[Block],
    space: &Space,
    axes: usize,
) -> Option<(usize, usize)> {
    let axes = if AXES > 0 { AXES } else { axes };
    let (mut best, mut best_gain, mut at) = (None, 0.0, 0);
    while let Some(LiveBatch { batch, offer }) = live.get(at) {
        let blocks = &sizes[batch * axes..][..axes];
        let (gains, fitting, better) = match_target! {
            "x86_64+avx2" => simd::avx2::fit_gains(blocks, space, offer, best_gain),
            _ => simd::portable::fit_gains(blocks, space, offer, best_gain),
        };
        for lane in simd::set_lanes(better) {
            if gains[lane] > best_gain {
                (best, best_gain) = (Some((at, lane)), gains[lane]);
            }
        }
        if fitting == 0 {
            live.swap_remove(at);
        } else {
            at += 1;
        }
    }
    best
}
