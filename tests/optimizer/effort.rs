//! How much is done: the gap to stop at, and starting from an earlier plan.

use std::sync::Arc;

use podpack_model::Plan;
use podpack_solver::{Options, Strategy};
use serde_json::json;

use crate::fixture::{Cluster, GIB, many_services, repelling};

fn from(cluster: &Cluster, earlier: &Plan, gap: Option<f64>) -> Plan {
    cluster.solve_with(&Options { earlier: Some(Arc::new(earlier.clone())), gap, ..Options::default() })
}

/// The share of the earlier plan's pods that are on the same node, of the same type and zone.
fn stayed(earlier: &Plan, later: &Plan) -> f64 {
    let places = |plan: &Plan| -> Vec<_> {
        let node = |name| {
            plan.nodes.iter().find(|node| node.name == name).map(|it| (it.instance_type.clone(), it.zone.clone()))
        };
        plan.placements.iter().map(|it| (it.pod.clone(), it.node.clone(), node(it.node.clone()))).collect()
    };
    let now = places(later);
    places(earlier).iter().filter(|place| now.contains(place)).count() as f64 / earlier.placements.len() as f64
}

#[test]
fn a_gap_ends_the_search_as_soon_as_it_is_proved() {
    let within = |gap| many_services().solve_with(&Options { gap: Some(gap), ..Options::default() }).summary;
    let (loose, tight) = (within(0.5), within(0.0));
    assert!(loose.hourly_cost <= 1.5 * loose.lower_bound.unwrap());
    assert!(tight.hourly_cost < loose.hourly_cost, "{tight:?} {loose:?}");
}

#[test]
fn a_first_packing_that_is_proved_within_the_gap_stands_on_any_number_of_threads() {
    let (cluster, options) = (many_services(), Options { gap: Some(0.5), ..Options::default() });
    let first = cluster.solve(Strategy::Fast);
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let plan = pool.install(|| cluster.solve_with(&options));
        assert_eq!((&plan.nodes, &plan.placements), (&first.nodes, &first.placements));
    }
}

#[test]
fn an_unchanged_input_keeps_its_plan_whatever_the_seed() {
    let earlier = many_services().solve_with(&Options { seed: 9, ..Options::default() });
    let later = from(&many_services(), &earlier, None);
    assert_eq!((stayed(&earlier, &later), later.summary.hourly_cost), (1.0, earlier.summary.hourly_cost));
    assert!(later.summary.lower_bound.is_some());
}

#[test]
fn new_pods_are_added_without_moving_the_others_unless_that_saves_more_than_the_gap() {
    let earlier = many_services().solve(Strategy::Optimize);
    let grown = many_services().deployment("added", 12, 900, GIB, repelling("added"));
    let (kept, fresh) = (from(&grown, &earlier, Some(0.2)), grown.solve(Strategy::Optimize));
    assert_eq!((stayed(&earlier, &kept), kept.summary.placed), (1.0, fresh.summary.placed));
    assert!(from(&grown, &earlier, None).summary.hourly_cost <= 1.02 * fresh.summary.hourly_cost);
}

#[test]
fn a_plan_that_has_become_wasteful_or_invalid_is_not_kept() {
    let web = |replicas, millicores| {
        let cluster = Cluster::new().pool("general", json!({})).instance_type("small", 4, 16, 0.1, &["a"]);
        cluster.instance_type("large", 64, 256, 1.5, &["a"]).deployment("web", replicas, millicores, GIB, json!({}))
    };
    let earlier = web(128, 1000).solve(Strategy::Optimize);
    assert_eq!(from(&web(12, 1000), &earlier, None).summary.hourly_cost, 0.3);
    let doubled = from(&web(128, 2000), &earlier, None).summary;
    assert_eq!((doubled.placed, doubled.hourly_cost), (128, 6.0));
}

#[test]
fn a_plan_that_gives_up_a_new_preference_is_not_kept_however_cheap() {
    let web = |spec| {
        let cluster = Cluster::new().pool("general", json!({})).instance_type("cheap", 4, 16, 0.1, &["a"]);
        cluster.instance_type("dear", 4, 16, 0.2, &["b"]).deployment("web", 12, 1000, GIB, spec)
    };
    let in_b = json!({"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["b"]}]});
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": in_b}]});
    let earlier = web(json!({})).solve(Strategy::Optimize);
    let later = from(&web(json!({"affinity": {"nodeAffinity": preferred}})), &earlier, None);
    assert_eq!((earlier.summary.hourly_cost, later.summary.hourly_cost), (0.3, 0.6));
}

#[test]
fn an_earlier_plan_that_repeats_or_invents_things_is_harmless() {
    let mut earlier = many_services().solve(Strategy::Fast);
    earlier.placements.extend(earlier.placements.clone());
    earlier.nodes.extend(earlier.nodes.clone());
    earlier.nodes[0].instance_type = "gone".into();
    earlier.placements[3].node = "nowhere".into();
    let later = from(&many_services(), &earlier, None).summary;
    assert_eq!(later.placed, later.pods);
}
