//! The steps that a caller can take to improve a solution.

use super::rounding::Rounding;
use super::rounds::{Division, Method, Rounds};
use super::schedule::Schedule;
use crate::flow_lp::round_flow;
use crate::problem::{Bin, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{
    BINS_IN_A_PART, LEAST_POLISH_PATIENCE, MOST_RIVAL_BINS, PATIENCE, POLISH_WORK_A_STEP, RIVAL_RATIO, RIVAL_ROUNDS,
    ROUND_WORK,
};

/// Holds a solution, and only ever replaces it with one of the same items that costs no more.
pub struct Optimizer<'m> {
    merged: Subset<'m>,
    /// With every existing bin, even an empty one.
    bins: Vec<Bin>,
    saturated: Vec<bool>,
    seed: u64,
    rounding: Rounding<'m>,
}

impl<'m> Optimizer<'m> {
    /// The quotas that are `saturated` stay at least as used as `bins` leaves them.
    pub fn new(packing: &Packing<'m>, bins: &[Bin], saturated: Vec<bool>, seed: u64) -> Self {
        let merged = Subset::of_bins(packing, bins);
        let bins = packing.catalog.with_unused(merged.lower(bins));
        Self { merged, bins, saturated, seed, rounding: Rounding::default() }
    }

    pub fn bins(&self) -> Vec<Bin> {
        self.merged.lift(&self.bins).into_iter().filter(|bin| !bin.contents.is_empty()).collect()
    }

    pub fn cost(&self) -> f64 {
        self.merged.packing.catalog.cost(&self.bins)
    }

    /// Starts over from the flow LP's mix of bins, if that is cheaper, at once or after a short search of both.
    pub fn restart_from_flow(&mut self, work: u64, stop: Stop) {
        let (packing, catalog) = (&self.merged.packing, self.merged.packing.catalog);
        let searched = |bins: &[Bin], tasks: usize| {
            let copies = if bins.len() <= BINS_IN_A_PART { tasks as u64 } else { 1 };
            let method = Method::Search { work: ROUND_WORK.min(work / 4) / copies, patience: PATIENCE };
            let mut rounds = Rounds::new(packing, &self.saturated, bins.to_vec(), self.seed);
            (0..RIVAL_ROUNDS).for_each(|_| _ = rounds.play(method, Division::new(BINS_IN_A_PART, tasks), stop));
            rounds.bins
        };
        let are_few = |bins: &[Bin]| bins.iter().filter(|bin| catalog.is_new(bin)).count() <= MOST_RIVAL_BINS;
        // Limits make the LP slow, and its rounding seldom cheaper at once, so there the search does not wait for it.
        let starts_early = !packing.limits.is_empty() && are_few(&self.bins);
        let (rounded, own) = rayon::join(
            || rounded_flow(packing, &self.bins, &self.saturated, work, stop),
            || starts_early.then(|| searched(&self.bins, 1)),
        );
        let ratio = rounded.as_ref().map_or(f64::INFINITY, |bins| catalog.cost(bins) / catalog.cost(&self.bins));
        let (rival, own) = match rounded {
            Some(rounded) if ratio < RIVAL_RATIO && are_few(&rounded) && (starts_early || ratio >= 1.0) => {
                // A search that started early has left its core free.
                rayon::join(
                    || Some(searched(&rounded, 1 + usize::from(starts_early))),
                    || own.or_else(|| Some(searched(&self.bins, 1))),
                )
            }
            rounded => (rounded.filter(|_| ratio < 1.0), own),
        };
        if let Some(best) = own.into_iter().chain(rival).min_by(|a, b| catalog.cost(a).total_cmp(&catalog.cost(b))) {
            self.bins = best;
        }
    }

    /// Follows the schedule until it has spent this share of its work or, under a time limit, all the time. Stops once
    /// the cost is down to `enough`. After each round, `report` gets the share of the work done and the cost.
    pub fn run(
        &mut self,
        schedule: &mut Schedule,
        until: f64,
        enough: impl Fn() -> f64,
        report: impl Fn(f64, f64),
        stop: Stop,
    ) {
        let mut rounds = Rounds::new(&self.merged.packing, &self.saturated, std::mem::take(&mut self.bins), self.seed);
        while rounds.cost() > enough()
            && schedule.goes_on(&self.merged.packing, &rounds, &self.rounding, enough(), until)
            && !stop.is_due()
        {
            schedule.advance(&self.merged.packing, &mut rounds, &mut self.rounding, enough(), stop);
            report(schedule.done(), rounds.cost());
        }
        (self.bins, self.seed) = (rounds.bins, rounds.rng.u64(..));
    }

    /// One short round of search, in two tasks. Existing bins that they have no room for sit it out.
    pub fn polish(&mut self, work: u64, stop: Stop) {
        let mut rounds = Rounds::new(&self.merged.packing, &self.saturated, std::mem::take(&mut self.bins), self.seed);
        let patience = (work / POLISH_WORK_A_STEP).clamp(LEAST_POLISH_PATIENCE.into(), PATIENCE.into()) as u32;
        let division = Division { bins_in_a_part: BINS_IN_A_PART / 2, most_parts: 2, tasks: 2 };
        rounds.play(Method::Search { work: work / 2, patience }, division, stop);
        self.bins = rounds.bins;
    }
}

/// With every existing bin. `None` if it leaves an item out or exceeds a quota.
fn rounded_flow(packing: &Packing, bins: &[Bin], saturated: &[bool], work: u64, stop: Stop) -> Option<Vec<Bin>> {
    let catalog = packing.catalog;
    let before = catalog.quotas_after(bins);
    let used = catalog.quotas.iter().zip(&before).map(|(all, left)| all - left);
    let least_used: Vec<i64> = used.zip(saturated).map(|(used, &saturated)| used * i64::from(saturated)).collect();
    let rounded = round_flow(packing, bins, &least_used, work, stop);
    // Rounding ends with the greedy, which keeps the order of tiers.
    let within_limits =
        before.iter().zip(catalog.quotas_after(&rounded)).all(|(before, after)| after >= 0.min(*before));
    let places_all = packing.left_out(&rounded).iter().all(|left| *left == 0);
    (within_limits && places_all).then(|| catalog.with_unused(rounded))
}
