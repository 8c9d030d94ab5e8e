//! `podpack steer slots`, and what makes two pods one class.

use podpack_testbed::run;
use serde_json::{Value, json};

use crate::PODPACK;

/// What `podpack steer slots` prints for these `(pod, node)` placements.
pub fn slots(objects: &[Value], placements: &[(&str, &str)]) -> String {
    let placements: Vec<Value> =
        placements.iter().map(|(pod, node)| json!({"pod": format!("default/{pod}"), "node": node})).collect();
    let plan = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &plan,
        json!({"apiVersion": "podpack.dev/v1", "kind": "Plan", "placements": placements}).to_string(),
    )
    .unwrap();
    let input = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let printed =
        run(PODPACK, &["steer", "slots", "-f", "-", "--plan", plan.path().to_str().unwrap()], input.to_string());
    assert_eq!(printed.status, 0, "{}", printed.stderr);
    printed.stdout
}

fn web_spec() -> Value {
    json!({
        "containers": [{"name": "main", "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}}],
        "nodeSelector": {"kubernetes.io/arch": "amd64"},
    })
}

fn web_pod(name: &str, edit: impl FnOnce(&mut Value)) -> Value {
    let metadata = json!({"name": name, "labels": {"app": "web"}});
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": web_spec()});
    edit(&mut pod);
    pod
}

/// Annotations that an earlier release wrote hold this digest, so it may never change.
const WEB: &str = "4e13eee04cad";

#[test]
fn a_template_and_the_pod_made_from_it_are_one_class() {
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
        "replicas": 2,
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}}, "spec": web_spec()},
    }});
    assert_eq!(slots(&[deployment], &[("web-0", "a"), ("web-1", "a")]), format!("new a v1,{WEB}=2\n"));

    let admitted = web_pod("web-5d4f-x7k2p", |pod| {
        pod["metadata"]["labels"]["pod-template-hash"] = json!("5d4f");
        pod["spec"]["tolerations"] = json!([{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}]);
        pod["spec"]["containers"][0]["resources"]["requests"] = json!({"cpu": "0.5", "memory": "1024Mi"});
    });
    assert_eq!(slots(&[admitted], &[("web-5d4f-x7k2p", "a")]), format!("new a v1,{WEB}=1\n"));
}

#[test]
fn pods_that_cannot_take_each_others_place_are_not() {
    let pods = [
        web_pod("plain", |_| ()),
        web_pod("labelled", |pod| pod["metadata"]["labels"]["tier"] = json!("canary")),
        web_pod("larger", |pod| pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!("1")),
        web_pod("arm", |pod| pod["spec"]["nodeSelector"]["kubernetes.io/arch"] = json!("arm64")),
        web_pod("tolerant", |pod| pod["spec"]["tolerations"] = json!([{"key": "batch", "operator": "Exists"}])),
    ];
    let placements = ["plain", "labelled", "larger", "arm", "tolerant"].map(|pod| (pod, "a"));
    assert_eq!(slots(&pods, &placements).matches("=1").count(), pods.len());
}

#[test]
fn an_existing_nodes_slots_count_the_pods_that_it_has() {
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "old"}});
    let objects = [node, web_pod("bound", |pod| pod["spec"]["nodeName"] = json!("old")), web_pod("pending", |_| ())];
    assert_eq!(slots(&objects, &[("pending", "old")]), format!("node old v1,{WEB}=2\n"));
}
