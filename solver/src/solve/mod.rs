//! The three strategies, and the lower bound.

mod bound;
mod commitments;
mod earlier;
mod effort;
mod entry;
mod exhaustive;
mod head_start;
mod optimize;
mod parts;
mod proof;
mod reference;
mod strategy;
mod weight_cases;

pub(crate) use commitments::{Effort, UnitPrices, pack};
pub use entry::solve;
