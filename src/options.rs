//! What a caller of the library asks of a solve.
//!
//! These mirror types of the internal crates, which are thereby free to change.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use podpack_model::{MinValuesPolicy, Plan, PreferencePolicy, RepackSettings, Settings};

use crate::Error;
use crate::error::check_fraction;

/// How to solve. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The algorithm.
    pub strategy: Strategy,
    /// Whether soft rules count.
    pub preferences: Preferences,
    /// What an unmet `minValues` means.
    pub min_values: MinValues,
    /// Seeds the search.
    pub seed: u64,
    /// The solver keeps improving until then, or until it proves its plan the cheapest. Without a deadline, effort
    /// is counted in work, and the plan depends only on the input and the seed.
    pub deadline: Option<Instant>,
    /// Set it from another thread, and the solve returns the best plan that it has.
    pub cancel: Option<Arc<AtomicBool>>,
    /// The most that a node's alternatives may cost, as a multiple of its own price; 2 if `None`, and at least 1.
    pub max_price_ratio: Option<f64>,
    /// A repack moves no pod onto spot unless it is on spot already.
    pub keep_spot_share: bool,
    /// The solve stops once its plan is proven to be within this fraction of the cheapest. With `None` and no deadline,
    /// it stops when more work stops paying.
    pub gap: Option<f64>,
    /// An earlier plan, whose placements stay where they are still valid unless moving them saves over `gap`, or 1%.
    pub from: Option<Arc<Plan>>,
}

/// The algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// Column generation and local search, with a proven lower bound.
    #[default]
    Optimize,
    /// A price-aware heuristic.
    Fast,
    /// Karpenter's greedy. Its plan is returned, with a warning, even where it breaks a rule.
    Reference,
}

/// Whether preferred terms and `ScheduleAnyway` spreads count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preferences {
    /// They are kept before money is saved.
    #[default]
    Respect,
    /// They are left out.
    Ignore,
}

/// What it means that too few instance types fit to meet a pool's `minValues`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MinValues {
    /// The pool cannot launch that node.
    #[default]
    Strict,
    /// The types that fit will do.
    BestEffort,
}

/// How much a repack may disturb.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RepackOptions {
    /// The most running pods to move.
    pub max_moves: Option<usize>,
    /// The fraction of the cluster's cost below which a saving is not worth any move; 0.01 by default.
    pub min_saving: f64,
}

impl Default for RepackOptions {
    fn default() -> Self {
        let RepackSettings { max_moves, min_saving, .. } = RepackSettings::default();
        Self { max_moves, min_saving }
    }
}

impl Options {
    pub(crate) fn settings(&self) -> Settings {
        Settings {
            preferences: match self.preferences {
                Preferences::Respect => PreferencePolicy::Respect,
                Preferences::Ignore => PreferencePolicy::Ignore,
            },
            min_values: match self.min_values {
                MinValues::Strict => MinValuesPolicy::Strict,
                MinValues::BestEffort => MinValuesPolicy::BestEffort,
            },
            max_price_ratio: self.max_price_ratio,
            keep_spot_share: self.keep_spot_share,
            ..Settings::default()
        }
    }

    pub(crate) fn for_solver(&self) -> podpack_solver::Options {
        podpack_solver::Options {
            strategy: match self.strategy {
                Strategy::Optimize => podpack_solver::Strategy::Optimize,
                Strategy::Fast => podpack_solver::Strategy::Fast,
                Strategy::Reference => podpack_solver::Strategy::Reference,
            },
            settings: self.settings(),
            deadline: podpack_model::Deadline { at: self.deadline, cancel: self.cancel.clone() },
            seed: self.seed,
            gap: self.gap,
            earlier: self.from.clone(),
            ..podpack_solver::Options::default()
        }
    }
}

impl RepackOptions {
    pub(crate) fn settings(&self) -> Result<RepackSettings, Error> {
        Ok(RepackSettings { max_moves: self.max_moves, min_saving: check_fraction("min_saving", self.min_saving)? })
    }
}
