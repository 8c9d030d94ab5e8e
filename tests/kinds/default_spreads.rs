//! The spreads that a cluster gives to pods which state none.

use podpack_model::keys::{HOSTNAME, ZONE};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::devices::saved;
use crate::{assert_has, planned, read, try_read};

fn by_zone() -> Value {
    json!([{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}])
}

fn scheduler(constraints: Value) -> Value {
    let plugin =
        json!({"name": "PodTopologySpread", "args": {"defaultingType": "List", "defaultConstraints": constraints}});
    json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [{"pluginConfig": [plugin]}]})
}

fn karpenter(settings: Value) -> Value {
    deployment("karpenter", 0, "1").template(json!({"containers": [container("1").with(settings)]}))
}

#[test]
fn they_come_from_the_scheduler_or_from_karpenter_and_survive_a_snapshot() {
    let text = format!("podTopologySpread:\n  defaultConstraints: {}", by_zone());
    let by_variable = karpenter(json!({"env": [{"name": "SCHEDULER_CONFIG", "value": text}]}));
    let nodes = |objects: &[Value]| planned(&["solve"], objects).nodes.len();
    let with = |source: Value| [source, deployment("web", 4, "1"), catalog(&[instance_type("large", 8, 1.0)])];
    assert_eq!(nodes(&with(karpenter(json!({})))), 1);
    for source in [scheduler(by_zone()), by_variable.clone(), karpenter(json!({"args": ["--scheduler-config", text]}))]
    {
        assert_eq!(nodes(&with(source)), 2);
    }
    assert_eq!(nodes(&saved(&with(by_variable), true)), 2);
}

#[test]
fn the_selector_is_that_of_the_pods_set_and_services() {
    let job = deployment("batch", 1, "1").with(json!({"apiVersion": "batch/v1", "kind": "Job"}));
    let revision = pod("web-abc-x", "1").labels(json!({"pod-template-hash": "abc"})).owned_by("ReplicaSet", "web-abc");
    let service = object("v1", "Service", "front").spec(json!({"selector": {"tier": "front"}}));
    let snapshot = read(&[
        scheduler(by_zone()),
        job,
        deployment("own", 1, "1").template(spreading(&[spread("own", HOSTNAME)])),
        deployment("web", 2, "1"),
        revision,
        pod("bare", "1"),
        pod("served", "1").labels(json!({"tier": "front"})),
        service,
    ]);
    let described = snapshot.pending.iter().flat_map(|pod| {
        pod.spec.spreads.iter().map(move |spread| {
            let keys = Vec::from_iter(spread.selector.iter().flat_map(|selector| &selector.0).map(|rule| &*rule.key));
            format!("{} {} {}", pod.id, spread.topology_key, keys.join(","))
        })
    });
    let expected = [
        "default/own-0 kubernetes.io/hostname app",
        "default/served topology.kubernetes.io/zone tier",
        "default/web-0 topology.kubernetes.io/zone app,pod-template-hash",
        "default/web-abc-x topology.kubernetes.io/zone app,pod-template-hash",
    ];
    assert_eq!(Vec::from_iter(described), expected);
}

#[test]
fn a_constraint_that_the_scheduler_would_refuse_is_an_error() {
    assert_has(&try_read(&[scheduler(json!([spread("web", ZONE)]))]).unwrap_err(), "labelSelector: must not be set");
    let text = "podTopologySpread: {defaultConstraints: [{maxSkew: 0, topologyKey: a}]}";
    let error = try_read(&[karpenter(json!({"args": [format!("--scheduler-config={text}")]}))]).unwrap_err();
    assert_has(&error, "Deployment default/karpenter: spec.template.spec.containers[0].args[0]: podTopologySpread");
}
