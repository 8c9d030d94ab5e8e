//! Runs that are killed, interrupted, run twice or cut off from the API server.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use podpack_testbed::objects::deployment;
use serde_json::{Value, json};

use crate::relay::{Relay, Service};
use crate::world::{CLAIMS, NODES, World, is_deleting, is_ready};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/podpack-apply";

#[test]
fn an_interrupted_run_leaves_a_working_cluster() -> Result<()> {
    let world = World::start()?;
    after_a_kill_in_mid_wave_the_watchdog_frees_the_nodes(&world)?;
    after_the_loss_of_its_machine_pods_still_scale_and_abort_cleans_up(&world)?;
    after_a_kill_at_each_other_step_pods_scale_and_the_next_run_goes_on(&world)?;
    a_run_outlasts_an_outage_and_sees_the_budget_that_began_meanwhile(&world)
}

fn after_a_kill_in_mid_wave_the_watchdog_frees_the_nodes(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let apply = world.spawn_until_steering(&world.kubeconfig, &[])?;
    for flag in ["--yes", "--abort"] {
        world.spawn(&[flag])?.ends_with(4, "another podpack apply is running")?;
    }
    drop(apply);

    let is_free = |object: &Value| {
        let marks = format!("{}{}", object["metadata"]["annotations"], object["spec"]["taints"]);
        ["podpack.dev/steer", "podpack.dev/draining", "do-not-disrupt"].iter().all(|mark| !marks.contains(mark))
    };
    let objects = || Ok::<_, anyhow::Error>([world.plane.api.list(NODES)?, world.plane.api.list(CLAIMS)?].concat());
    world.wait_until("the watchdog", || Ok(objects()?.iter().all(is_free)))?;
    world.plane.api.create(&deployment("late", 1, "100m"))?;
    world.wait_until_ready(3)?;
    assert_eq!(world.plane.api.list(CLAIMS)?.len(), 3, "the new pod needs no new node");
    world.spawn(&["--abort"])?.ends_with(0, "waiting to see if that run is alive")?;
    world.assert_clean()
}

fn after_the_loss_of_its_machine_pods_still_scale_and_abort_cleans_up(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    world.spawn_until_steering(&world.kubeconfig, &[])?.kill_with_watchdog();
    world.release_pods()?;
    world.plane.api.create(&deployment("late", 1, "100m"))?;
    world.wait_until_ready(4)?;
    world.plane.api.delete(LEASE)?;
    world.spawn(&["--abort"])?.ends_with(0, "2 unused nodes")?;
    world.assert_clean()?;
    world.wait_until_ready(4)
}

fn after_a_kill_at_each_other_step_pods_scale_and_the_next_run_goes_on(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let claims = || world.plane.api.list(CLAIMS);
    let is_starting = |pod: &Value| pod["spec"]["nodeName"].is_string() && !is_ready(pod) && !is_deleting(pod);
    type Condition<'a> = &'a dyn Fn() -> Result<bool>;
    let steps: [(&str, &str, Condition); 3] = [
        ("launch", "0s", &|| Ok(claims()?.len() > 1)),
        ("replacement", "1h", &|| Ok(world.workload_pods()?.iter().any(is_starting))),
        ("removal", "0s", &|| Ok(claims()?.iter().any(is_deleting))),
    ];
    for (done, (step, start_time, is_reached)) in steps.into_iter().enumerate() {
        world.set_start_time(start_time)?;
        let apply = world.spawn(&["--yes"])?;
        apply.wait_until(step, is_reached)?;
        apply.kill_with_watchdog();
        world.set_start_time("0s")?;
        world.plane.api.create(&deployment(step, 1, "10m"))?;
        world.wait_until_ready(4 + done)?;
        // This spares the next run its wait for the lease.
        world.plane.api.delete(LEASE)?;
    }
    world.wait_until("the removal", || Ok(!claims()?.iter().any(is_deleting)))?;
    world.spawn(&["--yes"])?.ends_with(0, "an earlier run ended unfinished")?;
    world.wait_until_ready(6)?;
    assert_eq!(world.fleet()?, ["small"; 2]);
    world.assert_clean()
}

fn a_run_outlasts_an_outage_and_sees_the_budget_that_began_meanwhile(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let relay = Relay::start(&world.plane)?;
    relay.set(Service::Throttled);
    let apply = std::thread::scope(|scope| {
        scope.spawn(|| (sleep(Duration::from_secs(2)), relay.set(Service::Normal)));
        world.spawn_until_steering(relay.kubeconfig.path(), &[])
    })?;
    let next_minute = (jiff::Timestamp::now().as_second() / 60 + 1) % 60;
    let freeze = json!({"nodes": "0", "schedule": format!("{next_minute} * * * *"), "duration": "30m"});
    world.set_budgets(json!([{"nodes": "1"}, freeze]))?;
    for (service, seconds) in [(Service::Gone, 60), (Service::Throttled, 4)] {
        relay.set(service);
        sleep(Duration::from_secs(seconds));
    }
    relay.set(Service::Normal);
    world.release_pods()?;
    apply.wait_for_words("the budget of NodePool main, which allows 0")?;
    assert_eq!(world.fleet()?, ["big", "small", "small"]);

    world.set_budgets(json!([{"nodes": "1"}]))?;
    apply.ends_with(0, "of 3 moved pods landed as planned")?;
    assert_eq!(world.fleet()?, ["small"; 2]);
    world.assert_clean()
}
