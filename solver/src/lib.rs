//! Solves an encoded problem: `lowering` turns it into bin packing and back, `rules` makes each draft valid,
//! `ranking` keeps the best, and `solve` and `repack` are the steps that call them.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

mod clock;
mod cost;
pub mod draft;
pub mod explain;
mod ledger;
mod lowering;
mod names;
mod options;
mod overtime;
mod plan;
mod ranking;
mod reliance;
mod repack;
mod rules;
mod saving;
mod solve;
mod spot_share;
mod tuning;

pub use options::{Charges, Options, Progress, Strategy};
pub use podpack_encoder::{CatalogCache, TooLarge};
pub use repack::repack;
pub use saving::saving_by_cause;
pub use solve::solve;
