//! `podpack operate`, with the chart's arguments and permissions.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use podpack_testbed::objects::{catalog, deployment, instance_type};
use serde_json::{Value, json};

use crate::chart::Release;
use crate::world::{CLAIMS, HALF_A_SMALL_NODE, NODES, World, is_deleting};

/// Karpenter looks every ten seconds, and waits fifteen more before it acts.
const KARPENTERS_DELAY: Duration = Duration::from_secs(30);

#[test]
fn the_chart_recommends_and_then_applies() -> Result<()> {
    let world = World::start()?;
    let release = Release::install(&world)?;
    world.reset_to_one_node()?;
    one_leader_recommends_and_changes_nothing(&world, &release)?;
    nothing_changes_outside_a_window(&world, &release)?;
    a_successor_cleans_up_and_keeps_to_the_cap(&world, &release)?;
    once_the_plan_is_carried_out_nobody_moves_a_pod(&world, &release)?;
    pods_that_wait_for_a_node_put_off_some_rounds_but_not_all(&world, &release)?;
    a_workload_whose_pods_do_not_start_loses_only_one(&world, &release)?;
    karpenter_has_the_last_word_where_our_prices_are_wrong(&world, &release)
}

fn one_leader_recommends_and_changes_nothing(world: &World, release: &Release) -> Result<()> {
    let versions = || -> Result<Vec<Value>> {
        let objects = [world.plane.api.list(NODES)?, world.workload_pods()?].concat();
        Ok(objects.iter().map(|object| object["metadata"]["resourceVersion"].clone()).collect())
    };
    let before = versions()?;
    release.start_replica(&["--mode=apply"])?.process.ends_with(2, "create pods/eviction")?;
    let first = release.start_replica(&[])?;
    first.wait_for_rounds("SavingOnOffer", 2)?;
    let second = release.start_replica(&[])?;
    second.process.wait_for_words("standing by")?;
    for (replica, wanted) in [(&first, [1.0, 1.0, 0.8, 3.0]), (&second, [0.0; 4])] {
        assert_eq!([replica.get("/healthz")?, replica.get("/readyz")?], ["ok"; 2]);
        let names = ["leader", "hourly_cost_dollars", "hourly_saving_on_offer_dollars", "moves_on_offer"];
        assert_eq!(names.map(|name| replica.metric(name).unwrap()), wanted);
    }
    assert_eq!(release.status()?["hourlySavingOnOffer"], 0.8);
    assert_eq!(release.event_reasons()?, ["SavingOnOffer"]);

    let dashboard = release.get("api/v1", "configmaps/podpack-dashboard")?["data"]["podpack.json"].take();
    let dashboard = serde_json::from_str::<Value>(dashboard.as_str().unwrap())?.to_string();
    let words = dashboard.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let metrics = first.metrics()?;
    assert_eq!(
        BTreeSet::from_iter(words.filter(|word| word.starts_with("podpack_"))),
        metrics.keys().filter_map(|sample| sample.split('{').next()).collect()
    );
    let monitor = release.get("apis/monitoring.coreos.com/v1", "servicemonitors/podpack")?;
    let service = release.get("api/v1", "services/podpack")?;
    assert_eq!(monitor["spec"]["selector"]["matchLabels"], service["spec"]["selector"]);
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    assert_eq!(release.get("api/v1", "pods")?["items"].as_array().unwrap().len(), 2, "the pods are not admitted");

    first.stop()?;
    second.wait_for_rounds("SavingOnOffer", 1)?;
    assert_eq!((versions()?, world.plane.api.list(CLAIMS)?.len()), (before, 1));
    second.stop()
}

fn nothing_changes_outside_a_window(world: &World, release: &Release) -> Result<()> {
    release.upgrade(json!({"mode": "apply", "windows": [window_opened_hours_ago(12)]}))?;
    let replica = release.start_replica(&[])?;
    replica.wait_for_rounds("OutsideWindow", 2)?;
    assert_eq!(world.plane.api.list(CLAIMS)?.len(), 1);
    replica.stop()
}

fn a_successor_cleans_up_and_keeps_to_the_cap(world: &World, release: &Release) -> Result<()> {
    release.upgrade(json!({"mode": "apply", "maxEvictions": 3, "windows": [window_opened_hours_ago(1)]}))?;
    world.hold_pods()?;
    let first = release.start_replica(&[])?;
    first.process.wait_until("an eviction", || Ok(world.workload_pods()?.iter().any(is_deleting)))?;
    let second = release.start_replica(&[])?;
    first.process.kill_with_watchdog();
    second.wait_for_rounds("NothingToDo", 1)?;
    world.assert_clean()?;

    world.release_pods()?;
    second.wait_for_rounds("CapReached", 2)?;
    assert_eq!((world.fleet()?, second.metric("evictions_total")?), (vec!["big".into()], 0.0));
    second.stop()
}

fn once_the_plan_is_carried_out_nobody_moves_a_pod(world: &World, release: &Release) -> Result<()> {
    release.upgrade(json!({"mode": "apply", "maxEvictions": 3, "evictionWindow": "2s"}))?;
    let replica = release.start_replica(&[])?;
    replica.wait_for_rounds("Applied", 1)?;
    world.assert_clean()?;
    let (pods, claims) = (world.workload_pods()?, world.plane.api.list(CLAIMS)?.len());
    replica.wait_for_rounds("NothingToDo", KARPENTERS_DELAY.as_secs() as u32)?;
    assert_eq!((world.workload_pods()?, claims, world.fleet()?), (pods, 2, vec!["small".into(); 2]));

    let names = ["hourly_cost_dollars", "hourly_saving_made_dollars", "evictions_total", "planned_landings_total"];
    assert_eq!(names.map(|name| replica.metric(name).unwrap()), [0.2, 0.8, 3.0, 3.0]);
    assert!(release.event_reasons()?.contains(&"Applied".into()));
    replica.stop()
}

fn pods_that_wait_for_a_node_put_off_some_rounds_but_not_all(world: &World, release: &Release) -> Result<()> {
    world.plane.api.create(&deployment("fits-nowhere", 1, "100"))?;
    let replica = release.start_replica(&["--settle=1h"])?;
    replica.process.wait_for_words("many pods are waiting for new nodes")?;
    replica.wait_for_rounds("NothingToDo", 1)?;
    replica.stop()
}

fn a_workload_whose_pods_do_not_start_loses_only_one(world: &World, release: &Release) -> Result<()> {
    release.upgrade(json!({"mode": "apply"}))?;
    world.reset_to_one_node()?;
    world.set_start_time("1h")?;
    let replica = release.start_replica(&["--timeout=10s"])?;
    replica.wait_for_rounds("Failed", 1)?;
    assert!(release.event_reasons()?.contains(&"Failed".into()));
    replica.process.wait_for_words("to become Ready")?;
    replica.wait_for_rounds("NothingToDo", 3)?;
    assert_eq!(replica.metric("evictions_total")?, 1.0);
    replica.stop()?;
    world.assert_clean()
}

fn karpenter_has_the_last_word_where_our_prices_are_wrong(world: &World, release: &Release) -> Result<()> {
    let prices =
        catalog(&[instance_type("small", 4, 0.5), instance_type("spare", 4, 0.11), instance_type("big", 16, 1.0)]);
    release.upgrade(json!({"mode": "apply", "objects": prices.to_string()}))?;
    world.reset(&[deployment("web", 1, HALF_A_SMALL_NODE)], 1)?;
    let replica = release.start_replica(&[])?;
    replica.wait_for_rounds("Applied", 1)?;
    assert_eq!(world.fleet()?, ["spare"]);
    world.allow_only_on_demand()?;
    replica.process.wait_until("Karpenter's answer", || Ok(world.fleet()? == ["small"]))?;
    replica.wait_for_rounds("NothingToDo", 3)?;
    assert_eq!((world.fleet()?, replica.metric("evictions_total")?), (vec!["small".into()], 1.0));
    replica.stop()
}

/// A daily window of three hours.
fn window_opened_hours_ago(hours: i64) -> Value {
    let hour = (jiff::Timestamp::now().as_second() / 3600 - hours) % 24;
    json!({"schedule": format!("0 {hour} * * *"), "duration": "3h"})
}
