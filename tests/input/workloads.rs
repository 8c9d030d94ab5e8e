//! The replicas that workloads stand for.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::{assert_warns, only_pod, pending, read};

fn job(spec: Value) -> Value {
    object("batch/v1", "Job", "job").template(json!({"containers": [container("1")]})).spec(spec)
}

fn count(objects: &[Value]) -> usize {
    read(objects).from_templates
}

#[test]
fn only_missing_replicas_are_added_under_unused_names() {
    let snapshot = read(&[
        node("n", "a", 8),
        deployment("web", 4, "1"),
        pod("web-0", "1").on("n"),
        pod("web-2", "1").with(json!({"status": {"phase": "Failed"}})),
        pod("web-old", "1").on("n").metadata(json!({"deletionTimestamp": crate::NOW})),
        pod("web-1", "1").metadata(json!({"namespace": "other"})),
    ]);
    assert_eq!((pending(&snapshot), snapshot.from_templates), (vec!["web-1", "web-3", "web-4", "web-1"], 3));
}

#[test]
fn an_owned_workload_is_not_counted_again() {
    let replica_set = deployment("web-abc", 2, "1").with(json!({"kind": "ReplicaSet"})).owned_by("Deployment", "web");
    let snapshot =
        read(&[deployment("web", 2, "1"), replica_set, pod("relabelled", "1").owned_by("ReplicaSet", "web-abc")]);
    assert_eq!(pending(&snapshot), ["relabelled", "web-0"]);
    assert!(snapshot.pending.iter().all(|pod| &*pod.owner.as_ref().unwrap().kind == "Deployment"));
}

#[test]
fn a_stateful_set_keeps_its_names_from_a_deployment_of_the_same_name() {
    let snapshot = read(&[deployment("web", 1, "1"), deployment("web", 2, "1").with(json!({"kind": "StatefulSet"}))]);
    let kinds: Vec<_> = snapshot.pending.iter().map(|pod| &*pod.owner.as_ref().unwrap().kind).collect();
    assert_eq!(
        (pending(&snapshot), kinds),
        (vec!["web-0", "web-1", "web-2"], vec!["StatefulSet", "StatefulSet", "Deployment"])
    );
}

#[test]
fn a_job_is_what_its_controller_would_run_now() {
    let exported = |status: Value| {
        job(json!({"parallelism": 5, "completions": 8})).with(json!({"metadata": {"uid": "1"}, "status": status}))
    };
    assert_eq!(count(&[job(json!({"parallelism": 5}))]), 5);
    assert_eq!(count(&[job(json!({"parallelism": 5, "suspend": true}))]), 0);
    assert_eq!(count(&[exported(json!({"succeeded": 6}))]), 2);
    assert_eq!(count(&[exported(json!({})), pod("run", "1").owned_by("Job", "job")]), 4);
    assert_eq!(count(&[exported(json!({"conditions": [{"type": "Failed", "status": "True"}]}))]), 0);

    let cron = object("batch/v1", "CronJob", "nightly")
        .spec(json!({"jobTemplate": {"spec": job(json!({"parallelism": 2}))["spec"]}}));
    assert_eq!(count(std::slice::from_ref(&cron)), 2);
    assert_eq!(count(&[cron.metadata(json!({"uid": "1"}))]), 0);
}

#[test]
fn an_autoscaler_is_a_floor() {
    let target = json!({"minReplicas": 3, "maxReplicas": 9, "scaleTargetRef": {"kind": "Deployment", "name": "web"}});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web").spec(target);
    assert_eq!([1, 5].map(|replicas| count(&[deployment("web", replicas, "1"), autoscaler.clone()])), [3, 5]);
}

#[test]
fn a_missing_replica_has_the_newest_pods_sidecars_or_earns_a_warning() {
    let web = deployment("web", 3, "1")
        .spec(json!({"template": {"metadata": {"annotations": {"linkerd.io/inject": "enabled"}}}}));
    let running = |name, created, proxy| {
        let containers = json!({"containers": [container("1"), container(proxy)]});
        pod(name, "1").on("n").spec(containers).metadata(json!({"creationTimestamp": created}))
    };
    let pods = [running("web-a", "2026-02-01T00:00:00Z", "200m"), running("web-b", "2026-01-01T00:00:00Z", "100m")];
    assert_eq!(only_pod(&[[web.clone(), node("n", "a", 8)], pods].concat()).spec.requests.get("cpu"), 1200);
    assert_warns(&read(&[web]), "linkerd.io/inject injects");
    let meshed = object("v1", "Namespace", "default").labels(json!({"istio-injection": "enabled"}));
    assert_warns(&read(&[meshed, deployment("web", 1, "1")]), "istio-injection injects");
}

#[test]
fn an_operators_resource_earns_a_warning_until_its_workload_is_there() {
    let prometheus = object("monitoring.coreos.com/v1", "Prometheus", "main");
    assert_warns(&read(std::slice::from_ref(&prometheus)), "Prometheus default/main");
    let snapshot = read(&[prometheus, deployment("prometheus", 2, "1").owned_by("Prometheus", "main")]);
    assert_eq!((snapshot.pending.len(), snapshot.warnings.len()), (2, 0));
}

#[test]
fn a_daemon_is_its_pod_without_the_tie_to_one_node() {
    let tie = json!({"nodeSelectorTerms": [{"matchFields": [requirement("metadata.name", "In", &["n"])]}]});
    let affinity = json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": tie}}});
    let running = pod("agent-x", "200m").on("n").owned_by("DaemonSet", "agent").spec(affinity);
    let daemon = &read(&[node("n", "a", 2), daemon_set("agent", "1"), running]).daemons[0];
    assert_eq!((daemon.spec.requests.get("cpu"), daemon.spec.required_terms.len()), (200, 0));
}
