//! The validators can fail: for each rule, a plan that breaks only that rule is rejected by that name.

mod accounts;
mod comparison;
mod new_nodes;
mod placements;
mod repack;
mod topology;

use podpack_model::{Plan, Settings, Snapshot};
use podpack_testbed::objects::*;
use podpack_validators::{Rule, Verdict, validate};
use serde_json::{Value, json};

/// A snapshot to judge plans on.
struct Case {
    snapshot: Snapshot,
    settings: Settings,
}

/// The objects, with a catalog of `small` (2 CPUs) and `large` (8) and the pool `general` unless they have their own.
#[track_caller]
fn given(objects: &[Value]) -> Case {
    let defaults = [catalog(&[instance_type("small", 2, 0.1), instance_type("large", 8, 0.3)]), pool("general")];
    let is_missing = |default: &Value| objects.iter().all(|object| object["kind"] != default["kind"]);
    let objects: Vec<Value> = defaults.into_iter().filter(is_missing).chain(objects.iter().cloned()).collect();
    Case { snapshot: snapshot(&objects), settings: Settings::default() }
}

impl Case {
    fn verdict(&self, plan: &Value) -> Verdict {
        validate(&self.snapshot, &parse(plan), &self.settings)
    }

    #[track_caller]
    fn accepts(&self, plan: &Value) {
        assert_eq!(self.verdict(plan).violations, []);
    }

    #[track_caller]
    fn rejects(&self, rule: Rule, plan: &Value) {
        let violations = self.verdict(plan).violations;
        assert!(!violations.is_empty(), "the plan is accepted");
        assert!(violations.iter().all(|violation| violation.rule == rule), "not only {rule}: {violations:#?}");
    }

    #[track_caller]
    fn gives_up(&self, preferences: usize, plan: &Value) {
        self.accepts(plan);
        assert_eq!(self.verdict(plan).preferences_given_up, preferences);
    }
}

fn parse(plan: &Value) -> Plan {
    serde_json::from_value(plan.clone()).expect("a plan")
}

/// An on-demand node of the pool `general`.
fn launch(name: &str, instance_type: &str, zone: &str) -> Value {
    json!({"name": name, "nodePool": "general", "instanceType": instance_type, "zone": zone, "capacityType": "on-demand"})
}

/// A plan that states no more than it must. Placements are pairs of a pod in `default` and a node.
fn plan(nodes: &[Value], placements: &[(&str, &str)]) -> Value {
    let placement = |(pod, node): &(&str, &str)| json!({"pod": format!("default/{pod}"), "node": node});
    json!({"nodes": nodes, "placements": placements.iter().map(placement).collect::<Value>()})
}

/// A plan of one new node that takes all of `pods`.
fn all_on(node: Value, pods: &[&str]) -> Value {
    let placements: Vec<_> = pods.iter().map(|pod| (*pod, "new")).collect();
    plan(&[node.with(json!({"name": "new"}))], &placements)
}

fn small(zone: &str) -> Value {
    launch("new", "small", zone)
}

fn large(zone: &str) -> Value {
    launch("new", "large", zone)
}
