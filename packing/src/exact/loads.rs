//! Lists every load that a solution may need: those to which no item can be added, and which no better type holds.

use super::question::Question;
use crate::problem::{BinType, LimitCount, Load, Packing};

/// The loads of one bin type.
pub struct Loads {
    pub bin_type: usize,
    /// For each load, the copies of every item.
    pub copies: Vec<f32>,
}

/// Leaves out the types that have no load or are too dear. `None` if it takes more than `steps`.
pub fn list(question: &Question, mut steps: u64) -> Option<Vec<Loads>> {
    let Question { packing, side, .. } = *question;
    let (catalog, items) = (packing.catalog, &packing.items);
    let are_alone = packing.are_alone(0..items.len());
    let mut all = Vec::new();
    for (at, of_type) in catalog.types.iter().enumerate().filter(|(_, of_type)| of_type.price < question.to_beat) {
        let counts = packing.initial_counts(at);
        let candidate = |item: usize| {
            let in_region = side.caps.get(&(item, side.region(at))).copied().unwrap_or(u32::MAX);
            let most = items[item].count.min(in_region).min(items[item].load.times_in(&of_type.room, catalog.axes));
            let is_alone = are_alone[item];
            Candidate { item, most: most.min(packing.allowance(item, &counts)), is_alone, later: Load::ZERO }
        };
        let accepted = (0..items.len()).filter(|&item| of_type.accepts(items[item].class));
        let mut candidates: Vec<Candidate> = accepted.map(candidate).filter(|candidate| candidate.most > 0).collect();
        candidates.sort_by_key(|candidate| items[candidate.item].load.times_in(&of_type.room, catalog.axes));
        let mut later = Load::ZERO;
        for candidate in candidates.iter_mut().rev() {
            candidate.later = later;
            later = later.plus(&items[candidate.item].load, candidate.most as i32);
            later.0.iter_mut().zip(of_type.room.0).for_each(|(sum, room)| *sum = room.min(*sum));
        }
        let takes_no_more = |rival: &BinType| {
            let is_matched =
                |&(quota, taken): &(u32, i64)| of_type.charges.iter().any(|it| it.0 == quota && it.1 >= taken);
            rival.charges.iter().all(is_matched)
        };
        let cheaper = (0..if at < catalog.for_sale { at } else { 0 }).rev();
        let rivals = cheaper.filter(|&rival| side.region(rival) == side.region(at)).map(|rival| &catalog.types[rival]);
        let mut lister = Lister {
            packing,
            candidates: &candidates,
            rivals: rivals.filter(|rival| takes_no_more(rival)).collect(),
            room: of_type.room,
            counts,
            taken: vec![0; items.len()],
            copies: Vec::new(),
            steps,
        };
        lister.extend(0, of_type.room)?;
        steps = lister.steps;
        all.extend((!lister.copies.is_empty()).then_some(Loads { bin_type: at, copies: lister.copies }));
    }
    Some(all)
}

struct Candidate {
    item: usize,
    most: u32,
    /// It shares no limit with another item, so only room can keep a further copy out.
    is_alone: bool,
    /// The most room that the candidates after it take.
    later: Load,
}

struct Lister<'a> {
    packing: &'a Packing<'a>,
    /// Largest first.
    candidates: &'a [Candidate],
    /// The types that cost no more and could stand in for this one.
    rivals: Vec<&'a BinType>,
    room: Load,
    counts: Vec<LimitCount>,
    /// By item.
    taken: Vec<u32>,
    copies: Vec<f32>,
    steps: u64,
}

impl Lister<'_> {
    fn extend(&mut self, depth: usize, free: Load) -> Option<()> {
        self.steps = self.steps.checked_sub(1)?;
        let Some(candidate) = self.candidates.get(depth) else { return self.record(free) };
        let item = &self.packing.items[candidate.item];
        let fitting = item.load.times_in(&free, self.packing.catalog.axes);
        let most = candidate.most.min(fitting).min(self.packing.allowance(candidate.item, &self.counts));
        for copies in (0..=most).rev() {
            let free = free.plus(&item.load, -(copies as i32));
            let is_left = |axis: usize| item.load.0[axis] <= (free.0[axis] - candidate.later.0[axis]).max(0);
            if copies < most && candidate.is_alone && (0..self.packing.catalog.axes).all(is_left) {
                break;
            }
            self.taken[candidate.item] = copies;
            item.count_in(&mut self.counts, copies as i32);
            self.extend(depth + 1, free)?;
            item.count_in(&mut self.counts, -(copies as i32));
        }
        Some(())
    }

    fn record(&mut self, free: Load) -> Option<()> {
        let (packing, taken) = (self.packing, &self.taken);
        let has_room = |&Candidate { item, most, .. }: &Candidate| {
            taken[item] < most && packing.items[item].load.fits(&free) && packing.allowance(item, &self.counts) > 0
        };
        if self.candidates.iter().rev().any(has_room) || taken.iter().all(|copies| *copies == 0) {
            return Some(());
        }
        let load = self.room.plus(&free, -1);
        let holds = |rival: &&BinType| {
            load.fits(&rival.room)
                && packing.items.iter().zip(taken).all(|(item, &copies)| copies == 0 || rival.accepts(item.class))
        };
        let rival = self.rivals.iter().position(holds);
        self.steps = self.steps.checked_sub(rival.unwrap_or(self.rivals.len()) as u64 / 8)?;
        if rival.is_none() {
            self.steps = self.steps.checked_sub(8)?;
            self.copies.extend(taken.iter().map(|&copies| copies as f32));
        }
        Some(())
    }
}
