//! Shared test data and a real Kubernetes control plane on loopback, for podpack's tests and benchmarks.

mod api;
mod control_plane;
mod crds;
pub mod json;
mod karpenter;
mod manifests;
mod nodes;
pub mod objects;
mod process;
mod scheduler;
pub mod schema;
mod shared;
mod staging;
mod watch;

pub use api::Api;
pub use control_plane::ControlPlane;
pub use crds::published_crds;
pub use karpenter::node_class;
pub use manifests::Manifests;
pub use nodes::{planned_node, running_node};
pub use process::{Run, Server, free_port, run, wait_until};
pub use scheduler::{Scheduler, Scoring};
pub use shared::shared_path;
pub use staging::pod_path;
pub use watch::{Change, Watch, version_of};
