//! Kubernetes objects read into a typed [`Snapshot`], and the [`Plan`] that answers one.
//!
//! Old API versions and provider kinds are converted here, so nothing downstream knows them.
//! This is an internal crate of `podpack`; its API changes between releases.

mod catalog;
mod catalog_edit;
mod catalog_format;
mod cluster;
mod disruption;
mod drift;
mod error;
pub mod keys;
mod labels;
mod matching;
mod node;
mod options;
mod plan;
mod pod;
mod pool;
mod price;
mod providers;
mod quantity;
mod read;
mod resources;
mod rules;
mod settings;
mod snapshot;
mod volume;
mod warnings;

pub use catalog::{Catalog, InstanceType, Offering};
pub use catalog_format::catalog_object;
pub use disruption::{Allowance, Budget, ConsolidationPolicy, DisruptionPolicy, DisruptionReason, PodBudget};
pub use drift::{DriftReport, Drifted, UnknownDrift};
pub use error::InputError;
pub use labels::Labels;
pub use node::{Node, NodeStage};
pub use options::{ReadOptions, SoldOut, WhatIf};
pub use plan::{Placement, Plan, PlannedNode, Reason, Removal, Scale, Stay, Summary, TradeOff, Unschedulable, Wave};
pub use pod::{Daemon, Owner, Pod, PodSpec, Refusal};
pub use pool::{ClaimTemplate, Ec2Launch, KarpenterVersion, NodeGroup, Pool, PoolOrigin, Subnet};
pub use price::Price;
pub use providers::aws::capacity as aws_capacity;
pub use providers::ibm::capacity as ibm_capacity;
pub use providers::{finish_plan, with_free_choice};
pub use quantity::{QuantityError, format_quantity, parse_quantity};
pub use read::{Reader, decode, read_catalogs, read_plan, read_pod};
pub use resources::Resources;
pub use rules::{
    Effect, HostPort, LabelSelector, NodeTerm, Operator, PodTerm, Requirement, Spread, Taint, Toleration,
    TolerationOperator, Weighted,
};
pub use settings::{MinValuesPolicy, PreferencePolicy, RepackSettings, Settings};
pub use snapshot::{Site, Snapshot};
pub use volume::{Volume, VolumeTopology};

/// A string that is cheap to share between the many objects that repeat it.
pub type Text = std::sync::Arc<str>;
