//! Runs that nothing gets in the way of.

use std::collections::HashSet;

use anyhow::Result;
use podpack_model::keys::ZONE;
use podpack_testbed::objects::{
    Object, bound_claim, claim, container, deployment, name_of, object, selector, spread, spreading,
};
use serde_json::{Value, json};

use crate::history::History;
use crate::world::{
    CLAIMS, HALF_A_SMALL_NODE, World, account, has_taint, is_deleting, is_ready, pinned_pod, stateful_set,
};

const WEB_REPLICAS: usize = 8;
const MOVABLE_PODS: usize = WEB_REPLICAS + 3;

#[test]
fn a_plan_is_carried_out() -> Result<()> {
    let mut world = World::start()?;
    start_mixed_workloads(&world)?;
    nothing_changes_without_consent_and_permission(&world)?;
    every_pod_lands_as_planned_and_every_budget_holds(&world)?;
    a_quarter_of_a_deployment_moves_at_once(&world)?;
    pending_pods_are_brought_to_the_nodes_launched_for_them(&mut world)
}

/// A pod that may not be disrupted, a StatefulSet with zonal volumes, a spread Deployment under a budget, and a Job.
fn start_mixed_workloads(world: &World) -> Result<()> {
    world.plane.api.create_all(&[bound_claim("data-db-0", &["a"]), bound_claim("data-db-1", &["b"])].concat())?;
    let db = stateful_set("db", 2).spec(json!({"volumeClaimTemplates": [claim("data", "")]}));
    world.reset(&[pinned_pod(), db], 3)?;

    let job_spec = json!({"restartPolicy": "Never", "containers": [container(HALF_A_SMALL_NODE)]});
    world.plane.api.create_all(&[
        deployment("web", WEB_REPLICAS, HALF_A_SMALL_NODE).template(spreading(&[spread("web", ZONE)])),
        object("policy/v1", "PodDisruptionBudget", "web")
            .spec(json!({"selector": selector("web"), "maxUnavailable": 1})),
        object("batch/v1", "Job", "job")
            .spec(json!({"template": {"metadata": {"labels": {"app": "job"}}, "spec": job_spec}})),
    ])?;
    world.wait_until_ready(MOVABLE_PODS + 1)?;
    let budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web";
    world.wait_until("the budget's status", || Ok(world.plane.api.get(budget)?["status"]["disruptionsAllowed"] == 1))
}

fn nothing_changes_without_consent_and_permission(world: &World) -> Result<()> {
    let before = world.fleet()?;
    let reader = account(&world.plane, "reader", &["podpack-reader"])?;
    let plan = world.spawn_with(&reader, &["--dry-run", "-o", "json"])?.ends_with(0, "")?.json();
    assert_eq!(plan["summary"]["placed"], MOVABLE_PODS);
    assert!(plan["summary"]["realisedHourlyCost"].is_null());
    world.spawn_with(&reader, &["--yes"])?.ends_with(2, "create pods/eviction")?;
    world.spawn(&[])?.ends_with(2, "--yes")?;

    let dear = world.spawn(&["--yes", "--eviction-price=20", "-o", "json"])?.ends_with(0, "would not earn")?.json();
    assert_eq!(dear["placements"], json!([]));
    // A commitment that covers every node leaves nothing to save.
    let commitment = world.plane.catalog().with_file_name("commitment.json");
    let spend = object("podpack.dev/v1", "Commitment", "all").spec(json!({"hourly": 9, "discount": "10%"}));
    std::fs::write(&commitment, spend.to_string())?;
    let covered = world.spawn(&["--yes", "-f", &commitment.to_string_lossy(), "-o", "json"])?;
    let covered = covered.ends_with(0, "the bill is now $9.00")?.json();
    assert_eq!((&covered["placements"], &covered["summary"]["realisedHourlyBill"]), (&json!([]), &json!(9.0)));
    assert_eq!(world.fleet()?, before);
    world.assert_clean()
}

fn every_pod_lands_as_planned_and_every_budget_holds(world: &World) -> Result<()> {
    world.set_start_time("1s")?;
    let mut history = History::record(world)?;
    let landed = format!("{MOVABLE_PODS} of {MOVABLE_PODS} moved pods landed as planned");
    let run = world.spawn(&["--yes", "-o", "json"])?.ends_with(0, &landed)?;
    let plan = run.json();
    let cost = |name: &str| plan["summary"][name].as_f64().unwrap();
    assert!(plan["waves"].as_array().unwrap().len() > 1 && !run.stderr.contains("replanning"), "{}", run.stderr);
    assert_eq!(cost("realisedHourlyCost"), cost("resultingHourlyCost"));
    let fleet = world.fleet()?;
    assert_eq!(fleet[..2], ["big", "small"]);
    assert!((1.0 + 0.1 * (fleet.len() - 1) as f64 - cost("realisedHourlyCost")).abs() < 1e-9, "{fleet:?}");
    world.wait_until_ready(MOVABLE_PODS + 1)?;

    let (mut evicted, mut targets) = (HashSet::new(), HashSet::new());
    history.replay(|pods, nodes| {
        let of_app = |app: &'static str| pods.iter().filter(move |pod| pod["metadata"]["labels"]["app"] == app);
        assert!(of_app("web").filter(|pod| is_ready(pod)).count() >= WEB_REPLICAS - 1, "the pod budget is broken");
        assert!(of_app("pinned").any(|pod| is_ready(pod)), "do-not-disrupt is broken");
        let is_disrupted = |node: &Value| {
            is_deleting(node) || has_taint(node, "podpack.dev/draining") || has_taint(node, "karpenter.sh/disrupted")
        };
        assert!(nodes.iter().filter(|node| is_disrupted(node)).count() <= 1, "the pool's budget is broken");
        for pod in ["web", "db", "job"].into_iter().flat_map(of_app).filter(|pod| is_deleting(pod)) {
            assert!(pod["status"].to_string().contains("EvictionByEvictionAPI"), "{pod}");
            if evicted.insert(pod["metadata"]["uid"].clone()) {
                let has_daemon =
                    |node: &Value| of_app("agent").any(|pod| pod["spec"]["nodeName"] == name_of(node) && is_ready(pod));
                assert!(
                    nodes.iter().all(|node| is_ready(node) && has_daemon(node)),
                    "a pod is evicted before its node is ready"
                );
                targets.extend(nodes.iter().map(|node| name_of(node).to_owned()));
            }
        }
    })?;
    assert_eq!(evicted.len(), MOVABLE_PODS, "each pod moves once");
    assert_eq!(
        targets.len(),
        fleet.len() + plan["removals"].as_array().unwrap().len(),
        "Karpenter launched a node of its own"
    );
    world.assert_clean()
}

fn a_quarter_of_a_deployment_moves_at_once(world: &World) -> Result<()> {
    world.reset(&[deployment("web", 24, "600m")], 24)?;
    world.set_start_time("3s")?;
    let (mut history, mut least_ready) = (History::record(world)?, usize::MAX);
    world.spawn(&["--yes"])?.ends_with(0, "24 of 24 moved pods landed as planned")?;
    history.replay(|pods, _| {
        let web = pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == "web");
        least_ready = least_ready.min(web.filter(|pod| is_ready(pod)).count());
    })?;
    assert!((18..=20).contains(&least_ready), "{least_ready}");
    world.assert_clean()
}

fn pending_pods_are_brought_to_the_nodes_launched_for_them(world: &mut World) -> Result<()> {
    world.reset(&[], 0)?;
    // Karpenter sees a pod only once the scheduler has turned it down, and would be the first to launch for it.
    world.plane.stop_scheduler();
    world.plane.api.create_all(&[deployment("large", 3, "2500m"), deployment("little", 3, "1300m")])?;
    world.wait_until("the pods", || Ok(world.workload_pods()?.len() == 6))?;
    let apply = world.spawn(&["--yes"])?;
    world.wait_until("the launches", || Ok(world.plane.api.list(CLAIMS)?.len() == 3))?;
    world.plane.start_stock_scheduler()?;
    apply.ends_with(0, "6 pending pods placed")?;
    world.wait_until_ready(6)?;
    assert_eq!(world.fleet()?, ["small"; 3]);
    world.assert_clean()
}
