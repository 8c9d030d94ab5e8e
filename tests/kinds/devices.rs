//! Plans for pods that claim devices.

use podpack_cluster::Collector;
use podpack_model::{Plan, Reason, Settings};
use podpack_testbed::objects::*;
use podpack_validators::{Rule, validate};
use serde_json::{Value, json};

use crate::hardware::*;
use crate::{assert_has, cost_change, planned, podpack, yaml};

fn cluster(objects: &[Value]) -> Vec<Value> {
    let types = [
        instance_type("plain", 16, 0.5),
        gpu_type("small-1", &["small"], 1.0),
        gpu_type("small-4", &["small"; 4], 3.0),
        gpu_type("big-2", &["big"; 2], 8.0),
    ];
    [&[catalog(&types), pool("gpus"), class()], objects].concat()
}

fn types(plan: &Plan) -> Vec<&str> {
    let mut types: Vec<&str> = plan.nodes.iter().map(|node| &*node.instance_type).collect();
    types.sort_unstable();
    types
}

fn on_node(plan: &Plan, node: &str) -> usize {
    plan.placements.iter().filter(|placement| *placement.node == *node).count()
}

/// A running pod with a claim made from the template `one`, which holds this device.
fn holder(name: &str, node: &str, device: usize) -> [Value; 2] {
    let status = json!({"status": {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": name}]}});
    [pod(name, "1").spec(from_template("one")).on(node).with(status), allocated(name, node, device)]
}

#[test]
fn each_form_of_request_gets_the_cheapest_types_and_a_bound() {
    let selecting = |expression: &str| exactly(&[asking("", 1).with(selectors(expression))]);
    let cases: [(Value, usize, &[&str]); 9] = [
        (exactly(&[asking("", 1)]), 5, &["small-1", "small-4"]),
        (exactly(&[asking("", 3)]), 2, &["small-4", "small-4"]),
        (exactly(&[asking("big", 1)]), 2, &["big-2"]),
        (exactly(&[asking("small", 0)]), 4, &["small-1"; 4]),
        (first_available(&[asking("big", 1), asking("", 2)]), 2, &["small-4"]),
        (by_root(exactly(&[asking("", 2)]), "matchAttribute"), 2, &["small-4"]),
        (selecting("device.capacity['gpu.example.com'].memory.compareTo(quantity('40G')) >= 0"), 1, &["big-2"]),
        (
            selecting(
                "cel.bind(a, device.attributes['gpu.example.com'], a.level.isGreaterThan(semver('8.0.0')) && a.model.matches('^b'))",
            ),
            1,
            &["big-2"],
        ),
        (
            selecting(
                "!has(device.attributes['other.com'].x) && device.attributes['gpu.example.com'].level.major() == 8",
            ),
            1,
            &["small-1"],
        ),
    ];
    for (devices, replicas, expected) in cases {
        let plan = planned(&["solve"], &cluster(&claiming("a", replicas, devices.clone())));
        assert_eq!((types(&plan), plan.unschedulable.len()), (expected.to_vec(), 0), "{devices}");
        assert!(plan.summary.lower_bound.is_some() && plan.warnings.is_empty(), "{devices}: {:?}", plan.warnings);
    }
}

#[test]
fn selectors_that_overlap_do_not_count_a_device_twice() {
    let any = claiming("any", 3, exactly(&[asking("", 1)]));
    let small = claiming("small", 3, exactly(&[asking("small", 1)]));
    let plan = planned(&["solve"], &cluster(&[any.clone(), small.clone()].concat()));
    assert_eq!((plan.summary.hourly_cost, plan.summary.lower_bound), (5.0, Some(5.0)));

    // Here a pod that takes any device could take the one that another needs.
    let mixed = vec![node("n", "a", 16), slice("n", gpus(&["small", "big", "big"]))];
    let plan = planned(&["solve"], &cluster(&[any, small, mixed].concat()));
    assert_eq!((on_node(&plan, "n"), plan.summary.lower_bound), (3, None));
}

#[test]
fn a_node_offers_the_newest_generation_of_its_slices_less_what_is_allocated() {
    let stale =
        slice("n", gpus(&["small"; 8])).metadata(json!({"name": "old"})).spec(json!({"pool": {"generation": 0}}));
    let base = [
        claiming("one", 4, exactly(&[asking("", 1)])),
        vec![node("n", "a", 16), slice("n", gpus(&["small"; 3])), stale],
    ]
    .concat();
    let [pod, claim] = holder("held", "n", 1);
    assert_eq!(on_node(&planned(&["solve"], &cluster(&[&base[..], &[pod.clone(), claim]].concat())), "n"), 2);
    // Without its claim, the pod's template says how many it holds.
    assert_eq!(on_node(&planned(&["solve"], &cluster(&[&base[..], std::slice::from_ref(&pod)].concat())), "n"), 2);
    let plan = planned(&["solve"], &cluster(&[&base[..], &[pod.spec(from_template("gone"))]].concat()));
    assert_eq!((on_node(&plan, "n"), plan.summary.lower_bound), (0, None));
    assert_has(&plan.warnings[0].message, "none of their devices counts as free");
}

#[test]
fn pods_that_share_a_claim_share_its_devices_and_its_node() {
    let sharers = deployment("a", 5, "1").template(by_name("shared"));
    for strategy in ["optimize", "fast", "reference"] {
        let args = ["solve", "--strategy", strategy];
        let plan = planned(&args, &cluster(&[sharers.clone(), resource_claim("shared", exactly(&[asking("", 1)]))]));
        assert_eq!((types(&plan), plan.summary.placed), (vec!["small-1"], 5), "{strategy}");

        let there = [sharers.clone(), allocated("shared", "n", 0), node("n", "a", 3), slice("n", gpus(&["small"]))];
        let plan = planned(&args, &cluster(&there));
        assert_eq!((on_node(&plan, "n"), plan.nodes.len(), plan.unschedulable.len()), (3, 0, 2), "{strategy}");
    }
}

#[test]
fn a_class_serves_plain_requests_from_the_same_devices() {
    let requests = json!({"containers": [{"name": "a", "resources": {"limits": {"example.com/gpu": 1}}}]});
    let mut objects = cluster(&claiming("a", 3, exactly(&[asking("", 1)])));
    objects[2] = class().spec(json!({"extendedResourceName": "example.com/gpu"}));
    objects.extend([
        deployment("plain", 3, "1").template(requests),
        node("n", "a", 16),
        slice("n", gpus(&["small"; 2])),
    ]);
    let plan = planned(&["solve"], &objects);
    assert_eq!((types(&plan), plan.summary.placed), (vec!["small-4"], 6));
    let claims = podpack(&["solve", "-o", "nodeclaims"], &objects).stdout;
    assert_has(&claims, "karpenter.sh/requested-dra-drivers: gpu.example.com");
    assert!(!claims.contains("devices:") && !claims.contains("example.com/gpu"), "{claims}");
}

#[test]
fn the_embedded_catalog_has_nvidias_gpus_and_shares_them_with_the_device_plugin() {
    let mut objects = yaml(include_str!("../../examples/gpus/inference.yaml"));
    let plan = planned(&["solve", "--strategy", "fast"], &objects);
    assert!(plan.summary.placed == 6 && types(&plan).iter().all(|name| name.starts_with("g")), "{:?}", types(&plan));

    let requests = json!({"containers": [{"name": "a", "resources": {"limits": {"nvidia.com/gpu": 1}}}]});
    let only = json!({"requirements": [requirement("node.kubernetes.io/instance-type", "In", &["g6e.12xlarge"])]});
    objects.extend([deployment("plain", 3, "1").template(requests), pool("gpus").template(only)]);
    assert_eq!(types(&planned(&["solve", "--strategy", "fast"], &objects[1..])), ["g6e.12xlarge"; 3]);
}

#[test]
fn what_is_not_planned_is_refused_by_name() {
    let with = |patch: Value| vec![node("n", "a", 16), slice("n", vec![gpu("odd", 0).with(patch)])];
    let odd = || asking("odd", 1);
    let rule = json!({"deviceSelector": {"pool": "n"}, "taint": {"key": "a", "effect": "NoExecute"}});
    let rule = object("resource.k8s.io/v1alpha3", "DeviceTaintRule", "all").spec(rule);
    let mut remote = slice("n", gpus(&["odd"]));
    remote["spec"]["nodeName"].take();
    let cases = [
        (odd(), with(json!({"consumesCounters": [{"counterSet": "a"}]})), Reason::Unsupported, "partition"),
        (odd(), with(json!({"allowMultipleAllocations": true})), Reason::Unsupported, "shared capacity"),
        (odd(), with(json!({"taints": [{"key": "a", "effect": "NoSchedule"}]})), Reason::Unsupported, "device taint"),
        (odd(), [with(json!({})), vec![rule]].concat(), Reason::Unsupported, "DeviceTaintRule"),
        (odd(), with(json!({"novel": 1})), Reason::Unsupported, "novel"),
        (odd(), vec![remote], Reason::Unsupported, "not local to one node"),
        (
            odd().with(json!({"capacity": {"requests": {"memory": "1Gi"}}})),
            vec![],
            Reason::Unsupported,
            "capacity.requests",
        ),
        (odd().with(json!({"adminAccess": true})), vec![], Reason::Unsupported, "adminAccess"),
        (odd().with(json!({"deviceClassName": "tpu"})), vec![], Reason::InvalidPod, "DeviceClass tpu"),
        (odd().with(selectors("device.(")), vec![], Reason::InvalidPod, "is not valid CEL"),
        (
            odd().with(selectors("device.attributes['a.com'].b")),
            with(json!({})),
            Reason::InvalidPod,
            "on a device of n, reads b",
        ),
        (odd().with(selectors("device.attributes['a.com'].b")), vec![], Reason::NoInstanceTypeFits, "reads b"),
        (asking("", 5), vec![], Reason::NoInstanceTypeFits, "free devices for its ResourceClaimTemplate a"),
    ];
    for (request, others, reason, words) in cases {
        let plan = planned(&["solve"], &cluster(&[claiming("a", 1, exactly(&[request])), others].concat()));
        assert_eq!(plan.unschedulable[0].reason, reason, "{words}");
        assert_has(&plan.unschedulable[0].message, words);
    }
}

#[test]
fn a_claim_in_a_form_that_is_not_read_is_refused() {
    let older = resource_claim("old", json!({})).spec(json!({"resourceClassName": "gpu"}));
    let plan = planned(&["solve"], &cluster(&[older, pod("a", "1").spec(by_name("old"))]));
    assert_has(&plan.unschedulable[0].message, "the unknown field spec.resourceClassName");
}

#[test]
fn a_type_has_the_devices_of_its_running_nodes_but_not_their_identity() {
    let running = [
        &managed(node("n", "a", 16), "gpus", "plain")[..],
        &[slice("n", vec![gpu("odd", 0).with(json!({"attributes": {"uuid": {"string": "1"}}}))])],
    ]
    .concat();
    let plan_for = |request: Value| {
        planned(&["solve"], &cluster(&[claiming("a", 3, exactly(&[request])), running.clone()].concat()))
    };
    assert_eq!(types(&plan_for(asking("odd", 1))), ["plain", "plain"]);
    let plan = plan_for(asking("", 1).with(selectors("device.attributes['gpu.example.com'].uuid == '1'")));
    assert_eq!((plan.summary.placed, plan.nodes.len()), (1, 0));
}

#[test]
fn a_daemon_with_a_claim_keeps_its_room() {
    let watcher = daemon_set("watch", "15500m").template(from_template("watch"));
    let watching = claim_template("watch", exactly(&[asking("", 0).with(json!({"adminAccess": true}))]));
    let objects = [claiming("a", 1, exactly(&[asking("", 1)])), vec![watcher, watching]].concat();
    assert_eq!(planned(&["solve"], &cluster(&objects)).summary.placed, 0);
}

#[test]
fn a_repack_moves_claims_from_templates_and_keeps_the_nodes_of_named_ones() {
    let mut objects = cluster(&[claim_template("one", exactly(&[asking("", 1)]))]);
    for (name, holders) in [("a", 1), ("b", 2), ("c", 2), ("named", 0)] {
        objects.extend(managed(node(name, "a", 16), "gpus", "small-4"));
        objects.push(slice(name, gpus(&["small"; 4])));
        objects.extend((0..holders).flat_map(|at| holder(&format!("{name}{at}"), name, at)));
    }
    objects.extend([pod("x", "1").spec(by_name("x")).on("named"), allocated("x", "named", 0)]);
    let plan = planned(&["repack"], &objects);
    assert_eq!(plan.summary.resulting_hourly_cost, Some(5.0));
    assert!(plan.removals.iter().flatten().all(|removal| &*removal.node != "named"));
}

#[test]
fn a_check_and_a_lost_zone_count_devices() {
    let base = cluster(&claiming("a", 8, exactly(&[asking("", 1)])));
    let more = cost_change(&base, &claiming("a", 12, json!({}))[1]);
    assert!((2.9..3.1).contains(&more), "{more}");
    let zone = planned(&["solve"], &base).nodes[0].zone.clone();
    let plan = planned(&["solve", "--lose-zone", &zone], &base);
    assert!(
        plan.unschedulable.is_empty() && !plan.nodes.is_empty() && types(&plan).iter().all(|name| *name == "small-4")
    );
}

#[test]
fn many_different_selectors_still_pack_tightly() {
    let models = Vec::from_iter((0..12).map(|at| format!("m{at}")));
    let sizes = |model: &String| {
        [(1, 1.0), (4, 3.0)].map(|(count, price)| gpu_type(&format!("{model}-{count}"), &vec![&**model; count], price))
    };
    let mut objects = vec![catalog(&Vec::from_iter(models.iter().flat_map(sizes))), pool("gpus"), class()];
    objects.extend(models.iter().flat_map(|model| claiming(model, 5, exactly(&[asking(model, 1)]))));
    let summary = planned(&["solve"], &objects).summary;
    assert_eq!((summary.placed, summary.hourly_cost), (60, 48.0));
}

#[test]
fn the_validator_allocates_devices_itself() {
    let objects = cluster(
        &[claiming("any", 2, exactly(&[asking("", 1)])), claiming("small", 1, exactly(&[asking("small", 1)]))].concat(),
    );
    let snapshot = snapshot(&[objects, vec![node("n", "a", 16), slice("n", gpus(&["small", "big", "big"]))]].concat());
    let broken = |order: [&str; 3]| {
        let placements = order.map(|pod| json!({"pod": format!("default/{pod}"), "node": "n"}));
        let plan: Plan = serde_json::from_value(json!({"placements": placements})).unwrap();
        Vec::from_iter(validate(&snapshot, &plan, &Settings::default()).violations.iter().map(|it| it.rule))
    };
    assert_eq!(broken(["small-0", "any-0", "any-1"]), []);
    assert_eq!(broken(["any-0", "small-0", "any-1"]), [Rule::Devices]);
}

/// What `podpack snapshot` would save of the objects, and then those that no cluster serves.
pub fn saved(objects: &[Value], anonymize: bool) -> Vec<Value> {
    let (mut collector, mut others) = (Collector::new(anonymize.then_some(&[])), Vec::new());
    for object in objects {
        match podpack_ingest::served_kinds().find(|kind| object["kind"] == kind.name) {
            Some(kind) => collector.add(kind.shape, object.clone().metadata(json!({"namespace": "default"}))),
            None => others.push(object.clone()),
        }
    }
    collector.finish().unwrap().iter().map(|text| serde_json::from_str(text).unwrap()).chain(others).collect()
}

#[test]
fn a_snapshot_keeps_what_devices_need() {
    let mut devices = gpus(&["small", "big", "big"]);
    devices[0]["attributes"]["uuid"] = json!({"string": "GPU-secret"});
    let mut objects = cluster(&claiming("one", 3, first_available(&[asking("big", 1), asking("", 4)])));
    objects.extend(holder("held", "n", 1).into_iter().chain([node("n", "a", 16), slice("n", devices)]));
    for anonymize in [false, true] {
        let saved = saved(&objects, anonymize);
        assert_eq!(types(&planned(&["solve"], &saved)), ["small-4", "small-4"]);
        assert_eq!(list(&saved).contains("secret"), !anonymize);
    }
}

#[test]
fn a_catalog_with_devices_reads_back_equal() {
    let read = |text: String| podpack_ingest::read_catalogs("catalog", text.as_bytes()).unwrap().remove(0);
    let first = read(cluster(&[])[0].to_string());
    assert_eq!(first.find("small-4").unwrap().devices.len(), 4);
    assert_eq!(read(podpack_ingest::catalog_object(&first).to_string()), first);
}
