//! The changes that a run makes to pods, nodes and NodeClaims. Each is safe to send twice.

use anyhow::{Context, Result, bail};
use futures::{TryStreamExt, stream};
use http::{Method, StatusCode};
use podpack_model::Text;
use serde_json::{Value, json};

use crate::client::{ApiError, Client, request};
use crate::watch::CLAIMS;

const PARALLEL_WRITES: usize = 16;
const MOST_CONFLICTS: usize = 20;

pub async fn for_each<T>(items: impl IntoIterator<Item = T>, write: impl AsyncFn(T) -> Result<()>) -> Result<()> {
    stream::iter(items.into_iter().map(Ok)).try_for_each_concurrent(PARALLEL_WRITES, |item| write(item)).await
}

/// Changes an object's annotations and taints, starting again if someone else changed it first. It may be gone.
/// A copy that is `known` saves a request unless it is out of date. Gives the version that the object has then.
pub async fn edit(
    client: &Client,
    collection: &str,
    name: &str,
    mut known: Option<Value>,
    change: impl Fn(&mut Value),
) -> Result<Value> {
    let path = format!("{collection}/{name}");
    let changed = |before: &Value| {
        let mut after = before.clone();
        change(&mut after);
        (after != *before).then_some(after)
    };
    for _ in 0..MOST_CONFLICTS {
        let attempt = async {
            // Only the server can say that there is nothing to change.
            let mut object = match known.take().filter(|known| changed(known).is_some()) {
                Some(known) => known,
                None => client.get(&path).await?,
            };
            if let Some(after) = changed(&object) {
                object = client.send(&request(Method::PATCH, &path, &merge_patch(&object, &after))?).await?;
            }
            Ok::<_, ApiError>(object["metadata"]["resourceVersion"].take())
        };
        match attempt.await {
            Err(error) if error.is(StatusCode::CONFLICT) => {}
            Err(error) if error.is(StatusCode::NOT_FOUND) => return Ok(Value::Null),
            outcome => return outcome.with_context(|| format!("cannot change {path}")),
        }
    }
    bail!("cannot change {path}: something else keeps changing it")
}

fn merge_patch(before: &Value, after: &Value) -> Value {
    let mut patch = json!({"metadata": {"resourceVersion": before["metadata"]["resourceVersion"]}});
    let (old, new) = (&before["metadata"]["annotations"], &after["metadata"]["annotations"]);
    let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|annotations| annotations.keys());
    for key in keys.filter(|&key| old[key] != new[key]) {
        patch["metadata"]["annotations"][key] = new[key].clone();
    }
    if before["spec"]["taints"] != after["spec"]["taints"] {
        patch["spec"]["taints"] = after["spec"]["taints"].clone();
    }
    patch
}

pub async fn create_claim(client: &Client, claim: &Value) -> Result<()> {
    match client.send::<Value>(&request(Method::POST, CLAIMS, claim)?).await {
        Err(error) if error.is(StatusCode::CONFLICT) => Ok(()),
        outcome => {
            outcome.map(drop).with_context(|| format!("cannot create the NodeClaim {}", claim["metadata"]["name"]))
        }
    }
}

/// Has Karpenter remove the claim's node and terminate its instance.
pub async fn delete_claim(client: &Client, name: &str, uid: &str) -> Result<()> {
    let only_this_one = json!({"preconditions": {"uid": uid}});
    match client.send::<Value>(&request(Method::DELETE, &format!("{CLAIMS}/{name}"), &only_this_one)?).await {
        Err(error) if error.is(StatusCode::NOT_FOUND) || error.is(StatusCode::CONFLICT) => Ok(()),
        outcome => outcome.map(drop).with_context(|| format!("cannot delete the NodeClaim {name}")),
    }
}

/// Lets a pod past the `NoSchedule` taint with this key and value, or with `None` whatever its value.
pub async fn tolerate(
    client: &Client,
    pod: &str,
    has_tolerations: bool,
    key: &str,
    value: Option<&Text>,
    dry_run: bool,
) -> Result<()> {
    let toleration = match value {
        Some(value) => json!({"key": key, "operator": "Equal", "value": value, "effect": "NoSchedule"}),
        None => json!({"key": key, "operator": "Exists", "effect": "NoSchedule"}),
    };
    let (path, value) =
        if has_tolerations { ("/spec/tolerations/-", toleration) } else { ("/spec/tolerations", json!([toleration])) };
    let patch = json!([{"op": "add", "path": path, "value": value}]);
    match client.send::<Value>(&request(Method::PATCH, &(pod_path(pod) + query(dry_run)), &patch)?).await {
        Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(()),
        outcome => outcome.map(drop).with_context(|| format!("cannot add a toleration to the pod {pod}")),
    }
}

/// Why an eviction is not to be had now: a disruption budget, throttling, or no answer.
pub struct Refusal {
    pub reason: String,
    /// The eviction may have happened all the same.
    pub is_in_doubt: bool,
}

pub async fn evict(client: &Client, pod: &str, uid: &str, dry_run: bool) -> Result<Option<Refusal>> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.rsplit('/').next()},
        "deleteOptions": {"preconditions": {"uid": uid}},
    });
    let path = format!("{}/eviction{}", pod_path(pod), query(dry_run));
    // Not sent again from here: by then the checks that allowed it may no longer hold.
    let Err(error) = client.send_once::<Value>(&request(Method::POST, &path, &eviction)?).await else {
        return Ok(None);
    };
    if error.may_pass() || error.is(StatusCode::NOT_FOUND) || error.is(StatusCode::CONFLICT) {
        let is_in_doubt = error.may_pass() && !error.is(StatusCode::TOO_MANY_REQUESTS);
        return Ok(Some(Refusal { reason: error.to_string(), is_in_doubt }));
    }
    Err(error).with_context(|| format!("cannot evict {pod}"))
}

fn query(dry_run: bool) -> &'static str {
    if dry_run { "?dryRun=All" } else { "" }
}

/// The path of the pod `namespace/name`.
fn pod_path(pod: &str) -> String {
    format!("/api/v1/namespaces/{}", pod.replacen('/', "/pods/", 1))
}
