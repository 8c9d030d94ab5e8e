//! Linear programs on HiGHS: the lower bound, and column generation.

mod bound;
mod columns;
mod flow;
mod fluid;
mod knapsack;
mod pricing;
mod program;
mod rounding;

pub(crate) use bound::lower_bound;
pub(crate) use columns::generate;
pub(crate) use rounding::round_flow;
