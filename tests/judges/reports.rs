//! Faults that users have reported of other packers: their own cases, and a small one of ours for each kind.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use podpack_model::keys::{HOSTNAME, INSTANCE_TYPE, NODE_POOL, ZONE};
use podpack_model::{Plan, Reason};
use podpack_testbed::objects::*;
use podpack_testbed::shared_path;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::program::{planned, podpack};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Expected {
    args: Vec<String>,
    exit: i32,
    summary: Value,
    nodes: Vec<Value>,
    removals: Option<Vec<String>>,
    #[serde(default)]
    unschedulable_mentions: Vec<String>,
}

fn has_fields(actual: &Value, expected: &Value) -> bool {
    expected.as_object().into_iter().flatten().all(|(key, wanted)| match (actual[key].as_f64(), wanted.as_f64()) {
        (Some(number), Some(wanted)) => (number - wanted).abs() < 1e-6,
        _ => actual[key] == *wanted,
    })
}

fn check_report(path: &str, expected: Expected) -> Result<()> {
    let args: Vec<&str> = expected.args.iter().map(String::as_str).chain(["-f", path, "-o", "json"]).collect();
    let run = podpack(&args, "");
    ensure!(run.status == expected.exit, "exit status {}: {}", run.status, run.stderr);
    let plan = run.json();
    ensure!(has_fields(&plan["summary"], &expected.summary), "summary {}", plan["summary"]);

    let mut nodes = plan["nodes"].as_array().cloned().unwrap_or_default();
    for wanted in &expected.nodes {
        let found = nodes.iter().position(|node| has_fields(node, wanted));
        ensure!(found.map(|at| nodes.remove(at)).is_some(), "no node {wanted} in {}", plan["nodes"]);
    }
    ensure!(nodes.is_empty(), "unexpected nodes {nodes:?}");
    if let Some(mut wanted) = expected.removals {
        let removals = plan["removals"].as_array().into_iter().flatten();
        let mut removed: Vec<&str> = removals.filter_map(|removal| removal["node"].as_str()).collect();
        removed.sort_unstable();
        wanted.sort_unstable();
        ensure!(removed == wanted, "removals {removed:?}");
    }
    let unschedulable = plan["unschedulable"].to_string().to_lowercase();
    for word in &expected.unschedulable_mentions {
        ensure!(unschedulable.contains(&word.to_lowercase()), "no mention of {word} in {}", plan["unschedulable"][0]);
    }
    Ok(())
}

#[test]
fn every_reported_case_gets_its_right_answer() -> Result<()> {
    let Some(folder) = shared_path("cases") else { return Ok(()) };
    let cases: BTreeMap<String, Expected> = serde_json::from_slice(&fs::read(folder.join("reports.expected.json"))?)?;
    assert!(!cases.is_empty());
    let failures: Vec<String> = cases
        .into_iter()
        .filter_map(|(name, expected)| {
            let path = folder.join(format!("{name}.yaml"));
            check_report(&path.to_string_lossy(), expected).err().map(|error| format!("{name}: {error}"))
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn two_sizes() -> Value {
    catalog(&[instance_type("small", 2, 0.1), instance_type("large", 8, 0.35)])
}

fn types(plan: &Plan) -> Vec<&str> {
    plan.nodes.iter().map(|node| &*node.instance_type).collect()
}

fn only(key: &str, values: &[&str]) -> Value {
    json!({"requirements": [requirement(key, "In", values)]})
}

#[test]
fn pods_are_not_gathered_on_a_node_that_costs_more_than_several() {
    let plan = planned("solve", &[two_sizes(), pool("general"), deployment("web", 3, "2")]);
    assert_eq!(types(&plan), ["small"; 3]);
}

#[test]
fn price_and_not_the_name_decides_between_pools_of_equal_weight() {
    for (of_small, of_large) in [("alpha", "omega"), ("omega", "alpha")] {
        let pools = [(of_small, "small"), (of_large, "large")]
            .map(|(name, size)| pool(name).template(only(INSTANCE_TYPE, &[size])));
        let plan = planned(
            "solve",
            &[&pools[..], &[two_sizes(), daemon_set("agent", "1"), deployment("web", 7, "1")]].concat(),
        );
        assert_eq!(types(&plan), ["large"]);
    }
}

#[test]
fn a_pinned_node_does_not_hide_the_saving_around_it() {
    let names = ["first", "second", "third"];
    for pinned in names {
        let mut objects =
            vec![catalog(&[instance_type("small", 2, 0.1), instance_type("medium", 3, 0.12)]), pool("general")];
        for name in names {
            objects.extend(managed(node(name, "a", 2), "general", "small"));
            let rules = if name == pinned { json!({"nodeSelector": {INSTANCE_TYPE: "small"}}) } else { json!({}) };
            objects.push(pod(name, "1500m").on(name).spec(rules));
        }
        let plan = planned("repack", &objects);
        let removed: Vec<&str> = plan.removals.iter().flatten().map(|removal| &*removal.node).collect();
        assert_eq!(types(&plan), ["medium"]);
        assert!(removed.len() == 2 && !removed.contains(&pinned), "{removed:?}");
    }
}

#[test]
fn daemons_for_other_types_take_no_room() {
    let variant = |name, size| daemon_set(name, "1").template(node_affinity(&[term(INSTANCE_TYPE, "In", &[size])]));
    let plan = planned(
        "solve",
        &[two_sizes(), pool("general"), variant("light", "small"), variant("heavy", "large"), pod("web", "1")],
    );
    assert_eq!(types(&plan), ["small"]);
}

#[test]
fn a_daemons_host_port_bars_only_its_own_protocol_and_is_named() {
    let listener = |name, protocol| pod(name, "").spec(listening("1", 53, protocol));
    let resolver = daemon_set("resolver", "").template(listening("100m", 53, "UDP"));
    let plan =
        planned("solve", &[two_sizes(), pool("general"), resolver, listener("tcp", "TCP"), listener("udp", "UDP")]);
    let [failure] = &plan.unschedulable[..] else { panic!("{:?}", plan.unschedulable) };
    assert_eq!((&*failure.pod, failure.reason, types(&plan)), ("default/udp", Reason::HostPortConflict, vec!["small"]));
    assert!(failure.message.contains("53") && failure.message.contains("resolver"), "{}", failure.message);
}

#[test]
fn a_node_limit_counts_the_nodes_of_the_same_plan() {
    let loners = deployment("web", 5, "1").template(required("podAntiAffinity", &[pod_term("web", HOSTNAME)]));
    let plan = planned("solve", &[two_sizes(), pool("general").spec(json!({"limits": {"nodes": "2"}})), loners]);
    let reasons: Vec<Reason> = plan.unschedulable.iter().map(|failure| failure.reason).collect();
    assert_eq!((plan.nodes.len(), reasons), (2, vec![Reason::LimitExceeded; 3]));
}

#[test]
fn a_zone_that_only_another_pool_reaches_does_not_stall_a_spread() {
    let rules = spreading(&[spread("web", ZONE)]).with(json!({"nodeSelector": {NODE_POOL: "near"}}));
    let pools = [pool("near").template(only(ZONE, &["a"])), pool("far").template(only(ZONE, &["b"]))];
    let plan = planned("solve", &[&pools[..], &[two_sizes(), deployment("web", 4, "500m").template(rules)]].concat());
    assert_eq!((plan.placements.len(), types(&plan)), (4, vec!["small"]));
}

#[test]
fn every_zone_term_of_a_volume_or_class_is_considered() {
    let offerings = [offering("a", 0.3), offering("b", 0.1), offering("c", 0.2), offering("d", 0.01)];
    let types = catalog(&[instance_type("small", 2, 0.0).with(json!({"offerings": offerings}))]);
    let zones = ["a", "b", "c"];
    for storage in [bound_claim("data", &zones), [claim("data", "disk"), storage_class("disk", &zones)]] {
        let plan = planned(
            "solve",
            &[&storage[..], &[types.clone(), pool("general"), pod("db", "1").spec(mounting("data"))]].concat(),
        );
        assert_eq!(plan.nodes.iter().map(|node| &*node.zone).collect::<Vec<_>>(), ["b"]);
    }
}

#[test]
fn attach_limits_bind_running_and_new_nodes() {
    let types = catalog(&[instance_type("small", 2, 0.1).with(json!({"volumeLimits": {DRIVER: 2}}))]);
    let mut objects =
        vec![types, pool("general"), node("old", "a", 8), attach_limit("old", 3), storage_class("disk", &[])];
    for name in (0..7).map(|number| format!("db-{number}")) {
        objects.extend([claim(&name, "disk"), pod(&name, "100m").spec(mounting(&name))]);
    }
    let plan = planned("solve", &objects);
    assert_eq!((plan.placements.len(), plan.nodes.len()), (7, 2));
}

#[test]
fn pods_whose_type_is_sold_out_do_not_starve_the_rest() {
    let sold_out = json!({"offerings": [offering("a", 0.35).with(json!({"available": false}))]});
    let types = catalog(&[instance_type("small", 2, 0.1), instance_type("large", 8, 0.35).with(sold_out)]);
    let plan = planned("solve", &[types, pool("general"), deployment("batch", 3000, "6"), deployment("web", 2, "1")]);
    assert_eq!((plan.placements.len(), plan.nodes.len(), plan.unschedulable.len()), (2, 1, 3000));
    assert!(plan.unschedulable.iter().all(|failure| failure.reason == Reason::OfferingUnavailable));
}
