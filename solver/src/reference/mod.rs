//! Karpenter's greedy, quirks included.

mod hosts;
mod lanes;
mod pass;
mod passes;
mod plan;
mod queue;
mod supply;

use podpack_encoder::Problem;

use self::passes::Passes;
use crate::draft::{Draft, Step};
use crate::{Options, Outcome};

/// The greedy's plan, with each claim launched as its cheapest offering. `None` if the solve was cancelled, or if a
/// claim launches as something that the strict rules do not offer.
pub(crate) fn draft(problem: &Problem, options: &Options) -> Option<Draft> {
    let passes = Passes::run(problem, options.rounds, options.cancel.as_deref())?;
    Some(Draft {
        launches: passes.launches.iter().map(|launch| launch.targets.first().copied()).collect::<Option<_>>()?,
        steps: passes.bindings.iter().map(|binding| Step { class: binding.class, node: binding.host }).collect(),
    })
}

/// The `reference` strategy.
pub(crate) fn solve(problem: &Problem, options: &Options) -> Outcome {
    Outcome { plan: Passes::run(problem, options.rounds, None).map(plan::write).unwrap_or_default(), warnings: vec![] }
}
