//! A round deals the nodes into parts that share nothing and works on them side by side. The parts and their seeds
//! depend only on the round, so any number of threads gives the same result.

use fastrand::Rng;
use rayon::prelude::*;

use crate::attempt::quotas_after;
use crate::clock::Clock;
use crate::lp::{MOST_ITEMS, generate};
use crate::packing::{Bin, Packing, Subset};
use crate::search::{Allowances, improve};

/// The search's work on one part in one round: a few hundredths of a second.
pub(super) const ROUND_WORK: u64 = 3_000_000;
/// How many units of column generation's work take as long as one of the search's.
const COLUMN_WORK: u64 = 3;

/// Work is for each part, in the search's units.
#[derive(Clone, Copy)]
pub(super) enum Method {
    Search { work: u64, patience: u32 },
    Columns { most_work: u64 },
}

/// The work that column generation can use on this many items.
pub(super) fn column_work(items: usize) -> u64 {
    4000 * (items as u64 + 50).pow(2) / COLUMN_WORK
}

#[derive(Clone)]
pub(super) struct Rounds<'a> {
    packing: &'a Packing<'a>,
    held: &'a [bool],
    pub bins: Vec<Bin>,
    pub rng: Rng,
    played: usize,
}

impl<'a> Rounds<'a> {
    pub fn new(packing: &'a Packing<'a>, held: &'a [bool], bins: Vec<Bin>, seed: u64) -> Self {
        Self { packing, held, bins, rng: Rng::with_seed(seed), played: 0 }
    }

    pub fn cost(&self) -> f64 {
        self.packing.cost(&self.bins)
    }

    /// Works on every part, some more than once to make up `lanes` tasks. Returns the work done.
    pub fn play(&mut self, method: Method, part_size: usize, lanes: usize, clock: Clock) -> u64 {
        let spare = quotas_after(self.packing.market, &self.bins);
        let (parts, idle) = self.deal(part_size, lanes);
        let copies = lanes.div_ceil(parts.len().max(1));
        let seeds: Vec<u64> = (0..parts.len() * copies).map(|_| self.rng.u64(..)).collect();
        let run = |(task, seed): (usize, u64)| {
            let part = task / copies;
            // A limit may be too tight to divide, so every other round it goes whole to one part.
            let share = |&left: &i64| match self.played % 2 {
                0 => left / parts.len() as i64,
                _ => left * i64::from(part == self.played / 2 % parts.len()),
            };
            let allowances = Allowances { spare: spare.iter().map(share).collect(), held: self.held.to_vec() };
            self.rework(&parts[part], method, allowances, &mut Rng::with_seed(seed), clock)
        };
        let (reworked, work): (Vec<Vec<Bin>>, Vec<u64>) =
            seeds.into_par_iter().with_max_len(1).enumerate().map(run).unzip();
        let cost = |bins: &Vec<Bin>| self.packing.cost(bins);
        let cheapest = |copies: &[Vec<Bin>]| copies.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).cloned();
        self.bins = reworked.chunks(copies).filter_map(cheapest).flatten().chain(idle).collect();
        self.played += 1;
        work.into_iter().sum::<u64>().max(1)
    }

    /// The parts, and the existing nodes that sit this round out.
    fn deal(&mut self, part_size: usize, lanes: usize) -> (Vec<Vec<Bin>>, Vec<Bin>) {
        let market = self.packing.market;
        self.rng.shuffle(&mut self.bins);
        let is_new = |bin: &Bin| (bin.kind as usize) < market.offered;
        let (mut new, mut existing): (Vec<Bin>, Vec<Bin>) =
            std::mem::take(&mut self.bins).into_iter().partition(is_new);
        // Only new nodes cost anything, so every part needs a few.
        let count = match (new.len() + existing.len()).div_ceil(part_size).min(new.len().div_ceil(4)) {
            count @ (0 | 1) => count,
            count => count.next_multiple_of(lanes.min(count)),
        };
        // Nodes that take the same pods have the most to trade, but trades between the others are needed too.
        if self.rng.bool() {
            let salt = self.rng.u64(..) | 1;
            let words = |bin: &Bin| market.kinds[bin.kind as usize].accepts.words().iter().copied();
            new.sort_by_cached_key(|bin| {
                words(bin).fold(0, |hash: u64, word| (hash ^ word).wrapping_mul(salt).rotate_left(29))
            });
        }
        let idle = existing.split_off(existing.len().min(count.saturating_mul(part_size.min(MOST_ITEMS))));
        let mut parts = vec![Vec::new(); count];
        for bins in [new, existing] {
            let total = bins.len();
            bins.into_iter().enumerate().for_each(|(at, bin)| parts[at * count / total].push(bin));
        }
        (parts, idle)
    }

    fn rework(
        &self,
        bins: &[Bin],
        method: Method,
        allowances: Allowances,
        rng: &mut Rng,
        clock: Clock,
    ) -> (Vec<Bin>, u64) {
        if clock.is_up() {
            return (bins.to_vec(), 0);
        }
        let part = Subset::of_bins(self.packing, bins);
        let (bins, work) = match method {
            Method::Search { work, patience } => {
                (improve(&part.packing, part.lower(bins), allowances, work, patience, rng, clock), work)
            }
            Method::Columns { most_work } => regenerate(&part.packing, part.lower(bins), &allowances, most_work, clock),
        };
        (part.lift(&bins), work)
    }
}

fn regenerate(
    packing: &Packing,
    mut bins: Vec<Bin>,
    allowances: &Allowances,
    most_work: u64,
    clock: Clock,
) -> (Vec<Bin>, u64) {
    let wanted = column_work(packing.items.len());
    if packing.items.len() > MOST_ITEMS || most_work < wanted / 4 {
        return (bins, ROUND_WORK / 16);
    }
    let mut quotas = allowances.spare.clone();
    bins.iter().for_each(|bin| packing.market.kinds[bin.kind as usize].charge(&mut quotas, -1));
    let (mut generated, work) = generate(packing, &bins, &quotas, wanted.min(most_work) * COLUMN_WORK, clock);
    generated.iter().for_each(|bin| packing.market.kinds[bin.kind as usize].charge(&mut quotas, 1));
    let holds = quotas
        .iter()
        .zip(&allowances.spare)
        .zip(&allowances.held)
        .all(|((left, before), held)| !held || left <= before);
    if holds && !generated.is_empty() && packing.cost(&generated) <= packing.cost(&bins) + 1e-9 {
        bins.retain(|bin| {
            bin.kind as usize >= packing.market.offered && generated.iter().all(|used| used.kind != bin.kind)
        });
        bins.iter_mut().for_each(|bin| bin.contents.clear());
        bins.append(&mut generated);
    }
    (bins, work / COLUMN_WORK)
}
