//! Improves a packing in rounds. Each round deals the nodes into parts that share nothing and works on them side by
//! side. The parts and their seeds depend only on the round, so any number of threads gives the same result.

use fastrand::Rng;
use rayon::prelude::*;

use crate::attempt::quotas_after;
use crate::clock::Clock;
use crate::lp::{generate, round_flow};
use crate::packing::{Bin, Packing, Subset, tune};
use crate::search::{Allowances, improve};

/// Enough nodes for their spare room to add up to one of them, and few enough to scan quickly.
const NODES_IN_A_PART: usize = 64;
const EXISTING_NODES_IN_A_PART: usize = 64;
/// The search's work on one part in one round: a few hundredths of a second.
pub(crate) const ROUND_WORK: u64 = 3_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    Search,
    Columns,
}

pub(crate) struct Optimizer<'m> {
    merged: Subset<'m>,
    /// With every existing node, even an empty one.
    bins: Vec<Bin>,
    held: Vec<bool>,
    rng: Rng,
    rounds: usize,
}

impl<'m> Optimizer<'m> {
    pub fn new(packing: &Packing<'m>, bins: &[Bin], held: Vec<bool>, seed: u64) -> Self {
        let merged = Subset::of_bins(packing, bins);
        let bins = with_unused_nodes(packing, merged.lower(bins));
        Self { merged, bins, held, rng: Rng::with_seed(seed), rounds: 0 }
    }

    /// Starts over from the flow LP's mix of nodes, if that is cheaper.
    pub fn restart_from_flow(&mut self, clock: Clock) {
        let packing = &self.merged.packing;
        let rounded = round_flow(packing, &self.bins, tune("FLOWWORK", 1e9) as u64, clock);
        let (before, after) = (quotas_after(packing.market, &self.bins), quotas_after(packing.market, &rounded));
        let keeps_limits = before
            .iter()
            .zip(&after)
            .zip(&self.held)
            .all(|((before, after), held)| *after >= 0.min(*before) && (!held || after <= before));
        if tune("TRACE", 0.0) > 0.0 {
            eprintln!(
                "rounded {:?} {} from {} keeps {keeps_limits} bins {}",
                clock.elapsed(),
                packing.cost(&rounded),
                self.cost(),
                rounded.len()
            );
        }
        if keeps_limits
            && packing.cost(&rounded) < self.cost() * tune("PREFER", 1.0)
            && packing.left_out(&rounded).iter().all(|left| *left == 0)
        {
            self.bins = with_unused_nodes(packing, rounded);
        }
    }

    pub fn cost(&self) -> f64 {
        self.merged.packing.cost(&self.bins)
    }

    pub fn bins(&self) -> Vec<Bin> {
        self.merged.lift(&self.bins).into_iter().filter(|bin| !bin.contents.is_empty()).collect()
    }

    /// Spends `work` on each part, with at least `lanes` tasks in all. Returns the number of tasks.
    pub fn round(&mut self, method: Method, work: u64, part_size: usize, lanes: usize, clock: Clock) -> usize {
        let market = self.merged.packing.market;
        let spare = quotas_after(market, &self.bins);
        let (parts, idle) = self.deal(part_size, lanes);
        let copies = lanes.div_ceil(parts.len().max(1));
        let seeds: Vec<u64> = (0..parts.len() * copies).map(|_| self.rng.u64(..)).collect();
        let run = |(task, seed): (usize, u64)| {
            let part = task / copies;
            // A limit too tight to divide goes whole to one part, a different one each round.
            let share = |&left: &i64| {
                left / parts.len() as i64 * i64::from(self.rounds % 2 == 0)
                    + left * i64::from(self.rounds % 2 == 1 && part == self.rounds / 2 % parts.len())
            };
            let allowances = Allowances { spare: spare.iter().map(share).collect(), held: self.held.clone() };
            self.rework(&parts[part], method, allowances, work, &mut Rng::with_seed(seed), clock)
        };
        let reworked: Vec<Vec<Bin>> = seeds.into_par_iter().with_max_len(1).enumerate().map(run).collect();
        let cheapest = |copies: &[Vec<Bin>]| {
            copies.iter().min_by(|a, b| self.merged.packing.cost(a).total_cmp(&self.merged.packing.cost(b))).cloned()
        };
        self.bins = reworked.chunks(copies).filter_map(cheapest).flatten().chain(idle).collect();
        self.rounds += 1;
        reworked.len()
    }

    /// The parts, and the existing nodes that sit this round out.
    fn deal(&mut self, part_size: usize, lanes: usize) -> (Vec<Vec<Bin>>, Vec<Bin>) {
        let market = self.merged.packing.market;
        self.rng.shuffle(&mut self.bins);
        let is_new = |bin: &Bin| (bin.kind as usize) < market.offered;
        let (mut new, mut existing): (Vec<Bin>, Vec<Bin>) =
            std::mem::take(&mut self.bins).into_iter().partition(is_new);
        let count = match new.len().div_ceil(part_size) {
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
        let idle = existing.split_off(existing.len().min(count * EXISTING_NODES_IN_A_PART));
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
        work: u64,
        rng: &mut Rng,
        clock: Clock,
    ) -> Vec<Bin> {
        if clock.is_up() {
            return bins.to_vec();
        }
        let part = Subset::of_bins(&self.merged.packing, bins);
        let (packing, mut bins) = (&part.packing, part.lower(bins));
        if method == Method::Search {
            return part.lift(&improve(packing, bins, allowances, work, rng, clock));
        }
        let mut quotas = allowances.spare.clone();
        bins.iter().for_each(|bin| packing.market.kinds[bin.kind as usize].charge(&mut quotas, -1));
        let mut generated = generate(packing, &bins, &quotas, work, clock).bins;
        generated.iter().for_each(|bin| packing.market.kinds[bin.kind as usize].charge(&mut quotas, 1));
        let holds = quotas
            .iter()
            .zip(&allowances.spare)
            .zip(&allowances.held)
            .all(|((left, before), held)| !held || left <= before);
        if tune("TRACE", 0.0) > 0.0 {
            eprintln!(
                "  columns items {} bins {} cost {} -> {}",
                packing.items.len(),
                bins.len(),
                packing.cost(&bins),
                packing.cost(&generated)
            );
        }
        if holds && !generated.is_empty() && packing.cost(&generated) <= packing.cost(&bins) + 1e-9 {
            bins.retain(|bin| {
                bin.kind as usize >= packing.market.offered && generated.iter().all(|used| used.kind != bin.kind)
            });
            bins.iter_mut().for_each(|bin| bin.contents.clear());
            bins.append(&mut generated);
        }
        part.lift(&bins)
    }

    /// Spends about `work` in all or, under a time limit, all the time. Stops once the cost is down to `enough`.
    pub fn run(&mut self, work: u64, enough: f64, clock: Clock) {
        let lanes = if clock.remaining().is_some() { rayon::current_num_threads().max(2) } else { 2 };
        let mut spent = 0;
        let size = tune("PART", NODES_IN_A_PART as f64) as usize;
        let each = tune("ROUND", ROUND_WORK as f64) as u64;
        let every = tune("CGEVERY", 1e9) as usize;
        while (spent < work || clock.remaining().is_some()) && self.cost() > enough && !clock.is_up() {
            if self.rounds % every == every - 1 {
                let work = tune("CGWORK", 1e8) as u64;
                spent += work / 8 * self.round(Method::Columns, work, tune("CGPART", 64.0) as usize, 1, clock) as u64;
            } else {
                spent += each * self.round(Method::Search, each, size, lanes, clock) as u64;
            }
            clock.report(
                "optimizing",
                0.1 + 0.9 * spent as f64 / work as f64,
                Some(podpack_model::Price::from_dollars(self.cost())),
            );
            if tune("TRACE", 0.0) > 0.0 && (self.rounds.is_power_of_two() || every < 100) {
                eprintln!(
                    "round {} {:?} cost {:.4} bins {}",
                    self.rounds,
                    clock.elapsed(),
                    self.cost(),
                    self.bins.len()
                );
            }
        }
    }
}

fn with_unused_nodes(packing: &Packing, mut bins: Vec<Bin>) -> Vec<Bin> {
    let used: ahash::AHashSet<u32> = bins.iter().map(|bin| bin.kind).collect();
    let existing = packing.market.offered as u32..packing.market.kinds.len() as u32;
    bins.extend(existing.filter(|kind| !used.contains(kind)).map(|kind| Bin { kind, contents: Vec::new() }));
    bins
}
