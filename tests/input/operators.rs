//! Custom resources whose pods are not in the input.

use podpack_model::WarningCode;
use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::{assert_warns, read};

fn warns(objects: &[Value]) -> bool {
    read(objects).warnings.iter().any(|warning| warning.code == WarningCode::UnseenPods)
}

#[test]
fn an_operators_resource_earns_a_warning_until_its_workload_is_there() {
    let grafana = object("grafana.integreatly.org/v1beta1", "Grafana", "main");
    assert_warns(&read(std::slice::from_ref(&grafana)), "Grafana default/main");
    assert!(!warns(&[grafana, deployment("grafana", 2, "1").owned_by("Grafana", "main")]));
}

#[test]
fn an_unknown_kind_is_judged_by_what_it_holds() {
    let cases = [
        ("example.com/v1", "Cache", json!({"shards": [{"workers": {"replicas": 3}}]}), true),
        ("example.com/v1", "Cache", json!({"resources": {"requests": {"memory": "1Gi"}}}), true),
        ("example.com/v1", "Cache", json!({"resources": {"requests": {"storage": "1Gi"}}}), false),
        ("kafka.strimzi.io/v1beta2", "KafkaTopic", json!({"replicas": 3}), false),
        ("jetstream.nats.io/v1beta2", "KeyValue", json!({"replicas": 3}), false),
        ("kyverno.io/v1", "ClusterPolicy", json!({"pattern": {"containers": []}}), false),
        ("machine.openshift.io/v1beta1", "MachineSet", json!({"replicas": 3}), false),
    ];
    for (version, kind, spec, makes_pods) in cases {
        assert_eq!(warns(&[object(version, kind, "a").spec(spec.clone())]), makes_pods, "{kind} {spec}");
    }
}

#[test]
fn what_installs_manifests_earns_a_warning_outside_a_dump() {
    let installers = [
        ("argoproj.io/v1alpha1", "Application"),
        ("argoproj.io/v1alpha1", "ApplicationSet"),
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        ("helm.cattle.io/v1", "HelmChart"),
    ];
    let stored = |object: Value| object.metadata(json!({"uid": "1"}));
    for installer in installers.map(|(version, kind)| object(version, kind, "a")) {
        assert!(warns(&[installer.clone(), stored(pod("a", "1"))]), "{installer}");
        assert!(warns(&[stored(installer.clone())]), "{installer}");
        assert!(!warns(&[stored(installer.clone()), stored(pod("a", "1"))]), "{installer}");
    }
}
