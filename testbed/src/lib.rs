//! Shared test data and a real Kubernetes control plane on loopback, for podpack's tests and benchmarks.

mod shared;

pub use shared::shared_path;
