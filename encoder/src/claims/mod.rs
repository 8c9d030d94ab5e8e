//! Karpenter's view of the encoding, in which a node being planned, a *claim*, is a set of requirements.
//!
//! A *host* is an existing node or a claim. All that a pod can ask of one, apart from room and neighbours, is its
//! *shape*: its taints, its requirements and the types that meet them. Thousands of hosts share a few dozen shapes, so
//! what a pod does to a shape is worked out once and then looked up.

mod catalog_view;
mod cluster;
mod domains;
mod groups;
mod interner;
mod launch;
mod relaxation;
mod requirements;
mod shapes;
mod stages;
mod template;
mod value_set;

pub use cluster::{Cluster, HostId};
pub use domains::Outlook;
pub use shapes::{DemandId, Frontier, ShapeId, Shapes, Space, holds};
pub use stages::{Rules, Stage};
pub use template::{Limit, Template};
