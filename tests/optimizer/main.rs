//! The optimizer on inputs built so that the right answer is known, and large enough to set off each reduction.

mod column_bound;
mod effort;
mod fixture;
mod parts;
mod spot_share;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use fixture::{Cluster, GIB, ZONE, many_services, repelling, solve_generated, spread_over_zones, two_sizes};
use podpack_solver::{Options, Progress, Strategy};
use serde_json::json;

/// Cuts nodes of 64 CPUs and 256 GiB into pieces of odd sizes, so that exactly `nodes` of them hold the pieces.
fn cut_from_whole_nodes(nodes: usize, pieces: usize, spare_percent: i64) -> Cluster {
    let mut cluster = Cluster::new().pool("general", json!({})).instance_type("big", 64, 256, 1.0, &["a", "b"]);
    let mut random = fastrand::Rng::with_seed(11);
    let mut cut = |whole: i64| {
        let weights: Vec<i64> = (0..pieces).map(|_| random.i64(50..150)).collect();
        let total: i64 = weights.iter().sum();
        weights.into_iter().map(move |weight| whole * (100 - spare_percent) / 100 * weight / total)
    };
    for node in 0..nodes {
        for (piece, (cpu, memory)) in cut(64_000).zip(cut(256 * GIB)).enumerate() {
            cluster = cluster.deployment(&format!("piece-{node}-{piece}"), 1, cpu, memory, json!({}));
        }
    }
    cluster
}

#[test]
fn lumping_and_rounding_leave_the_bound_true_and_tight() {
    let plan = cut_from_whole_nodes(40, 30, 1).solve(Strategy::Optimize);
    assert_eq!((plan.summary.lower_bound, plan.summary.hourly_cost), (Some(40.0), 40.0));
}

#[test]
fn nodes_of_three_large_pods_are_put_back_together() {
    let plan = cut_from_whole_nodes(25, 3, 1).solve(Strategy::Optimize);
    assert_eq!((plan.summary.lower_bound, plan.summary.hourly_cost), (Some(25.0), 25.0));
}

#[test]
fn host_affinity_does_not_send_other_pods_back_to_the_greedy() {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "cache"}}});
    let beside_cache = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let cluster = two_sizes(&["a"])
        .pool("general", json!({}))
        .deployment("cache", 1, 1000, GIB, json!({}))
        .deployment("client", 3, 1000, GIB, beside_cache)
        .deployment("web", 124, 1000, GIB, json!({}));
    for strategy in [Strategy::Fast, Strategy::Optimize] {
        let summary = cluster.solve(strategy).summary;
        assert_eq!((summary.placed, summary.hourly_cost, summary.reference_hourly_cost), (128, 3.2, Some(6.4)));
    }
}

#[test]
fn pods_that_others_must_share_a_zone_with_are_not_spread_evenly() {
    // Its 62 largest pods fill far larger nodes than a third of them do. Spread evenly, they cost 4.85% over the bound.
    let summary = solve_generated("rules-200@204").summary;
    assert!(summary.hourly_cost < 1.02 * summary.lower_bound.unwrap(), "{summary:?}");
}

#[test]
fn nodes_that_anti_affinity_forces_are_filled_with_other_pods() {
    let cluster = Cluster::new()
        .pool("general", json!({}))
        .instance_type("small", 4, 16, 0.11, &["a"])
        .instance_type("large", 64, 256, 1.6, &["a"])
        .deployment("lone", 30, 1000, GIB, repelling("lone"))
        .deployment("web", 90, 1000, GIB, json!({}));
    let summary = cluster.solve(Strategy::Optimize).summary;
    assert_eq!((summary.hourly_cost, summary.lower_bound), (3.3, Some(3.3)));
}

#[test]
fn a_cheaper_zone_that_would_become_a_spread_domain_is_avoided() {
    let cluster = Cluster::new()
        .pool("general", json!({}))
        .instance_type("small", 4, 16, 0.1, &["a", "b"])
        .instance_type("tiny", 1, 4, 0.01, &["c"])
        .deployment("web", 12, 2000, GIB, spread_over_zones("web"))
        .deployment("job", 8, 1000, GIB, json!({}));
    let plan = cluster.solve(Strategy::Optimize);
    assert_eq!(plan.summary.placed, 20);
    assert!(plan.nodes.iter().all(|node| &*node.zone != "c"));
}

#[test]
fn a_dear_heavy_pool_is_used_up_first_and_the_bound_knows() {
    let only = |name: &str| json!([{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [name]}]);
    let cluster = two_sizes(&["a"])
        .pool("committed", json!({"weight": 10, "limits": {"cpu": 128}, "requirements": only("large")}))
        .pool("general", json!({"requirements": only("small")}))
        .deployment("web", 168, 1000, GIB, json!({}));
    let summary = cluster.solve(Strategy::Optimize).summary;
    assert_eq!((summary.placed, summary.hourly_cost), (168, 7.4));
    assert!(summary.lower_bound.is_some_and(|bound| bound > 4.2 && bound <= 7.4), "{summary:?}");
}

#[test]
fn the_bound_knows_that_several_heavy_pools_are_all_used_up() {
    let only = |name: &str| json!([{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": [name]}]);
    let heavy = |weight: u32| json!({"weight": weight, "limits": {"cpu": 64}, "requirements": only("large")});
    let cluster =
        (1..=6).fold(two_sizes(&["a"]), |cluster, number| cluster.pool(&format!("heavy{number}"), heavy(number)));
    let cluster =
        cluster.pool("general", json!({"requirements": only("small")})).deployment("web", 424, 1000, GIB, json!({}));
    let summary = cluster.solve(Strategy::Optimize).summary;
    assert_eq!((summary.hourly_cost, summary.lower_bound), (20.2, Some(20.2)));
}

#[test]
fn a_spread_is_balanced_around_the_zone_where_nodes_are_cheap() {
    // Nine pods need three in each zone, and the tenth is free only in the last.
    let cluster = Cluster::new()
        .pool("general", json!({}))
        .instance_type("three", 3, 16, 0.3, &["a", "b"])
        .instance_type("four", 4, 16, 0.1, &["c"])
        .deployment("web", 10, 1000, GIB, spread_over_zones("web"));
    let summary = cluster.solve(Strategy::Optimize).summary;
    assert_eq!((summary.placed, summary.hourly_cost, summary.lower_bound), (10, 0.7, Some(0.7)));
}

#[test]
fn the_bound_of_the_linear_programs_knows_that_spread_or_repelled_pods_cannot_share_one_large_node() {
    let large = || Cluster::new().pool("general", json!({})).instance_type("large", 64, 256, 1.0, &["a", "b", "c"]);
    let spread = large().deployment("web", 30, 1000, GIB, spread_over_zones("web"));
    let apart = large().deployment("web", 20, 1000, GIB, repelling("db")).deployment("db", 20, 1000, GIB, json!({}));
    for (cluster, nodes) in [(spread, 3.0), (apart, 2.0)] {
        let summary = cluster.solve_with(&Options { skip_exact_methods: true, ..Options::default() }).summary;
        assert_eq!((summary.hourly_cost, summary.lower_bound), (nodes, Some(nodes)));
    }
}

#[test]
fn one_preference_given_up_does_not_take_the_others_out_of_the_second_bound() {
    let prefer = |zone| json!({"weight": 1, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}});
    let preferring = |zone| json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [prefer(zone)]}}});
    let cluster = Cluster::new()
        .pool("general", json!({}))
        .instance_type("cheap", 4, 16, 0.1, &["a"])
        .instance_type("dear", 4, 16, 0.2, &["b"])
        .deployment("web", 40, 1000, GIB, preferring("b"))
        .deployment("lost", 4, 1000, GIB, preferring("nowhere"));
    for skip_exact_methods in [false, true] {
        let summary = cluster.solve_with(&Options { skip_exact_methods, ..Options::default() }).summary;
        assert_eq!((summary.hourly_cost, summary.lower_bound), (2.1, Some(1.1)));
        assert_eq!(summary.same_preferences_lower_bound, Some(2.1));
    }
}

#[test]
fn scarce_room_goes_to_the_higher_priority() {
    let cluster = two_sizes(&["a"])
        .pool("general", json!({"limits": {"cpu": 16}}))
        .deployment("batch", 20, 2000, GIB, json!({}))
        .deployment("vital", 12, 1000, GIB, json!({"priority": 100}));
    for strategy in [Strategy::Fast, Strategy::Optimize] {
        let plan = cluster.solve(strategy);
        assert_eq!(plan.summary.placed, 14);
        assert!(plan.unschedulable.iter().all(|left| left.pod.starts_with("default/batch")));
    }
}

#[test]
fn the_plan_is_the_same_on_any_number_of_threads() {
    let cluster = many_services();
    assert_same_on_more_threads(|| cluster.solve(Strategy::Optimize));
}

#[test]
fn steps_that_start_early_or_run_side_by_side_leave_the_plan_the_same() {
    // The bound calls the early rounding off in the first, and not in the second. The third ends in branch and price.
    for name in ["plain-5000@1", "fleet-1000@301", "fleet-200@108"] {
        assert_same_on_more_threads(|| solve_generated(name));
    }
}

fn assert_same_on_more_threads(solve: impl Fn() -> podpack_model::Plan + Sync) {
    let [one, three] = [1, 3].map(|threads| {
        let mut plan = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&solve);
        plan.summary.solve_seconds = 0.0;
        plan
    });
    assert_eq!(one, three);
}

/// Cancels a solve as it reaches a step. Returns its summary, and the steps that it reports after that.
fn cancelled_at(step: &'static str) -> (podpack_model::Summary, Vec<&'static str>) {
    let (cancel, later) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
    let mut options = Options::default();
    options.deadline.cancel = Some(cancel.clone());
    let noted = later.clone();
    options.on_progress = Some(Arc::new(move |progress: Progress| {
        if cancel.fetch_or(progress.step == step, Ordering::SeqCst) {
            noted.lock().unwrap().push(progress.step);
        }
    }));
    let summary = many_services().solve_with(&options).summary;
    assert_eq!(summary.placed, summary.pods);
    (summary, later.lock().unwrap().clone())
}

#[test]
fn a_solve_cancelled_before_packing_returns_the_greedys_plan() {
    let (summary, later) = cancelled_at("packing");
    assert_eq!((Some(summary.hourly_cost), summary.lower_bound, later), (summary.reference_hourly_cost, None, vec![]));
}

#[test]
fn a_solve_cancelled_while_optimizing_plays_no_further_round() {
    for step in ["bounding", "optimizing"] {
        let (summary, later) = cancelled_at(step);
        assert!(later.is_empty(), "{later:?} after {step}");
        assert!(Some(summary.hourly_cost) < summary.reference_hourly_cost);
    }
}

#[test]
fn of_two_node_preferences_that_conflict_the_heavier_is_kept() {
    let prefer = |weight, zone| json!({"weight": weight, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}});
    let terms = json!({"preferredDuringSchedulingIgnoredDuringExecution": [prefer(1, "a"), prefer(50, "b")]});
    for replicas in [1, 40] {
        let cluster = Cluster::new()
            .pool("general", json!({}))
            .instance_type("cheap", 4, 16, 0.1, &["a"])
            .instance_type("dear", 4, 16, 0.2, &["b"])
            .deployment("web", replicas, 1000, GIB, json!({"affinity": {"nodeAffinity": terms}}));
        assert!(cluster.solve(Strategy::Optimize).nodes.iter().all(|node| &*node.zone == "b"));
    }
}

#[test]
fn the_summary_says_when_the_greedy_places_fewer_pods() {
    let cluster = two_sizes(&["a"])
        .pool("general", json!({"limits": {"cpu": 4}}))
        .deployment("large", 1, 4000, GIB, json!({}))
        .deployment("vital", 4, 1000, GIB, json!({"priority": 100}));
    let summary = cluster.solve(Strategy::Optimize).summary;
    assert_eq!((summary.placed, summary.reference_placed), (4, Some(1)));
}
