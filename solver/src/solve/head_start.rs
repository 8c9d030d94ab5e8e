//! Keeps two cores busy around the first packing: the flow bound follows the baseline at once, and the flow LP's rounding
//! follows the packing, until the bound calls it off. Which ends first changes the time, never the plan.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use podpack_encoder::Problem;

use super::effort::Effort;
use super::proof::Proof;
use crate::clock::Clock;
use crate::lowering::{Attempt, SmallProblem};
use crate::options::Options;
use crate::tuning::default_work;

pub(super) struct HeadStart<'o> {
    effort: Effort<'o>,
    has_begun: AtomicBool,
    first_cost: OnceLock<f64>,
    /// Up to this cost the rounding is needless. Without a bound, it had better wait and run beside the one to come.
    enough: OnceLock<f64>,
    is_called_off: AtomicBool,
}

impl<'o> HeadStart<'o> {
    /// `None` where a bound about the baseline would seldom hold for the plan, or is seldom needed, and under a time
    /// limit, whose shares are known only once there is a plan.
    pub fn new(problem: &Problem, options: &'o Options, clock: Clock<'o>) -> Option<Self> {
        let is_plain = problem.has_one_weight() && problem.settings.max_spot_share.is_none();
        let effort = Effort { work: default_work(problem.snapshot.pending.len()), options, clock };
        let (has_begun, first_cost, enough, is_called_off) = Default::default();
        (is_plain && !SmallProblem::may_suit(problem) && clock.remaining().is_none()).then_some(Self {
            effort,
            has_begun,
            first_cost,
            enough,
            is_called_off,
        })
    }

    pub fn begin_baseline(&self) {
        self.has_begun.store(true, Ordering::Relaxed);
    }

    pub fn end_baseline(&self, proof: Option<&Proof>) {
        _ = self.enough.set(proof.map_or(f64::INFINITY, |proof| self.effort.enough(proof.bound())));
        self.judge();
    }

    /// Does nothing on one thread, where the baseline has yet to begin.
    pub fn after_packing(&self, first: &mut Attempt) {
        _ = self.first_cost.set(first.cost());
        self.judge();
        if self.has_begun.load(Ordering::Relaxed) && !self.is_called_off.load(Ordering::Relaxed) {
            self.effort.restart_ahead(first, &self.is_called_off);
        }
    }

    fn judge(&self) {
        if self.first_cost.get().zip(self.enough.get()).is_some_and(|(cost, enough)| cost <= enough) {
            self.is_called_off.store(true, Ordering::Relaxed);
        }
    }
}
