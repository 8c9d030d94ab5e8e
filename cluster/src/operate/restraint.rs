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
    /// How long a launch is remembered.
    memory: Duration,
    /// When pods were last moved to a node.
    filled: HashMap<Text, Timestamp>,
    launches: HashMap<Text, Launch>,
}

/// A node that we launched, as it was when its run ended.
struct Launch {
    at: Timestamp,
    /// For each controller with a pod on it, how many pods that had in all.
    replicas: HashMap<Text, usize>,
}

impl Restraint {
    pub fn new(settle: Duration, memory: Duration) -> Self {
        Self { settle, memory, filled: HashMap::new(), launches: HashMap::new() }
    }

    pub fn remember(&mut self, record: &Record, state: &State, now: Timestamp) {
        self.filled.extend(record.filled.iter().map(|node| (node.clone(), now)));
        for node in record.launched.iter().filter(|node| state.fault_of(node).is_none()) {
            let controllers =
                controllers_on(state, node).map(|controller| (controller.clone(), state.replicas_of(Some(controller))));
            self.launches.insert(node.clone(), Launch { at: now, replicas: controllers.collect() });
        }
        record.removed.iter().for_each(|node| drop(self.launches.remove(&node.name)));
    }

    /// Forgets what is old, and each launch whose workloads have scaled or rolled since.
    pub fn forget(&mut self, state: &State, now: Timestamp) {
        self.filled.retain(|_, &mut at| is_within(at, self.settle, now));
        self.launches.retain(|_, launch| {
            // While Karpenter moves a workload, one of its pods may be missing for a moment.
            let is_steady = |(controller, &then): (&Text, &usize)| {
                state.replicas_of(Some(controller)) == then
                    || state.pods_of(Some(controller)).any(|pod| !pod.ready || pod.terminating)
            };
            is_within(launch.at, self.memory, now) && launch.replicas.iter().all(is_steady)
        });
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
        let contested: HashMap<_, _> =
            undone.flat_map(|(_, launch)| launch.replicas.keys().map(|controller| (controller, launch.at))).collect();
        let mut troubled = HashMap::new();
        let mut is_kept = |node: &'a Text| {
            let is_newer =
                |than: &Timestamp| state.nodes[node].created.is_some_and(|at| at.as_second() >= than.as_second());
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

fn controllers_on<'a>(state: &'a State, node: &Text) -> impl Iterator<Item = &'a Text> + use<'a> {
    state.pods_on(node).filter(|pod| !pod.belongs_to_node).filter_map(|pod| pod.controller.as_ref())
}

fn is_within(at: Timestamp, time: Duration, now: Timestamp) -> bool {
    now.duration_since(at).as_secs_f64() < time.as_secs_f64()
}
