//! Alibaba's two GPU cluster traces. Every pod of a trace is pending at once.

use std::collections::BTreeSet;
use std::path::Path;

use podpack_model::keys;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Trace, TraceError, read_rows};
use crate::scenarios::objects;

/// The AWS model that stands in for each of the trace's. G2 and G3 are undisclosed.
const GPU_MODELS: [(&str, &str); 7] = [
    ("T4", "t4"),
    ("P100", "l4"),
    ("A10", "a10g"),
    ("V100M16", "a10g"),
    ("V100M32", "l40s"),
    ("G2", "l40s"),
    ("G3", "a100"),
];

#[derive(Deserialize)]
struct Task {
    name: String,
    cpu_milli: u64,
    memory_mib: u64,
    num_gpu: u64,
    #[serde(default)]
    gpu_spec: String,
}

/// Reads an `openb_pod_list_*.csv`. A share of a GPU takes a whole one.
pub fn read_alibaba_2023(path: &Path) -> Result<Trace, TraceError> {
    let tasks: Vec<Task> = read_rows(path, &csv::ReaderBuilder::new())?;
    let pods: Result<Vec<_>, _> = tasks.iter().map(task_pod).collect();
    Ok(Trace::on_aws(pods.map_err(|message| TraceError::new(path, message))?))
}

fn task_pod(task: &Task) -> Result<Value, String> {
    let mut models = BTreeSet::new();
    for wanted in task.gpu_spec.split_terminator('|') {
        let known = GPU_MODELS.iter().find(|(model, _)| *model == wanted);
        models.insert(known.ok_or_else(|| format!("{:?} asks for the unknown GPU model {wanted:?}", task.name))?.1);
    }
    let mut spec = objects::pod_spec(task.cpu_milli, task.memory_mib, task.num_gpu);
    if !models.is_empty() {
        objects::require_nodes(&mut spec, "karpenter.k8s.aws/instance-gpu-name", &Vec::from_iter(models));
    }
    Ok(objects::pod("default", &task.name, "openb", spec))
}

#[derive(Deserialize)]
struct Instance {
    instance_sn: String,
    app_name: String,
    cpu_request: f64,
    gpu_request: u64,
    memory_request: f64,
    /// -1 for no limit.
    max_instance_per_node: i64,
}

/// Reads `disaggregated_DLRM_trace.csv`. RDMA and disk are left out, since the catalog prices neither.
pub fn read_alibaba_2025(path: &Path) -> Result<Trace, TraceError> {
    let instances: Vec<Instance> = read_rows(path, &csv::ReaderBuilder::new())?;
    Ok(Trace::on_aws(instances.iter().map(|instance| {
        let (millicores, mebibytes) = (instance.cpu_request * 1000.0, instance.memory_request * 1024.0);
        let mut spec = objects::pod_spec(millicores.ceil() as u64, mebibytes.ceil() as u64, instance.gpu_request);
        if let Ok(cap @ 1..) = u64::try_from(instance.max_instance_per_node) {
            spec["topologySpreadConstraints"] = json!([objects::spread(keys::HOSTNAME, cap, &instance.app_name)]);
        }
        objects::pod("default", &instance.instance_sn.replace('_', "-"), &instance.app_name, spec)
    })))
}
