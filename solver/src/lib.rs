//! The packing strategies and the lower bound.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

pub mod diagnosis;
pub mod draft;
mod options;
mod reference;

pub use options::{Options, Outcome, Progress, Strategy};
pub use podpack_encoder::{CatalogCache, TooLarge};
