//! Pricing by branch and bound on the knapsack LP, for a bin type with too many columns to list.
//!
//! The LP errs by breaking a limit, and by cutting a large item, so those are what a branch is split on. The branch whose
//! bound is highest goes first, and that bound holds whenever the work runs out.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::candidates::{BestColumns, Candidate};
use crate::knapsack::Knapsack;
use crate::problem::{LimitCount, Load, Packing};
use crate::stop::Stop;
use crate::tuning::{BRANCH_WORK, KNAPSACK_WORK};

/// An amount this near a whole number counts as that.
const WHOLE: f64 = 1e-6;

/// Parts the columns with at most `copies` of a candidate from those with more.
#[derive(Clone, Copy)]
struct Split {
    candidate: usize,
    copies: u32,
}

/// Those of the `parent`'s columns that are on one side of a split.
struct Branch {
    parent: Option<usize>,
    split: Split,
    takes_more: bool,
}

/// A column in the making.
#[derive(Clone)]
struct Filling {
    /// By candidate.
    copies: Vec<u32>,
    free: Load,
    counts: Vec<LimitCount>,
    value: f64,
}

pub struct BestFirst<'a> {
    packing: &'a Packing<'a>,
    candidates: &'a [Candidate],
    /// The candidates by size, and then by rising value.
    by_size: Vec<usize>,
    /// For each candidate, the places there of those that it could replace in any column, for no less value.
    dominated: Vec<Range<usize>>,
    empty: Filling,
    knapsack: Knapsack,
    branches: Vec<Branch>,
    pub work: u64,
}

impl<'a> BestFirst<'a> {
    pub fn new(packing: &'a Packing<'a>, bin_type: usize, candidates: &'a [Candidate]) -> Self {
        let are_alone = packing.are_alone(candidates.iter().map(|it| it.item as usize));
        let mut by_size = Vec::from_iter(0..candidates.len());
        by_size.sort_by_key(|&at| (candidates[at].load.0, candidates[at].value.to_bits()));
        let mut dominated = vec![0..0; candidates.len()];
        for (place, &at) in by_size.iter().enumerate() {
            if are_alone[at] {
                dominated[at] = by_size.partition_point(|&it| candidates[it].load.0 < candidates[at].load.0)..place;
            }
        }
        let (free, counts) = (packing.catalog.types[bin_type].room, packing.initial_counts(bin_type));
        let empty = Filling { copies: vec![0; candidates.len()], free, counts, value: 0.0 };
        Self {
            packing,
            candidates,
            by_size,
            dominated,
            empty,
            knapsack: Knapsack::default(),
            branches: vec![],
            work: 0,
        }
    }

    /// Offers `best` the columns that it meets. Returns a value that no column exceeds.
    pub fn run(&mut self, best: &mut BestColumns, most_work: u64, stop: Stop) -> f64 {
        // Positive floats sort as their bits do.
        let mut open = BinaryHeap::<(u64, Option<usize>)>::from([(f64::MAX.to_bits(), None)]);
        let mut of_leaves = 0.0f64;
        while let Some(&(inherited, branch)) = open.peek()
            && f64::from_bits(inherited) > best.most()
            && self.work < most_work
            && !stop.is_due()
        {
            open.pop();
            let (bound, split) = self.solve(branch, best);
            let bound = bound.min(f64::from_bits(inherited));
            let Some(split) = split else {
                of_leaves = of_leaves.max(bound);
                continue;
            };
            for takes_more in [false, true] {
                open.push((bound.to_bits(), Some(self.branches.len())));
                self.branches.push(Branch { parent: branch, split, takes_more });
            }
        }
        open.peek().map_or(0.0, |it| f64::from_bits(it.0)).max(of_leaves).max(best.most())
    }

    /// A bound on the branch's columns, and how to split it if it may hold a better one than is known.
    fn solve(&mut self, branch: Option<usize>, best: &mut BestColumns) -> (f64, Option<Split>) {
        self.work += BRANCH_WORK + self.candidates.len() as u64;
        let Some((filling, most)) = self.bounds_of(branch) else { return (0.0, None) };
        let mut undecided = Vec::new();
        self.knapsack.reset(self.packing.catalog.axes);
        for (at, candidate) in self.candidates.iter().enumerate() {
            if let more @ 1.. = self.room_for(&filling, at, most[at]) {
                self.knapsack.add(candidate.value, more.into(), candidate.shares_of(filling.free, self.packing));
                undecided.push(at);
            }
        }
        self.work += KNAPSACK_WORK * undecided.len() as u64;
        let bound = filling.value + self.knapsack.bound(best.most() - filling.value);
        (bound, if bound > best.most() { self.round(&filling, &undecided, best) } else { None })
    }

    /// What every column of the branch holds, and the most of each candidate that any does. `None` if it has none.
    fn bounds_of(&self, branch: Option<usize>) -> Option<(Filling, Vec<u32>)> {
        let (mut filling, mut most) = (self.empty.clone(), Vec::from_iter(self.candidates.iter().map(|it| it.most)));
        for at in std::iter::successors(branch, |&at| self.branches[at].parent) {
            let Branch { split: Split { candidate, copies }, takes_more, .. } = self.branches[at];
            if takes_more {
                let lacking = (copies + 1).saturating_sub(filling.copies[candidate]);
                self.add(&mut filling, candidate, lacking);
            } else {
                most[candidate] = most[candidate].min(copies);
                // A copy is left over, which some best column prefers to these.
                self.by_size[self.dominated[candidate].clone()].iter().for_each(|&other| most[other] = 0);
            }
        }
        filling.copies.iter().zip(&most).all(|(least, most)| least <= most).then_some((filling, most))
    }

    /// Offers `best` the LP's solution, rounded down and filled up. Returns where to split it.
    fn round(&self, fixed: &Filling, undecided: &[usize], best: &mut BestColumns) -> Option<Split> {
        let (mut filling, mut splits) = (fixed.clone(), Vec::new());
        for (&at, &amount) in undecided.iter().zip(&self.knapsack.amounts).filter(|it| *it.1 > WHOLE) {
            let (candidate, whole) = (&self.candidates[at], (amount + WHOLE) as u32);
            let size = candidate.shares_of(fixed.free, self.packing).fold(0.0, f64::max);
            let breaks_limit = self.packing.allowance(candidate.item as usize, &filling.counts) < whole.max(1);
            let (weight, fewer) = if breaks_limit { (size * amount, 0) } else { (size, (amount - WHOLE) as u32) };
            splits.push(((breaks_limit, weight.to_bits()), Split { candidate: at, copies: fixed.copies[at] + fewer }));
            let copies = whole.min(self.room_for(&filling, at, candidate.most));
            self.add(&mut filling, at, copies);
        }
        for &at in undecided {
            let copies = self.room_for(&filling, at, self.candidates[at].most);
            self.add(&mut filling, at, copies);
        }
        if filling.value > best.to_beat {
            let held = self.candidates.iter().zip(filling.copies).filter(|it| it.1 > 0);
            best.offer(filling.value, held.map(|(candidate, copies)| (candidate.item, copies)).collect());
        }
        splits.into_iter().max_by_key(|it| it.0).map(|it| it.1)
    }

    /// How many more of a candidate the column takes, up to `most` in all.
    fn room_for(&self, filling: &Filling, at: usize, most: u32) -> u32 {
        let (Candidate { item, load, .. }, wanted) = (&self.candidates[at], most - filling.copies[at]);
        if wanted == 0 || !load.fits(&filling.free) {
            return 0;
        }
        let fitting = load.times_in(&filling.free, self.packing.catalog.axes);
        wanted.min(fitting).min(self.packing.allowance(*item as usize, &filling.counts))
    }

    fn add(&self, filling: &mut Filling, at: usize, copies: u32) {
        let Candidate { item, load, value, .. } = &self.candidates[at];
        filling.copies[at] += copies;
        filling.free = filling.free.plus(load, -(copies as i32));
        filling.value += value * f64::from(copies);
        self.packing.items[*item as usize].count_in(&mut filling.counts, copies as i32);
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::problem::{BinType, Catalog, Item, Limit, Membership};

    fn load(first: i32, second: i32) -> Load {
        Load(std::array::from_fn(|axis| *[first, second].get(axis).unwrap_or(&0)))
    }

    /// One bin, which may hold a member of each limit already.
    fn one_bin(rng: &mut Rng) -> Catalog {
        let initial = Vec::from_iter(rng.bool().then_some((0, 1)));
        let types = vec![BinType { room: load(100, 100), initial, ..BinType::default() }];
        Catalog { axes: 2, types, for_sale: 0, classes: 1, quotas: Vec::new() }
    }

    /// Of few sizes, so that some dominate others.
    fn items<'a>(catalog: &'a Catalog, rng: &mut Rng) -> Packing<'a> {
        let limits = Vec::from_iter((0..4).map(|_| Limit { cap: rng.u32(..3), counter: 0, most_initial: 1 }));
        let item = |_| {
            let (load, count) = (load(13 * rng.i32(1..4), 23 * rng.i32(0..3)), rng.u32(1..4));
            let membership = |limit| {
                let role = [(1, true), (1, false), (0, true)].get(rng.usize(..14));
                role.map(|&(members, owns)| Membership { limit, members, owns })
            };
            Item { load, count, class: 0, memberships: (0..4).filter_map(membership).collect() }
        };
        Packing { catalog, items: (0..8).map(item).collect(), limits }
    }

    fn is_valid(packing: &Packing, contents: &[(u32, u32)]) -> bool {
        let mut counts = packing.initial_counts(0);
        contents.iter().for_each(|&(item, copies)| packing.items[item as usize].count_in(&mut counts, copies as i32));
        packing.load_of(contents).fits(&packing.catalog.types[0].room)
            && contents.iter().all(|&(item, copies)| copies <= packing.items[item as usize].count)
            && counts
                .iter()
                .zip(&packing.limits)
                .all(|(it, limit)| it.owners == 0 || u32::from(it.members) <= limit.cap)
    }

    fn optimum(packing: &Packing, candidates: &[Candidate], held: &[(u32, u32)]) -> f64 {
        let Some((first, rest)) = candidates.split_first() else { return 0.0 };
        let with = |copies: u32| {
            let held = [held, &[(first.item, copies)]].concat();
            is_valid(packing, &held).then(|| first.value * f64::from(copies) + optimum(packing, rest, &held))
        };
        (0..=first.most).map_while(with).fold(0.0, f64::max)
    }

    #[test]
    fn it_is_never_under_the_best_column_and_finds_it_given_work() {
        for seed in 0..1000 {
            let rng = &mut Rng::with_seed(seed);
            let catalog = one_bin(rng);
            let packing = items(&catalog, rng);
            let candidate = |(at, item): (usize, &Item)| {
                let most = item.count.min(packing.allowance(at, &packing.initial_counts(0)));
                Candidate { item: at as u32, load: item.load, most, value: rng.u8(1..30).into(), dual_cost: 0.0 }
            };
            let candidates = Vec::from_iter(packing.items.iter().enumerate().map(candidate));
            let optimum = optimum(&packing, &candidates, &[]);
            for work in [0, 1000, 3000, 10_000, u64::MAX] {
                let mut best = BestColumns::new(5, 0.0);
                let bound = BestFirst::new(&packing, 0, &candidates).run(&mut best, work, Stop::default());
                assert!(bound >= optimum - 1e-6, "{seed}: {bound} for {optimum}");
                assert!(work < u64::MAX || bound - best.most() < 1e-6, "{seed}: {bound} for {}", best.most());
                assert!(best.into_contents().all(|contents| is_valid(&packing, &contents)), "{seed}");
            }
        }
    }
}
