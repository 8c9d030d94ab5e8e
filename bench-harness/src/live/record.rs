//! The lifetimes of a cluster's NodeClaims and pods, as watches on its API server show them.
//!
//! Times are seconds since the record began, taken when a change arrives.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use podpack_model::keys;
use podpack_testbed::objects::{name_of, namespace_of};
use podpack_testbed::version_of;
use serde::Serialize;
use serde_json::Value;

use super::catalog;

/// On a NodeClaim that podpack has created, until its run ends.
const LAUNCHED_BY_PODPACK: &str = "podpack.dev/launched";

/// Its maps are by uid.
#[derive(Clone, Default, Serialize)]
pub struct Record {
    /// The NodeClaims that were launched.
    pub claims: BTreeMap<String, Claim>,
    /// All pods but daemons.
    pub pods: BTreeMap<String, Pod>,
    /// When a NodeClaim or a pod last came or went, or a pod was bound.
    pub last_change: f64,
}

#[derive(Clone, Default, Serialize)]
pub struct Claim {
    pub node: String,
    pub instance_type: String,
    pub zone: String,
    pub price: f64,
    pub is_podpacks: bool,
    pub launched: f64,
    /// The resource version at which its deletion began.
    pub deleted_at: Option<u64>,
    pub gone: Option<f64>,
}

#[derive(Clone, Default, Serialize)]
pub struct Pod {
    /// `namespace/name`.
    pub id: String,
    pub controller: String,
    pub node: String,
    pub created: f64,
    pub was_unschedulable: bool,
    pub bound: Option<f64>,
    /// The resource version at which the Eviction API took it.
    pub evicted_at: Option<u64>,
    pub gone: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Evictions {
    pub by_karpenter: usize,
    pub by_podpack: usize,
}

impl Evictions {
    pub fn total(self) -> usize {
        self.by_karpenter + self.by_podpack
    }
}

impl Record {
    pub fn note_claim(&mut self, now: f64, object: &Value, is_gone: bool, catalog: &Value) -> Result<()> {
        let (metadata, uid) = (&object["metadata"], text(&object["metadata"]["uid"]));
        let is_launched = !metadata["labels"][keys::INSTANCE_TYPE].is_null();
        if is_launched && !self.claims.contains_key(&uid) {
            let claim = Claim {
                instance_type: text(&metadata["labels"][keys::INSTANCE_TYPE]),
                zone: text(&metadata["labels"][keys::ZONE]),
                price: catalog::price_of(object, catalog)?,
                is_podpacks: !metadata["annotations"][LAUNCHED_BY_PODPACK].is_null(),
                launched: now,
                ..Claim::default()
            };
            self.claims.insert(uid.clone(), claim);
            self.last_change = now;
        }
        let Some(claim) = self.claims.get_mut(&uid) else { return Ok(()) };
        claim.node = text(&object["status"]["nodeName"]);
        if !metadata["deletionTimestamp"].is_null() {
            claim.deleted_at.get_or_insert(version_of(object)?);
        }
        if is_gone {
            (claim.gone, self.last_change) = (Some(now), now);
        }
        Ok(())
    }

    pub fn note_pod(&mut self, now: f64, object: &Value, is_gone: bool) -> Result<()> {
        let owner = &object["metadata"]["ownerReferences"][0];
        if owner["kind"] == "DaemonSet" {
            return Ok(());
        }
        let pod = self.pods.entry(text(&object["metadata"]["uid"])).or_insert_with(|| {
            self.last_change = now;
            let id = format!("{}/{}", namespace_of(object), name_of(object));
            Pod { id, controller: text(&owner["uid"]), created: now, ..Pod::default() }
        });
        if let (None, Some(node)) = (pod.bound, object["spec"]["nodeName"].as_str()) {
            (pod.bound, pod.node, self.last_change) = (Some(now), node.into(), now);
        }
        let conditions = object["status"]["conditions"].as_array();
        let has_reason = |reason: &str| conditions.into_iter().flatten().any(|condition| condition["reason"] == reason);
        pod.was_unschedulable |= has_reason("Unschedulable");
        if has_reason("EvictionByEvictionAPI") {
            pod.evicted_at.get_or_insert(version_of(object)?);
        }
        if is_gone {
            (pod.gone, self.last_change) = (Some(now), now);
        }
        Ok(())
    }

    pub fn running(&self) -> impl Iterator<Item = &Claim> {
        self.claims.values().filter(|claim| claim.gone.is_none())
    }

    pub fn hourly_cost(&self) -> f64 {
        self.running().map(|claim| claim.price).sum()
    }

    /// No pod waits for a node, and no node is on its way in or out.
    pub fn is_at_rest(&self) -> bool {
        self.pods.values().all(|pod| pod.bound.or(pod.gone).is_some())
            && self.running().all(|claim| !claim.node.is_empty() && claim.deleted_at.is_none())
    }

    /// Dollars an hour, in the mean over a span of time.
    pub fn mean_cost(&self, span: &Range<f64>) -> f64 {
        let paid = self.claims.values().map(|claim| claim.price * overlap(span, claim.launched, claim.gone));
        paid.sum::<f64>() / (span.end - span.start)
    }

    /// The seconds that pods spent without a node in a span of time.
    pub fn pending_seconds(&self, span: &Range<f64>) -> f64 {
        self.pods.values().map(|pod| overlap(span, pod.created, pod.bound.or(pod.gone))).sum()
    }

    /// Karpenter deletes a NodeClaim and then evicts its pods, and podpack does so in the other order.
    pub fn evictions(&self) -> Evictions {
        let deletions = BTreeMap::from_iter(self.claims.values().map(|claim| (&claim.node, claim.deleted_at)));
        let mut evictions = Evictions::default();
        for (node, evicted_at) in self.pods.values().filter_map(|pod| Some((&pod.node, pod.evicted_at?))) {
            match deletions.get(node) {
                Some(&Some(deleted_at)) if deleted_at < evicted_at => evictions.by_karpenter += 1,
                _ => evictions.by_podpack += 1,
            }
        }
        evictions
    }
}

fn overlap(span: &Range<f64>, from: f64, until: Option<f64>) -> f64 {
    (until.unwrap_or(f64::INFINITY).min(span.end) - from.max(span.start)).max(0.0)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_billed_for_the_part_of_its_life_that_falls_in_the_span() {
        let claim = |price, launched, gone| Claim { price, launched, gone, ..Claim::default() };
        let claims =
            [claim(1.0, 0.0, None), claim(4.0, 0.0, Some(15.0)), claim(10.0, 19.0, None), claim(7.0, 0.0, Some(9.0))];
        let claims = claims.into_iter().enumerate().map(|(uid, claim)| (uid.to_string(), claim)).collect();
        assert_eq!(Record { claims, ..Record::default() }.mean_cost(&(10.0..20.0)), 1.0 + 2.0 + 1.0);
    }

    #[test]
    fn an_eviction_is_karpenters_only_once_the_claim_is_being_deleted() {
        let claim = Claim { node: "old".into(), deleted_at: Some(50), ..Claim::default() };
        let pod = |evicted_at| Pod { node: "old".into(), evicted_at, ..Pod::default() };
        let pods = [Some(40), Some(45), Some(60), None].map(|version| (format!("{version:?}"), pod(version)));
        let record = Record { claims: [("old".into(), claim)].into(), pods: pods.into(), last_change: 0.0 };
        assert_eq!(record.evictions(), Evictions { by_karpenter: 1, by_podpack: 2 });
    }
}
