//! Column generation: a column is the contents of one bin, and the LP chooses how many of each to buy.
//!
//! It finds what local search cannot where items are large next to their bins, so that all depends on which share one.

mod best_first;
mod branching;
mod candidates;
mod dive;
mod growing;
mod master;
mod pricing;
mod rounding;

pub use branching::branch_and_price;
pub use dive::generate;
pub use growing::GrowingMaster;
pub use master::{farley_bound, suits_columns};
pub use rounding::Fractional;
