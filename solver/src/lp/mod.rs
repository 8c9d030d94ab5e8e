//! Linear programs on HiGHS: the lower bound, and column generation.

mod bound;
mod columns;
mod flow;
mod knapsack;
mod pricing;
mod program;

pub(crate) use bound::lower_bound;
pub(crate) use columns::generate;
