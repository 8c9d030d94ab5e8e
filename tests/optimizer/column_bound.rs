//! The bound of the LP over whole nodes.

use std::time::{Duration, Instant};

use podpack_datasets::scenarios::Scenario;
use podpack_datasets::{DEFAULT_CATALOG, embedded_catalog};
use podpack_encoder::CatalogCache;
use podpack_ingest::Reader;
use podpack_solver::{Options, Strategy};
use serde_json::json;

use crate::fixture::{Cluster, GIB};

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
    let (catalog, mut text) = (embedded_catalog(DEFAULT_CATALOG).unwrap(), Vec::new());
    "rules-300@120".parse::<Scenario>().unwrap().write(&catalog, &mut text).unwrap();
    let mut reader = Reader::default();
    reader.add_bytes("rules", &text).unwrap();
    let snapshot = reader.finish(|| Some(catalog)).unwrap();
    let summary = podpack_solver::solve(&snapshot, &Options::default(), &CatalogCache::default()).unwrap().summary;
    // Listing every load gives 8.707, and the flow LP 8.607.
    let bound = summary.same_preferences_lower_bound.unwrap();
    assert!((8.70..8.7071).contains(&bound), "{bound}");
}
