//! Small clusters with commitments, and the program's answers for them.

use podpack_testbed::Run;
use podpack_testbed::objects::*;
use serde_json::{Value, json};

pub const NOW: &str = "2026-06-01T00:00:00Z";

#[track_caller]
pub fn podpack(args: &str, objects: &[Value]) -> Run {
    let args: Vec<&str> = args.split_whitespace().chain(["--now", NOW]).collect();
    let documents: Vec<String> = objects.iter().map(Value::to_string).collect();
    let run = podpack_testbed::run(env!("CARGO_BIN_EXE_podpack"), &args, documents.join("\n"));
    assert!(!run.stderr.contains("this is a bug") && !run.stderr.contains("panicked"), "{}", run.stderr);
    run
}

#[track_caller]
pub fn plan(command: &str, objects: &[Value]) -> Value {
    let run = podpack(&format!("{command} -o json -f -"), objects);
    assert_eq!(run.status, 0, "{}", run.stderr);
    run.json()
}

#[track_caller]
pub fn assert_refused(command: &str, objects: &[Value], words: &str) {
    let run = podpack(&format!("{command} -f -"), objects);
    assert!(run.status == 2 && run.stderr.contains(words), "no {words:?} in {}", run.stderr);
}

#[track_caller]
pub fn assert_near(actual: &Value, expected: f64) {
    assert!(actual.as_f64().is_some_and(|actual| (actual - expected).abs() < 1e-6), "{actual} is not {expected}");
}

pub fn commitment(name: &str, spec: Value) -> Value {
    object("podpack.dev/v1", "Commitment", name).spec(spec)
}

pub fn of_types(names: &[&str]) -> Value {
    json!([requirement("node.kubernetes.io/instance-type", "In", names)])
}

/// Types of four CPUs: `old` at $1 and `new` at $0.90.
pub fn two_types() -> Vec<Value> {
    vec![catalog(&[instance_type("old", 4, 1.0), instance_type("new", 4, 0.9)]), pool("general")]
}

/// Pending pods that each fill a node of [`two_types`].
pub fn pending(pods: usize, rest: &[Value]) -> Vec<Value> {
    [&two_types()[..], &[deployment("web", pods, "3")], rest].concat()
}

/// Running nodes of one of [`two_types`], each with one pod.
pub fn running(nodes: usize, instance_type: &str, cpu: &str) -> Vec<Value> {
    let one = |number: usize| {
        let name = format!("{instance_type}-{number}");
        managed(node(&name, "a", 4), "general", instance_type)
            .into_iter()
            .chain([pod(&format!("on-{name}"), cpu).on(&name)])
    };
    (0..nodes).flat_map(one).collect()
}

pub fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a Value> {
    list.as_array().expect("a list").iter().map(|item| &item[key]).collect()
}
