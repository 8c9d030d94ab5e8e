//! Making a cluster follow a plan: the slots that NodeClaims carry, and the scheduler extender that fills them.

#[cfg(all(feature = "server", feature = "cluster"))]
mod command;
#[cfg(all(feature = "server", feature = "cluster"))]
mod extender;
pub mod slots;
pub mod unsteered;

#[cfg(all(feature = "server", feature = "cluster"))]
pub use command::{Args, run};
