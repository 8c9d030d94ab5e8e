//! The Kubernetes objects that scenarios and traces are made of.

use podpack_model::keys;
use serde_json::{Value, json};

/// The pools keep to these. The region has a zone with old types only, and Karpenter strands pods that spread over it.
pub const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
pub const GPU: &str = "nvidia.com/gpu";
pub const GENERAL_POOL: &str = "general";
pub const CREATED: &str = "2026-01-05T09:00:00Z";
pub const DAEMON_NAMESPACE: &str = "kube-system";
/// Name, millicores and MiB.
pub const DAEMONS: [(&str, u64, u64); 5] =
    [("network", 25, 64), ("proxy", 100, 96), ("logs", 100, 200), ("metrics", 100, 180), ("disks", 30, 120)];

const CATEGORY: &str = "karpenter.k8s.aws/instance-category";

pub fn one_of(key: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": "In", "values": values})
}

pub fn node_class() -> Value {
    json!({"group": "example.com", "kind": "NodeClass", "name": "default"})
}

pub fn pool(name: &str, requirements: &[Value]) -> Value {
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {
            "template": {"spec": {"requirements": requirements, "nodeClassRef": node_class(), "expireAfter": "Never"}},
            "disruption": {"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]},
        },
    })
}

pub fn general_pool(architectures: &[&str], max_cpus: Option<u32>) -> Value {
    let mut requirements = vec![
        one_of(keys::ARCH, architectures),
        one_of(keys::ZONE, &ZONES),
        one_of(keys::CAPACITY_TYPE, &[keys::ON_DEMAND]),
        one_of(CATEGORY, &["c", "m", "r"]),
        json!({"key": "karpenter.k8s.aws/instance-generation", "operator": "Gt", "values": ["4"]}),
    ];
    requirements.extend(max_cpus.map(
        |cpus| json!({"key": "karpenter.k8s.aws/instance-cpu", "operator": "Lt", "values": [(cpus + 1).to_string()]}),
    ));
    pool(GENERAL_POOL, &requirements)
}

pub fn gpu_pool() -> Value {
    let requirements = [
        one_of(keys::ARCH, &["amd64"]),
        one_of(keys::ZONE, &ZONES),
        one_of(keys::CAPACITY_TYPE, &[keys::ON_DEMAND]),
        one_of(CATEGORY, &["g", "p"]),
    ];
    let mut pool = pool("gpu", &requirements);
    pool["spec"]["template"]["spec"]["taints"] = json!([{"key": GPU, "value": "true", "effect": "NoSchedule"}]);
    pool
}

pub fn daemon_spec(millicores: u64, mebibytes: u64) -> Value {
    let mut spec = pod_spec(millicores, mebibytes, 0);
    spec["tolerations"] = json!([{"operator": "Exists"}]);
    spec
}

pub fn daemon_sets() -> [Value; 5] {
    DAEMONS.map(|(name, cpu, memory)| workload("DaemonSet", DAEMON_NAMESPACE, name, daemon_spec(cpu, memory)))
}

pub fn pod_spec(millicores: u64, mebibytes: u64, gpus: u64) -> Value {
    let mut resources = json!({"requests": {"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")}});
    let mut spec = json!({});
    if gpus > 0 {
        resources["requests"][GPU] = json!(gpus.to_string());
        resources["limits"][GPU] = json!(gpus.to_string());
        spec["tolerations"] = json!([{"key": GPU, "operator": "Exists"}]);
    }
    spec["containers"] = json!([{"name": "main", "image": "registry.example.com/app:1", "resources": resources}]);
    spec
}

fn workload(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": selector(name), "template": {"metadata": {"labels": {"app": name}}, "spec": spec}},
    })
}

pub fn deployment(namespace: &str, name: &str, replicas: usize, spec: Value) -> Value {
    let mut deployment = workload("Deployment", namespace, name, spec);
    deployment["spec"]["replicas"] = json!(replicas);
    deployment
}

pub fn pod(namespace: &str, name: &str, app: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": {"app": app}}, "spec": spec,
    })
}

pub fn controlled_by(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true}])
}

pub fn selector(app: &str) -> Value {
    json!({"matchLabels": {"app": app}})
}

pub fn spread(key: &str, max_skew: u64, app: &str) -> Value {
    json!({"maxSkew": max_skew, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector(app)})
}

/// Requires `podAffinity` or `podAntiAffinity` to the pods of some applications.
pub fn require_pods(spec: &mut Value, kind: &str, key: &str, apps: &[&str]) {
    let term = json!({"topologyKey": key, "labelSelector": {"matchExpressions": [one_of("app", apps)]}});
    spec["affinity"][kind]["requiredDuringSchedulingIgnoredDuringExecution"] = json!([term]);
}

pub fn require_nodes(spec: &mut Value, key: &str, values: &[&str]) {
    spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
        json!({"nodeSelectorTerms": [{"matchExpressions": [one_of(key, values)]}]});
}

/// Gives a pod a disk of its own in one zone, and returns the volume and its claim.
pub fn attach_disk(pod: &mut Value, zone: &str) -> [Value; 2] {
    let name = format!("data-{}", pod["metadata"]["name"].as_str().unwrap_or_default());
    pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {
            "capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"],
            "csi": {"driver": "disk.example.com", "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [one_of(keys::ZONE, &[zone])]}]}},
        },
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": name, "namespace": pod["metadata"]["namespace"],
            "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
        },
        "spec": {"volumeName": name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "20Gi"}}},
        "status": {"phase": "Bound"},
    });
    [volume, claim]
}
