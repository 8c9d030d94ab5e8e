//! `podpack tune`, on a catalog whose largest types are its worst buys.

use std::collections::BTreeSet;

use podpack_testbed::ControlPlane;
use podpack_testbed::objects::{
    Object, catalog, container, deployment, instance_type, managed, node, object, requirement,
};
use serde_json::{Value, json};

use crate::fixtures::{cloud, each, items, number, on, on_demand_pool, running};

const FAMILY: &str = "example.com/instance-family";

/// Each family has 2 to 16 CPUs, and only `dear`, at twice the price, also has 64.
fn types(capacity_type: &str) -> Vec<Value> {
    let families = [("good", 0.040), ("fair", 0.041), ("poor", 0.05), ("bad", 0.06), ("dear", 0.08)];
    let of_family = |(family, price): (&'static str, f64)| {
        [2, 4, 8, 16, 64].into_iter().filter(move |cpu| *cpu < 64 || family == "dear").map(move |cpu| {
            let labels = json!({
                FAMILY: [family],
                "example.com/instance-cpu": [cpu.to_string()],
                "example.com/instance-memory": [(cpu * 2048).to_string()],
            });
            let offerings = ["a", "b"]
                .map(|zone| json!({"zone": zone, "capacityType": capacity_type, "price": price * f64::from(cpu)}));
            let rest = json!({"labels": labels, "capacity": {"pods": "110"}, "offerings": offerings});
            instance_type(&format!("{family}.{cpu}"), cpu, 0.0).with(rest)
        })
    };
    families.into_iter().flat_map(of_family).collect()
}

fn load() -> Vec<Value> {
    (0..6).map(|at| deployment(&format!("app{at}"), 8, &format!("{}m", 900 + 350 * at))).collect()
}

fn input(pools: &[Value], more: &[Value]) -> Vec<Value> {
    [&[catalog(&types("on-demand"))], pools, &load(), more].concat()
}

fn tune(objects: &[Value]) -> Value {
    on("tune -o json", objects).json()
}

fn tuned(objects: &[Value], tuning: &Value) -> Vec<Value> {
    let others = objects.iter().filter(|object| object["kind"] != "NodePool");
    others.chain(items(&tuning["nodePools"])).cloned().collect()
}

fn greedy(flags: &str, objects: &[Value]) -> Value {
    let run = on(&format!("solve -o json --strategy reference {flags}"), objects);
    assert_eq!(run.status, 0, "{}", run.stdout);
    run.json()
}

/// The types that the pools offer a very small pod.
fn allowed(objects: &[Value]) -> BTreeSet<String> {
    let cloud = objects.iter().filter(|object| matches!(object["kind"].as_str(), Some("NodePool" | "InstanceCatalog")));
    let mut plan = greedy("", &Vec::from_iter(cloud.cloned().chain([deployment("probe", 1, "1m")])));
    let node = plan["nodes"][0].take();
    items(&node["alternatives"])
        .iter()
        .chain([&node["instanceType"]])
        .map(|name| name.as_str().unwrap().into())
        .collect()
}

#[test]
fn the_tuned_pools_are_narrower_and_cheaper_and_survive_a_sold_out_zone() {
    let rules = json!({"requirements": [requirement(FAMILY, "NotIn", &["good"])]});
    let objects = input(&[on_demand_pool("general").template(rules)], &[]);
    let tuning = tune(&objects);
    let after = tuned(&objects, &tuning);
    let cost = |objects| number(&greedy("", objects)["summary"]["hourlyCost"]);
    assert!(cost(&after) < 0.7 * cost(&objects), "{tuning:#}");
    assert!(number(&tuning["summary"]["leastSaving"]) > 0.2, "{tuning:#}");
    assert!(allowed(&after).is_subset(&allowed(&objects)) && allowed(&after).len() >= 5);
    greedy("--sold-out *:a --sold-out fair.16", &after);
    assert_eq!(on("tune -o json --threads 1", &objects).json(), tuning);
}

#[test]
fn a_large_pod_keeps_its_types_even_while_its_workload_is_idle() {
    let template = json!({"jobTemplate": {"spec": {"template": {"spec": {"containers": [container("40")]}}}}});
    let nightly = object("batch/v1", "CronJob", "nightly").spec(template).metadata(json!({"uid": "1"}));
    for idle in [nightly, deployment("parked", 0, "40")] {
        let objects = input(&[on_demand_pool("general")], &[idle]);
        assert!(allowed(&tuned(&objects, &tune(&objects))).contains("dear.64"));
    }
}

#[test]
fn min_values_and_enough_spot_types_are_kept() {
    let rule = requirement(FAMILY, "In", &["good", "fair", "poor", "bad", "dear"]).with(json!({"minValues": 4}));
    let mut objects = input(&[on_demand_pool("general").template(json!({"requirements": [rule]}))], &[]);
    // Karpenter grows a node only while four families have a type for it.
    let dear = types("on-demand").pop().unwrap();
    let giant = |family: &str| dear.clone().with(json!({"name": format!("{family}.64"), "labels": {FAMILY: [family]}}));
    objects[0] = catalog(&[types("on-demand"), ["good", "fair", "poor"].map(giant).to_vec()].concat());
    let tuning = tune(&objects);
    assert_eq!(each(&tuning["pools"], "name"), ["general"]);
    assert_eq!(tuning["nodePools"][0]["spec"]["template"]["spec"]["requirements"][0]["minValues"], 4);
    greedy("", &tuned(&objects, &tuning));

    let spot = [vec![catalog(&types("spot")), podpack_testbed::objects::pool("general")], load()].concat();
    let tuning = tune(&spot);
    let large_enough = allowed(&tuned(&spot, &tuning)).into_iter().filter(|name| !name.ends_with(".2"));
    assert!(items(&tuning["pools"]).len() == 1 && large_enough.count() >= 15, "{tuning:#}");
}

#[test]
fn a_tie_in_weight_is_broken_and_an_order_is_kept() {
    let pool = |name: &str, family| {
        on_demand_pool(name).template(json!({"requirements": [requirement(FAMILY, "In", &[family])]}))
    };
    // Karpenter breaks a tie by name, the last first.
    let tied = tune(&input(&[pool("cheap", "good"), pool("wasteful", "bad")], &[]));
    assert_eq!(tied["nodePools"][0]["spec"]["weight"], 1, "{tied:#}");
    let ordered = tune(&input(&[pool("cheap", "good"), pool("wasteful", "bad").spec(json!({"weight": 1}))], &[]));
    assert_eq!(
        items(&ordered["nodePools"]).iter().map(|it| &it["spec"]["weight"]).collect::<Vec<_>>(),
        [&json!(null), &json!(1)]
    );
}

#[test]
fn the_nodes_that_would_drift_are_named() {
    let nodes =
        [managed(node("giant", "a", 64), "general", "dear.64"), managed(node("small", "a", 4), "general", "good.4")];
    let running = [nodes.concat(), running(&deployment("web", 3, "1"), &["giant", "giant", "small"])].concat();
    let mut objects = input(&[on_demand_pool("general")], &running);
    let tuning = tune(&objects);
    objects.retain(|object| object["kind"] != "NodeClaim");
    assert_eq!(tune(&objects)["drifted"], tuning["drifted"]);
    assert_eq!(
        tuning["drifted"],
        json!([{"node": "giant", "nodePool": "general", "instanceType": "dear.64", "pods": 2}])
    );
}

#[test]
fn a_setting_that_would_leave_a_commitment_unused_is_not_offered() {
    let terms = json!({"requirements": [requirement(FAMILY, "In", &["dear"])], "hourly": 4, "nodes": 2});
    let tuning =
        tune(&input(&[on_demand_pool("general")], &[object("podpack.dev/v1", "Commitment", "paid").spec(terms)]));
    assert_eq!((&tuning["pools"], each(&tuning["warnings"], "code")), (&json!([]), vec!["ListPrices".into()]));
}

#[test]
fn where_nothing_is_gained_it_says_so() {
    let objects = [cloud(), load()].concat();
    assert!(on("tune", &objects).stdout.starts_with("Tuning gains nothing"));
    let tuning = tune(&objects);
    assert_eq!((&tuning["pools"], &tuning["nodePools"]), (&json!([]), &json!([objects[1]])));
    let without_pools = on("tune", &load());
    assert!(without_pools.status == 2 && without_pools.stderr.contains("no NodePool"), "{without_pools:?}");
}

#[test]
fn a_real_api_server_takes_the_pools_whole() {
    let cluster = ControlPlane::start().unwrap();
    cluster.install_karpenter_crds().unwrap();
    let apply = |yaml: &str| cluster.kubectl(&["apply", "--validate=strict", "-f", "-"], yaml).unwrap();
    let stored =
        || serde_json::from_str::<Value>(&cluster.kubectl(&["get", "nodepools", "-o", "json"], "").unwrap()).unwrap();
    let pool = |name| on_demand_pool(name).spec(json!({"disruption": {"consolidateAfter": "0s"}}));
    let general = pool("general")
        .metadata(json!({"labels": {"team": "no", "version": "1.10"}, "annotations": {"example.com/note": "a: b\n#c"}}))
        .spec(json!({"limits": {"cpu": "1e3"}, "template": {"metadata": {"labels": {"tier": "0755", "on": "y"}}}}));
    let taint = json!({"taints": [{"key": "batch", "effect": "NoSchedule"}]});
    apply(&podpack_testbed::objects::list(&[general, pool("batch").template(taint)]));

    let before = stored();
    let yaml = on("tune -o yaml", &input(items(&before["items"]), &[])).stdout;
    assert!(["resourceVersion", "uid", "last-applied"].iter().all(|field| !yaml.contains(field)), "{yaml}");
    apply(&yaml);
    let as_meant = |list: &Value, at: usize| {
        let mut pool = list["items"][at].clone();
        let requirements = pool["spec"]["template"]["spec"]["requirements"].take();
        let metadata = &pool["metadata"];
        (json!([pool["spec"], metadata["labels"], metadata["annotations"]["example.com/note"]]), requirements)
    };
    let after = stored();
    assert_eq!(as_meant(&before, 0), as_meant(&after, 0));
    let ((rest_before, old), (rest_after, new)) = (as_meant(&before, 1), as_meant(&after, 1));
    assert_eq!(rest_before, rest_after);
    assert!(items(&new).starts_with(items(&old)) && items(&new).len() > items(&old).len(), "{new}");
}
