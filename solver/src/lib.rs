//! The packing strategies and the lower bound.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

mod options;

pub use options::{Options, Outcome, Progress, Strategy};
