//! What a round leaves alone, so that it gets in the way of neither Karpenter nor a workload in trouble.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use podpack_model::{Snapshot, Text};

use crate::apply::ordering::most_unready;
use crate::apply::session::Record;
use crate::apply::state::State;

pub struct Restraint {
    settle: Duration,
    /// When pods were last moved to a node.
    filled: HashMap<Text, Timestamp>,
    launches: HashMap<Text, Launch>,
}

/// A node that we launched, as it was when its run ended.
struct Launch {
    at: Timestamp,
    /// When the newest node was created, at the last look that found this one in service. Karpenter taints a node
    /// before it launches the replacement, so only a newer node can be that.
    newest_beside: Option<Timestamp>,
    /// For each controller with a pod on it, how many pods that had in all.
    replicas: HashMap<Text, usize>,
}

impl Restraint {
    pub fn new(settle: Duration) -> Self {
        Self { settle, filled: HashMap::new(), launches: HashMap::new() }
    }

    pub fn remember(&mut self, record: &Record, state: &State, now: Timestamp) {
        self.filled.extend(record.filled.iter().map(|node| (node.clone(), now)));
        let newest_beside = newest_creation(state);
        for node in record.launched.iter().filter(|node| state.fault_of(node).is_none()) {
            let controllers =
                controllers_on(state, node).map(|controller| (controller.clone(), state.replicas_of(Some(controller))));
            self.launches.insert(node.clone(), Launch { at: now, newest_beside, replicas: controllers.collect() });
        }
        record.removed.iter().for_each(|node| drop(self.launches.remove(&node.name)));
    }

    /// Forgets each launch that is older than `memory`, or whose workloads have scaled or rolled since.
    pub fn look(&mut self, state: &State, memory: Duration, now: Timestamp) {
        self.filled.retain(|_, &mut at| is_within(at, self.settle, now));
        self.launches.retain(|_, launch| {
            // While Karpenter moves a workload, one of its pods may be missing for a moment.
            let is_steady = |(controller, &then): (&Text, &usize)| {
                state.replicas_of(Some(controller)) == then
                    || state.pods_of(Some(controller)).any(|pod| !pod.ready || pod.terminating)
            };
            is_within(launch.at, memory, now) && launch.replicas.iter().all(is_steady)
        });
        let newest = newest_creation(state);
        for (_, launch) in self.launches.iter_mut().filter(|(node, _)| state.fault_of(node).is_none()) {
            launch.newest_beside = newest;
        }
    }

    pub fn restrict(&self, snapshot: &mut Snapshot, state: &State, now: Timestamp) {
        // Karpenter or the provisioner launches for pending pods within seconds. Doing so too would pay twice.
        let is_awaited = snapshot.pending.iter().any(|pod| pod.leaving.is_some());
        snapshot.pending.clear();
        let kept = self.kept_nodes(state, now);
        for node in snapshot.nodes.iter_mut().filter(|node| kept.contains(&node.name)) {
            node.do_not_disrupt = true;
            // A new node may be one that Karpenter has launched for the pods of a node that it is removing.
            node.settling |= is_awaited && self.is_young(state, &node.name, now);
        }
    }

    fn kept_nodes<'a>(&self, state: &'a State, now: Timestamp) -> HashSet<&'a Text> {
        // Karpenter has replaced these under a steady load, so it has other prices than ours, and would do so again.
        let undone = self.launches.iter().filter(|(node, _)| state.fault_of(node).is_some());
        let mut contested = HashMap::new();
        for (_, launch) in undone {
            for controller in launch.replicas.keys() {
                let since = contested.entry(controller).or_insert(launch.newest_beside);
                *since = launch.newest_beside.min(*since);
            }
        }
        let mut troubled = HashMap::new();
        let mut is_kept = |node: &'a Text| {
            let is_newer = |than: &Option<Timestamp>| state.nodes[node].created > *than;
            self.is_young(state, node, now)
                || self.filled.contains_key(node)
                || controllers_on(state, node).any(|controller| {
                    contested.get(controller).is_some_and(is_newer)
                        || *troubled.entry(controller).or_insert_with(|| is_in_trouble(state, controller))
                })
        };
        state.nodes.keys().filter(|node| is_kept(node)).collect()
    }

    fn is_young(&self, state: &State, node: &Text, now: Timestamp) -> bool {
        state.nodes.get(node).and_then(|node| node.created).is_none_or(|created| is_within(created, self.settle, now))
    }
}

/// It has Ready pods to lose, and as many others already as a run may cause. If its new pods never start, each round
/// would otherwise take one more of those that still run.
fn is_in_trouble(state: &State, controller: &Text) -> bool {
    let ready = state.pods_of(Some(controller)).filter(|pod| pod.ready && !pod.terminating).count();
    let all = state.replicas_of(Some(controller));
    ready > 0 && all - ready >= most_unready(all)
}

fn newest_creation(state: &State) -> Option<Timestamp> {
    state.nodes.values().filter_map(|node| node.created).max()
}

fn controllers_on<'a>(state: &'a State, node: &Text) -> impl Iterator<Item = &'a Text> + use<'a> {
    state.pods_on(node).filter(|pod| !pod.belongs_to_node).filter_map(|pod| pod.controller.as_ref())
}

fn is_within(at: Timestamp, time: Duration, now: Timestamp) -> bool {
    now.duration_since(at).as_secs_f64() < time.as_secs_f64()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::apply::objects::{Node, Pod};
    use crate::apply::state::Object;

    const MEMORY: Duration = Duration::from_hours(4);

    fn at(hour: i64) -> Timestamp {
        Timestamp::from_second(hour * 3600).unwrap()
    }

    fn add_node(state: &mut State, name: &str, hour: i64) {
        let metadata = json!({"name": name, "creationTimestamp": at(hour).to_string()});
        let node = json!({"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        state.put(Object::Node(Box::new(Node::read(&node))));
    }

    fn run_pod_on(state: &mut State, node: &str) {
        let pod = json!({
            "metadata": {"uid": "web-0", "ownerReferences": [{"controller": true, "kind": "ReplicaSet", "uid": "web"}]},
            "spec": {"nodeName": node},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        state.put(Object::Pod(Box::new(Pod::read(&pod, &pod, &"".into()))));
    }

    /// We launch a node, and another comes an hour later. Then Karpenter launches a third, moves our node's pod to
    /// `target`, and removes our node.
    fn kept_after_move(target: &str, hour: i64) -> Vec<String> {
        let (mut state, mut restraint) = (State::default(), Restraint::new(Duration::ZERO));
        add_node(&mut state, "ours", 0);
        run_pod_on(&mut state, "ours");
        let mut record = Record::default();
        record.launched.insert("ours".into());
        restraint.remember(&record, &state, at(0));
        add_node(&mut state, "beside", 1);
        restraint.look(&state, MEMORY, at(1));
        add_node(&mut state, "replacement", 2);
        run_pod_on(&mut state, target);
        state.remove("nodes", &"ours".into());
        restraint.look(&state, MEMORY, at(hour));
        restraint.kept_nodes(&state, at(hour)).into_iter().map(ToString::to_string).collect()
    }

    #[test]
    fn the_replacement_of_our_node_is_kept_for_a_while() {
        assert_eq!(kept_after_move("replacement", 3), ["replacement"]);
        assert_eq!(kept_after_move("replacement", 5), [""; 0]);
    }

    #[test]
    fn a_node_that_ran_beside_ours_is_not_kept_for_taking_its_pods() {
        assert_eq!(kept_after_move("beside", 3), [""; 0]);
    }
}
