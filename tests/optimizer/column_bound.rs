//! The LP over whole nodes: its bound, and the plans that are rounded from it.

use std::time::{Duration, Instant};

use podpack_solver::{Options, Strategy};
use serde_json::json;

use crate::fixture::{Cluster, GIB, solve_generated};

/// Thirty pods of which no two share a node, though they would add up to nineteen.
fn large_pods() -> Cluster {
    let mut cluster = Cluster::new().pool("general", json!({})).instance_type("ten", 10, 64, 1.0, &["a"]);
    for (name, cpu) in [("six", 6000), ("seven", 7000), ("five", 5100)] {
        cluster = cluster.deployment(name, 10, cpu, GIB, json!({}));
    }
    cluster
}

#[test]
fn it_sees_room_that_large_pods_must_waste() {
    let plan = large_pods().solve(Strategy::Optimize);
    assert_eq!((plan.summary.lower_bound, plan.summary.hourly_cost), (Some(30.0), 30.0));
}

#[test]
fn it_gets_its_share_of_a_time_limit_on_one_thread() {
    let mut options = Options { skip_exact_methods: true, ..Options::default() };
    options.deadline.at = Some(Instant::now() + Duration::from_mins(1));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    assert_eq!(pool.install(|| large_pods().solve_with(&options)).summary.lower_bound, Some(30.0));
}

#[test]
fn it_converges_where_nodes_hold_many_pods_that_repel_each_other() {
    // Listing every load gives 8.707, and the flow LP 8.607.
    let bound = solve_generated("rules-300@120").summary.same_preferences_lower_bound.unwrap();
    assert!((8.70..8.7071).contains(&bound), "{bound}");
}

#[test]
fn branching_narrows_the_gap_where_the_lp_buys_parts_of_large_nodes() {
    // The LP alone gives 4.115, and no search has found less than 4.218.
    let summary = solve_generated("fleet-200@108").summary;
    let bound = summary.same_preferences_lower_bound.unwrap();
    assert!(summary.hourly_cost <= 1.02 * bound && bound < 4.218, "{summary:?}");
}

#[test]
fn rounding_the_lp_finds_a_mix_of_nodes_that_the_search_misses() {
    // The search and the dive alone end 2% over the bound.
    let summary = solve_generated("rules-1000@301").summary;
    assert!(summary.hourly_cost < 1.013 * summary.same_preferences_lower_bound.unwrap(), "{summary:?}");
}

#[test]
fn a_search_does_not_stall_while_the_lp_is_falling() {
    // No early rounding saves anything, and stopping there leaves 1%.
    let summary = solve_generated("capped-2000@2").summary;
    assert!(summary.hourly_cost < 1.007 * summary.same_preferences_lower_bound.unwrap(), "{summary:?}");
}
