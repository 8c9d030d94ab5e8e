//! The library's verbs: solve, repack, check and validate.

use std::fmt;

use podpack_model::RepackSettings;
use podpack_solver::CatalogCache;

use crate::error::check_fraction;
use crate::{Catalog, Comparison, CostCheck, Error, Options, Plan, RepackOptions, Snapshot, Verdict, pipeline};

/// Makes plans. Keep one for the life of the process; any number of threads may share it.
#[derive(Default)]
pub struct Solver {
    cache: CatalogCache,
}

/// A validated plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution {
    /// It serializes to what `podpack solve -o json` prints.
    pub plan: Plan,
    /// The messages of the warnings about the solve. [`Plan::warnings`] has them with codes, after those about the input.
    pub warnings: Vec<String>,
}

impl Solver {
    /// A solver with no prepared catalog.
    pub fn new() -> Self {
        Self::default()
    }

    /// Encodes a catalog once, for every later snapshot that is built with it or a clone of it.
    pub fn prepare(&self, catalog: &Catalog) {
        self.cache.prepare(&catalog.0);
    }

    /// Plans the cheapest new nodes for the pods that have none.
    pub fn solve(&self, snapshot: &Snapshot, options: &Options) -> Result<Solution, Error> {
        self.plan(snapshot, options, None)
    }

    /// Plans the pending pods, and moves running ones where that makes the cluster cheaper.
    pub fn repack(&self, snapshot: &Snapshot, options: &Options, repack: &RepackOptions) -> Result<Solution, Error> {
        self.plan(snapshot, options, Some(&repack.settings()?))
    }

    /// Says what a change adds to the cost of its base. The figure depends on neither the strategy nor the seed.
    pub fn check(&self, comparison: Comparison, options: &Options) -> Result<CostCheck, Error> {
        pipeline::check(comparison.0, &Options { from: None, ..options.clone() }.for_solver(), None, &self.cache)
    }

    fn plan(&self, snapshot: &Snapshot, options: &Options, repack: Option<&RepackSettings>) -> Result<Solution, Error> {
        options.gap.map(|gap| check_fraction("gap", gap)).transpose()?;
        let plan = pipeline::plan(&snapshot.cluster, &options.for_solver(), repack, &self.cache)?;
        let warnings = pipeline::solve_warnings(&snapshot.cluster, &plan).iter().map(ToString::to_string).collect();
        Ok(Solution { plan, warnings })
    }
}

impl fmt::Debug for Solver {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Solver").finish_non_exhaustive()
    }
}

/// Replays anyone's plan on a snapshot, under the `preferences` and `min_values` of `options`.
pub fn validate(snapshot: &Snapshot, plan: &Plan, options: &Options) -> Verdict {
    podpack_validators::validate(&snapshot.cluster, plan, &options.settings())
}
