//! Improves a packing in rounds. Each round deals the nodes into parts that share nothing and works on them side by
//! side. The parts and their seeds depend only on the round, so any number of threads gives the same result.

use fastrand::Rng;
use podpack_model::Price;
use rayon::prelude::*;

use crate::attempt::quotas_after;
use crate::clock::Clock;
use crate::lp::{MOST_ITEMS, generate, round_flow, suits_columns};
use crate::packing::{Bin, Packing, Subset, with_unused_nodes};
use crate::search::{Allowances, improve};

/// Enough nodes for their spare room to add up to one of them, and few enough to scan quickly.
const NODES_IN_A_PART: usize = 64;
/// The search's work on one part in one round: a few hundredths of a second.
const ROUND_WORK: u64 = 3_000_000;
/// How many steps a repair goes on without progress. It is raised in turn while rounds gain nothing.
const PATIENCE: u32 = 200;
/// How many units of column generation's work take as long as one of the search's.
const COLUMN_WORK: u64 = 3;

#[derive(Clone, Copy)]
enum Method {
    Search { work: u64, patience: u32 },
    Columns { most_work: u64 },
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

    pub fn cost(&self) -> f64 {
        self.merged.packing.cost(&self.bins)
    }

    pub fn bins(&self) -> Vec<Bin> {
        self.merged.lift(&self.bins).into_iter().filter(|bin| !bin.contents.is_empty()).collect()
    }

    /// Starts over from the flow LP's mix of nodes, if that is cheaper.
    pub fn restart_from_flow(&mut self, work: u64, clock: Clock) {
        let (packing, market) = (&self.merged.packing, self.merged.packing.market);
        let before = quotas_after(market, &self.bins);
        let used = market.quotas.iter().zip(&before).map(|(all, left)| all - left);
        let least_used: Vec<i64> = used.zip(&self.held).map(|(used, &held)| used * i64::from(held)).collect();
        let rounded = round_flow(packing, &self.bins, &least_used, work, clock);
        // Rounding ends with the heuristic, which fills heavy pools first, so the weights hold.
        let within_limits =
            before.iter().zip(quotas_after(market, &rounded)).all(|(before, after)| after >= 0.min(*before));
        let places_all = packing.left_out(&rounded).iter().all(|left| *left == 0);
        if within_limits && places_all && packing.cost(&rounded) < self.cost() {
            self.bins = with_unused_nodes(packing, rounded);
        }
    }

    /// Spends about `work` in all or, under a time limit, all the time. Stops once the cost is down to `enough`.
    pub fn run(&mut self, work: u64, enough: f64, clock: Clock) {
        let timed = clock.remaining().is_some();
        let lanes = if timed { rayon::current_num_threads().max(2) } else { 2 };
        let (mut spent, mut stale_rounds) = (0, 0);
        // Column generation gets a turn whenever the search has had its share of work, which falls while turns pay.
        let (mut next_turn, mut search_share, mut turns) = (0, 1, 0);
        while (spent < work || timed) && self.cost() > enough && !clock.is_up() {
            let before = self.cost();
            let market = self.merged.packing.market;
            let mostly_new = 2 * (market.kinds.len() - market.offered) < self.bins.len();
            if spent >= next_turn && (mostly_new || timed && stale_rounds > 2) && suits_columns(&self.bins) {
                let whole = self.merged.packing.items.len() <= MOST_ITEMS && turns % 4 == 0;
                let part_size = if whole { usize::MAX } else { [96, 32, 64, 128][turns % 4] };
                let parts = self.bins.len().div_ceil(part_size) as u64;
                let most_work = if timed { u64::MAX } else { (work - spent) * COLUMN_WORK / parts / 2 };
                let used = self.round(Method::Columns { most_work }, part_size, 1, clock);
                search_share = if self.cost() < before * (1.0 - 1e-6) { 0 } else { (search_share + 1).min(4) };
                (spent, turns) = (spent + used, turns + 1);
                next_turn = spent + 1 + used * search_share / 2;
            } else {
                let patience = PATIENCE << (stale_rounds % 4);
                let each = if timed {
                    ROUND_WORK
                } else {
                    ROUND_WORK.min(work / 8).min(work * NODES_IN_A_PART as u64 / (3 * self.bins.len() as u64 + 1))
                };
                spent += self.round(Method::Search { work: each, patience }, NODES_IN_A_PART, lanes, clock);
                stale_rounds = if self.cost() < before - 1e-9 { 0 } else { stale_rounds + 1 };
            }
            clock.report("optimizing", 0.1 + 0.9 * spent as f64 / work as f64, Some(Price::from_dollars(self.cost())));
        }
    }

    /// One short round of search.
    pub fn polish(&mut self, work: u64, clock: Clock) {
        let parts = self.bins.len().div_ceil(NODES_IN_A_PART / 2).max(2) as u64;
        self.round(Method::Search { work: work / parts, patience: PATIENCE / 5 }, NODES_IN_A_PART / 2, 2, clock);
    }

    /// Works on every part, some more than once to make up `lanes` tasks. Returns the work done.
    fn round(&mut self, method: Method, part_size: usize, lanes: usize, clock: Clock) -> u64 {
        let spare = quotas_after(self.merged.packing.market, &self.bins);
        let (parts, idle) = self.deal(part_size, lanes);
        let copies = lanes.div_ceil(parts.len().max(1));
        let seeds: Vec<u64> = (0..parts.len() * copies).map(|_| self.rng.u64(..)).collect();
        let run = |(task, seed): (usize, u64)| {
            let part = task / copies;
            // A limit may be too tight to divide, so every other round it goes whole to one part.
            let share = |&left: &i64| match self.rounds % 2 {
                0 => left / parts.len() as i64,
                _ => left * i64::from(part == self.rounds / 2 % parts.len()),
            };
            let allowances = Allowances { spare: spare.iter().map(share).collect(), held: self.held.clone() };
            self.rework(&parts[part], method, allowances, &mut Rng::with_seed(seed), clock)
        };
        let (reworked, work): (Vec<Vec<Bin>>, Vec<u64>) =
            seeds.into_par_iter().with_max_len(1).enumerate().map(run).unzip();
        let cost = |bins: &Vec<Bin>| self.merged.packing.cost(bins);
        let cheapest = |copies: &[Vec<Bin>]| copies.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).cloned();
        self.bins = reworked.chunks(copies).filter_map(cheapest).flatten().chain(idle).collect();
        self.rounds += 1;
        work.into_iter().sum::<u64>().max(1)
    }

    /// The parts, and the existing nodes that sit this round out.
    fn deal(&mut self, part_size: usize, lanes: usize) -> (Vec<Vec<Bin>>, Vec<Bin>) {
        let market = self.merged.packing.market;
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
        let part = Subset::of_bins(&self.merged.packing, bins);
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
    let items = packing.items.len() as u64;
    let wanted = 4000 * (items + 50) * (items + 50);
    if items > MOST_ITEMS as u64 || most_work < wanted / 4 {
        return (bins, ROUND_WORK / 16);
    }
    let mut quotas = allowances.spare.clone();
    bins.iter().for_each(|bin| packing.market.kinds[bin.kind as usize].charge(&mut quotas, -1));
    let (mut generated, work) = generate(packing, &bins, &quotas, wanted.min(most_work), clock);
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
