//! What a pod's persistent volume claims mean for its placement.

use std::sync::Arc;

use crate::{NodeTerm, Text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Volume {
    /// `namespace/name` of the claim. Pods that share one take one attachment on a node.
    pub claim: Text,
    /// The CSI driver whose attach limit it counts against.
    pub driver: Option<Text>,
    /// `ReadWriteOncePod`: one pod in the cluster may use it.
    pub single_pod: bool,
    /// `ReadWriteOnce`: the pods that use it must share a node.
    pub single_node: bool,
    /// A generic ephemeral volume, which is deleted with its pod.
    pub ephemeral: bool,
    /// Interned, so that volumes with equal rules share one.
    pub topology: Arc<VolumeTopology>,
}

/// The nodes from which a volume can be reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VolumeTopology {
    /// The node must meet one of these, if there are any: the volume's node affinity or its class's topologies.
    pub terms: Vec<NodeTerm>,
    /// Rules that only Kubernetes reads (zone labels, storage capacity). The node must meet one term of each list.
    pub kubernetes_only: Vec<Vec<NodeTerm>>,
    /// A local or hostPath volume: Karpenter drops its hostname conditions, and its pod is never moved.
    pub local: bool,
}
