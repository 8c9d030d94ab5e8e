//! Improves a packing, by local search and column generation in turn.

mod rounds;
mod schedule;

use crate::attempt::quotas_after;
use crate::clock::Clock;
use crate::lp::round_flow;
use crate::packing::{Bin, Packing, Subset, with_unused_nodes};
use rounds::{Method, Rounds};
pub(crate) use schedule::Schedule;
use schedule::{NODES_IN_A_PART, PATIENCE};

pub(crate) struct Optimizer<'m> {
    merged: Subset<'m>,
    /// With every existing node, even an empty one.
    bins: Vec<Bin>,
    held: Vec<bool>,
    seed: u64,
}

impl<'m> Optimizer<'m> {
    pub fn new(packing: &Packing<'m>, bins: &[Bin], held: Vec<bool>, seed: u64) -> Self {
        let merged = Subset::of_bins(packing, bins);
        let bins = with_unused_nodes(packing, merged.lower(bins));
        Self { merged, bins, held, seed }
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
        if within_limits && places_all && packing.cost(&rounded) < packing.cost(&self.bins) {
            self.bins = with_unused_nodes(packing, rounded);
        }
    }

    /// Follows the schedule until it has spent this share of its work or, under a time limit, all the time. Stops once
    /// the cost is down to `enough`.
    pub fn run(&mut self, schedule: &mut Schedule, until: f64, enough: impl Fn() -> f64, clock: Clock) {
        let mut rounds = Rounds::new(&self.merged.packing, &self.held, std::mem::take(&mut self.bins), self.seed);
        while schedule.has_work(until) && rounds.cost() > enough() && !clock.is_up() {
            schedule.advance(&self.merged.packing, &mut rounds, clock);
        }
        self.bins = rounds.bins;
    }

    /// One short round of search.
    pub fn polish(&mut self, work: u64, clock: Clock) {
        let parts = self.bins.len().div_ceil(NODES_IN_A_PART / 2).max(2) as u64;
        let mut rounds = Rounds::new(&self.merged.packing, &self.held, std::mem::take(&mut self.bins), self.seed);
        rounds.play(Method::Search { work: work / parts, patience: PATIENCE / 5 }, NODES_IN_A_PART / 2, 2, clock);
        self.bins = rounds.bins;
    }
}
