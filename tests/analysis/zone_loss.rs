//! `--lose-zone`.

use podpack_testbed::objects::{
    Object, bound_claim, claim, daemon_set, deployment, list, mounting, pod, spread, spreading, storage_class,
};
use serde_json::{Value, json};

use crate::fixtures::{cloud, each, items, on, running, running_node, stateful_set};

const ZONE: &str = "topology.kubernetes.io/zone";

/// A node in each zone. The one in `a` runs three `web` pods, a daemon and `more`; the other has room for one pod.
fn cluster(more: Vec<Value>) -> Vec<Value> {
    let web = running(&deployment("web", 6, "1"), &["one", "one", "one", "two", "two", "two"]);
    let logs = running(&daemon_set("logs", "0"), &["one", "two"]);
    [cloud(), running_node("one", "a"), running_node("two", "b"), web, logs, more].concat()
}

fn with_volume(name: &str, zones: &[&str]) -> Vec<Value> {
    [vec![pod(name, "100m").on("one").spec(mounting(name))], bound_claim(name, zones).into()].concat()
}

#[test]
fn the_zones_pods_are_planned_elsewhere() {
    for command in ["solve", "repack", "solve --strategy reference"] {
        let run = on(&format!("{command} -o json --lose-zone a"), &cluster(Vec::new()));
        let plan = run.json();
        assert_eq!(
            (run.status, &plan["summary"]["placed"], &plan["summary"]["hourlyCost"]),
            (0, &json!(3), &json!(1.0))
        );
        assert_eq!(each(&plan["nodes"], "zone"), ["b"]);
        let lost = json!({"zone": "a", "nodes": 1, "pods": 3, "hourlyCost": 1.0, "plannedFirst": false});
        assert_eq!(plan["summary"]["lostZone"], lost);
    }
}

#[test]
fn a_pod_whose_volume_is_only_there_has_no_place() {
    let mut local = with_volume("local", &["a"]);
    let on_node =
        json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["one"]}]}]);
    local[2] = local[2]
        .take()
        .spec(json!({"local": {"path": "/d"}, "nodeAffinity": {"required": {"nodeSelectorTerms": on_node}}}));
    let scratch = json!({"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim("", "disk")["spec"]}}});
    let scratch = [pod("job", "100m").on("one").spec(json!({"volumes": [scratch]}))];
    let more = [with_volume("db", &["a"]), with_volume("regional", &["a", "b"]), local, scratch.into()];
    let run =
        on("solve -o json --lose-zone a", &cluster([more.concat(), bound_claim("job-tmp", &["a"]).into()].concat()));
    let unschedulable = &run.json()["unschedulable"];
    assert_eq!((run.status, each(unschedulable, "pod")), (3, vec!["default/db".into(), "default/local".into()]));
    assert_eq!(each(unschedulable, "reason"), ["VolumeConflict"; 2]);
    assert!(each(unschedulable, "message")[0].contains("default/db, is in the lost zone a"));
}

#[test]
fn manifests_are_planned_first_and_their_disks_stay_behind() {
    let database = stateful_set("db", 2, "3").template(spreading(&[spread("db", ZONE)]));
    let web = deployment("web", 2, "1").template(spreading(&[spread("web", ZONE)]));
    let objects = [cloud(), vec![storage_class("disk", &[]), database, web]].concat();
    assert_eq!(on("solve --sold-out *:a", &objects).status, 0);

    let run = on("solve -o json --lose-zone a", &objects);
    let plan = run.json();
    assert_eq!((run.status, each(&plan["unschedulable"], "reason")), (3, vec!["VolumeConflict".into()]));
    // The lost zone is no longer a domain of the spread, so the other takes the second `web` pod.
    assert_eq!((items(&plan["placements"]).len(), each(&plan["nodes"], "zone")), (1, vec!["b".into()]));
    assert_eq!(plan["summary"]["lostZone"]["plannedFirst"], true);

    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, &run.stdout).unwrap();
    let verdict = on(&format!("validate -o json --lose-zone a --plan {}", saved.path().display()), &objects);
    assert_eq!(verdict.json()["valid"], true);
}

#[test]
fn lost_nodes_free_their_share_of_a_limit() {
    let outcome = |cpu: &str| {
        let mut objects = cluster(Vec::new());
        objects[1]["spec"]["limits"] = json!({"cpu": cpu});
        each(&on("solve -o json --lose-zone a", &objects).json()["unschedulable"], "reason")
    };
    assert!(outcome("8").is_empty());
    assert_eq!(outcome("7"), ["LimitExceeded"; 2]);
}

#[test]
fn a_zone_that_is_not_there_is_an_error() {
    let run = on("solve --lose-zone c", &cluster(Vec::new()));
    assert!(run.status == 2 && run.stderr.contains("the zones are a, b"), "{run:?}");
}

#[test]
fn the_library_loses_a_zone_too() {
    let mut options = podpack::SnapshotOptions::default();
    options.lose_zone = Some("a".into());
    let mut builder = podpack::Snapshot::builder_with(&options).unwrap();
    builder.read("pods", list(&cluster(Vec::new())).as_bytes()).unwrap();
    let plan = podpack::Solver::new().solve(&builder.build().unwrap(), &Default::default()).unwrap().plan;
    assert_eq!((plan.placements.len(), &*plan.nodes[0].zone), (3, "b"));
}
