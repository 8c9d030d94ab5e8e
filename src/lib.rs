//! Finds the cheapest Kubernetes nodes that run a set of pods.
//!
//! Build a [`Snapshot`] from pods, workloads, NodePools and nodes, and give it to a [`Solver`]. Its [`Plan`] has been
//! replayed by [`validate`], which judges anyone else's plan too.
//!
//! ```
//! use podpack::{Options, Snapshot, Solver};
//!
//! let mut builder = Snapshot::builder();
//! // Any Kubernetes object that is `Serialize` will do.
//! builder.object(&serde_json::json!({
//!     "apiVersion": "v1",
//!     "kind": "Pod",
//!     "metadata": {"name": "web"},
//!     "spec": {"containers": [{"name": "web", "resources": {"requests": {"cpu": "3", "memory": "4Gi"}}}]},
//! }))?;
//! let snapshot = builder.build()?;
//!
//! let plan = Solver::new().solve(&snapshot, &Options::default())?.plan;
//! assert_eq!(plan.nodes.len(), 1);
//! assert_eq!(&*plan.placements[0].pod, "default/web");
//! # Ok::<(), podpack::Error>(())
//! ```
//!
//! The library prints nothing, and runs in the rayon pool that it is called from. Depend on it with
//! `default-features = false` to leave out the program, its server and its cluster client.

#![warn(missing_docs)]

mod change;
mod error;
mod options;
#[doc(hidden)]
pub mod pipeline;
mod snapshot;
mod solver;

pub use change::{Change, Comparison, Objects};
pub use error::Error;
pub use options::{MinValues, Options, Preferences, RepackOptions, Strategy};
pub use podpack_model::{
    CommitmentUse, Coverage, InputError, Placement, Plan, PlannedNode, Reason, Removal, SavingByCause, Scale, Stay,
    Summary, TradeOff, Unschedulable, Warning, WarningCode, Wave,
};
pub use podpack_model::{CostCheck, CostSummary, LostZone, WorkloadCost};
pub use podpack_validators::{Rule, Verdict, Violation};
pub use snapshot::{Catalog, Replicas, Snapshot, SnapshotBuilder, SnapshotOptions};
pub use solver::{Solution, Solver, validate};
