//! The cluster's pods, nodes and NodeClaims at one moment, indexed so that no question scans all pods.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use podpack_model::{PodSpec, Resources, Text};

use super::marks;
use super::objects::{Claim, DaemonSet, Node, Pod};

/// How long the DaemonSet controller is given to make the pods that a change calls for.
const DAEMON_TIME: Duration = Duration::from_secs(2);

pub enum Object {
    Pod(Box<Pod>),
    Node(Box<Node>),
    Claim(Box<Claim>),
    /// A NodePool's name and JSON.
    Pool(Text, Text),
    /// With its uid.
    DaemonSet(Text, DaemonSet),
}

#[derive(Default)]
pub struct State {
    /// By uid.
    pub pods: HashMap<Text, Box<Pod>>,
    /// By name, like the claims and the pools.
    pub nodes: HashMap<Text, Node>,
    pub claims: HashMap<Text, Claim>,
    pub pools: HashMap<Text, Text>,
    /// The collections whose changes go unseen at present.
    pub broken_watches: HashSet<String>,
    /// Everything has been listed, so what comes now is a change.
    pub is_live: bool,
    /// By the node's name, with `None` for the pods that have none.
    occupancy: HashMap<Option<Text>, Occupancy>,
    /// The uids of each controller's pods.
    replicas: HashMap<Text, HashSet<Text>>,
    /// Names by provider id.
    node_names: HashMap<Text, Text>,
    claim_names: HashMap<Text, Text>,
    /// The names of the nodes that have a [`marks::DEDICATED`] taint.
    dedicated: HashSet<Text>,
    daemon_sets: HashMap<Text, DaemonSet>,
    /// When one that the steering taint bars was last created or edited.
    daemon_sets_changed_at: Option<Instant>,
}

#[derive(Default)]
struct Occupancy {
    pods: HashSet<Text>,
    /// Worked out when it is first asked for after a change.
    load: OnceLock<Load>,
}

#[derive(Default)]
struct Load {
    all: Resources,
    /// The requests of the pods that are not terminating, by priority.
    staying: HashMap<i32, Resources>,
    has_terminating_daemon: bool,
}

impl State {
    pub fn is_current(&self) -> bool {
        self.broken_watches.is_empty()
    }

    pub fn node_of(&self, claim: &Claim) -> Option<&Node> {
        self.nodes.get(self.node_names.get(claim.provider_id.as_ref()?)?)
    }

    pub fn claim_of(&self, node: &Node) -> Option<&Claim> {
        self.claims.get(self.claim_names.get(node.provider_id.as_ref()?)?)
    }

    #[cfg(feature = "operate")]
    pub fn dedicated_nodes(&self) -> impl Iterator<Item = &Node> {
        self.dedicated.iter().map(|name| &self.nodes[name])
    }

    /// The pod with this uid, unless it is terminating or gone.
    pub fn staying_pod(&self, uid: &Text) -> Option<&Pod> {
        self.pods.get(uid).map(Box::as_ref).filter(|pod| !pod.terminating)
    }

    pub fn pods_on(&self, node: &Text) -> impl Iterator<Item = &Pod> + use<'_> {
        self.pods_with(self.occupancy.get(&Some(node.clone())).map(|occupancy| &occupancy.pods))
    }

    pub fn unbound_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods_with(self.occupancy.get(&None).map(|occupancy| &occupancy.pods))
    }

    /// Those that Karpenter would launch for.
    #[cfg(feature = "operate")]
    pub fn unschedulable_pods(&self) -> impl Iterator<Item = &Pod> {
        self.unbound_pods().filter(|pod| pod.unschedulable_since.is_some() && !pod.belongs_to_node)
    }

    pub fn pods_of(&self, controller: Option<&Text>) -> impl Iterator<Item = &Pod> + use<'_> {
        self.pods_with(controller.and_then(|controller| self.replicas.get(controller)))
    }

    /// How many of a controller's pods are not terminating.
    pub fn replicas_of(&self, controller: Option<&Text>) -> usize {
        self.pods_of(controller).filter(|pod| !pod.terminating).count()
    }

    /// Why pods cannot be moved to or from a node, as a phrase that follows its name.
    pub fn fault_of(&self, name: &str) -> Option<&'static str> {
        match self.nodes.get(name) {
            None => Some("is gone"),
            Some(node) if node.leaving || self.claim_of(node).is_some_and(|claim| claim.deleting) => {
                Some("is being removed")
            }
            Some(node) => (!node.ready).then_some("is not Ready"),
        }
    }

    /// Whether a node can take `requests` besides the pods that are bound to it.
    pub fn has_room(&self, name: &Text, requests: &Resources) -> bool {
        let load = self.load(name);
        self.nodes.get(name).is_some_and(|node| fits(node, requests, |key| load.map_or(0, |load| load.all.get(key))))
    }

    /// Whether a node can take a pod once its terminating pods are gone, and those of lower priority are preempted.
    pub fn could_make_room(&self, node: &Node, spec: &PodSpec) -> bool {
        let staying = self.load(&node.name).into_iter().flat_map(|load| &load.staying);
        let equals = staying.filter(|&(&priority, _)| priority >= spec.priority);
        fits(node, &spec.requests, |key| equals.clone().map(|(_, requests)| requests.get(key)).sum())
    }

    /// Whether a DaemonSet may be about to make a pod for the node, which it does only while the node is not tainted.
    pub fn awaits_daemon(&self, node: &Node) -> bool {
        let is_recent = |at: Option<Instant>| at.is_some_and(|at| at.elapsed() < DAEMON_TIME);
        let is_lacking = || self.absent_daemon_sets(&node.name).any(|set| set.is_barred);
        is_recent(self.daemon_sets_changed_at)
            || is_recent(node.changed_at) && is_lacking()
            || self.load(&node.name).is_some_and(|load| load.has_terminating_daemon)
    }

    /// Those that have no pod on the node, whether or not they are meant for it.
    pub fn absent_daemon_sets(&self, node: &Text) -> impl Iterator<Item = &DaemonSet> + use<'_> {
        let daemons = self.pods_on(node).filter(|pod| pod.belongs_to_node && !pod.terminating);
        let present: HashSet<_> = daemons.filter_map(|pod| pod.controller.as_ref()).collect();
        self.daemon_sets.iter().filter(move |(uid, _)| !present.contains(uid)).map(|(_, set)| set)
    }

    pub fn put(&mut self, object: Object) {
        let now = self.is_live.then(Instant::now);
        match object {
            Object::Pod(mut pod) => {
                let earlier = self.unlist_pod(&pod.uid).and_then(|old| old.unschedulable_since);
                pod.unschedulable_since = pod.unschedulable_since.map(|now| earlier.unwrap_or(now));
                let occupancy = self.occupancy.entry(pod.node.clone()).or_default();
                occupancy.pods.insert(pod.uid.clone());
                occupancy.load.take();
                if let Some(controller) = &pod.controller {
                    self.replicas.entry(controller.clone()).or_default().insert(pod.uid.clone());
                }
                self.pods.insert(pod.uid.clone(), pod);
            }
            Object::Node(mut node) => {
                let is_alike =
                    |old: &&Node| old.ready == node.ready && old.taints == node.taints && old.labels == node.labels;
                node.changed_at = self.nodes.get(&node.name).filter(is_alike).map_or(now, |old| old.changed_at);
                self.node_names.extend(node.provider_id.clone().map(|id| (id, node.name.clone())));
                if node.taints.iter().any(|taint| taint.key.starts_with(marks::DEDICATED)) {
                    self.dedicated.insert(node.name.clone());
                } else {
                    self.dedicated.remove(&node.name);
                }
                self.nodes.insert(node.name.clone(), *node);
            }
            Object::Claim(claim) => {
                self.claim_names.extend(claim.provider_id.clone().map(|id| (id, claim.name.clone())));
                self.claims.insert(claim.name.clone(), *claim);
            }
            Object::Pool(name, json) => drop(self.pools.insert(name, json)),
            Object::DaemonSet(uid, set) => {
                if self.daemon_sets.insert(uid, set) != Some(set) && set.is_barred {
                    self.daemon_sets_changed_at = now;
                }
            }
        }
    }

    /// `plural` names the object's kind, and `key` is a pod's or a DaemonSet's uid, or else a name.
    pub fn remove(&mut self, plural: &str, key: &Text) {
        match plural {
            "pods" => {
                let daemon = self.unlist_pod(key).filter(|pod| is_barred_daemon(pod));
                if let Some(node) = daemon.and_then(|pod| self.nodes.get_mut(pod.made_for.as_ref()?)) {
                    node.changed_at = Some(Instant::now());
                }
            }
            "nodes" => {
                self.dedicated.remove(key);
                drop(self.nodes.remove(key).and_then(|node| self.node_names.remove(&node.provider_id?)))
            }
            "nodeclaims" => {
                drop(self.claims.remove(key).and_then(|claim| self.claim_names.remove(&claim.provider_id?)))
            }
            "nodepools" => drop(self.pools.remove(key)),
            "daemonsets" => _ = self.daemon_sets.remove(key),
            _ => {}
        }
    }

    fn unlist_pod(&mut self, uid: &Text) -> Option<Box<Pod>> {
        let pod = self.pods.remove(uid)?;
        if let Some(occupancy) = self.occupancy.get_mut(&pod.node) {
            occupancy.pods.remove(uid);
            occupancy.load.take();
            if occupancy.pods.is_empty() {
                self.occupancy.remove(&pod.node);
            }
        }
        if let Some((controller, replicas)) =
            pod.controller.as_ref().and_then(|key| Some((key, self.replicas.get_mut(key)?)))
        {
            replicas.remove(uid);
            if replicas.is_empty() {
                self.replicas.remove(controller);
            }
        }
        Some(pod)
    }

    fn pods_with<'a>(&'a self, uids: Option<&'a HashSet<Text>>) -> impl Iterator<Item = &'a Pod> + use<'a> {
        uids.into_iter().flatten().map(|uid| &*self.pods[uid])
    }

    fn load(&self, node: &Text) -> Option<&Load> {
        let occupancy = self.occupancy.get(&Some(node.clone()))?;
        Some(occupancy.load.get_or_init(|| {
            let mut load = Load::default();
            for pod in self.pods_with(Some(&occupancy.pods)) {
                load.all.add(&pod.requests);
                if pod.terminating {
                    load.has_terminating_daemon |= is_barred_daemon(pod);
                } else {
                    load.staying.entry(pod.priority).or_default().add(&pod.requests);
                }
            }
            load
        }))
    }
}

/// Its DaemonSet makes no pod for a node that has the steering taint.
fn is_barred_daemon(pod: &Pod) -> bool {
    pod.belongs_to_node && !pod.tolerates_all
}

fn fits(node: &Node, requests: &Resources, used: impl Fn(&str) -> i64) -> bool {
    requests.iter().all(|(key, asked)| asked == 0 || used(key).saturating_add(asked) <= node.allocatable.get(key))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Whether a new node is left open, under one DaemonSet with these tolerations that has its pod there or has none.
    fn is_left_open(tolerations: Value, has_pod: bool) -> bool {
        let (mut state, set) =
            (State::default(), json!({"spec": {"template": {"spec": {"tolerations": tolerations}}}}));
        state.put(Object::DaemonSet("agent".into(), DaemonSet::read(&set)));
        state.is_live = true;
        state.put(Object::Node(Box::new(Node::read(&json!({"metadata": {"name": "new"}})))));
        let owner = json!({"kind": "DaemonSet", "uid": "agent", "controller": true});
        let pod = json!({"metadata": {"ownerReferences": [owner]}, "spec": {"nodeName": has_pod.then_some("new")}});
        state.put(Object::Pod(Box::new(Pod::read(&pod, &pod, &"".into()))));
        state.awaits_daemon(&state.nodes["new"])
    }

    #[test]
    fn a_new_node_is_left_open_only_for_a_daemon_that_it_lacks_and_that_the_taint_would_bar() {
        let cases = [(json!([]), false), (json!([]), true), (json!([{"operator": "Exists"}]), false)];
        assert_eq!(cases.map(|(tolerations, has_pod)| is_left_open(tolerations, has_pod)), [true, false, false]);
    }
}
