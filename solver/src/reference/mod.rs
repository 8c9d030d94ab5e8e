//! Karpenter's greedy, quirks included.

use podpack_encoder::Problem;

use crate::draft::Draft;
use crate::{Options, Outcome};

/// The greedy's plan, with each claim launched as its cheapest offering. `None` if it has no such form.
pub(crate) fn draft(_problem: &Problem, _options: &Options) -> Option<Draft> {
    None
}

/// The `reference` strategy.
pub(crate) fn solve(_problem: &Problem, _options: &Options) -> Outcome {
    Outcome::default()
}
