//! The taints and annotations that a run puts on a cluster's objects, and how each is undone.
//!
//! A later release must be able to clean up after this one, so their names and meanings stay.

use podpack_model::{Pool, PoolOrigin};
use serde_json::{Value, json};

/// A `NoSchedule` taint whose value differs on each node, so that a toleration can name one node.
pub const STEER: &str = "podpack.dev/steer";
/// On the nodes that the present wave empties: `PreferNoSchedule`, and `NoSchedule` once they are empty.
pub const DRAINING: &str = "podpack.dev/draining";
/// Starts the key of a `NoSchedule` taint that keeps a new node for the pending pods that it was launched for. It is no
/// run's, so only `operate` and `--abort` lift it.
pub const DEDICATED: &str = "podpack.dev/dedicated-";
/// Says that `do-not-disrupt` is ours. Its value is what that annotation was before, or empty.
const HELD: &str = "podpack.dev/held";
/// On a NodeClaim that an unfinished run created. Karpenter copies it to the Node.
pub const LAUNCHED: &str = "podpack.dev/launched";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
/// A user's annotation on a pod or a node, which keeps podpack away from it and leaves Karpenter free.
const STAY: &str = "podpack.dev/stay";

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// Keeps Karpenter from disrupting a node, as it cannot count our drains against a pool's budget.
pub fn hold(object: &mut Value) {
    let before = annotation(object, DO_NOT_DISRUPT).unwrap_or_default().to_owned();
    if before != "true" {
        object["metadata"]["annotations"][HELD] = before.into();
        object["metadata"]["annotations"][DO_NOT_DISRUPT] = "true".into();
    }
}

/// Whether [`hold`] would change the node.
pub fn needs_hold(node: &Value) -> bool {
    annotation(node, DO_NOT_DISRUPT) != Some("true")
}

/// Drops from a NodeClaim of this pool what `-o nodeclaims` adds for other ways to apply a plan.
pub fn make_karpenters_own(claim: &mut Value, pool: Option<&Pool>) {
    for field in ["labels", "annotations"] {
        if let Some(entries) = claim["metadata"][field].as_object_mut() {
            let is_added = |key: &str| key.starts_with("podpack.dev/") || key == DO_NOT_DISRUPT;
            entries.retain(|key, _| !is_added(key));
        }
    }
    if let Some(PoolOrigin::Karpenter(template)) = pool.map(|pool| &pool.origin)
        && let Some(own) = template.annotations.get(DO_NOT_DISRUPT)
    {
        claim["metadata"]["annotations"][DO_NOT_DISRUPT] = (**own).into();
    }
}

/// Marks a NodeClaim of this pool as launched and held by us.
pub fn adopt(claim: &mut Value, pool: Option<&Pool>) {
    make_karpenters_own(claim, pool);
    claim["metadata"]["annotations"][LAUNCHED] = "true".into();
    hold(claim);
}

pub fn taint(node: &mut Value, key: &str, value: &str, effect: &str) {
    let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
    taints.retain(|taint| taint["key"] != key);
    taints.push(json!({"key": key, "value": value, "effect": effect}));
    node["spec"]["taints"] = taints.into();
}

pub fn is_draining(node: &Value) -> bool {
    node["spec"]["taints"].as_array().into_iter().flatten().any(|taint| taint["key"] == DRAINING)
}

/// Like each function below, it says whether there was anything to remove.
pub fn untaint(node: &mut Value, key: &str) -> bool {
    remove_keyed(node, "/spec/taints", |other| other == key)
}

pub fn undedicate(node: &mut Value) -> bool {
    remove_keyed(node, "/spec/taints", |key| key.starts_with(DEDICATED))
}

pub fn remove_taints(node: &mut Value) -> bool {
    untaint(node, STEER) | untaint(node, DRAINING)
}

/// Lets the scheduler and Karpenter have a Node or a NodeClaim back.
pub fn release(object: &mut Value) -> bool {
    let held = remove_annotation(object, HELD);
    match &held {
        Some(before) if before == "" => drop(remove_annotation(object, DO_NOT_DISRUPT)),
        Some(before) => object["metadata"]["annotations"][DO_NOT_DISRUPT] = before.clone(),
        None => {}
    }
    remove_taints(object) || held.is_some()
}

/// Makes a Node or a NodeClaim what it would be without us.
pub fn remove_all(object: &mut Value) -> bool {
    release(object) | remove_annotation(object, LAUNCHED).is_some()
}

/// Makes any object what plans are made for. Only for reading: a pod's tolerations cannot be removed from the cluster.
pub fn translate(object: &mut Value) {
    remove_all(object);
    let is_bound = object["spec"]["nodeName"].is_string();
    remove_keyed(object, "/spec/tolerations", |key| key == STEER || is_bound && key.starts_with(DEDICATED));
    if annotation(object, STAY) == Some("true") {
        object["metadata"]["annotations"][DO_NOT_DISRUPT] = "true".into();
    }
}

/// All of a Node or a NodeClaim that the functions here read or change, and its version.
pub fn excerpt(object: &Value) -> Value {
    let mut excerpt = json!({
        "metadata": {"resourceVersion": object["metadata"]["resourceVersion"]},
        "spec": {"taints": object["spec"]["taints"]},
    });
    for key in [HELD, LAUNCHED, DO_NOT_DISRUPT] {
        if let Some(value) = annotation(object, key) {
            excerpt["metadata"]["annotations"][key] = value.into();
        }
    }
    excerpt
}

/// Its owner has asked that it stay.
pub fn is_protected(node: &Value) -> bool {
    annotation(node, STAY) == Some("true") || (!needs_hold(node) && annotation(node, HELD).is_none())
}

fn remove_annotation(object: &mut Value, key: &str) -> Option<Value> {
    object.pointer_mut("/metadata/annotations")?.as_object_mut()?.remove(key)
}

fn remove_keyed(object: &mut Value, list: &str, is_ours: impl Fn(&str) -> bool) -> bool {
    let items = object.pointer_mut(list).and_then(Value::as_array_mut);
    items.is_some_and(|items| items.extract_if(.., |item| item["key"].as_str().is_some_and(&is_ours)).count() > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_the_marks_restores_what_the_owner_had_set() {
        for annotations in [json!({}), json!({DO_NOT_DISRUPT: "true"}), json!({DO_NOT_DISRUPT: "false"})] {
            let original = json!({"metadata": {"annotations": annotations}, "spec": {"taints": [{"key": "own"}]}});
            let mut node = original.clone();
            for _ in 0..2 {
                hold(&mut node);
                taint(&mut node, STEER, "a", "NoSchedule");
                taint(&mut node, DRAINING, "", "PreferNoSchedule");
            }
            assert!(!needs_hold(&node));
            remove_all(&mut node);
            assert_eq!(node, original);
        }
    }
}
