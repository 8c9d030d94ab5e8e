//! `podpack validate`.

use podpack_testbed::Run;
use serde_json::{Value, json};

use crate::fixtures::{list, plan, podpack, podpack_with, web};

fn validate(flags: &[&str], plan: &Value) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, plan.to_string()).unwrap();
    podpack_with(&[&["validate", "-f", "-", "--plan", file.path().to_str().unwrap()], flags].concat(), &list(&web(3)))
}

/// As another solver might write it: all three pods on one node of this type.
fn foreign_plan(instance_type: &str) -> Value {
    let node = json!({"name": "n", "nodePool": "general", "instanceType": instance_type, "zone": "a", "capacityType": "on-demand"});
    let placements = [0, 1, 2].map(|index| json!({"pod": format!("default/web-{index}"), "node": "n"}));
    json!({"nodes": [node], "placements": placements})
}

#[test]
fn our_own_plan_and_a_foreign_one_pass() {
    assert_eq!(validate(&[], &plan("", &web(3))).status, 0);
    let run = validate(&[], &foreign_plan("medium"));
    assert_eq!(run.status, 0);
    assert!(run.stdout.starts_with("The plan is valid: $0.250 an hour"), "{}", run.stdout);
}

#[test]
fn a_broken_rule_is_exit_1_and_named() {
    let run = validate(&[], &foreign_plan("small"));
    assert_eq!(run.status, 1);
    assert!(run.stdout.contains("Resources: ") && run.stdout.contains("default/web-2"), "{}", run.stdout);

    let verdict = validate(&["-o", "json"], &foreign_plan("small")).json();
    assert_eq!((&verdict["valid"], &verdict["violations"][0]["rule"]), (&json!(false), &json!("Resources")));
}

#[test]
fn what_if_flags_change_the_verdict() {
    assert_eq!(validate(&["--headroom", "30"], &foreign_plan("medium")).status, 1);
}

#[test]
fn standard_input_cannot_be_both_the_plan_and_the_cluster() {
    let run = podpack("validate -f - --plan -", "");
    assert_eq!((run.status, &*run.stderr), (2, "error: -f and --plan cannot both be standard input\n"));
}
