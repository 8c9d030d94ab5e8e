//! Plays a plan through the real kube-scheduler.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use podpack_model::{Plan, Pod, Snapshot};
use podpack_testbed::objects::{Object, name_of, namespace_of};
use podpack_testbed::{ControlPlane, Manifests, Scheduler, pod_path, wait_until};
use serde_json::{Value, json};

use super::gate::{Gate, PLANNED_NODE};

const PATIENCE: Duration = Duration::from_secs(300);
const UNBOUND_PODS: &str = "/api/v1/pods?fieldSelector=spec.nodeName=";

/// A pod that the scheduler kept off its planned node, with the scheduler's words.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    pub pod: String,
    pub message: String,
}

/// Creates the cluster and the plan's nodes, then feeds the pods in the plan's order. Whatever is not refused is bound.
pub fn play(objects: &[Value], snapshot: &Snapshot, plan: &Plan) -> Result<Vec<Refusal>> {
    let mut court = Court { plane: ControlPlane::start()?, gate: Gate::open()?, manifests: Manifests::new(objects) };
    let pending = snapshot.pending.iter().map(|pod| (&pod.id, (pod, false)));
    let running = snapshot.nodes.iter().flat_map(|node| &node.pods).map(|pod| (&pod.id, (pod, true)));
    let pods: HashMap<_, _> = pending.chain(running).collect();

    court.plane.create_cluster(&court.manifests, snapshot, plan)?;
    court.plane.start_scheduler(&Scheduler { extender: Some(court.gate.extender.clone()), ..Scheduler::default() })?;
    court.plane.start_daemons(&court.manifests)?;
    let mut refusals = court.await_bindings()?;
    for placement in &plan.placements {
        let &(pod, is_running) = pods.get(&placement.pod).with_context(|| format!("no pod {}", placement.pod))?;
        let refusal = court.place(pod, is_running, &placement.node)?;
        refusals.extend(refusal.map(|message| Refusal { pod: pod.id.to_string(), message }));
    }
    refusals.extend(court.await_bindings()?);
    Ok(refusals)
}

struct Court<'a> {
    plane: ControlPlane,
    gate: Gate,
    manifests: Manifests<'a>,
}

/// Why the scheduler last failed to place the pod, if it has.
fn failure_of(pod: &Value) -> Option<String> {
    let is_failure = |condition: &&Value| condition["type"] == "PodScheduled" && condition["status"] == "False";
    Some(pod["status"]["conditions"].as_array()?.iter().find(is_failure)?["message"].as_str()?.to_owned())
}

impl Court<'_> {
    /// Waits until every pod is bound or has failed, and returns those that failed.
    fn await_bindings(&mut self) -> Result<Vec<Refusal>> {
        let mut refusals = None;
        wait_until("pods to bind", PATIENCE, || {
            self.plane.check()?;
            let refusal = |pod: &Value| {
                Some(Refusal { pod: format!("{}/{}", namespace_of(pod), name_of(pod)), message: failure_of(pod)? })
            };
            refusals = self.plane.api.list(UNBOUND_PODS)?.iter().map(refusal).collect();
            Ok(refusals.is_some())
        })?;
        Ok(refusals.unwrap_or_default())
    }

    /// Returns the scheduler's message if it refuses.
    fn place(&mut self, pod: &Pod, is_running: bool, node: &str) -> Result<Option<String>> {
        let manifest = self.manifests.pod(pod)?.0.metadata(json!({"annotations": {PLANNED_NODE: node}}));
        if is_running {
            self.plane.api.delete(&pod_path(&manifest))?;
        }
        let mut refusal = self.offer(&manifest)?;
        if refusal.is_some() {
            // The scheduler may not have heard yet of the last eviction or volume.
            sleep(Duration::from_millis(500));
            refusal = self.offer(&manifest)?;
        }
        if refusal.is_none() {
            self.plane.provision_claims(&manifest)?;
        }
        Ok(refusal)
    }

    /// Creates the pod and waits for the filters. The scheduler counts a pod that passed before it takes up the next,
    /// so there is no need to wait for the binding. A refused pod is deleted, lest it bind later and out of order.
    fn offer(&mut self, manifest: &Value) -> Result<Option<String>> {
        let created = self.plane.api.create(manifest)?;
        let mut refusal = None;
        wait_until("the scheduler's filters", PATIENCE, || {
            self.plane.check()?;
            match self.gate.passed.recv_timeout(Duration::from_millis(100)) {
                Ok(uid) => Ok(uid == created["metadata"]["uid"]),
                Err(_) => {
                    refusal = failure_of(&self.plane.api.get(&pod_path(manifest))?);
                    Ok(refusal.is_some())
                }
            }
        })?;
        if refusal.is_some() {
            self.plane.api.delete(&pod_path(manifest))?;
        }
        Ok(refusal)
    }
}
