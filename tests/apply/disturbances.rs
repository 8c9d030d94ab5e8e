//! Runs on a cluster that changes under them.

use std::time::Duration;

use anyhow::Result;
use podpack_model::keys::INSTANCE_TYPE;
use podpack_testbed::objects::{Object, catalog, deployment, instance_type, name_of, object, pod, selector};
use serde_json::{Value, json};

use crate::history::History;
use crate::process::Process;
use crate::world::{NODES, PODS, World, has_taint, is_deleting, is_ready, pinned_pod, stateful_set};

#[test]
fn a_run_gives_way_to_what_happens_meanwhile() -> Result<()> {
    let world = World::start()?;
    other_pods_are_served_while_the_nodes_are_tainted(&world)?;
    a_pod_that_becomes_do_not_disrupt_stays(&world)?;
    a_pod_that_pins_one_node_spares_its_pods_and_keeps_no_other_node(&world)?;
    a_run_ends_though_no_plan_stays_valid_for_a_second(&world)?;
    a_launch_that_fails_or_yields_another_type_leads_to_a_new_plan(&world)?;
    another_type_that_is_no_dearer_is_taken_as_it_comes(&world)?;
    a_node_that_dies_is_named(&world)?;
    a_removal_by_karpenter_uses_up_the_pools_budget(&world)?;
    a_budget_that_never_opens_is_named(&world)?;
    a_replacement_that_never_gets_ready_stops_the_evictions(&world)?;
    no_pod_is_evicted_if_admission_refuses_its_toleration(&world)
}

fn other_pods_are_served_while_the_nodes_are_tainted(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let mut history = History::record(world)?;
    let apply = world.spawn_until_steering(&world.kubeconfig, &[])?;
    // It fills the room of a planned move, and has the priority to preempt for more.
    let urgent = deployment("urgent", 2, "1").template(json!({"priorityClassName": "system-cluster-critical"}));
    world.plane.api.create(&urgent)?;
    world.wait_until_ready(4)?;
    world.plane.kubectl(&["set", "image", "deployment/urgent", "main=next"], "")?;
    world.plane.kubectl(&["rollout", "status", "--timeout=3m", "deployment/urgent"], "")?;
    assert!(world.plane.api.list(NODES)?.iter().all(|node| has_taint(node, "podpack.dev/steer")));
    // The run is still waiting for its replacement, and will for longer than this.
    world.plane.kubectl(&["set", "image", "daemonset/agent", "main=next"], "")?;
    world.plane.kubectl(&["rollout", "status", "--timeout=15s", "daemonset/agent"], "")?;

    world.release_pods()?;
    apply.ends_with(0, "no longer has room")?;
    world.wait_until_ready(5)?;
    assert!(!world.fleet()?.contains(&"big".into()));
    history.replay(assert_none_preempted)?;
    world.assert_clean()
}

fn a_pod_that_becomes_do_not_disrupt_stays(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let apply = world.spawn_until_steering(&world.kubeconfig, &[])?;
    let staying = untouched_pods(world)?;
    for pod in &staying {
        world.annotate(&format!("{PODS}/{}", name_of(pod)), "karpenter.sh/do-not-disrupt", "true")?;
    }
    world.release_pods()?;
    apply.ends_with(0, "is now annotated do-not-disrupt")?;
    assert_still_running(world, &staying)
}

fn a_pod_that_pins_one_node_spares_its_pods_and_keeps_no_other_node(world: &World) -> Result<()> {
    world.reset(&[stateful_set("db", 11)], 11)?;
    world.set_budgets(json!([{"nodes": "2"}]))?;
    let apply = world.spawn_until_steering(&world.kubeconfig, &[])?;
    let mut staying = world.workload_pods()?;
    let first = staying.iter().find(|pod| is_deleting(pod)).unwrap()["spec"]["nodeName"].clone();
    staying.retain(|pod| pod["spec"]["nodeName"] != first);
    let pinned = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
    let late = pod("late", "100m").metadata(pinned).spec(json!({"nodeName": staying[0]["spec"]["nodeName"]}));
    world.plane.api.create(&late)?;
    world.release_pods()?;

    apply.wait_for_words("replanning, because default/late runs on")?;
    assert_eq!(world.fleet()?.iter().filter(|name| *name == "big").count(), 1);
    apply.signal("INT");
    apply.ends_with(4, "is annotated do-not-disrupt")?;
    assert_still_running(world, &staying)?;
    world.plane.api.delete(&format!("{PODS}/late")).map(drop)
}

fn a_run_ends_though_no_plan_stays_valid_for_a_second(world: &World) -> Result<()> {
    world.reset(&[stateful_set("db", 11), deployment("brief", 1, "10m")], 12)?;
    let apply = world.spawn(&["--yes"])?;
    apply.wait_until("the big nodes to go", || {
        for pod in world.plane.api.list(&format!("{PODS}?labelSelector=app%3Dbrief"))? {
            // The run may have evicted it meanwhile.
            world.plane.api.delete(&format!("{PODS}/{}", name_of(&pod))).ok();
        }
        std::thread::sleep(Duration::from_millis(300));
        Ok(!world.fleet()?.contains(&"big".into()))
    })?;
    apply.ends_with(0, "replanning")?;
    world.wait_until_ready(12)?;
    assert_eq!(world.fleet()?, ["small"; 6]);
    world.assert_clean()
}

fn a_launch_that_fails_or_yields_another_type_leads_to_a_new_plan(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let before = world.plane.api.list(NODES)?;
    world.set_sold_out("small,spare")?;
    world.spawn(&["--yes", "--sold-out=*:b"])?.ends_with(4, "failed to launch on-demand spare in a")?;
    assert_eq!(Vec::from_iter(world.plane.api.list(NODES)?.iter().map(name_of)), [name_of(&before[0])]);
    world.assert_clean()?;

    world.set_sold_out("small")?;
    let plan = world
        .spawn(&["--yes", "--sold-out=*:b", "-o", "json"])?
        .ends_with(0, "got spare in place of on-demand small")?
        .json();
    assert_eq!([&plan["summary"]["resultingHourlyCost"], &plan["summary"]["realisedHourlyCost"]], [0.2, 0.22]);
    assert_eq!(world.fleet()?, ["spare"; 2]);
    world.assert_clean()
}

fn another_type_that_is_no_dearer_is_taken_as_it_comes(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    world.set_sold_out("small")?;
    let prices = world.plane.catalog().with_file_name("equal.json");
    let types = [instance_type("small", 4, 0.1), instance_type("spare", 4, 0.1), instance_type("big", 16, 1.0)];
    std::fs::write(&prices, catalog(&types).to_string())?;
    let [kubeconfig, prices] = [&world.kubeconfig, &prices].map(|path| path.display().to_string());
    let args = ["apply", "--yes", "--kubeconfig", &kubeconfig, "--catalog", &prices];
    let run = Process::start(&args)?.ends_with(0, "launching small, small")?;
    assert!(!run.stderr.contains("replanning") && world.fleet()? == ["spare"; 2], "{}", run.stderr);
    world.assert_clean()
}

fn a_node_that_dies_is_named(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let apply = world.spawn_until_steering(&world.kubeconfig, &[])?;
    let staying = untouched_pods(world)?;
    for node in world.plane.api.list(&format!("{NODES}?labelSelector={INSTANCE_TYPE}%3Dsmall"))? {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
        world.plane.api.patch(&format!("{NODES}/{}/status", name_of(&node)), &status)?;
    }
    world.release_pods()?;
    apply.ends_with(4, "is not Ready")?;
    world.wait_until_ready(3)?;
    assert_still_running(world, &staying)
}

fn a_removal_by_karpenter_uses_up_the_pools_budget(world: &World) -> Result<()> {
    world.reset(&[pinned_pod(), stateful_set("db", 3)], 4)?;
    let apply = world.spawn_until_steering(&world.kubeconfig, &[])?;
    let pods = world.workload_pods()?;
    let node = &pods.iter().find(|pod| name_of(pod).starts_with("pinned")).unwrap()["spec"]["nodeName"];
    // Its pod stalls Karpenter's drain, so the node stays half removed.
    world.plane.api.delete(&format!("{NODES}/{}", node.as_str().unwrap()))?;
    world.release_pods()?;
    apply.wait_for_words("the budget of NodePool main")?;
    let is_unmoved = |pod: &&Value| pods.iter().any(|before| before["metadata"]["uid"] == pod["metadata"]["uid"]);
    assert_eq!(world.workload_pods()?.iter().filter(is_unmoved).count(), 3);

    world.plane.kubectl(&["delete", "deployment", "pinned"], "")?;
    apply.ends_with(0, "3 of 3 moved pods landed as planned")?;
    world.assert_clean()
}

fn a_budget_that_never_opens_is_named(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let apply = world.spawn_until_steering(&world.kubeconfig, &["--timeout=15s"])?;
    let staying = untouched_pods(world)?;
    world.plane.api.create(
        &object("policy/v1", "PodDisruptionBudget", "db").spec(json!({"selector": selector("db"), "minAvailable": 3})),
    )?;
    world.release_pods()?;
    world.wait_until_ready(3)?;
    world.wait_until("the taints to be lifted", || {
        Ok(!world.plane.api.list(NODES)?.iter().any(|node| has_taint(node, "podpack.dev/steer")))
    })?;
    apply.ends_with(4, "disruption budget")?;
    assert_still_running(world, &staying)
}

fn a_replacement_that_never_gets_ready_stops_the_evictions(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let apply = world.spawn_until_steering(&world.kubeconfig, &[])?;
    let staying = untouched_pods(world)?;
    world.set_start_time("1h")?;
    world.release_pods()?;
    apply.wait_for_words("to become Ready")?;

    // Only the drained node has room for the second, and it could preempt the replacement.
    let mut history = History::record(world)?;
    let urgent = deployment("urgent", 2, "3").template(json!({"priorityClassName": "system-cluster-critical"}));
    world.plane.api.create(&urgent)?;
    let bound = || {
        Ok::<_, anyhow::Error>(world.workload_pods()?.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count())
    };
    world.wait_until("the urgent pods", || Ok(bound()? == 5))?;
    history.replay(assert_none_preempted)?;
    world.plane.kubectl(&["delete", "deployment", "urgent"], "")?;
    world.wait_until("the urgent pods to go", || Ok(bound()? == 3))?;

    // A timeout would end it in the same way, as above.
    apply.signal("INT");
    apply.ends_with(4, "interrupted")?;
    assert_eq!(world.fleet()?, ["big", "small"], "the node that no pod reached is removed");
    assert_still_running(world, &staying)
}

fn no_pod_is_evicted_if_admission_refuses_its_toleration(world: &World) -> Result<()> {
    world.reset_to_one_node()?;
    let pods = world.workload_pods()?;
    world.refuse_tolerations()?;
    world.spawn(&["--yes"])?.ends_with(4, "hands off")?;
    assert_eq!(world.fleet()?, ["big"]);
    assert_still_running(world, &pods)
}

fn assert_none_preempted(pods: &[&Value], _nodes: &[&Value]) {
    assert!(pods.iter().all(|pod| !pod["status"].to_string().contains("PreemptionByScheduler")));
}

fn untouched_pods(world: &World) -> Result<Vec<Value>> {
    let pods: Vec<_> = world.workload_pods()?.into_iter().filter(|pod| !is_deleting(pod)).collect();
    assert_eq!(pods.len(), 2);
    Ok(pods)
}

fn assert_still_running(world: &World, pods: &[Value]) -> Result<()> {
    for pod in pods {
        let now = world.plane.api.get(&format!("{PODS}/{}", name_of(pod)))?;
        assert!(now["metadata"]["uid"] == pod["metadata"]["uid"] && is_ready(&now), "{now}");
    }
    world.assert_clean()
}
