//! Fills one node, again and again taking the item that leaves it nearest to exactly full.

use std::cmp::Reverse;

use multiversion::multiversion;
use multiversion::target::match_target;

use super::{Bin, Block, LANES, Load, MOST_AXES, Packing, Presence, lanes};

/// Items of one mask, side by side for vector instructions.
struct Shelf {
    mask: u32,
    items: [u32; LANES],
    /// Zero for a lane that is empty or used up.
    appeal: [f32; LANES],
}

/// A shelf that still has something for the node being filled.
struct Live {
    shelf: usize,
    appeal: [f32; LANES],
}

pub(crate) struct Filler<'a> {
    packing: &'a Packing<'a>,
    pub left: Vec<u32>,
    appeal: Vec<f32>,
    shelves: Vec<Shelf>,
    /// One block for each axis of each shelf.
    sizes: Vec<Block>,
    place_of: Vec<usize>,
    shelved: usize,
    used_up: usize,
    live: Vec<Live>,
    present: Vec<Presence>,
    taken: Vec<u32>,
    free: Load,
    pub contents: Vec<(u32, u32)>,
    /// How many shelves have been looked at.
    pub work: usize,
}

impl<'a> Filler<'a> {
    /// `appeal` scales how much each item's fit counts.
    pub fn new(packing: &'a Packing<'a>, left: Vec<u32>, appeal: Vec<f32>) -> Self {
        let mut filler = Self {
            packing,
            left,
            appeal,
            shelves: Vec::new(),
            sizes: Vec::new(),
            place_of: vec![0; packing.items.len()],
            shelved: 0,
            used_up: 0,
            live: Vec::new(),
            present: vec![Presence::default(); packing.limits.len()],
            taken: vec![0; packing.items.len()],
            free: Load::ZERO,
            contents: Vec::new(),
            work: 0,
        };
        filler.shelve();
        filler
    }

    fn shelve(&mut self) {
        let items = &self.packing.items;
        let mut order: Vec<u32> = (0..items.len() as u32).filter(|&item| self.left[item as usize] > 0).collect();
        // Items of a size stop fitting together, so that whole shelves drop out of the scan.
        order.sort_unstable_by_key(|&item| (items[item as usize].mask, Reverse(items[item as usize].load.0[0]), item));
        (self.shelved, self.used_up) = (order.len(), 0);
        self.shelves.clear();
        self.sizes.clear();
        let same_mask = order.chunk_by(|&a, &b| items[a as usize].mask == items[b as usize].mask);
        for chunk in same_mask.flat_map(|group| group.chunks(LANES)) {
            let mut shelf = Shelf { mask: items[chunk[0] as usize].mask, items: [0; LANES], appeal: [0.0; LANES] };
            for (lane, &item) in chunk.iter().enumerate() {
                (shelf.items[lane], shelf.appeal[lane]) = (item, self.appeal[item as usize]);
                self.place_of[item as usize] = self.shelves.len() * LANES + lane;
            }
            let block = |axis: usize| shelf.items.map(|item| items[item as usize].load.0[axis]);
            self.sizes.extend((0..self.packing.market.axes).map(block));
            self.shelves.push(shelf);
        }
    }

    pub fn is_done(&self) -> bool {
        self.used_up == self.shelved
    }

    /// Adds to what a node holds: the `first` items as far as they go, then any. `prices` weighs the resources. Given
    /// `values`, it prefers the items that are worth most for their share of the room.
    pub fn fill(&mut self, bin: &Bin, prices: &[f64], first: impl Iterator<Item = u32>, values: Option<&[f64]>) {
        let kind = bin.kind as usize;
        let (packing, axes) = (self.packing, self.packing.market.axes);
        let node = &packing.market.kinds[kind];
        self.free = node.room.plus(&packing.load_of(&bin.contents), -1);
        self.contents.clear();
        packing.seat_residents(kind, &mut self.present);
        let held_ties = || {
            bin.contents
                .iter()
                .flat_map(|&(item, count)| packing.items[item as usize].ties.iter().map(move |tie| (*tie, count)))
        };
        held_ties().for_each(|(tie, count)| self.present[tie.limit as usize].add(tie, count as i32));
        for item in first.filter(|&item| node.accepts.has(packing.items[item as usize].mask as usize)) {
            if packing.items[item as usize].load.fits(&self.free) {
                self.take(item, 1);
            }
        }
        self.live.clear();
        let accepted = self.shelves.iter().enumerate().filter(|(_, shelf)| node.accepts.has(shelf.mask as usize));
        self.live.extend(accepted.map(|(at, shelf)| Live { shelf: at, appeal: shelf.appeal }));
        if let Some(values) = values {
            self.prefer_dense(values);
        }
        // A resource that costs nothing still counts a little, since running out of it ends the fill.
        let worth = node.room.dot(prices).max(1e-12);
        let mut weights = [0.0; MOST_AXES];
        for (axis, &room) in node.room.0[..axes].iter().enumerate().filter(|(_, room)| **room > 0) {
            let room = f64::from(room);
            weights[axis] = ((prices[axis] * room / worth + 0.02) / (room * room)) as f32;
        }
        while let Some((at, lane)) = best_fit(&mut self.live, &self.sizes, &self.free.0[..axes], &weights[..axes]) {
            self.work += self.live.len() + 6;
            if !self.take(self.shelves[self.live[at].shelf].items[lane], 4) {
                self.live[at].appeal[lane] = 0.0;
            }
        }
        for (item, count) in &mut self.contents {
            *count = std::mem::take(&mut self.taken[*item as usize]);
            packing.items[*item as usize]
                .ties
                .iter()
                .for_each(|tie| self.present[tie.limit as usize] = Presence::default());
        }
        held_ties().for_each(|(tie, _)| self.present[tie.limit as usize] = Presence::default());
        if kind >= packing.market.offered {
            self.present.fill(Presence::default());
        }
    }

    fn prefer_dense(&mut self, values: &[f64]) {
        let axes = self.packing.market.axes;
        let per_unit = self.free.0.map(|free| 1.0 / (free as f32).max(1e-3));

        for live in &mut self.live {
            let mut shares = [1e-6f32; LANES];
            for (block, per_unit) in self.sizes[live.shelf * axes..][..axes].iter().zip(per_unit) {
                shares.iter_mut().zip(block).for_each(|(share, &size)| *share = share.max(size as f32 * per_unit));
            }
            for ((appeal, item), share) in live.appeal.iter_mut().zip(self.shelves[live.shelf].items).zip(shares) {
                *appeal *= (values[item as usize] as f32 / share).clamp(1e-3, 1e3).powi(8);
            }
        }
    }

    /// Takes one `part`th of the copies that fit, and at least one. Returns whether more may be had.
    #[inline]
    fn take(&mut self, id: u32, part: u32) -> bool {
        let item = &self.packing.items[id as usize];
        let taken = &mut self.taken[id as usize];
        let available = (self.left[id as usize] - *taken).min(self.packing.allowance(id as usize, &self.present));
        let count = match available {
            0 => return false,
            1 => 1,
            _ => (item.load.times_in(&self.free, self.packing.market.axes) / part).clamp(1, available),
        };
        if *taken == 0 {
            self.contents.push((id, 0));
        }
        *taken += count;
        self.free = self.free.plus(&item.load, -(count as i32));
        item.ties.iter().for_each(|tie| self.present[tie.limit as usize].add(*tie, count as i32));
        count < available
    }

    /// Takes a node's contents out of what is left.
    pub fn consume(&mut self, contents: &[(u32, u32)]) {
        for &(item, count) in contents {
            self.left[item as usize] -= count;
            if self.left[item as usize] == 0 {
                let place = self.place_of[item as usize];
                self.shelves[place / LANES].appeal[place % LANES] = 0.0;
                self.used_up += 1;
            }
        }
        if self.used_up * 4 > self.shelved + LANES {
            self.shelve();
        }
    }
}

/// The item whose taking most shortens the weighted vector of free room. Drops shelves on which nothing fits.
#[multiversion(targets("x86_64+avx2"))]
fn best_fit(live: &mut Vec<Live>, sizes: &[Block], free: &[i32], weights: &[f32]) -> Option<(usize, usize)> {
    let (mut best, mut best_gain, mut at) = (None, 0.0, 0);
    while let Some(Live { shelf, appeal }) = live.get(at) {
        let blocks = &sizes[shelf * free.len()..];
        let (gains, fitting, better) = match_target! {
            "x86_64+avx2" => lanes::avx2::fit_gains(blocks, free, weights, appeal, best_gain),
            _ => lanes::portable::fit_gains(blocks, free, weights, appeal, best_gain),
        };
        for lane in lanes::set_lanes(better) {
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
