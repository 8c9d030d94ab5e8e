//! Column generation on the whole problem, step by step, while the solution of the step before is rounded.

use super::rounds::Rounds;
use crate::column_generation::{Fractional, GrowingMaster};
use crate::problem::{Bin, Packing};
use crate::stop::Stop;
use crate::tuning::{
    FIRST_COLUMNS_DIVISOR, LP_WORK_A_ROUNDING, MASTER_STEP_WORK, MOST_ROUNDED_ITEMS, MOST_SQUARED_ITEMS_A_BIN,
    ROUNDINGS_A_TASK, STALL_SAVING,
};

/// What it finds is the mix of bin types. With one type, the dive and perfect packing do better.
pub fn suits_rounding(packing: &Packing, rounds: &Rounds) -> bool {
    let items = packing.items.len();
    let converges = items <= MOST_ROUNDED_ITEMS && items * items <= MOST_SQUARED_ITEMS_A_BIN * rounds.bins.len();
    converges && packing.catalog.for_sale > 1 && rounds.is_mostly_new()
}

#[derive(Default)]
pub struct Rounding<'a> {
    master: Option<GrowingMaster<'a>>,
    fractional: Option<Fractional>,
    /// The bins that the last step found, which the next adds to the LP.
    found: Vec<Bin>,
    /// The LP's part of the last step.
    lp_work: u64,
}

impl<'a> Rounding<'a> {
    /// Whether its LP is well under this cost, and still falling.
    pub fn is_promising(&self, cost: f64) -> bool {
        self.master.as_ref().is_some_and(|master| !master.has_converged)
            && self.fractional.as_ref().is_some_and(|it| it.cost < cost * (1.0 - STALL_SAVING))
    }

    /// One step of a run that has `all_work`. Until the LP has a solution, `search` goes on beside it. Returns the work
    /// of all but that.
    pub fn step(
        &mut self,
        packing: &Packing<'a>,
        rounds: &mut Rounds,
        (all_work, tasks): (u64, usize),
        search: impl FnOnce(&mut Rounds) + Send,
        stop: Stop,
    ) -> u64 {
        let mut known = std::mem::take(&mut self.found);
        known.extend_from_slice(&rounds.bins);
        let tries = (ROUNDINGS_A_TASK * tasks).max((self.lp_work / LP_WORK_A_ROUNDING) as usize);
        let grow = || {
            let before = self.master.as_ref().map_or(0, GrowingMaster::work);
            let first = || GrowingMaster::new(packing, &known, all_work / FIRST_COLUMNS_DIVISOR, stop);
            let master = self.master.get_or_insert_with(first);
            (master.grow(known, MASTER_STEP_WORK, stop), master.work() - before)
        };
        let round = || match &self.fractional {
            Some(fractional) => rounds.try_roundings(fractional, tries, stop),
            None => {
                search(rounds);
                (Vec::new(), 0)
            }
        };
        let used;
        ((self.fractional, self.lp_work), (self.found, used)) = rayon::join(grow, round);
        used + self.lp_work
    }
}
