//! Column generation: a column is the contents of one bin, and the LP chooses how many of each to buy.
//!
//! It finds what local search cannot where items are large next to their bins, so that all depends on which share one.

mod best_first;
mod candidates;
mod master;
mod pricing;

pub use master::{farley_bound, generate, suits_columns};
