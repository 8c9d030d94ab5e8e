//! A source of new nodes: a NodePool, a Provisioner or a node group.

use std::collections::BTreeMap;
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
    /// For each resource whose amount a setting decides rather than the type, a phrase that names the setting, such as
    /// "EC2NodeClass default sets each node's disk: raise spec.blockDeviceMappings[].ebs.volumeSize".
    pub fixed_by: BTreeMap<Text, Text>,
    /// Its class or group says which zones it has, beyond what its requirements say.
    pub has_known_zones: bool,
    /// Why it launches nothing, as a phrase such as "its EC2NodeClass is not ready".
    pub closed: Option<String>,
    /// The size that a static pool is held at. Such a pool is also `closed`.
    pub replicas: Option<u32>,
    /// The fewest nodes that a repack may leave it.
    pub min_nodes: u32,
    pub disruption: DisruptionPolicy,
    pub origin: PoolOrigin,
    /// What its EC2NodeClass or AWSNodeTemplate says about launching.
    pub ec2: Option<Arc<Ec2Launch>>,
}

/// The object that a pool was read from, which decides how its nodes are asked for.
#[derive(Clone, Debug, Default)]
pub enum PoolOrigin {
    /// The input held no pool.
    #[default]
    Default,
    Karpenter(Arc<ClaimTemplate>),
    Group(NodeGroup),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KarpenterVersion {
    /// A Provisioner, whose nodes are Machines.
    V1Alpha5,
    V1Beta1,
    #[default]
    V1,
}

/// What a NodeClaim or Machine copies from its pool, beyond the taints and requirements of [`Pool`].
#[derive(Clone, Debug, Default)]
pub struct ClaimTemplate {
    pub version: KarpenterVersion,
    /// The pool's, if it was exported from a cluster.
    pub uid: Option<Text>,
    /// The template's as written, with the pool's name and, in v1, its class.
    pub labels: Labels,
    /// The template's, the pool's hash and hash version where it publishes them, and a Provisioner's inline provider.
    pub annotations: Labels,
    /// Fields of the claim's `spec`, under the names of its version: `nodeClassRef` or `machineTemplateRef`,
    /// `kubelet`, `expireAfter` and `terminationGracePeriod`.
    pub spec: serde_json::Map<String, serde_json::Value>,
    /// The whole NodePool, for `tune` to print again; `None` for a Provisioner.
    pub node_pool: Option<serde_json::Value>,
}

/// A node group: identical nodes, added by raising its size.
#[derive(Clone, Debug, Default)]
pub struct NodeGroup {
    /// The kind of the object that holds the size.
    pub kind: Text,
    pub size: u32,
    /// The whole catalog; the pool's own holds only the group's type.
    pub whole_catalog: Arc<Catalog>,
}

#[derive(Clone, Debug, Default)]
pub struct Ec2Launch {
    /// The name of the class.
    pub class: Text,
    pub context: Option<Text>,
    /// In the order of the class's status; empty where they are not known.
    pub subnets: Vec<Subnet>,
    /// The image of each instance type, where the class's status lists images.
    pub images: BTreeMap<Text, Text>,
}

#[derive(Clone, Debug, Default)]
pub struct Subnet {
    pub id: Text,
    pub zone: Text,
    /// From `describe-subnets`.
    pub free_addresses: Option<i64>,
}
