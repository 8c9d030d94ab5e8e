//! Kubernetes and provider objects read into a [`podpack_model::Snapshot`].
//!
//! Each module imports only from those before it: `schema`, `syntax`, `expression`, `kubernetes`, `custom`, `devices`,
//! `karpenter`, `providers`, `commitments`, `registry`, `assembly`, `reader`, `change`. Old API versions and provider
//! kinds are converted here, so no other crate knows them. This is an internal crate of `podpack`; its API changes
//! between releases.

mod assembly;
mod catalog_format;
mod change;
mod commitments;
mod custom;
mod devices;
mod error;
mod expression;
mod karpenter;
mod kubernetes;
mod locations;
mod options;
mod providers;
mod reader;
mod registry;
pub mod schema;
mod syntax;
mod warnings;

pub use catalog_format::catalog_object;
pub use change::{Change, Comparison};
pub use commitments::SHAPE as COMMITMENT_SHAPE;
pub use kubernetes::budgets::is_active as is_schedule_open;
pub use locations::Location;
pub use options::{CommitmentShare, ReadOptions, Replicas, SoldOut, WhatIf};
pub use providers::aws::capacity as aws_capacity;
pub use providers::finishing::{finish_plan, with_free_choice};
pub use providers::ibm::capacity as ibm_capacity;
pub use reader::budgets::read_pool_budgets;
pub use reader::{Reader, Renderer, read_catalogs, read_plan, read_pod, read_snapshot, scheduler_configuration_in};
pub use registry::served_kinds;
pub use syntax::stream::decode;
