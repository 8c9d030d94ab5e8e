//! Dedicates each node of a launch to the pending pods that were planned for it, until those are bound.
//!
//! The taint is in the NodeClaim, and the pods tolerate it before that is created. So Karpenter, like the scheduler,
//! finds one node for each pod, and does not launch for those that its own order would leave out of a tight packing.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use podpack_model::{Plan, Pod, Snapshot, Text, keys};
use serde_json::Value;

use crate::apply::agenda::claim_name;
use crate::apply::cache::Cache;
use crate::apply::launch::APPEARANCE_DELAY;
use crate::apply::objects::Node;
use crate::apply::state::State;
use crate::apply::steering::BINDING_PATIENCE;
use crate::apply::{marks, writes};
use crate::client::Client;
use crate::watch::NODES;

/// How long a node that is not Ready stays tainted, which may keep out the daemon that it waits for.
const READINESS_PATIENCE: Duration = Duration::from_secs(30);
/// How long a leader that is told to stop waits for its nodes. The chart gives it two minutes.
const LONGEST_STOP: Duration = Duration::from_secs(90);

/// The nodes that were launched for one batch of pods.
pub struct Dedication {
    /// Of the taint, whose value is the claim's name. With a key for each batch, a later pod can pass all of its nodes
    /// and still be steered among those of the next.
    key: String,
    /// The uids of the pods that are planned for each claim, by its name.
    pods: HashMap<Text, Vec<Text>>,
    /// The uids of the pods that the plan knew, and of those that have been let in since.
    seen: HashSet<Text>,
    made: Instant,
}

impl Dedication {
    /// `claims` are those of the plan's new nodes, in their order.
    pub fn new(snapshot: &Snapshot, plan: &Plan, claims: &[Value]) -> Result<Self> {
        let (mut by_node, mut pods) = (pods_by_node(snapshot, plan), HashMap::new());
        for (claim, node) in claims.iter().zip(&plan.nodes) {
            pods.insert(claim_name(claim)?, by_node.remove(&node.name).unwrap_or_default());
        }
        let batch = pods.keys().filter_map(|name| name.rsplit('-').next()).min().unwrap_or_default();
        let seen = snapshot.pending.iter().filter_map(|pod| pod.uid.clone()).collect();
        Ok(Self { key: format!("{}{batch}", marks::DEDICATED), pods, seen, made: Instant::now() })
    }

    /// Gives each pod the toleration for its node.
    pub async fn guide(&self, cache: &Cache, client: &Client) -> Result<()> {
        let pods = self.pods.iter().flat_map(|(claim, pods)| pods.iter().map(move |uid| (uid, Some(claim))));
        writes::for_each(pods, async |(uid, claim)| self.tolerate(cache, client, uid, claim).await).await
    }

    pub fn taint(&self, claim: &mut Value, name: &str) {
        marks::taint(claim, &self.key, name, "NoSchedule");
    }

    /// Lets the pods that the plan did not know use any of the nodes, as they could one of Karpenter's.
    async fn admit_later_pods(&mut self, cache: &Cache, client: &Client) -> Result<()> {
        let later = cache.with(|state| {
            let uids = state.unschedulable_pods().map(|pod| pod.uid.clone());
            Vec::from_iter(uids.filter(|uid| self.seen.insert(uid.clone())))
        });
        writes::for_each(&later, async |uid| self.tolerate(cache, client, uid, None).await).await
    }

    async fn tolerate(&self, cache: &Cache, client: &Client, uid: &Text, claim: Option<&Text>) -> Result<()> {
        let Some((pod, has_tolerations)) =
            cache.with(|state| state.pods.get(uid).map(|pod| (pod.id(), pod.has_tolerations)))
        else {
            return Ok(());
        };
        writes::tolerate(client, &pod, has_tolerations, &self.key, claim, false).await
    }

    /// Forgets each claim that is gone, or whose node has its pods or has waited long enough for them.
    fn forget_finished(&mut self, state: &State) {
        self.pods.retain(|name, pods| {
            let Some(claim) = state.claims.get(name).filter(|claim| !claim.deleting) else {
                return self.made.elapsed() < APPEARANCE_DELAY;
            };
            let Some(node) = state.node_of(claim).filter(|node| is_registered(node)) else { return true };
            let patience = if node.ready { BINDING_PATIENCE } else { READINESS_PATIENCE };
            pods.iter().filter_map(|uid| state.staying_pod(uid)).any(|pod| pod.node.is_none())
                && node.changed_at.is_some_and(|at| at.elapsed() < patience)
        });
    }
}

/// Those of which some node is tainted, or will be.
#[derive(Default)]
pub struct Dedications(Vec<Dedication>);

impl Dedications {
    pub fn add(&mut self, dedication: Dedication) {
        self.0.push(dedication);
    }

    /// The names of the NodeClaims whose nodes are still to be untainted.
    fn claims(&self) -> impl Iterator<Item = &Text> {
        self.0.iter().flat_map(|dedication| dedication.pods.keys())
    }

    /// Lifts each taint that has served, those of an earlier leader included, and lets later pods in.
    pub async fn follow(&mut self, cache: &Cache, client: &Client) -> Result<()> {
        let finished = cache.with(|state| {
            self.0.iter_mut().for_each(|dedication| dedication.forget_finished(state));
            self.0.retain(|dedication| !dedication.pods.is_empty());
            let has_served = |node: &&Node| {
                let mut ours = node.taints.iter().filter(|taint| taint.key.starts_with(marks::DEDICATED));
                ours.any(|taint| is_registered(node) && self.claims().all(|claim| *claim != taint.value))
            };
            Vec::from_iter(
                state.dedicated_nodes().filter(has_served).map(|node| (node.name.clone(), node.marks.clone())),
            )
        });
        let lift = async |(name, known): (Text, Value)| {
            writes::edit(client, NODES, &name, Some(known), |node| _ = marks::undedicate(node)).await.map(drop)
        };
        writes::for_each(finished, lift).await?;
        for dedication in &mut self.0 {
            dedication.admit_later_pods(cache, client).await?;
        }
        Ok(())
    }

    /// Leaves no node tainted, now or later. A NodeClaim's taints are fixed, so one that gets no node in time is deleted.
    pub async fn end(&mut self, cache: &Cache, client: &Client) -> Result<()> {
        let began = Instant::now();
        while !self.0.is_empty() && began.elapsed() < LONGEST_STOP {
            cache.changed().await;
            self.follow(cache, client).await?;
        }
        let late = cache.with(|state| {
            let claims = self.claims().filter_map(|name| state.claims.get(name));
            let late = claims.filter(|claim| !state.node_of(claim).is_some_and(is_registered));
            Vec::from_iter(late.map(|claim| (claim.name.clone(), claim.uid.clone())))
        });
        writes::for_each(late, async |(name, uid)| writes::delete_claim(client, &name, &uid).await).await?;
        self.0.clear();
        self.follow(cache, client).await
    }
}

/// Until then Karpenter copies the claim's taints to the node again.
fn is_registered(node: &Node) -> bool {
    node.labels.get(keys::REGISTERED).is_some()
}

/// The uids of the pods for each node of the plan.
///
/// A spread may hold only in the plan's order, so pods that are alike take their places in the order of Karpenter's
/// queue. Otherwise Karpenter would launch for a pod whose node it finds in the wrong zone.
fn pods_by_node<'a>(snapshot: &Snapshot, plan: &'a Plan) -> HashMap<&'a Text, Vec<Text>> {
    let pending: HashMap<&Text, &Pod> = snapshot.pending.iter().map(|pod| (&pod.id, pod)).collect();
    let mut alike = HashMap::<_, (Vec<&Pod>, Vec<&Text>)>::new();
    for (&pod, node) in plan.placements.iter().filter_map(|step| Some((pending.get(&step.pod)?, &step.node))) {
        let is_unique = !pod.volumes.is_empty() || pod.leaving.is_some();
        let (pods, nodes) = alike.entry((&pod.spec, &pod.labels, is_unique.then_some(&pod.id))).or_default();
        pods.push(pod);
        nodes.push(node);
    }
    let mut by_node = HashMap::<_, Vec<Text>>::new();
    for (mut pods, nodes) in alike.into_values() {
        pods.sort_by_key(|pod| (pod.created, &pod.uid));
        for (pod, node) in pods.into_iter().zip(nodes).filter(|(pod, _)| pod.leaving.is_none()) {
            by_node.entry(node).or_default().extend(pod.uid.clone());
        }
    }
    by_node
}

#[cfg(test)]
mod tests {
    use podpack_testbed::objects::{Object, pod, snapshot};
    use serde_json::json;

    use super::*;

    #[test]
    fn pods_that_are_alike_take_their_places_in_the_order_of_karpenters_queue() {
        let made = |name: &str, cpu: &str, uid: &str, second: u32| {
            let created = format!("2026-01-01T00:00:0{second}Z");
            pod(name, cpu).metadata(json!({"uid": uid, "creationTimestamp": created, "labels": {"app": "web"}}))
        };
        let pods = [made("a", "1", "0", 5), made("b", "1", "2", 1), made("c", "1", "1", 1), made("big", "2", "3", 0)];
        let places = [("a", "first"), ("b", "second"), ("c", "third"), ("big", "fourth")];
        let placements = places.map(|(pod, node)| json!({"pod": format!("default/{pod}"), "node": node}));
        let plan: Plan = serde_json::from_value(json!({"placements": placements})).unwrap();
        let by_node = pods_by_node(&snapshot(&pods), &plan);
        assert_eq!(places.map(|(_, node)| by_node[&Text::from(node)].join("")), ["1", "2", "0", "3"]);
    }
}
