//! Rules of pods and claims that reach from the input through the solver to the validator.

use podpack_testbed::objects::*;
use podpack_testbed::shared_path;
use serde_json::{Value, json};

use crate::podpack;

/// With types of 2 and 4 CPUs, of which the smaller is the better buy.
fn input(objects: &[Value]) -> String {
    let types = catalog(&[instance_type("small", 2, 0.08), instance_type("large", 4, 0.19)]);
    list(&[objects, &[types, pool("general")]].concat())
}

fn solve(objects: &[Value]) -> Value {
    let plan = podpack(&["solve", "-f", "-", "-o", "json"], &input(objects)).json();
    assert!(!plan["warnings"].to_string().contains("InternalError"), "{plan}");
    plan
}

fn node_of<'a>(plan: &'a Value, pod: &str) -> &'a Value {
    let placements = plan["placements"].as_array().unwrap();
    &placements.iter().find(|placement| placement["pod"] == format!("default/{pod}")).expect("it is placed")["node"]
}

/// What `validate` says of a plan that puts `default/POD` on an existing node.
fn verdict(objects: &[Value], pod: &str, node: &str) -> podpack_testbed::Run {
    let plan = tempfile::NamedTempFile::new().unwrap();
    let placements = json!({"placements": [{"pod": format!("default/{pod}"), "node": node}]});
    std::fs::write(&plan, placements.to_string()).unwrap();
    podpack(&["validate", "-f", "-", "--plan", plan.path().to_str().unwrap()], &input(objects))
}

#[test]
fn a_nominated_pod_holds_its_room_against_all_but_higher_priorities() {
    let ranked = |name, priority: i32| pod(name, "3").spec(json!({"priority": priority}));
    let cluster = [node("n", "a", 4), ranked("first", 10).with(json!({"status": {"nominatedNodeName": "n"}}))];
    for (priority, may_take_it) in [(0, false), (10, false), (11, true)] {
        let objects = [&cluster[..], &[ranked("second", priority)]].concat();
        assert_eq!(node_of(&solve(&objects), "second") == "n", may_take_it, "{priority}");
        assert_eq!(verdict(&objects, "second", "n").status, i32::from(!may_take_it), "{priority}");
    }
    let mixed = solve(&[&cluster[..], &[ranked("urgent", 11), pod("small", "500m")]].concat());
    assert!(node_of(&mixed, "urgent") == "n" && node_of(&mixed, "small") != "n", "{mixed}");
    // Binding `small` first would be valid and free, so no bound may claim the cost of this plan.
    assert!(mixed["summary"]["hourlyCost"] != 0.0 && mixed["summary"]["lowerBound"].is_null(), "{mixed}");
    assert_eq!(node_of(&solve(&[&cluster[..], &[pod("small", "500m")]].concat()), "small"), "n");
}

#[test]
fn the_users_of_a_read_write_once_claim_share_a_node() {
    let user = |name| pod(name, "1500m").spec(mounting("data"));
    let [claim, volume] = bound_claim("data", &["a"]);
    let others = deployment("other", 20, "2");
    let plan = solve(&[claim.clone(), volume.clone(), others, user("writer"), user("reader")]);
    assert_eq!(node_of(&plan, "writer"), node_of(&plan, "reader"));

    let shareable = volume.clone().spec(json!({"accessModes": ["ReadWriteOnce", "ReadWriteMany"]}));
    assert_eq!(solve(&[claim.clone(), shareable, user("writer"), user("reader")])["summary"]["hourlyCost"], 0.16);

    let full = [claim, volume, node("full", "a", 2), node("free", "a", 2), user("reader")];
    let held = [&full[..], &[user("writer").on("full")]].concat();
    let stranded = &solve(&held)["unschedulable"][0];
    assert!(stranded["reason"] == "VolumeConflict" && stranded.to_string().contains("ReadWriteOnce,"), "{stranded}");
    assert!(verdict(&held, "reader", "free").stdout.contains("is attached to full"));
    let ending = user("writer").on("full").metadata(json!({"deletionTimestamp": crate::NOW}));
    assert_eq!(node_of(&solve(&[&full[..], &[ending]].concat()), "reader"), "free");
}

#[test]
fn a_claims_first_user_may_join_other_pods() {
    let beside_cache = required("podAffinity", &[pod_term("cache", "kubernetes.io/hostname")]);
    let users = deployment("web", 2, "1").template(mounting("data")).template(beside_cache);
    let objects = [node("n", "a", 4), pod("cache", "1").on("n"), users];
    let plan = solve(&[&objects[..], &bound_claim("data", &["a"])].concat());
    assert!(node_of(&plan, "web-0") == "n" && node_of(&plan, "web-1") == "n");
}

#[test]
fn the_recorded_faults_give_their_right_answers() {
    let Some(shared) = shared_path("") else { return };
    let rows = [
        ("faults/helm-test-pod.yaml", 1333.0, None),
        ("faults/helm-hook-jobs.yaml", 21.0, None),
        ("faults/kustomize-overlay/prod", 612.0, None),
        ("faults/nested-replicas.yaml", 1224.0, None),
        ("faults/argo-application.yaml", 0.0, Some("UnseenPods")),
        ("faults/topic-is-not-pods.yaml", 0.0, None),
        ("faults/nominated-pod.yaml", 561.0, None),
        ("faults/pod-level-limits.yaml", 280.0, None),
    ];
    for (path, monthly, warning) in rows {
        let plan = podpack(&["solve", "-o", "json", "-f", shared.join(path).to_str().unwrap()], "").json();
        let cost = (plan["summary"]["hourlyCost"].as_f64().unwrap() * 730.0).round();
        let mut codes =
            plan["warnings"].as_array().into_iter().flatten().filter_map(|warning| warning["code"].as_str());
        assert_eq!((cost, codes.find(|code| *code != "NewZone")), (monthly, warning), "{path}");
    }
}
