//! A source of new nodes: a NodePool, a Provisioner or a node group.

use std::sync::Arc;

use crate::{Catalog, DisruptionPolicy, Labels, Requirement, Resources, Taint, Text};

#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub name: Text,
    pub weight: i32,
    /// Under canonical keys.
    pub requirements: Vec<Requirement>,
    /// The labels that all its nodes have, under canonical keys: the template's, and those its controller adds
    /// (pool name, node class, registered, initialized).
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub startup_taints: Vec<Taint>,
    /// Bounds on the summed capacity of its nodes, and on their number under `nodes`.
    pub limits: Resources,
    /// What its present nodes count against `limits`, `nodes` included.
    pub usage: Resources,
    /// Its types, as its node class, overlays and what-if settings leave them. Pools share it where nothing differs.
    pub catalog: Arc<Catalog>,
    /// Why it launches nothing, as a phrase such as "its EC2NodeClass is not ready".
    pub closed: Option<String>,
    /// The size that a static pool is held at. Such a pool is also `closed`.
    pub replicas: Option<u32>,
    /// The fewest nodes that a repack may leave it.
    pub min_nodes: u32,
    pub disruption: DisruptionPolicy,
}
