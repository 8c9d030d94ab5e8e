//! Small inputs whose best plans can be worked out by hand, and ways to run the program on them.

use podpack_testbed::Run;
pub use podpack_testbed::json::{items, number};
pub use podpack_testbed::objects::list;
use serde_json::{Value, json};

pub const PODPACK: &str = env!("CARGO_BIN_EXE_podpack");
pub const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shop");

/// Runs the program on words that hold no spaces. A plan that failed validation fails the test.
#[track_caller]
pub fn podpack(args: &str, stdin: &str) -> Run {
    podpack_with(&args.split_whitespace().collect::<Vec<_>>(), stdin)
}

#[track_caller]
pub fn podpack_with(args: &[&str], stdin: &str) -> Run {
    let run = podpack_testbed::run(PODPACK, args, stdin);
    assert!(!run.stderr.contains("this is a bug") && !run.stderr.contains("panicked"), "{}", run.stderr);
    run
}

/// Runs a command with `objects` as its input.
#[track_caller]
pub fn on(args: &str, objects: &[Value]) -> Run {
    podpack(&format!("{args} -f -"), &list(objects))
}

/// The plan of a solve that places every pod.
#[track_caller]
pub fn plan(flags: &str, objects: &[Value]) -> Value {
    let run = on(&format!("solve -o json {flags}"), objects);
    assert_eq!(run.status, 0, "{}{}", run.stderr, run.stdout);
    run.json()
}

#[track_caller]
pub fn assert_cost(plan: &Value, expected: f64) {
    assert!((number(&plan["summary"]["hourlyCost"]) - expected).abs() < 1e-9, "not {expected}: {plan:#}");
}

pub fn without_timing(mut plan: Value) -> Value {
    plan["summary"]["solveSeconds"].take();
    plan
}

/// A type with 2Gi a CPU, on demand in zones `a` and `b`. Its family is what comes before a dot in its name.
pub fn instance_type(name: &str, cpu: u32, price: f64) -> Value {
    let offerings = ["a", "b"].map(|zone| json!({"zone": zone, "capacityType": "on-demand", "price": price}));
    json!({
        "name": name,
        "labels": {"kubernetes.io/arch": ["amd64"], "kubernetes.io/os": ["linux"], "example.com/family": [name.split('.').next()]},
        "capacity": {"cpu": cpu.to_string(), "memory": format!("{}Gi", 2 * cpu), "pods": "100"},
        "offerings": offerings,
    })
}

pub fn catalog_of(types: &[Value]) -> Value {
    json!({"apiVersion": "podpack.dev/v1", "kind": "InstanceCatalog", "metadata": {"name": "test"}, "spec": {"instanceTypes": types}})
}

/// `small` is the cheapest for its size, so the greedy's one large node is never the best plan.
pub fn catalog() -> Value {
    catalog_of(&[instance_type("small", 2, 0.1), instance_type("medium", 4, 0.25), instance_type("large", 8, 0.6)])
}

pub fn pool(requirements: Value) -> Value {
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
    json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "general"},
        "spec": {"template": {"spec": {"nodeClassRef": class, "requirements": requirements}}},
    })
}

/// The catalog has no spot prices, so a pool that allowed spot would earn a warning.
fn pool_without_spot() -> Value {
    pool(json!([{"key": "karpenter.sh/capacity-type", "operator": "NotIn", "values": ["spot"]}]))
}

pub fn deployment(name: &str, replicas: u32, cpu: &str) -> Value {
    let container = json!({"name": name, "image": name, "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    })
}

/// `replicas` pods of one CPU, with [`catalog`] and a pool that allows all of it.
pub fn web(replicas: u32) -> Vec<Value> {
    vec![catalog(), pool_without_spot(), deployment("web", replicas, "1")]
}

/// Workloads of all different sizes, whose plan on the embedded catalog is not proved optimal in minutes.
pub fn hard_problem() -> Vec<Value> {
    let workload = |index: u32| {
        let mut workload = deployment(&format!("app-{index}"), 2, &format!("{}m", 700 + index * 7919 % 6007));
        let container = &mut workload["spec"]["template"]["spec"]["containers"][0];
        container["resources"]["requests"]["memory"] = format!("{}Mi", 300 + index * 104_729 % 20_011).into();
        workload
    };
    (0..400).map(workload).collect()
}

/// A `large` node of the pool, with its NodeClaim and one running pod of one CPU.
pub fn running_node(name: &str) -> [Value; 3] {
    let labels = json!({
        "karpenter.sh/nodepool": "general", "karpenter.sh/capacity-type": "on-demand",
        "karpenter.sh/registered": "true", "karpenter.sh/initialized": "true",
        "node.kubernetes.io/instance-type": "large", "topology.kubernetes.io/zone": "a",
    });
    let (id, size) = (format!("test:///{name}"), json!({"cpu": "8", "memory": "16Gi", "pods": "100"}));
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": true});
    let mut spec = deployment("web", 1, "1")["spec"]["template"]["spec"].take();
    spec["nodeName"] = name.into();
    [
        json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": {"providerID": id},
            "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]},
        }),
        json!({
            "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": name, "labels": labels}, "spec": {},
            "status": {"providerID": id, "nodeName": name, "capacity": size, "allocatable": size},
        }),
        json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("on-{name}"), "ownerReferences": [owner]},
            "spec": spec, "status": {"phase": "Running"},
        }),
    ]
}

/// Two `large` nodes whose pods would share one `small`.
pub fn wasteful_cluster() -> Vec<Value> {
    [catalog(), pool_without_spot()].into_iter().chain(running_node("old-1")).chain(running_node("old-2")).collect()
}
