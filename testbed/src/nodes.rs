//! Node objects for the nodes of a snapshot and of a plan, each with its CSINode.

use anyhow::{Context, Result};
use podpack_model::{
    Effect, Labels, Node, Operator, PlannedNode, Resources, Snapshot, Taint, Text, format_quantity, keys,
};
use serde_json::{Value, json};

use crate::manifests::{NEW, label_map};
use crate::objects::{Object, object};

fn quantities(resources: &Resources) -> Value {
    resources.iter().map(|(name, amount)| (&**name, format_quantity(name, amount))).collect()
}

fn node_objects(
    name: &str,
    labels: &Labels,
    taints: &[Taint],
    allocatable: &Resources,
    volume_limits: &Resources,
) -> [Value; 2] {
    let taint =
        |taint: &Taint| json!({"key": taint.key, "value": taint.value, "effect": format!("{:?}", taint.effect)});
    let node = object("v1", "Node", name)
        .labels(label_map(labels))
        .spec(json!({"taints": taints.iter().map(taint).collect::<Value>()}))
        .with(json!({"status": {"capacity": quantities(allocatable), "allocatable": quantities(allocatable)}}));
    let driver =
        |(driver, count): (&Text, i64)| json!({"name": driver, "nodeID": name, "allocatable": {"count": count}});
    let drivers: Value = volume_limits.iter().map(driver).collect();
    [node, object("storage.k8s.io/v1", "CSINode", name).spec(json!({"drivers": drivers}))]
}

pub fn running_node(node: &Node, is_removed: bool) -> [Value; 2] {
    const CORDON: &str = "node.kubernetes.io/unschedulable";
    let is_cordoned = node.cordoned || is_removed;
    let mut taints = node.taints.clone();
    // The node controller, which does not run here, would add this.
    if is_cordoned && taints.iter().all(|taint| &*taint.key != CORDON) {
        taints.push(Taint { key: CORDON.into(), value: "".into(), effect: Effect::NoSchedule });
    }
    let [node, csi] = node_objects(&node.name, &node.labels, &taints, &node.allocatable, &node.volume_limits);
    [node.spec(json!({"unschedulable": is_cordoned})), csi]
}

pub fn planned_node(snapshot: &Snapshot, node: &PlannedNode) -> Result<[Value; 2]> {
    let pool = snapshot.pools.iter().find(|pool| pool.name == node.node_pool).context("an unknown pool")?;
    let instance_type =
        pool.catalog.types.iter().find(|kind| kind.name == node.instance_type).context("an unknown type")?;
    let offering = instance_type.offerings.iter().find(|offering| {
        (&offering.zone, &offering.capacity_type, &offering.reservation_id)
            == (&node.zone, &node.capacity_type, &node.reservation_id)
    });

    // Later sources win. Where the plan leaves a choice open, any value must do, so the first is taken.
    let listed =
        pool.requirements.iter().filter(|rule| rule.operator == Operator::In).map(|rule| (&rule.key, &rule.values));
    let mut labels: Labels = (listed.chain(&instance_type.labels))
        .filter_map(|(key, values)| Some((key, values.first()?)))
        .chain(pool.labels.iter())
        .chain(offering.context("an unknown offering")?.labels.iter())
        .chain(pool.catalog.reservation_key.iter().zip(&node.reservation_id))
        .chain(&node.labels)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    labels.insert(keys::HOSTNAME, node.name.clone());
    labels.insert(keys::INSTANCE_TYPE, node.instance_type.clone());
    labels.insert(keys::ZONE, node.zone.clone());
    labels.insert(keys::CAPACITY_TYPE, node.capacity_type.clone());
    labels.insert(NEW, "true");
    for (alias, key) in keys::ALIASES {
        if let Some(value) = labels.get(key).cloned() {
            labels.insert(alias, value);
        }
    }
    Ok(node_objects(&node.name, &labels, &pool.taints, &instance_type.allocatable, &instance_type.volume_limits))
}
