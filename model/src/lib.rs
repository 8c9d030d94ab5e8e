//! The types that every other crate shares: a [`Snapshot`] of a cluster, and the [`Plan`] that answers it.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

mod catalog;
pub mod catalog_edit;
mod commitment;
mod cost_check;
mod coverage;
mod deadline;
mod device;
mod disruption;
mod drift;
mod error;
pub mod keys;
mod labels;
mod lost_zone;
mod node;
mod plan;
mod plan_json;
mod pod;
mod pool;
mod pool_tuning;
mod price;
mod quantity;
mod resources;
mod rules;
mod saving;
mod selector_lookup;
mod settings;
mod shared_vec;
pub mod size;
mod snapshot;
mod volume;
mod warning;

pub use catalog::{Catalog, InstanceType, Offering};
pub use commitment::{Commitment, CommitmentEnd, Cover, RateTable};
pub use cost_check::{CostCheck, CostSummary, WorkloadCost};
pub use coverage::{CommitmentUse, Coverage};
pub use deadline::Deadline;
pub use device::{
    Attribute, ClaimOrigin, ClaimReference, DEVICE_PREFIX, Device, DeviceClaim, DeviceConstraint, DeviceRequest,
    Profile, WantedDevices, identifies_device, restates_devices,
};
pub use disruption::{Allowance, Budget, ConsolidationPolicy, DisruptionPolicy, DisruptionReason, PodBudget};
pub use drift::{DriftReport, Drifted, UnknownDrift};
pub use error::InputError;
pub use labels::Labels;
pub use lost_zone::LostZone;
pub use node::{Node, NodeStage};
pub use plan::{Placement, Plan, PlannedNode, Reason, Removal, Scale, Stay, Summary, TradeOff, Unschedulable, Wave};
pub use plan_json::write_plan_json;
pub use pod::{Daemon, Owner, Pod, PodSpec, Refusal};
pub use pool::{ClaimTemplate, Ec2Launch, KarpenterVersion, NodeGroup, Pool, PoolOrigin, Subnet};
pub use pool_tuning::{DriftedNode, TunedPool, Tuning, TuningSummary};
pub use price::{HOURS_A_MONTH, Price};
pub use quantity::{QuantityError, format_quantity, parse_quantity};
pub use resources::Resources;
pub use rules::{
    Effect, HostPort, LabelSelector, NodeTerm, Operator, PodTerm, Requirement, Spread, Taint, Toleration,
    TolerationOperator, Weighted,
};
pub use saving::SavingByCause;
pub use selector_lookup::SelectorLookup;
pub use settings::{MinValuesPolicy, PreferencePolicy, RepackSettings, Settings};
pub use shared_vec::SharedVec;
pub use snapshot::{Site, Snapshot};
pub use volume::{Volume, VolumeTopology};
pub use warning::{Warning, WarningCode};

/// A string that is cheap to share between the many objects that repeat it.
pub type Text = std::sync::Arc<str>;
