//! A repack's saving by cause, and holding the share of spot.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::fixtures::{items, number, on, podpack};

const CAUSES: [&str; 6] = ["idleRoom", "cheaperTypes", "architecture", "spot", "commitments", "pendingPods"];

fn with_spot(kind: Value, price: f64) -> Value {
    let spot = offering("a", price).with(json!({"capacityType": "spot"}));
    let offerings = [kind["offerings"][0].clone(), spot];
    kind.with(json!({"offerings": offerings}))
}

/// A node of the type `old`, with one pod.
fn running(name: &str, capacity_type: &str, cpu: &str) -> Vec<Value> {
    let paid = |object: Value| object.labels(json!({"karpenter.sh/capacity-type": capacity_type}));
    let pod = pod(&format!("web-{name}"), cpu).on(name);
    managed(node(name, "a", 4), "general", "old").map(paid).into_iter().chain([pod]).collect()
}

fn cluster(types: &[Value], rest: &[Vec<Value>]) -> Vec<Value> {
    [vec![catalog(types), pool("general")], rest.concat()].concat()
}

#[track_caller]
fn assert_split(flags: &str, objects: &[Value], expected: &[(&str, f64)]) -> Value {
    let plan = on(&format!("repack -o json {flags}"), objects).json();
    let summary = &plan["summary"];
    for cause in CAUSES {
        let wanted = expected.iter().find(|(name, _)| *name == cause).map_or(0.0, |(_, saving)| *saving);
        assert!((number(&summary["savingByCause"][cause]) - wanted).abs() < 1e-8, "{cause}: {summary:#}");
    }
    let paid =
        |when: &str| summary[format!("{when}HourlyBill")].as_f64().or(summary[format!("{when}HourlyCost")].as_f64());
    let whole = paid("current").unwrap() - paid("resulting").unwrap();
    assert!((expected.iter().map(|(_, saving)| saving).sum::<f64>() - whole).abs() < 1e-8, "{summary:#}");
    plan
}

#[test]
fn each_cause_alone_gets_the_whole_saving() {
    let (old, full) = (instance_type("old", 4, 0.4), [running("one", "on-demand", "4")]);
    let arm = instance_type("arm", 4, 0.32).with(json!({"labels": {"kubernetes.io/arch": ["arm64"]}}));
    assert_split("", &cluster(&[old.clone(), instance_type("new", 4, 0.3)], &full), &[("cheaperTypes", 0.1)]);
    assert_split("", &cluster(&[old.clone(), arm], &full), &[("architecture", 0.08)]);
    assert_split("", &cluster(&[with_spot(old.clone(), 0.1)], &full), &[("spot", 0.3)]);
    let half_empty = [running("one", "on-demand", "2"), running("two", "on-demand", "2")];
    assert_split("", &cluster(&[old], &half_empty), &[("idleRoom", 0.4)]);
}

#[test]
fn causes_that_act_together_are_told_apart() {
    let types = [instance_type("old", 4, 0.4), with_spot(instance_type("half", 2, 0.15), 0.05)];
    let objects = cluster(&types, &[running("one", "on-demand", "2"), vec![pod("late", "2")]]);
    assert_split("", &objects, &[("idleRoom", 0.2), ("cheaperTypes", 0.05), ("spot", 0.1), ("pendingPods", -0.05)]);
    let table = on("repack", &objects).stdout;
    let row = |name: &str| table.lines().find(|line| line.starts_with(name)).unwrap_or_else(|| panic!("{table}"));
    assert!(row("Spot").contains("$0.100") && row("Spot").contains("a change of risk"), "{table}");
    assert!(on("repack -o html", &objects).stdout.contains("Where the saving of $219 a month comes from"));
}

#[test]
fn a_saving_that_leaves_a_commitment_unused_is_given_back() {
    let commitment = object("podpack.dev/v1", "Commitment", "plan").spec(json!({"hourly": 0.3, "discount": "50%"}));
    let nodes = [running("one", "on-demand", "2"), running("two", "on-demand", "2"), vec![commitment]];
    assert_split("", &cluster(&[instance_type("old", 4, 0.4)], &nodes), &[("idleRoom", 0.4), ("commitments", -0.2)]);
}

#[test]
fn packing_spot_nodes_better_is_not_put_down_to_spot() {
    let types = [with_spot(instance_type("old", 4, 0.4), 0.2), with_spot(instance_type("new", 4, 0.4), 0.1)];
    let objects = cluster(&types, &[running("one", "spot", "2"), running("two", "spot", "2")]);
    assert_split("", &objects, &[("idleRoom", 0.2), ("cheaperTypes", 0.1)]);
}

#[test]
fn a_held_share_moves_no_pod_onto_spot_and_validate_holds_others_to_it() {
    let types = [with_spot(instance_type("old", 4, 0.4), 0.1), with_spot(instance_type("half", 2, 0.2), 0.05)];
    let objects = cluster(&types, &[running("one", "on-demand", "2"), running("two", "spot", "2")]);
    let held = assert_split("--keep-spot-share", &objects, &[("idleRoom", 0.25)]);
    let mut bought: Vec<_> = items(&held["nodes"]).iter().map(|node| node["capacityType"].as_str().unwrap()).collect();
    bought.sort_unstable();
    assert_eq!(bought, ["on-demand", "spot"]);

    let free = assert_split("", &objects, &[("idleRoom", 0.25), ("spot", 0.15)]);
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, list(&objects)).unwrap();
    let validate =
        |flag: &str| podpack(&format!("validate --plan - -f {} {flag}", input.path().display()), &free.to_string());
    assert_eq!((validate("").status, validate("--keep-spot-share").status), (0, 1));
    assert!(validate("--keep-spot-share").stdout.contains("web-one does not run on spot"));
}

#[test]
fn a_spot_node_that_only_its_cloud_labels_takes_no_pod_under_a_held_share() {
    let spot = node("theirs", "a", 4).labels(json!({"eks.amazonaws.com/capacityType": "SPOT"}));
    let objects = cluster(&[instance_type("old", 4, 0.4)], &[running("one", "on-demand", "2"), vec![spot]]);
    let moves = |flag: &str| items(&on(&format!("repack -o json {flag}"), &objects).json()["placements"]).len();
    assert_eq!((moves(""), moves("--keep-spot-share")), (1, 0));
}
