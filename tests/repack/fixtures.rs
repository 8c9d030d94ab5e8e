//! Small running clusters, and repacks of them that the validators have passed.

use podpack_model::{Node, Plan, Price, RepackSettings, Snapshot};
use podpack_solver::{CatalogCache, Options};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

/// Name, CPUs and price. Larger types are a little cheaper for each CPU.
pub const TYPES: [(&str, u32, f64); 3] = [("small", 2, 0.11), ("medium", 4, 0.21), ("large", 8, 0.4)];

/// The catalog, one pool named `general`, and for each name, zone and type a node of it.
pub fn cluster(nodes: &[(&str, &str, &str)], rest: impl IntoIterator<Item = Value>) -> Snapshot {
    snapshot(&objects(nodes, rest))
}

pub fn objects(nodes: &[(&str, &str, &str)], rest: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let types = TYPES.map(|(name, cpu, price)| instance_type(name, cpu, price));
    let nodes = nodes.iter().flat_map(|&(name, zone, kind)| {
        let cpu = TYPES.iter().find(|listed| listed.0 == kind).expect("a listed type").1;
        managed(node(name, zone, cpu), "general", kind)
    });
    [catalog(&types), pool("general")].into_iter().chain(nodes).chain(rest).collect()
}

/// One large node, `old`, that holds only this pod.
pub fn wasteful(pod: Value) -> Snapshot {
    cluster(&[("old", "a", "large")], [pod])
}

pub fn web() -> Value {
    pod("web-0", "1").on("old")
}

/// This many large nodes, `old-0` and on, each with one pod of `web`.
pub fn sparse(count: usize) -> Snapshot {
    let names: Vec<String> = (0..count).map(|number| format!("old-{number}")).collect();
    let nodes: Vec<_> = names.iter().map(|name| (&**name, "a", "large")).collect();
    cluster(&nodes, names.iter().map(|name| pod(&format!("web-{name}"), "1").on(name)))
}

/// 24 medium nodes, each with a pod of this size that needs a node of its own. Two small nodes waste less than any of
/// them, but their pods fit beside another, which saves $0.11 an hour for each.
pub fn full_among_wasteful(cpu: &str) -> Snapshot {
    let names = Vec::from_iter((0..24).map(|number| format!("old-{number}")));
    let mut nodes = Vec::from_iter(names.iter().map(|name| (&**name, "a", "medium")));
    nodes.extend([("full-0", "b", "small"), ("full-1", "b", "small"), ("roomy", "b", "large")]);
    let alone = listening(cpu, 80, "TCP").with(in_zone("a"));
    let pods = names.iter().map(|name| pod(&format!("web-{name}"), cpu).on(name).spec(alone.clone()));
    let full = [0, 1].map(|at| pod(&format!("db-{at}"), "1900m").on(&format!("full-{at}")).spec(in_zone("b")));
    let mut snapshot = cluster(&nodes, pods.chain(full).chain([pod("cache-0", "4").on("roomy")]));
    named(&mut snapshot, "roomy").do_not_disrupt = true;
    snapshot
}

pub fn in_zone(zone: &str) -> Value {
    json!({"nodeSelector": {podpack_model::keys::ZONE: zone}})
}

pub fn named<'s>(snapshot: &'s mut Snapshot, name: &str) -> &'s mut Node {
    snapshot.nodes.iter_mut().find(|node| &*node.name == name).expect("a node of the snapshot")
}

#[track_caller]
pub fn repack_with(snapshot: &Snapshot, options: &Options, settings: &RepackSettings) -> Plan {
    let plan = podpack_solver::repack(snapshot, options, settings, &CatalogCache::default()).unwrap();
    let verdict = podpack_validators::validate(snapshot, &plan, &options.settings);
    assert!(verdict.violations.is_empty(), "{:#?}", verdict.violations);
    assert_eq!(verdict.preferences_given_up, plan.placements.iter().map(|placed| placed.relaxed.len()).sum::<usize>());
    assert_eq!(plan.stays.len() + removed(&plan).len(), snapshot.nodes.len(), "every node goes or has a reason");
    assert!(moves(&plan) <= settings.max_moves.unwrap_or(usize::MAX));
    plan
}

#[track_caller]
pub fn repack(snapshot: &Snapshot) -> Plan {
    repack_with(snapshot, &Options::default(), &RepackSettings::default())
}

#[track_caller]
pub fn within_moves(snapshot: &Snapshot, moves: usize) -> Plan {
    repack_with(snapshot, &Options::default(), &RepackSettings { max_moves: Some(moves), ..Default::default() })
}

pub fn removed(plan: &Plan) -> Vec<&str> {
    plan.removals.iter().flatten().map(|removal| &*removal.node).collect()
}

pub fn moves(plan: &Plan) -> usize {
    plan.placements.iter().filter(|placement| placement.from.is_some()).count()
}

pub fn cost(plan: &Plan) -> f64 {
    plan.summary.resulting_hourly_cost.expect("a repack has costs")
}

#[track_caller]
pub fn assert_stays(plan: &Plan, node: &str, reason: &str, mentioning: &str) {
    let stay = plan.stays.iter().find(|stay| &*stay.node == node).expect("the node stays");
    assert!(&*stay.reason == reason && stay.message.contains(mentioning), "{stay:?}");
}

/// The cluster once the plan is carried out. Daemons are left off the new nodes, which hold room for them anyway.
pub fn applied(snapshot: &Snapshot, plan: &Plan) -> Snapshot {
    use podpack_model::keys::{CAPACITY_TYPE, HOSTNAME, INSTANCE_TYPE, ZONE};
    let mut after = snapshot.clone();
    after.nodes.retain(|node| !removed(plan).contains(&&*node.name));
    for new in &plan.nodes {
        let pool = snapshot.pools.iter().position(|pool| pool.name == new.node_pool).unwrap();
        let kind = snapshot.pools[pool].catalog.types.iter().find(|kind| kind.name == new.instance_type).unwrap();
        let mut node = Node {
            name: new.name.clone(),
            labels: snapshot.pools[pool].labels.clone(),
            taints: snapshot.pools[pool].taints.clone(),
            capacity: kind.capacity.clone(),
            allocatable: kind.allocatable.clone(),
            pool: Some(pool),
            claim: Some(new.name.clone()),
            ready: true,
            price: Some(Price::from_dollars(new.price)),
            ..Node::default()
        };
        let of_type = kind.labels.iter().filter_map(|(key, values)| Some((&**key, values.first()?)));
        let own = [
            (HOSTNAME, &new.name),
            (ZONE, &new.zone),
            (CAPACITY_TYPE, &new.capacity_type),
            (INSTANCE_TYPE, &kind.name),
        ];
        of_type.chain(own).for_each(|(key, value)| node.labels.insert(key, value.clone()));
        after.nodes.push(node);
    }
    for placement in &plan.placements {
        let mut pods = snapshot.nodes.iter().flat_map(|node| &node.pods).chain(&snapshot.pending);
        named(&mut after, &placement.node).pods.extend(pods.find(|pod| pod.id == placement.pod).cloned());
        after.pending.retain(|pod| pod.id != placement.pod);
    }
    after.nodes.sort_by(|a, b| a.name.cmp(&b.name));
    after
}
