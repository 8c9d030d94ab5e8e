//! Kubernetes objects read into a typed [`Snapshot`], and the [`Plan`] that answers one.
//!
//! Old API versions and provider kinds are converted here, so nothing downstream knows them.
//! This is an internal crate of `podpack`; its API changes between releases.

mod catalog;
mod disruption;
pub mod keys;
mod labels;
mod node;
mod plan;
mod pod;
mod pool;
mod price;
mod resources;
mod rules;
mod settings;
mod snapshot;
mod volume;

pub use catalog::{Catalog, InstanceType, Offering};
pub use disruption::{Allowance, Budget, ConsolidationPolicy, DisruptionPolicy, DisruptionReason, PodBudget};
pub use labels::Labels;
pub use node::{Node, NodeStage};
pub use plan::{Placement, Plan, PlannedNode, Reason, Removal, Scale, Stay, Summary, TradeOff, Unschedulable, Wave};
pub use pod::{Daemon, Owner, Pod, PodSpec, Refusal};
pub use pool::Pool;
pub use price::Price;
pub use resources::Resources;
pub use rules::{
    Effect, HostPort, LabelSelector, NodeTerm, Operator, PodTerm, Requirement, Spread, Taint, Toleration,
    TolerationOperator, Weighted,
};
pub use settings::{MinValuesPolicy, PreferencePolicy, RepackSettings, Settings};
pub use snapshot::Snapshot;
pub use volume::{Volume, VolumeTopology};

/// A string that is cheap to share between the many objects that repeat it.
pub type Text = std::sync::Arc<str>;
