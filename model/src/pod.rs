//! Pods, and the DaemonSets that add one to each node.

use std::sync::Arc;

use crate::{ClaimReference, DeviceClaim, Volume, Weighted};
use crate::{
    HostPort, LabelSelector, Labels, NodeTerm, PodTerm, Reason, Requirement, Resources, Spread, Text, Toleration,
};

/// One pod. What replicas have in common is interned, so equal `spec`s and `labels` are usually the same allocation.
#[derive(Clone, Debug, Default)]
pub struct Pod {
    /// `namespace/name`, as in plans.
    pub id: Text,
    pub labels: Arc<Labels>,
    pub spec: Arc<PodSpec>,
    pub volumes: Box<[Volume]>,
    /// Seconds since the epoch, 0 if unknown. With `uid` it breaks ties in Karpenter's queue.
    pub created: i64,
    pub uid: Option<Text>,
    /// The workload at the top of its chain of controllers; `None` for a bare pod.
    pub owner: Option<Arc<Owner>>,
    /// Why no node may be planned for it, whatever room there is.
    pub refusal: Option<Arc<Refusal>>,
    /// For a pending pod, the index of the deleting node that it still runs on. That node does not list it.
    pub leaving: Option<u32>,
    /// The node that lists it is only nominated for it. It holds its requests against pods of its priority or lower.
    pub nominated: bool,
    pub terminating: bool,
    /// Its `Ready` condition is `False`.
    pub unready: bool,
    /// A do-not-disrupt annotation is in force at the snapshot's clock.
    pub do_not_disrupt: bool,
    /// Its `karpenter.sh/disruption-cost`, or else its `pod-deletion-cost`.
    pub deletion_cost: i32,
}

impl Pod {
    /// Daemon and static pods are never moved: they end with their node.
    pub fn belongs_to_node(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"))
    }
}

/// What scheduling reads of a pod, after admission has applied its defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodSpec {
    pub namespace: Text,
    /// The effective requests of the whole pod, with its overhead and `pods: 1`.
    pub requests: Resources,
    pub priority: i32,
    pub node_selector: Vec<Requirement>,
    /// Required node affinity: the node must meet one of these, if there are any.
    pub required_terms: Vec<NodeTerm>,
    /// Heaviest first, like the other preferred lists.
    pub preferred_terms: Vec<Weighted<NodeTerm>>,
    pub tolerations: Vec<Toleration>,
    pub host_ports: Vec<HostPort>,
    pub spreads: Vec<Spread>,
    pub affinity: Vec<PodTerm>,
    pub preferred_affinity: Vec<Weighted<PodTerm>>,
    pub anti_affinity: Vec<PodTerm>,
    pub preferred_anti_affinity: Vec<Weighted<PodTerm>>,
    pub claim_references: Vec<ClaimReference>,
    /// What its references and requests need of a node's devices. `requests` restates them for the solver.
    pub device_claims: Vec<DeviceClaim>,
}

impl PodSpec {
    /// Its affinities and anti-affinities to other pods, hard or soft.
    pub fn pod_terms(&self) -> impl Iterator<Item = &PodTerm> {
        let preferred = self.preferred_affinity.iter().chain(&self.preferred_anti_affinity).map(|each| &each.term);
        self.affinity.iter().chain(&self.anti_affinity).chain(preferred)
    }

    /// The selectors by which its rules between pods, hard or soft, choose the pods to count.
    pub fn pod_selectors(&self) -> impl Iterator<Item = &LabelSelector> {
        let of_terms = self.pod_terms().map(|term| &term.selector);
        of_terms.chain(self.spreads.iter().map(|spread| &spread.selector)).flatten()
    }

    /// The node label keys by which its rules between pods, hard or soft, group nodes.
    pub fn topology_keys(&self) -> impl Iterator<Item = &Text> {
        let terms = self.pod_terms().map(|term| &term.topology_key);
        terms.chain(self.spreads.iter().map(|spread| &spread.topology_key))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub kind: Text,
    pub name: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
}

/// A DaemonSet, as the pod that it would put on a new node.
#[derive(Clone, Debug, Default)]
pub struct Daemon {
    /// `namespace/name` of the DaemonSet.
    pub id: Text,
    pub labels: Arc<Labels>,
    pub spec: Arc<PodSpec>,
}
