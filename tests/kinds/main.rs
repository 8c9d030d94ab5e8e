//! Operators' pods, devices, and the defaults of a cluster's scheduler.

mod built_in;
mod default_spreads;
mod devices;
mod disruption_cost;
mod fuzz;
mod hardware;
mod mappings;
mod scheduler;

use podpack_ingest::{ReadOptions, Reader, Replicas};
use podpack_model::{Plan, Snapshot};
use podpack_testbed::Run;
use podpack_testbed::objects::{catalog, instance_type, list};
use serde_json::Value;

fn yaml(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap()
}

/// Reads the objects with a catalog of one type.
fn try_read(objects: &[Value]) -> Result<Snapshot, String> {
    let all = [objects, &[catalog(&[instance_type("large", 64, 1.0)])]].concat();
    podpack_ingest::read_snapshot(&list(&all)).map_err(|error| error.to_string())
}

#[track_caller]
fn read(objects: &[Value]) -> Snapshot {
    try_read(objects).unwrap()
}

fn read_at(bound: Replicas, objects: &[Value]) -> Snapshot {
    let mut reader = Reader::new(ReadOptions { replicas: Some(bound), ..ReadOptions::default() });
    reader
        .add_bytes("input", list(&[objects, &[catalog(&[instance_type("large", 64, 1.0)])]].concat()).as_bytes())
        .unwrap();
    reader.finish(|| None).unwrap()
}

/// What `podpack check` says that the change adds, in dollars an hour.
fn cost_change(base: &[Value], change: &Value) -> f64 {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, change.to_string()).unwrap();
    let check = podpack(&["check", "--change", file.path().to_str().unwrap(), "-o", "json"], base).json();
    check["summary"]["hourlyCostChange"].as_f64().unwrap()
}

/// Runs the program on the objects. A word about validation means that it refused a plan of its own.
#[track_caller]
fn podpack(args: &[&str], objects: &[Value]) -> Run {
    let run = podpack_testbed::run(env!("CARGO_BIN_EXE_podpack"), &[args, &["-f", "-"]].concat(), list(objects));
    assert!(!run.stderr.contains("validation"), "podpack {args:?}: {}", run.stderr);
    run
}

#[track_caller]
fn planned(args: &[&str], objects: &[Value]) -> Plan {
    serde_json::from_value(podpack(&[args, &["-o", "json"]].concat(), objects).json()).unwrap()
}

/// Each run of pending pods that share a name, as `NAME xCOUNT MILLICORES MEBIBYTES`.
fn pending(snapshot: &Snapshot) -> Vec<String> {
    let line = |pod: &podpack_model::Pod| {
        let name = pod.id.split_once('/').unwrap().1.rsplit_once('-').map_or("", |(name, _)| name).to_owned();
        (name, pod.spec.requests.get("cpu"), pod.spec.requests.get("memory") >> 20)
    };
    let mut lines: Vec<_> = snapshot.pending.iter().map(line).collect();
    lines.sort();
    let runs = lines.chunk_by(|a, b| a == b).map(|run| (&run[0], run.len()));
    runs.map(|((name, cpu, memory), count)| format!("{name} x{count} {cpu}m {memory}Mi")).collect()
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in: {text}");
}
