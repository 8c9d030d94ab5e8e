//! Every node and what it holds once the plan is carried out.

use ahash::{AHashMap, AHashSet};
use podpack_model::{Node, Plan, PlannedNode, Pod, Resources, Snapshot, keys};
use podpack_validators::daemon_requests;
use serde::Serialize;

pub const ACCELERATORS: [&str; 4] = ["nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "aws.amazon.com/neuron"];

pub struct Fleet<'a> {
    /// The snapshot's nodes, then the plan's.
    pub nodes: Vec<FleetNode<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    New,
    Kept,
    Removed,
    /// It was being deleted before the plan.
    Leaving,
}

pub struct FleetNode<'a> {
    pub name: &'a str,
    pub state: State,
    pub pool: Option<&'a str>,
    pub instance_type: &'a str,
    pub zone: &'a str,
    pub capacity_type: &'a str,
    /// Dollars an hour, where the catalog tells.
    pub price: Option<f64>,
    pub allocatable: Resources,
    pub daemons: Resources,
    /// Without daemons. A removed node lists those that it held.
    pub pods: Vec<(&'a Pod, Arrival<'a>)>,
}

#[derive(Clone, Copy)]
pub enum Arrival<'a> {
    Running,
    Placed,
    MovesFrom(&'a str),
    MovesTo(&'a str),
}

impl FleetNode<'_> {
    pub fn remains(&self) -> bool {
        matches!(self.state, State::New | State::Kept)
    }

    /// The requests of its pods and daemons.
    pub fn requested(&self, resource: &str) -> i64 {
        let pods = self.pods.iter().map(|(pod, _)| pod.spec.requests.get(resource));
        pods.fold(self.daemons.get(resource), i64::saturating_add)
    }
}

impl<'a> Fleet<'a> {
    pub fn after(snapshot: &'a Snapshot, plan: &'a Plan) -> Self {
        let removed: AHashSet<_> = plan.removals.iter().flatten().map(|removal| &removal.node).collect();
        let mut nodes: Vec<_> =
            snapshot.nodes.iter().map(|node| existing(snapshot, node, removed.contains(&node.name))).collect();
        let mut daemons = AHashMap::new();
        for node in &plan.nodes {
            let kind = (&node.node_pool, &node.instance_type, &node.zone, &node.capacity_type, &node.labels);
            let daemons = daemons.entry(kind).or_insert_with(|| daemon_requests(snapshot, node));
            nodes.push(launched(snapshot, node, daemons.clone()));
        }

        let node_index: AHashMap<_, _> = nodes.iter().enumerate().map(|(at, node)| (node.name, at)).collect();
        let destinations: AHashMap<_, _> =
            plan.placements.iter().map(|placement| (&placement.pod, &*placement.node)).collect();
        let mut place = |pod: &'a Pod, node: &str, arrival| {
            if let Some(&at) = node_index.get(node) {
                nodes[at].pods.push((pod, arrival));
            }
        };
        for pod in &snapshot.pending {
            if let Some(destination) = destinations.get(&pod.id) {
                place(pod, destination, Arrival::Placed);
            }
        }
        for node in &snapshot.nodes {
            for pod in node.pods.iter().filter(|pod| !pod.belongs_to_node()) {
                match destinations.get(&pod.id) {
                    Some(destination) => {
                        place(pod, &node.name, Arrival::MovesTo(destination));
                        place(pod, destination, Arrival::MovesFrom(&node.name));
                    }
                    None => place(pod, &node.name, Arrival::Running),
                }
            }
        }
        Self { nodes }
    }

    pub fn remaining(&self) -> impl Iterator<Item = &FleetNode<'a>> {
        self.nodes.iter().filter(|node| node.remains())
    }

    /// The hourly cost of the priced nodes in this state.
    pub fn cost(&self, state: State) -> f64 {
        self.nodes
            .iter()
            .filter(|node| node.state == state)
            .filter_map(|node| node.price)
            .fold(0.0, |sum, price| sum + price)
    }
}

fn existing<'a>(snapshot: &'a Snapshot, node: &'a Node, removed: bool) -> FleetNode<'a> {
    let label = |key| node.labels.get(key).map_or("", |value| &**value);
    let mut daemons = Resources::default();
    node.pods.iter().filter(|pod| pod.belongs_to_node()).for_each(|pod| daemons.add(&pod.spec.requests));
    FleetNode {
        name: &node.name,
        state: if removed {
            State::Removed
        } else if node.deleting {
            State::Leaving
        } else {
            State::Kept
        },
        pool: node.pool.map(|pool| &*snapshot.pools[pool].name),
        instance_type: label(keys::INSTANCE_TYPE),
        zone: label(keys::ZONE),
        capacity_type: label(keys::CAPACITY_TYPE),
        price: node.price.map(|price| price.dollars()),
        allocatable: node.allocatable.clone(),
        daemons,
        pods: Vec::new(),
    }
}

fn launched<'a>(snapshot: &'a Snapshot, node: &'a PlannedNode, daemons: Resources) -> FleetNode<'a> {
    let pool = snapshot.pools.iter().find(|pool| pool.name == node.node_pool);
    let kind = pool.and_then(|pool| pool.catalog.types.iter().find(|kind| kind.name == node.instance_type));
    FleetNode {
        name: &node.name,
        state: State::New,
        pool: Some(&node.node_pool),
        instance_type: &node.instance_type,
        zone: &node.zone,
        capacity_type: &node.capacity_type,
        price: Some(node.price),
        allocatable: kind.map(|kind| kind.allocatable.clone()).unwrap_or_default(),
        daemons,
        pods: Vec::new(),
    }
}
