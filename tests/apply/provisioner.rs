//! `podpack operate` launches for pending pods before Karpenter does, which here waits six seconds for more of them.

use anyhow::Result;
use podpack_model::keys::{INSTANCE_TYPE, ZONE};
use podpack_testbed::objects::{Object, deployment, object, requirement};
use serde_json::{Value, json};

use crate::chart::{Release, Replica};
use crate::world::{CLAIMS, HALF_A_SMALL_NODE, NODES, PODS, POOL, World, is_dedication, is_ready};

#[test]
fn pending_pods_get_cheaper_nodes_than_karpenters() -> Result<()> {
    let world = World::start_with(&["--batch-idle-duration=6s", "--batch-max-duration=1m"])?;
    let release = Release::install(&world)?;
    release.upgrade(json!({"mode": "apply", "batchIdle": "6s"}))?;
    let replica = release.start_replica(&["--interval=1h"])?;
    replica.process.wait_for_words("no move would earn")?;
    three_small_nodes_take_the_place_of_a_big_one(&world, &replica)?;
    pods_with_nothing_to_save_are_left_to_karpenter(&world, &replica)?;
    a_mix_is_steered_into_a_packing_that_first_fit_would_miss(&world, &replica)?;
    karpenter_counts_on_our_claims_and_we_withdraw_them_for_its_own(&world, &replica)?;
    after_a_failed_launch_karpenter_takes_over(&world, &replica)?;
    replica.stop()?;
    the_rounds_avoid_the_offering_that_failed(&world, &release)
}

#[test]
fn no_node_stays_dedicated_to_pending_pods() -> Result<()> {
    let world = World::start_with(&["--batch-idle-duration=4s", "--batch-max-duration=1m"])?;
    let release = Release::install(&world)?;
    release.upgrade(json!({"mode": "apply", "batchIdle": "4s"}))?;
    // Nothing lifts this taint, so the pods are never bound.
    set_startup_taints(&world, json!([{"key": "example.com/starting", "effect": "NoSchedule"}]))?;
    let start = || -> Result<Replica> {
        let replica = release.start_replica(&["--interval=1h"])?;
        replica.process.wait_for_words("no move would earn")?;
        Ok(replica)
    };
    let launch = |replica: &Replica, name: &str| {
        world.reset(&[], 0)?;
        world.plane.api.create(&deployment(name, 3, HALF_A_SMALL_NODE))?;
        replica.process.wait_for_words("launching small, small for pending pods that are steered")
    };
    let wait_for_taints = |count| world.wait_until("the taints", || Ok(dedicated(&world, NODES)? == count));

    let replica = start()?;
    launch(&replica, "stopped")?;
    a_later_pod_may_use_the_room_that_is_left(&world)?;
    replica.stop()?;
    assert_eq!([world.plane.api.list(NODES)?.len(), dedicated(&world, NODES)?], [2, 0]);

    for name in ["aborted", "succeeded"] {
        let killed = start()?;
        launch(&killed, name)?;
        drop(killed);
        wait_for_taints(2)?;
        if name == "aborted" {
            world.spawn(&["--abort"])?.ends_with(0, "")?;
        } else {
            let _successor = start()?;
            wait_for_taints(0)?;
        }
        world.assert_clean()?;
    }
    Ok(())
}

#[test]
fn where_tolerations_are_refused_only_pods_that_are_alike_are_launched_for() -> Result<()> {
    let world = World::start_with(&["--batch-idle-duration=4s", "--batch-max-duration=1m"])?;
    let release = Release::install(&world)?;
    release.upgrade(json!({"mode": "apply", "batchIdle": "4s"}))?;
    world.reset(&[deployment("trial", 1, "100m")], 1)?;
    world.refuse_tolerations()?;
    world.reset(&[], 0)?;
    let replica = release.start_replica(&["--interval=1h"])?;
    replica.process.wait_for_words("no move would earn")?;
    assert_eq!(fleet_for(&world, 4, HALF_A_SMALL_NODE)?, ["big"]);
    replica.process.wait_for_words("hands off")?;
    assert_eq!(fleet_for(&world, 5, HALF_A_SMALL_NODE)?, ["small"; 3]);
    assert_eq!(dedicated(&world, CLAIMS)?, 0);
    replica.stop()
}

fn a_later_pod_may_use_the_room_that_is_left(world: &World) -> Result<()> {
    world.plane.api.create(&deployment("later", 1, "100m"))?;
    world.wait_until("its toleration", || {
        let pods = world.workload_pods()?;
        let tolerations = pods.iter().filter_map(|pod| pod["spec"]["tolerations"].as_array()).flatten();
        Ok(tolerations.filter(|toleration| is_dedication(toleration) && toleration["operator"] == "Exists").count()
            == 1)
    })
}

/// How many of the Nodes or NodeClaims have the taint.
fn dedicated(world: &World, collection: &str) -> Result<usize> {
    let objects = world.plane.api.list(collection)?;
    let taints = objects.iter().filter_map(|object| object["spec"]["taints"].as_array()).flatten();
    Ok(taints.filter(|taint| is_dedication(taint)).count())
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
    replica.process.wait_for_words(
        "launching small, small, small for pending pods that are steered to them, $0.700 an hour under",
    )?;
    replica.process.wait_until("the count", || Ok(replica.metric("nodes_launched_total")? == 3.0))?;
    assert_eq!(replica.metric("evictions_total")?, 0.0);
    replica.process.wait_until("the taints to go", || Ok(dedicated(world, NODES)? == 0))?;
    world.assert_clean()
}

fn pods_with_nothing_to_save_are_left_to_karpenter(world: &World, replica: &Replica) -> Result<()> {
    assert_eq!(fleet_for(world, 5, "500m")?, ["small"]);
    assert_eq!(replica.metric("nodes_launched_total")?, 3.0);
    Ok(())
}

/// Two small nodes hold these only with one pod of each workload on each.
fn create_tight_mix(world: &World, prefix: &str) -> Result<()> {
    let workloads = [("large", "1700m"), ("medium", "1100m"), ("little", "1000m")];
    world.plane.api.create_all(&workloads.map(|(name, cpu)| deployment(&format!("{prefix}-{name}"), 2, cpu)))
}

fn a_mix_is_steered_into_a_packing_that_first_fit_would_miss(world: &World, replica: &Replica) -> Result<()> {
    world.reset(&[], 0)?;
    create_tight_mix(world, "quick")?;
    world.wait_until_ready(6)?;
    let daemons = || world.plane.api.list(&format!("{PODS}?labelSelector=app%3Dagent"));
    replica.process.wait_until("the daemons", || Ok(daemons()?.iter().filter(|pod| is_ready(pod)).count() == 2))?;
    assert_eq!(world.fleet()?, ["small"; 2]);
    world.assert_clean()
}

/// For how many pods of a workload Karpenter has found a node.
fn nominations(world: &World, workload: &str) -> Result<usize> {
    let events = world.plane.api.list("/api/v1/namespaces/default/events?fieldSelector=reason%3DNominated")?;
    let pods = events.iter().filter_map(|event| event["involvedObject"]["name"].as_str());
    Ok(pods.filter(|pod| pod.starts_with(workload)).count())
}

fn karpenter_counts_on_our_claims_and_we_withdraw_them_for_its_own(world: &World, replica: &Replica) -> Result<()> {
    // Nothing lifts this taint, so the nodes never finish starting.
    set_startup_taints(world, json!([{"key": "example.com/starting", "effect": "NoSchedule"}]))?;
    world.reset(&[], 0)?;
    create_tight_mix(world, "slow")?;
    replica.process.wait_until("Karpenter to nominate nodes", || Ok(nominations(world, "slow")? == 6))?;
    let ours = world.plane.api.list(CLAIMS)?;
    assert_eq!(Vec::from_iter(ours.iter().map(|claim| &claim["metadata"]["labels"][INSTANCE_TYPE])), ["small"; 2]);

    let rival = object("karpenter.sh/v1", "NodeClaim", "rival")
        .metadata(json!({"labels": {"karpenter.sh/nodepool": "main"}}))
        .spec(ours[0]["spec"].clone())
        .spec(json!({"requirements": [requirement(INSTANCE_TYPE, "In", &["big"])], "taints": []}));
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
