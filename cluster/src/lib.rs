//! All that talks to a Kubernetes API server.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

mod anonymize;
pub mod apply;
mod client;
mod connection;
mod listing;
#[cfg(feature = "operate")]
pub mod operate;
mod proxy;
mod public_keys;
mod snapshot;
#[cfg(feature = "steer")]
pub mod steer;
mod watch;

pub use connection::Connection;
pub use listing::read;
pub use snapshot::{Collector, SavedObjects, snapshot};
