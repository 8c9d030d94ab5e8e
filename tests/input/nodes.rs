//! Nodes, NodeClaims and the pools that own them.

use podpack_model::keys::{ARCH, CAPACITY_TYPE, HOSTNAME, INSTANCE_TYPE, NODE_POOL, ZONE};
use podpack_model::{NodeStage, Price};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::{NOW, assert_warns, pending, read, refusal};

fn node_claim(name: &str) -> Value {
    object("karpenter.sh/v1", "NodeClaim", name).labels(json!({NODE_POOL: "general"}))
}

#[test]
fn a_starting_node_takes_its_claims_word_and_hides_passing_taints() {
    let taint = |key| json!({"key": key, "effect": "NoSchedule"});
    let claim = node_claim("claim").with(json!({
        "spec": {"taints": [taint("own")], "startupTaints": [taint("booting")]},
        "status": {"providerID": "test://n", "allocatable": {"cpu": "1900m", "example.com/gpu": "1"}},
    }));
    let taints = ["own", "booting", "node.kubernetes.io/not-ready", "readiness.k8s.io/net"].map(taint);
    let starting = node("n", "a", 2)
        .spec(json!({"taints": taints}))
        .with(json!({"status": {"allocatable": {"example.com/gpu": "0"}}}));
    let stages = [
        ("none", "claim", NodeStage::Coming, 1),
        ("karpenter.sh/registered", "n", NodeStage::Registered, 1),
        ("karpenter.sh/initialized", "n", NodeStage::Initialized, 4),
    ];
    for (label, name, stage, taints) in stages {
        let snapshot = read(&[
            pool("general"),
            claim.clone(),
            starting.clone().labels(json!({label: "true"})),
            pod("a", "1").on("n"),
        ]);
        let [node] = &snapshot.nodes[..] else { panic!("{:?}", snapshot.nodes) };
        assert_eq!((&*node.name, node.stage, node.taints.len(), node.pods.len()), (name, stage, taints, 1));
        assert_eq!(node.allocatable.get("example.com/gpu"), i64::from(stage != NodeStage::Initialized));
        assert_eq!(node.labels.get(HOSTNAME).unwrap(), &name.into());
    }
}

#[test]
fn an_unlaunched_claim_is_its_cheapest_allowed_offering() {
    let claim = node_claim("claim")
        .spec(json!({"requirements": [requirement(ZONE, "In", &["b"])], "resources": {"requests": {"cpu": "3"}}}));
    let snapshot = read(&[pool("general"), claim]);
    let node = &snapshot.nodes[0];
    assert_eq!([INSTANCE_TYPE, ZONE].map(|key| &**node.labels.get(key).unwrap()), ["large", "b"]);
    assert_eq!((node.price, snapshot.pools[0].usage.get("cpu")), (Some(Price::from_dollars(0.4)), 8000));
}

#[test]
fn a_deleting_node_gives_up_the_pods_that_can_be_evicted() {
    let budget = object("policy/v1", "PodDisruptionBudget", "b")
        .spec(json!({"maxUnavailable": 0, "selector": selector("held")}));
    let ending = json!({"deletionTimestamp": NOW});
    let snapshot = read(&[
        pool("general"),
        budget,
        node("n", "a", 8).labels(json!({NODE_POOL: "general", INSTANCE_TYPE: "large"})).metadata(ending.clone()),
        pod("free", "1").on("n"),
        pod("held", "1").on("n"),
        pod("shielded", "1").on("n").metadata(json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}})),
        pod("ending", "1").on("n").metadata(ending.clone()),
        pod("stateful", "1").on("n").owned_by("StatefulSet", "db").metadata(ending),
        pod("daemon", "1").on("n").owned_by("DaemonSet", "agent"),
    ]);
    assert_eq!(pending(&snapshot), ["free", "stateful"]);
    assert_eq!(
        (snapshot.pending[0].leaving, snapshot.nodes[0].pods.len(), snapshot.pools[0].usage.get("nodes")),
        (Some(0), 4, 0)
    );
}

#[test]
fn a_spot_node_is_never_priced_as_on_demand() {
    let typed = |name, labels: Value| {
        node(name, "a", 2).labels(json!({"beta.kubernetes.io/instance-type": "small"})).labels(labels)
    };
    let nodes = [
        typed("a", json!({})),
        typed("b", json!({CAPACITY_TYPE: "spot"})),
        typed("c", json!({"eks.amazonaws.com/capacityType": "SPOT"})),
    ];
    let prices: Vec<_> = read(&nodes).nodes.iter().map(|node| node.price).collect();
    assert_eq!(prices, [Some(Price::from_dollars(0.1)), None, None]);
}

#[test]
fn a_pool_is_closed_for_each_reason_that_karpenter_has() {
    let class = |name| object("example.com/v1", "NodeClass", name);
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let cases = [
        (vec![pool("p").with(unready.clone())], "Ready"),
        (vec![pool("p").metadata(json!({"deletionTimestamp": NOW}))], "deleted"),
        (vec![pool("p").spec(json!({"replicas": 5, "limits": {"nodes": 3}}))], "held at 3"),
        (vec![pool("p").template(json!({"requirements": [requirement(HOSTNAME, "Exists", &[])]}))], HOSTNAME),
        (vec![pool("p"), class("default").with(unready)], "NodeClass default is not ready"),
        (vec![pool("p"), class("other")], "not among those in the input"),
    ];
    for (objects, why) in cases {
        let snapshot = read(&objects);
        assert!(
            !snapshot.default_pool && snapshot.pools[0].closed.as_ref().is_some_and(|closed| closed.contains(why)),
            "{why}"
        );
    }
    assert_eq!(read(&[pool("p")]).pools[0].closed, None);
    let empty = pool("p").template(json!({"requirements": [requirement("size", "In", &[])]}));
    assert!(refusal(&[empty]).contains("NodePool p: spec.template.spec.requirements[0]: size needs values"));
}

#[test]
fn a_pools_node_without_a_provider_id_takes_no_pods() {
    let snapshot = read(&[
        pool("general"),
        node("n", "a", 2).labels(json!({NODE_POOL: "general"})).spec(json!({"providerID": null})),
    ]);
    assert_eq!(snapshot.nodes[0].allocatable.get("pods"), 0);
    assert_warns(&snapshot, "no provider ID");
}

#[test]
fn the_default_pool_is_amd64_unless_a_pod_asks_for_arm64() {
    let types = catalog(&[
        instance_type("intel", 2, 0.2),
        instance_type("arm", 2, 0.1).with(json!({"labels": {ARCH: ["arm64"]}})),
    ]);
    let names =
        |pod: Value| read(&[types.clone(), pod]).pools.iter().map(|pool| pool.name.to_string()).collect::<Vec<_>>();
    assert_eq!(names(pod("a", "1")), ["default"]);
    assert_eq!(names(pod("a", "1").spec(json!({"nodeSelector": {ARCH: "arm64"}}))), ["default", "default-arm64"]);
}
