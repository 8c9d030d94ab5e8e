//! podpack beside the real Karpenter controller, on clusters without machines.

mod catalog;
mod cluster;
pub mod day;
mod fleet;
mod floor;
mod load;
mod record;
pub mod settled;
mod setup;
