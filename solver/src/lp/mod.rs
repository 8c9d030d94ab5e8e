//! Linear programs on HiGHS: the lower bound, and column generation.

mod bound;
mod ceiling;
mod columns;
mod flow;
mod fluid;
mod knapsack;
mod pricing;
mod program;
mod rounding;

pub(crate) use bound::{column_bound, flow_bound};
pub(crate) use columns::{MOST_ITEMS, generate, suits_columns};
pub(crate) use rounding::round_flow;
