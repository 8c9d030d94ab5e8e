//! Shared test data and a real Kubernetes control plane on loopback, for podpack's tests and benchmarks.

mod api;
mod control_plane;
mod process;
mod scheduler;
mod shared;

pub use api::Api;
pub use control_plane::ControlPlane;
pub use process::{Run, free_port, run, wait_until};
pub use scheduler::{Scheduler, Scoring};
pub use shared::shared_path;
