//! `podpack apply` and `podpack operate` beside the real Karpenter, scheduler and workload controllers, on loopback.
//!
//! A cluster takes many seconds to start, so each test plays several scenarios on one.

mod chart;
mod disturbances;
mod history;
mod interruptions;
mod operate;
mod process;
mod provisioner;
mod relay;
mod repack;
mod world;
