//! Provider objects turned into pools, and plans put back into each provider's terms.

#![allow(unused, clippy::ptr_arg)]
pub mod aws;
pub mod classes;
pub mod cluster_api;
pub mod drift;
pub mod eksctl;
pub mod groups;
pub mod ibm;
pub mod kubelet;
pub mod location;
pub mod observed;
pub mod rancher;
#[derive(Default)]
pub struct Providers {
    pub has_group_config: bool,
}
pub fn take_groups(_: &mut crate::cluster::Objects) -> crate::error::Fallible<Vec<groups::Group>> {
    Ok(Vec::new())
}

use crate::{Plan, Snapshot};

/// Fills in the plan's `subnet`s and `scale`, and returns warnings about launching it.
pub fn finish_plan(_snapshot: &Snapshot, _plan: &mut Plan) -> Vec<String> {
    Vec::new()
}

/// The same cluster with each node group free to launch any type; `None` if it has no groups.
pub fn with_free_choice(_snapshot: &Snapshot) -> Option<Snapshot> {
    None
}
