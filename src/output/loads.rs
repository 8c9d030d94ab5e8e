//! What each new node of a plan holds.

use ahash::{AHashMap, AHashSet};
use podpack_model::{Plan, PlannedNode, Pod, Resources, Snapshot, Text};

/// The pods of each of `plan.nodes`.
pub fn pods_by_node<'a>(snapshot: &'a Snapshot, plan: &Plan) -> Vec<Vec<&'a Pod>> {
    let removed: AHashSet<&str> = plan.removals.iter().flatten().map(|removal| &*removal.node).collect();
    let moving = snapshot.nodes.iter().filter(|node| removed.contains(&*node.name)).flat_map(|node| &node.pods);
    let pods: AHashMap<&str, &Pod> = snapshot.pending.iter().chain(moving).map(|pod| (&*pod.id, pod)).collect();
    let positions: AHashMap<&str, usize> = plan.nodes.iter().enumerate().map(|(at, node)| (&*node.name, at)).collect();

    let mut by_node = vec![Vec::new(); plan.nodes.len()];
    for placement in &plan.placements {
        if let Some(&at) = positions.get(&*placement.node) {
            by_node[at].extend(pods.get(&*placement.pod));
        }
    }
    by_node
}

pub fn requests_of(pods: &[&Pod]) -> Resources {
    let mut total = Resources::default();
    for pod in pods {
        total.add(&pod.spec.requests);
    }
    total
}

/// The requests of the daemons on new nodes, worked out once for each pool and type.
pub struct Daemons<'a> {
    snapshot: &'a Snapshot,
    known: AHashMap<(&'a str, &'a str), Resources>,
}

impl<'a> Daemons<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, known: AHashMap::new() }
    }

    /// What they would request if `node` were launched as `instance_type`.
    pub fn on(&mut self, node: &'a PlannedNode, instance_type: &'a Text) -> &Resources {
        self.known.entry((&node.node_pool, instance_type)).or_insert_with(|| {
            let mut launched = node.clone();
            launched.instance_type = instance_type.clone();
            podpack_validators::daemon_requests(self.snapshot, &launched)
        })
    }
}
