//! Small clusters, and ways to run the program on them.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use podpack_testbed::Run;
pub use podpack_testbed::json::{items, number};
use podpack_testbed::objects::{Object, catalog, instance_type, list, managed, node, object, pool, requirement};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub const PODPACK: &str = env!("CARGO_BIN_EXE_podpack");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs the program on words that hold no spaces, with `objects` as its input.
#[track_caller]
pub fn on(args: &str, objects: &[Value]) -> Run {
    let args: Vec<&str> = args.split_whitespace().chain(["-f", "-"]).collect();
    let run = podpack_testbed::run(PODPACK, &args, list(objects));
    assert!(!run.stderr.contains("this is a bug") && !run.stderr.contains("panicked"), "{}", run.stderr);
    run
}

pub fn file_of(objects: &[Value]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, list(objects)).unwrap();
    file
}

/// Bash, in a folder and with the program on its `PATH`.
pub fn bash_in(folder: &Path) -> Command {
    let mut path = OsString::from(Path::new(PODPACK).parent().unwrap());
    path.push(":");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    let mut bash = Command::new("bash");
    bash.current_dir(folder).env("PATH", path);
    bash
}

/// One field of each item, in order.
pub fn each(list: &Value, field: &str) -> Vec<String> {
    let mut values: Vec<String> = items(list).iter().map(|item| item[field].as_str().unwrap().into()).collect();
    values.sort();
    values
}

pub fn on_demand_pool(name: &str) -> Value {
    pool(name).template(json!({"requirements": [requirement("karpenter.sh/capacity-type", "In", &["on-demand"])]}))
}

/// One pool of one type, `four`: 4 CPUs and 8Gi for a dollar an hour, in zones `a` and `b`.
pub fn cloud() -> Vec<Value> {
    vec![catalog(&[instance_type("four", 4, 1.0)]), on_demand_pool("general")]
}

pub fn running_node(name: &str, zone: &str) -> Vec<Value> {
    managed(node(name, zone, 4), "general", "four").into()
}

/// A workload as a cluster has it, with one pod on each of these nodes.
pub fn running(workload: &Value, nodes: &[&str]) -> Vec<Value> {
    let (kind, name) = (workload["kind"].as_str().unwrap(), workload["metadata"]["name"].as_str().unwrap());
    let mut objects = vec![workload.clone().metadata(json!({"uid": name}))];
    let (mut owner, mut labels) =
        ((kind, name.to_string()), workload["spec"]["template"]["metadata"]["labels"].clone());
    if kind == "Deployment" {
        (owner, labels["pod-template-hash"]) = (("ReplicaSet", format!("{name}-5f")), "5f".into());
        let set = objects[0].clone().with(json!({"kind": "ReplicaSet", "metadata": {"name": owner.1}}));
        objects.push(set.owned_by(kind, name));
    }
    objects.extend(nodes.iter().enumerate().map(|(at, node)| {
        let pod = object("v1", "Pod", &format!("{}-{at}", owner.1)).spec(workload["spec"]["template"]["spec"].clone());
        pod.on(node).owned_by(owner.0, &owner.1).labels(labels.clone())
    }));
    objects
}

/// Its pods each have the claim `data-NAME-ORDINAL`, of the class `disk`.
pub fn stateful_set(name: &str, replicas: usize, cpu: &str) -> Value {
    let claim = podpack_testbed::objects::claim("data", "disk");
    let set = podpack_testbed::objects::deployment(name, replicas, cpu).with(json!({"kind": "StatefulSet"}));
    set.spec(json!({"volumeClaimTemplates": [{"metadata": claim["metadata"], "spec": claim["spec"]}]}))
}

pub fn autoscaler(target: &str, min: u32, max: u32) -> Value {
    let target_ref = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": target});
    object("autoscaling/v2", "HorizontalPodAutoscaler", target)
        .spec(json!({"scaleTargetRef": target_ref, "minReplicas": min, "maxReplicas": max}))
}
