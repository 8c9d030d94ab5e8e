//! The three strategies, and the lower bound.

mod bound;
mod earlier;
mod entry;
mod exhaustive;
mod optimize;
mod parts;
mod proof;
mod reference;
mod strategy;

pub use entry::solve;
pub(crate) use strategy::pack;
