//! Tuned pools as NodePool manifests, and the running nodes that they no longer allow.

use podpack_encoder::{Mask, Problem};
use podpack_model::{DriftedNode, Node, Operator, Pool, PoolOrigin, Requirement, Snapshot, TunedPool, Tuning, keys};
use serde_json::{Value, json};

use crate::nodes::{needs_a_node, pool_of};

/// What an API server, kubectl and Karpenter add to an object's metadata.
const STORED_FIELDS: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];
const STORED_ANNOTATIONS: [&str; 3] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "karpenter.sh/nodepool-hash",
    "karpenter.sh/nodepool-hash-version",
];

/// The NodePool that a pool was read from, if it was.
pub(super) fn manifest_of(pool: &Pool) -> Option<&Value> {
    if let PoolOrigin::Karpenter(template) = &pool.origin { template.node_pool.as_ref() } else { None }
}

/// Fills in the pools, their manifests and the drift. A tuned pool has its new requirements after its own.
pub(super) fn describe(tuning: &mut Tuning, cluster: &Snapshot, [before, after]: [&Problem; 2]) {
    for (at, (old, new)) in before.snapshot.pools.iter().zip(&after.snapshot.pools).enumerate() {
        let Some(mut manifest) = manifest_of(old).map(as_written) else { continue };
        let added = &new.requirements[old.requirements.len()..];
        let requirements: Vec<Value> = added.iter().map(|rule| narrow(&mut manifest, rule)).collect();
        let weight = Some(new.weight).filter(|weight| *weight != old.weight);
        weight.into_iter().for_each(|weight| manifest["spec"]["weight"] = weight.into());
        tuning.node_pools.push(manifest);
        if requirements.is_empty() && weight.is_none() {
            continue;
        }
        let [types_before, types_after] = [before, after].map(|problem| {
            let types = problem.of_pool[at].ones().map(|target| problem.offerings.list[target].instance_type as usize);
            Mask::of(old.catalog.types.len(), types).count()
        });
        tuning.pools.push(TunedPool { name: old.name.clone(), requirements, weight, types_before, types_after });
        let running = cluster.nodes.iter().filter(|node| pool_of(&cluster.pools, node) == Some(at) && !node.deleting);
        tuning.drifted.extend(running.filter(|node| added.iter().any(|rule| !meets(node, old, rule))).map(|node| {
            DriftedNode {
                node: node.name.clone(),
                node_pool: old.name.clone(),
                instance_type: node.labels.canonical().value(keys::INSTANCE_TYPE).into(),
                pods: node.pods.iter().filter(|pod| needs_a_node(pod)).count(),
            }
        }));
    }
}

/// A label that the input leaves off a node is taken from its type.
fn meets(node: &Node, pool: &Pool, rule: &Requirement) -> bool {
    let labels = node.labels.canonical();
    let of_type = || pool.catalog.find(labels.value(keys::INSTANCE_TYPE))?.label(&rule.key).first();
    rule.admits(labels.get(&rule.key).or_else(of_type).map(|value| &**value))
}

fn as_written(stored: &Value) -> Value {
    let mut manifest = stored.clone();
    let mut remove = |pointer: &str, fields: &[&str]| {
        if let Some(Value::Object(object)) = manifest.pointer_mut(pointer) {
            object.retain(|field, _| !fields.contains(&field.as_str()));
        }
    };
    remove("", &["status"]);
    remove("/metadata", &STORED_FIELDS);
    remove("/metadata/annotations", &STORED_ANNOTATIONS);
    manifest
}

/// Narrows the pool's requirement with the same key and operator, keeping its `minValues`, or else adds one. Karpenter
/// intersects requirements on one key. Returns it as written.
fn narrow(manifest: &mut Value, rule: &Requirement) -> Value {
    let (operator, values) = match rule.operator {
        // `Lte` is too new for many clusters.
        Operator::AtMost(most) => ("Lt", json!([(most + 1).to_string()])),
        _ => ("In", json!(rule.values.iter().map(|value| &**value).collect::<Vec<_>>())),
    };
    let listed = &mut manifest["spec"]["template"]["spec"]["requirements"];
    let mut requirements = if let Value::Array(requirements) = listed.take() { requirements } else { Vec::new() };
    // The API server refuses a list that is shorter than its own `minValues`.
    let is_own = |it: &Value| {
        it["key"] == *rule.key
            && it["operator"] == operator
            && (operator != "In" || it["minValues"].as_u64().unwrap_or(0) <= rule.values.len() as u64)
    };
    let at = requirements.iter().position(is_own).unwrap_or_else(|| {
        requirements.push(json!({"key": &*rule.key, "operator": operator}));
        requirements.len() - 1
    });
    requirements[at]["values"] = values;
    let written = requirements[at].clone();
    *listed = requirements.into();
    written
}
