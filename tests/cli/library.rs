//! The public library.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::Deployment;
use podpack::{Catalog, Error, Options, RepackOptions, Rule, Snapshot, SnapshotOptions, Solver, Strategy, validate};
use serde_json::{Value, json};

use crate::fixtures::{catalog, deployment, hard_problem, plan, pool, wasteful_cluster, web, without_timing};

fn snapshot(objects: &[Value]) -> Result<Snapshot, Error> {
    let mut builder = Snapshot::builder();
    for object in objects {
        builder.object(object)?;
    }
    builder.build()
}

#[test]
fn it_gives_the_programs_plan_in_the_callers_pool() {
    let threads = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let solution = threads.install(|| Solver::new().solve(&snapshot(&web(7))?, &Options::default())).unwrap();
    assert_eq!(without_timing(json!(solution.plan)), without_timing(plan("", &web(7))));
}

#[test]
fn a_prepared_catalog_serves_many_snapshots_of_typed_objects() {
    let catalog = Catalog::read("test", catalog().to_string().as_bytes()).unwrap().remove(0);
    let solver = Solver::new();
    solver.prepare(&catalog);
    for (sold_out, expected) in [(None, "small"), (Some("small"), "medium"), (None, "small")] {
        let mut reading = SnapshotOptions::default();
        reading.sold_out.extend(sold_out.map(String::from));
        let typed: Deployment = serde_json::from_value(deployment("web", 2, "1")).unwrap();
        let mut builder = Snapshot::builder_with(&reading).unwrap();
        builder.catalog(&catalog).object(&typed).unwrap().object(&pool(json!([]))).unwrap();
        let plan = solver.solve(&builder.build().unwrap(), &Options::default()).unwrap().plan;
        assert_eq!(&*plan.nodes[0].instance_type, expected);
    }
}

#[test]
fn a_cancelled_or_overdue_solve_still_returns_a_whole_plan() {
    let snapshot = snapshot(&hard_problem()).unwrap();
    let (mut cancelled, mut overdue) = (Options::default(), Options::default());
    cancelled.deadline = Some(Instant::now() + Duration::from_hours(1));
    cancelled.cancel = Some(Arc::new(AtomicBool::new(true)));
    overdue.deadline = Some(Instant::now());
    for options in [cancelled, overdue] {
        let solution = Solver::new().solve(&snapshot, &options).unwrap();
        assert_eq!((solution.plan.summary.placed, solution.warnings), (800, vec![]));
    }
}

#[test]
fn validate_names_the_rule_that_a_spoiled_plan_breaks() {
    let (snapshot, mut options) = (snapshot(&web(8)).unwrap(), Options::default());
    options.strategy = Strategy::Reference;
    let mut plan = Solver::new().solve(&snapshot, &options).unwrap().plan;
    assert!(validate(&snapshot, &plan, &options).is_valid());
    plan.nodes[0].instance_type = "small".into();
    assert!(validate(&snapshot, &plan, &options).violations.iter().any(|broken| broken.rule == Rule::Resources));
}

#[test]
fn repack_removes_wasteful_nodes() {
    let snapshot = snapshot(&wasteful_cluster()).unwrap();
    let plan = Solver::new().repack(&snapshot, &Options::default(), &RepackOptions::default()).unwrap().plan;
    assert_eq!(plan.summary.resulting_hourly_cost, Some(0.1));
}

#[test]
fn bad_objects_and_options_are_typed_errors() {
    let Err(Error::Input(error)) = snapshot(&[deployment("web", 1, "two")]) else { panic!("no input error") };
    assert_eq!(error.object, "Deployment default/web");

    let mut reading = SnapshotOptions::default();
    reading.headroom = 15.0;
    assert!(Snapshot::builder_with(&reading).unwrap_err().to_string().contains("not a fraction"));
}
