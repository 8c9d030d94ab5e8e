//! Carries a repack out on a live cluster, beside Karpenter and the stock scheduler.
//!
//! A `run` takes a plan in `waves`: `launch` their nodes, then `drain` and `remove` the old ones. The `mover` evicts
//! their pods, while `steering` leaves each replacement one node to go to. A run sees the cluster through the `cache`.
//! All that outlives the process is the `marks` on the cluster's own objects, which `cleanup` removes, and the `lease`
//! that keeps two runs apart.

pub(crate) mod access;
pub(crate) mod agenda;
mod budget;
pub(crate) mod cache;
pub(crate) mod cleanup;
mod commands;
mod drain;
mod eviction;
pub(crate) mod launch;
pub(crate) mod lease;
pub(crate) mod marks;
mod mover;
mod narrowing;
pub(crate) mod objects;
pub(crate) mod observe;
pub(crate) mod ordering;
mod planner;
pub(crate) mod pricing;
mod remove;
mod rivals;
pub(crate) mod run;
pub(crate) mod session;
pub(crate) mod signals;
pub(crate) mod state;
pub(crate) mod steering;
pub mod watchdog;
pub(crate) mod waves;
pub(crate) mod writes;

pub use commands::{Applied, abort, apply, preview};
pub use ordering::interleave_moves;
pub use planner::{Planner, Prompt, Settings, Terms};
pub use pricing::MovePrices;
pub use session::Tally;
