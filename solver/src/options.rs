//! What a caller asks of a solve, and what comes back.

use std::sync::Arc;

use podpack_model::{Deadline, Plan, Settings};

use crate::tuning::{DEFAULT_MARGIN, MOST_TRUSTED_GAP};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    #[default]
    Optimize,
    Fast,
    Reference,
}

#[derive(Clone, Default)]
pub struct Options {
    pub strategy: Strategy,
    pub settings: Settings,
    /// Once it passes, the solve returns the best plan that it has. Where it sets no time, effort is counted in work,
    /// and the plan depends only on the input and the seed.
    pub deadline: Deadline,
    pub seed: u64,
    /// The most passes of the reference; `None` repeats until a pass places nothing.
    pub rounds: Option<u32>,
    /// Stops once the plan is proven to be within this fraction of the optimum. With `None` and no time limit, it stops
    /// when more work stops paying.
    pub gap: Option<f64>,
    /// A plan whose placements stay where they are valid, unless moving them saves more than the gap.
    pub earlier: Option<Arc<Plan>>,
    pub charges: Charges,
    /// Spends no work on a bound beyond what tells it when to stop, and reports none.
    pub needs_no_bound: bool,
    /// Treats a handful of pods like any larger input, so that tests can hold the LP bounds against brute force.
    pub skip_exhaustive_search: bool,
    /// The same for a few kinds of pod.
    pub skip_exact_methods: bool,
    pub on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Options {
    /// The saving, as a fraction, that is not worth moving an earlier plan's pods for.
    pub(crate) fn margin(&self) -> f64 {
        self.gap.unwrap_or(DEFAULT_MARGIN)
    }

    /// The gap within which an amended plan is kept without a search. The earlier plan, with this cost and bound, shows
    /// how much of the gap a search would leave.
    pub(crate) fn trusted_gap(&self, cost: f64, bound: Option<f64>) -> f64 {
        let earlier = bound.map(|bound| cost / bound - 1.0).filter(|gap| *gap <= MOST_TRUSTED_GAP);
        self.margin().max(earlier.unwrap_or(0.0) + self.margin() * 0.75)
    }
}

/// What a repack must save to be worth carrying out. With any, a drifted node too goes only if that pays.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Charges {
    /// In dollars an hour, for each pod that is moved.
    pub eviction: f64,
    /// As a share of the price of the new nodes, for the time in which the old ones run beside them.
    pub overlap: f64,
}

impl Charges {
    pub(crate) fn are_none(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub step: &'static str,
    /// From 0 to 1.
    pub done: f64,
    /// The cost of the best plan so far, in dollars an hour.
    pub hourly_cost: Option<f64>,
}
