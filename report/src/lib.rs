//! A plan as a table, a web page, NodeClaims or fleet requests, and the other results that podpack prints.
//!
//! It writes only to the stream that it is given, and decides nothing about a plan's nodes or placements.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

pub mod allocation;
pub mod batch;
mod causes;
mod commitments;
pub mod cost_check;
pub mod diff;
mod document;
pub mod fleets;
pub mod html;
mod launch;
mod loads;
mod markdown;
pub mod nodeclaims;
mod notes;
mod report;
pub mod slots;
pub mod table;
pub mod text;
pub mod tuning;
mod unplaced;
pub mod unsteered;
pub mod verdict;

pub use document::{Document, write_json, write_yaml};
pub use report::{Flag, Provenance, Report};
