//! `podpack operate` launches for pending pods before Karpenter does, which here waits six seconds for more of them.

use anyhow::Result;
use podpack_model::keys::{INSTANCE_TYPE, ZONE};
use podpack_testbed::objects::{Object, deployment, object, requirement};
use serde_json::{Value, json};

use crate::chart::{Release, Replica};
use crate::world::{CLAIMS, HALF_A_SMALL_NODE, POOL, World};

#[test]
fn pending_pods_get_cheaper_nodes_than_karpenters() -> Result<()> {
    let world = World::start_with(&["--batch-idle-duration=6s", "--batch-max-duration=1m"])?;
    let release = Release::install(&world)?;
    release.upgrade(json!({"mode": "apply", "batchIdle": "6s"}))?;
    let replica = release.start_replica(&["--interval=1h"])?;
    replica.process.wait_for_words("no move would earn")?;
    three_small_nodes_take_the_place_of_a_big_one(&world, &replica)?;
    few_pods_and_those_with_nothing_to_save_are_left_to_karpenter(&world, &replica)?;
    karpenter_counts_on_our_claims_and_we_withdraw_them_for_its_own(&world, &replica)?;
    after_a_failed_launch_karpenter_takes_over(&world, &replica)?;
    replica.stop()?;
    the_rounds_avoid_the_offering_that_failed(&world, &release)
}

/// Returns the types of the nodes that the pods get in an empty cluster.
fn fleet_for(world: &World, pods: usize, cpu: &str) -> Result<Vec<String>> {
    world.reset(&[], 0)?;
    world.plane.api.create(&deployment("web", pods, cpu))?;
    world.wait_until_ready(pods)?;
    world.fleet()
}

fn three_small_nodes_take_the_place_of_a_big_one(world: &World, replica: &Replica) -> Result<()> {
    assert_eq!(fleet_for(world, 5, HALF_A_SMALL_NODE)?, ["small"; 3]);
    replica.process.wait_for_words("launching small, small, small for pending pods, $0.700 an hour under")?;
    replica.process.wait_until("the count", || Ok(replica.metric("nodes_launched_total")? == 3.0))?;
    assert_eq!(replica.metric("evictions_total")?, 0.0);
    world.assert_clean()
}

fn few_pods_and_those_with_nothing_to_save_are_left_to_karpenter(world: &World, replica: &Replica) -> Result<()> {
    assert_eq!([fleet_for(world, 4, HALF_A_SMALL_NODE)?, fleet_for(world, 5, "500m")?], [["big"], ["small"]]);
    assert_eq!(replica.metric("nodes_launched_total")?, 3.0);
    Ok(())
}

fn karpenter_counts_on_our_claims_and_we_withdraw_them_for_its_own(world: &World, replica: &Replica) -> Result<()> {
    // Nothing lifts this taint, so the nodes never finish starting.
    set_startup_taints(world, json!([{"key": "example.com/starting", "effect": "NoSchedule"}]))?;
    world.reset(&[], 0)?;
    world.plane.api.create(&deployment("slow", 5, HALF_A_SMALL_NODE))?;
    replica.process.wait_until("Karpenter to nominate nodes", || {
        let events = world.plane.api.list("/api/v1/namespaces/default/events?fieldSelector=reason%3DNominated")?;
        let is_slow =
            |event: &&Value| event["involvedObject"]["name"].as_str().is_some_and(|it| it.starts_with("slow"));
        Ok(events.iter().filter(is_slow).count() == 5)
    })?;
    let ours = world.plane.api.list(CLAIMS)?;
    assert_eq!(Vec::from_iter(ours.iter().map(|claim| &claim["metadata"]["labels"][INSTANCE_TYPE])), ["small"; 3]);

    let rival = object("karpenter.sh/v1", "NodeClaim", "rival")
        .metadata(json!({"labels": {"karpenter.sh/nodepool": "main"}}))
        .spec(ours[0]["spec"].clone())
        .spec(json!({"requirements": [requirement(INSTANCE_TYPE, "In", &["big"])]}));
    world.plane.api.create(&rival)?;
    replica.process.wait_for_words("our NodeClaims are deleted")?;
    replica.process.wait_until("our nodes to go", || Ok(world.fleet()? == ["big"]))?;
    set_startup_taints(world, Value::Null)
}

fn after_a_failed_launch_karpenter_takes_over(world: &World, replica: &Replica) -> Result<()> {
    world.reset(&[], 0)?;
    world.set_sold_out("small,spare")?;
    world.plane.api.create(&deployment("web", 5, HALF_A_SMALL_NODE))?;
    replica.process.wait_for_words("failed to launch; pending pods are left to Karpenter")?;
    world.wait_until_ready(5)?;
    assert_eq!(world.fleet()?, ["big"]);
    assert_eq!(fleet_for(world, 5, HALF_A_SMALL_NODE)?, ["big"], "we do not try again so soon");
    Ok(())
}

fn the_rounds_avoid_the_offering_that_failed(world: &World, release: &Release) -> Result<()> {
    world.reset(&[], 0)?;
    let one_zone = json!({"spec": {"requirements": [requirement(ZONE, "In", &["a"])]}});
    world.plane.api.patch(POOL, &json!({"spec": {"template": one_zone}}))?;
    world.set_sold_out("small,spare")?;
    let replica = release.start_replica(&["--interval=5s"])?;
    replica.process.wait_for_words("no move would earn")?;
    world.plane.api.create(&deployment("web", 5, HALF_A_SMALL_NODE))?;
    replica.process.wait_for_words("launching small, small, small for pending pods")?;
    // Three `spare` nodes in place of the `big` one. Three `small` ones would save $0.700.
    replica.process.wait_for_words("$0.670 of $1.000 an hour can be saved")?;
    replica.stop()
}

fn set_startup_taints(world: &World, taints: Value) -> Result<()> {
    world.plane.api.patch(POOL, &json!({"spec": {"template": {"spec": {"startupTaints": taints}}}})).map(drop)
}
