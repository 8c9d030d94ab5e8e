//! A round deals the bins into parts that share nothing and works on them side by side. The parts and their seeds
//! depend only on the round, so any number of threads gives the same result.

use fastrand::Rng;
use rayon::prelude::*;

use crate::column_generation::{Fractional, generate};
use crate::local_search::{Allowances, improve, ruin_and_recreate};
use crate::perfect::pack_perfectly;
use crate::problem::{Bin, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{
    BINS_IN_A_PART, COLUMN_WORK, MASTER_MOST_ITEMS, MASTER_WORK, MENDING_PATIENCE, PERFECT_WORK_DIVISOR,
    RECREATION_WORK, REPACKING_WORK, ROUND_WORK, ROUNDING_MENDING_WORK,
};

/// Work is for each part, in the search's units.
#[derive(Clone, Copy)]
pub enum Method {
    Search { work: u64, patience: u32 },
    Recreation { tries: u64 },
    Columns { most_work: u64 },
}

/// How a round divides the bins.
#[derive(Clone, Copy)]
pub struct Division {
    pub bins_in_a_part: usize,
    pub most_parts: usize,
    /// With fewer parts than this, some are worked on more than once.
    pub tasks: usize,
}

impl Division {
    pub fn new(bins_in_a_part: usize, tasks: usize) -> Self {
        Self { bins_in_a_part, most_parts: usize::MAX, tasks }
    }
}

/// The work that column generation can use on this many items.
pub fn column_work(items: usize) -> u64 {
    MASTER_WORK * (items as u64 + 50).pow(2) / COLUMN_WORK
}

#[derive(Clone)]
pub struct Rounds<'a> {
    packing: &'a Packing<'a>,
    saturated: &'a [bool],
    pub bins: Vec<Bin>,
    pub rng: Rng,
    played: usize,
}

impl<'a> Rounds<'a> {
    pub fn new(packing: &'a Packing<'a>, saturated: &'a [bool], bins: Vec<Bin>, seed: u64) -> Self {
        Self { packing, saturated, bins, rng: Rng::with_seed(seed), played: 0 }
    }

    pub fn cost(&self) -> f64 {
        self.packing.catalog.cost(&self.bins)
    }

    pub fn is_mostly_new(&self) -> bool {
        2 * self.packing.catalog.existing().len() < self.bins.len()
    }

    /// Works on every part. Returns the work done.
    pub fn play(&mut self, method: Method, division: Division, stop: Stop) -> u64 {
        let spare = self.packing.catalog.quotas_after(&self.bins);
        let (parts, idle) = self.deal(division);
        let copies = division.tasks.div_ceil(parts.len().max(1));
        let seeds: Vec<u64> = (0..parts.len() * copies).map(|_| self.rng.u64(..)).collect();
        let run = |(task, seed): (usize, u64)| {
            let part = task / copies;
            // A quota may be too tight to divide, so every other round it goes whole to one part.
            let share = |&left: &i64| match self.played % 2 {
                0 => left / parts.len() as i64,
                _ => left * i64::from(part == self.played / 2 % parts.len()),
            };
            let allowances =
                Allowances { spare: spare.iter().map(share).collect(), saturated: self.saturated.to_vec() };
            self.rework(&parts[part], method, allowances, &mut Rng::with_seed(seed), stop)
        };
        let (reworked, work): (Vec<Vec<Bin>>, Vec<u64>) =
            seeds.into_par_iter().with_max_len(1).enumerate().map(run).unzip();
        let cost = |bins: &Vec<Bin>| self.packing.catalog.cost(bins);
        let cheapest = |copies: &[Vec<Bin>]| copies.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).cloned();
        self.bins = reworked.chunks(copies).filter_map(cheapest).flatten().chain(idle).collect();
        self.played += 1;
        work.into_iter().sum::<u64>().max(1)
    }

    /// Rounds the LP's solution so many times, mends the last bins of each by a short search, and keeps the cheapest if it is
    /// cheaper. Returns the mended bins of all, and the work done.
    pub fn try_roundings(&mut self, fractional: &Fractional, tries: usize, stop: Stop) -> (Vec<Bin>, u64) {
        let catalog = self.packing.catalog;
        let allowed = Allowances { spare: catalog.quotas_after(&self.bins), saturated: self.saturated.to_vec() };
        let seeds = Vec::from_iter((0..tries).map(|_| self.rng.u64(..)));
        let method = Method::Search { work: ROUNDING_MENDING_WORK, patience: MENDING_PATIENCE };
        let attempt = |seed: u64| {
            let rng = &mut Rng::with_seed(seed);
            let mut bins = fractional.round(self.packing, rng, stop)?;
            let spare = Some(catalog.quotas_after(&bins)).filter(|left| allowed.permit(left))?;
            let last = bins.split_off(bins.len().saturating_sub(BINS_IN_A_PART));
            Some((bins, self.rework(&last, method, Allowances { spare, ..allowed.clone() }, rng, stop).0))
        };
        let results: Vec<_> = seeds.into_par_iter().with_max_len(1).filter_map(attempt).collect();
        let mut columns = Vec::new();
        for (mut bins, mended) in results {
            bins.extend_from_slice(&mended);
            columns.extend(mended);
            if catalog.cost(&bins) < self.cost() - 1e-9 {
                self.bins = catalog.with_unused(bins);
            }
        }
        (columns, tries as u64 * (ROUNDING_MENDING_WORK + REPACKING_WORK))
    }

    /// The parts, and the existing bins that sit this round out.
    fn deal(&mut self, Division { bins_in_a_part, most_parts, tasks }: Division) -> (Vec<Vec<Bin>>, Vec<Bin>) {
        let catalog = self.packing.catalog;
        self.rng.shuffle(&mut self.bins);
        let (mut new, mut existing): (Vec<Bin>, Vec<Bin>) =
            std::mem::take(&mut self.bins).into_iter().partition(|bin| catalog.is_new(bin));
        // Only new bins cost anything, so every part needs a few.
        let count =
            match (new.len() + existing.len()).div_ceil(bins_in_a_part).min(new.len().div_ceil(4)).min(most_parts) {
                count @ (0 | 1) => count,
                count => count.next_multiple_of(tasks.min(count)),
            };
        // Bins that take the same items have the most to trade, but trades between the others are needed too.
        if self.rng.bool() {
            let salt = self.rng.u64(..) | 1;
            let words = |bin: &Bin| catalog.type_of(bin).accepted.as_slice().iter().map(|&word| word as u64);
            new.sort_by_cached_key(|bin| {
                words(bin).fold(0, |hash: u64, word| (hash ^ word).wrapping_mul(salt).rotate_left(29))
            });
        }
        let idle = existing.split_off(existing.len().min(count.saturating_mul(bins_in_a_part.min(MASTER_MOST_ITEMS))));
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
        stop: Stop,
    ) -> (Vec<Bin>, u64) {
        if stop.is_due() {
            return (bins.to_vec(), 0);
        }
        let part = Subset::of_bins(self.packing, bins);
        let (bins, work) = match method {
            Method::Search { work, patience } => {
                (improve(&part.packing, part.lower(bins), allowances, work, patience, rng, stop), work)
            }
            Method::Recreation { tries } => {
                let bins = ruin_and_recreate(&part.packing, part.lower(bins), &allowances, tries, rng, stop);
                (bins, tries * RECREATION_WORK)
            }
            Method::Columns { most_work } => {
                regenerate(&part.packing, part.lower(bins), &allowances, most_work, rng, stop)
            }
        };
        (part.lift(&bins), work)
    }
}

fn regenerate(
    packing: &Packing,
    mut bins: Vec<Bin>,
    allowances: &Allowances,
    most_work: u64,
    rng: &mut Rng,
    stop: Stop,
) -> (Vec<Bin>, u64) {
    let wanted = column_work(packing.items.len());
    if packing.items.len() > MASTER_MOST_ITEMS || most_work < wanted / 4 {
        return (bins, ROUND_WORK / 16);
    }
    let mut quotas = allowances.spare.clone();
    packing.catalog.charge(&bins, &mut quotas, -1);
    let budget = wanted.min(most_work) * COLUMN_WORK;
    let (mut generated, mut work) =
        pack_perfectly(packing, packing.catalog.cost(&bins), budget / PERFECT_WORK_DIVISOR, rng, stop);
    if generated.is_empty() {
        let (bins, used) = generate(packing, &bins, &quotas, budget, stop);
        (generated, work) = (bins, work + used);
    }
    packing.catalog.charge(&generated, &mut quotas, 1);
    let holds = allowances.permit(&quotas);
    if holds && !generated.is_empty() && packing.catalog.cost(&generated) <= packing.catalog.cost(&bins) + 1e-9 {
        bins.retain(|bin| !packing.catalog.is_new(bin) && generated.iter().all(|used| used.bin_type != bin.bin_type));
        bins.iter_mut().for_each(|bin| bin.contents.clear());
        bins.append(&mut generated);
    }
    (bins, work / COLUMN_WORK)
}
