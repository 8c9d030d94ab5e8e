//! Changes to a snapshot's nodes: a plan's are launched, pods are bound, and nodes are taken away.

use ahash::AHashMap;
use podpack_model::catalog_edit::change_each;
use podpack_model::{Labels, Node, Offering, Plan, PlannedNode, Pod, Pool, PoolOrigin, Snapshot, Text, keys};

/// Launches the plan's nodes, and binds the pending pods that `stays` picks where the plan puts them. A node that the
/// snapshot's pools do not offer is left out, and its pods stay pending.
pub(crate) fn carry_out(snapshot: &mut Snapshot, plan: &Plan, stays: impl Fn(&Pod) -> bool) {
    let launched: Vec<Node> = plan.nodes.iter().filter_map(|planned| launch(&snapshot.pools, planned)).collect();
    launched.iter().for_each(|node| count(&mut snapshot.pools, node, 1));
    use_reservations(&mut snapshot.pools, &plan.nodes);
    edit_nodes(snapshot, |nodes| nodes.extend(launched));

    let destinations: AHashMap<&Text, &Text> = plan.placements.iter().map(|each| (&each.pod, &each.node)).collect();
    let Snapshot { pending, nodes, .. } = snapshot;
    pending.retain(|pod| {
        let name = destinations.get(&pod.id).filter(|_| stays(pod));
        let Some(at) = name.and_then(|name| position(nodes, name)) else { return true };
        nodes[at].pods.push(Pod { leaving: None, ..pod.clone() });
        false
    });
    nodes.iter_mut().for_each(|node| node.pods.sort_by(|a, b| a.id.cmp(&b.id)));
}

/// Takes nodes away, and returns them. The pods that outlive their node become pending.
pub(crate) fn remove(snapshot: &mut Snapshot, goes: impl Fn(&Node) -> bool) -> Vec<Node> {
    let mut removed = Vec::new();
    edit_nodes(snapshot, |nodes| removed.extend(nodes.extract_if(.., |node| goes(node))));
    removed.iter().for_each(|node| count(&mut snapshot.pools, node, -1));
    let displaced = removed.iter().flat_map(|node| &node.pods).filter(|pod| needs_a_node(pod));
    snapshot.pending.extend(displaced.map(|pod| Pod { nominated: false, terminating: false, ..pod.clone() }));
    snapshot.pending.sort_by(|a, b| a.id.cmp(&b.id));
    removed
}

/// It is no daemon, and is not on its way out for good. A StatefulSet brings a terminating pod back.
pub(crate) fn needs_a_node(pod: &Pod) -> bool {
    let is_stateful = pod.owner.as_ref().is_some_and(|owner| &*owner.kind == "StatefulSet");
    !pod.belongs_to_node() && (!pod.terminating || is_stateful)
}

/// The pending and running pods that [need a node](needs_a_node).
pub(crate) fn workload_pods(snapshot: &Snapshot) -> impl Iterator<Item = &Pod> {
    let running = snapshot.nodes.iter().flat_map(|node| &node.pods);
    snapshot.pending.iter().chain(running.filter(|pod| needs_a_node(pod)))
}

/// The pool that launched a node. Its label says so where the input leaves out the NodeClaims.
pub(crate) fn pool_of(pools: &[Pool], node: &Node) -> Option<usize> {
    let named = || {
        let name = node.labels.get(keys::NODE_POOL)?;
        pools.binary_search_by(|pool| pool.name.cmp(name)).ok()
    };
    node.pool.or_else(named)
}

pub(crate) fn position(nodes: &[Node], name: &str) -> Option<usize> {
    nodes.binary_search_by(|node| (*node.name).cmp(name)).ok()
}

/// Keeps the nodes in order of name, and pending pods pointing at the nodes that they leave.
fn edit_nodes(snapshot: &mut Snapshot, edit: impl FnOnce(&mut Vec<Node>)) {
    let Snapshot { pending, nodes, .. } = snapshot;
    let names: Vec<Text> = nodes.iter().map(|node| node.name.clone()).collect();
    edit(nodes);
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    for pod in pending.iter_mut() {
        pod.leaving = pod.leaving.and_then(|was| Some(position(nodes, &names[was as usize])? as u32));
    }
}

/// Counts a node in or out of its pool's usage and size. One that is being deleted has left both already.
fn count(pools: &mut [Pool], node: &Node, sign: i32) {
    let Some(pool) = pool_of(pools, node).filter(|_| !node.deleting).map(|at| &mut pools[at]) else { return };
    for (resource, amount) in node.capacity.iter().map(|(name, amount)| (&**name, amount)).chain([(keys::NODES, 1)]) {
        pool.usage.set(resource, pool.usage.get(resource).saturating_add(amount * i64::from(sign)).max(0));
    }
    if let PoolOrigin::Group(group) = &mut pool.origin {
        group.size = group.size.saturating_add_signed(sign);
    }
}

fn use_reservations(pools: &mut [Pool], launched: &[PlannedNode]) {
    let mut used = AHashMap::<&Text, u32>::new();
    launched.iter().flat_map(|node| &node.reservation_id).for_each(|id| *used.entry(id).or_default() += 1);
    let taken = |offering: &Offering| offering.reservation_id.as_ref().and_then(|id| used.get(id)).copied();
    change_each(pools.iter_mut().map(|pool| &mut pool.catalog), |catalog| {
        catalog.changed(|draft| {
            draft.change_offerings(
                |offering| taken(offering).is_some(),
                |it| it.reservation_capacity = it.reservation_capacity.saturating_sub(taken(it).unwrap_or(0)),
            )
        })
    });
}

/// The node once it is ready. It lists no daemons, since a node keeps room for those that it lacks.
fn launch(pools: &[Pool], planned: &PlannedNode) -> Option<Node> {
    let at = pools.iter().position(|pool| pool.name == planned.node_pool)?;
    let (pool, instance_type) = (&pools[at], pools[at].catalog.find(&planned.instance_type)?);
    let offering = instance_type.offerings.iter().find(|it| {
        (&it.zone, &it.capacity_type, &it.reservation_id)
            == (&planned.zone, &planned.capacity_type, &planned.reservation_id)
    })?;
    let of_type = instance_type.labels.iter().filter_map(|(key, values)| Some((key, values.first()?)));
    let reservation = pool.catalog.reservation_key.as_ref().zip(offering.reservation_id.as_ref());
    let labels = of_type.chain(offering.labels.iter()).chain(reservation).chain(pool.labels.iter());
    let mut labels: Labels = labels.chain(&planned.labels).map(|(key, value)| (key.clone(), value.clone())).collect();
    labels.insert(keys::INSTANCE_TYPE, instance_type.name.clone());
    labels.insert(keys::ZONE, offering.zone.clone());
    labels.insert(keys::CAPACITY_TYPE, offering.capacity_type.clone());
    labels.insert(keys::HOSTNAME, planned.name.clone());
    for (alias, key) in keys::ALIASES {
        labels.get(key).cloned().into_iter().for_each(|value| labels.insert(alias, value));
    }
    Some(Node {
        name: planned.name.clone(),
        on_demand: *offering.capacity_type == *keys::ON_DEMAND,
        billed_labels: labels.clone(),
        labels,
        taints: pool.taints.clone(),
        capacity: instance_type.capacity.clone(),
        allocatable: instance_type.allocatable.clone(),
        devices: instance_type.devices.clone(),
        volume_limits: instance_type.volume_limits.clone(),
        pool: Some(at),
        ready: true,
        price: Some(offering.price),
        penalty: offering.penalty,
        prepaid: offering.reservation_id.is_some(),
        ..Node::default()
    })
}
