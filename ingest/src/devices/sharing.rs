//! Pods that share a ResourceClaim which is yet to be allocated.
//!
//! One of them, the leader, is charged for the devices. The others get a required affinity to it, so that none is
//! planned on a node without them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use podpack_model::{ClaimOrigin, DEVICE_PREFIX, LabelSelector, PodTerm, Reason, Requirement, Snapshot, keys};

use super::claims::{Claimant, PodClaim};

/// The most pods for which Kubernetes reserves one claim.
const MOST_USERS: usize = 256;

/// The claims that each claimant is charged for, and whether that is exactly the rule.
pub fn charge(claimants: &mut [Claimant], snapshot: &mut Snapshot) -> (Vec<Vec<PodClaim>>, bool) {
    let mut charged: Vec<Vec<PodClaim>> = claimants.iter().map(|claimant| claimant.claims.clone()).collect();
    let mut is_exact = true;
    for mut group in groups(claimants, snapshot).into_iter().filter(|group| group.len() > 1) {
        let shared: BTreeSet<PodClaim> = group.iter().flat_map(|&at| shared_of(&claimants[at])).cloned().collect();
        // A pod with an affinity of its own cannot follow, since one pod would have to match both.
        group.sort_by_key(|&at| {
            let pod = claimants[at].seat.pod(snapshot);
            (pod.spec.affinity.is_empty(), std::cmp::Reverse(pod.spec.priority), pod.uid.is_none(), at)
        });
        is_exact &= shared.len() == 1;
        group.iter().for_each(|&at| charged[at].retain(|claim| !is_shared(claim)));
        charged[group[0]].extend(shared);

        let (key, leader) = (format!("{DEVICE_PREFIX}leader"), claimants[group[0]].seat.pod_mut(snapshot));
        Arc::make_mut(&mut leader.labels).insert(&*key, leader.id.clone());
        let beside_leader = PodTerm {
            topology_key: keys::HOSTNAME.into(),
            selector: Some(LabelSelector(vec![Requirement::one_of(key, [leader.id.clone()])])),
            namespaces: Some(vec![leader.spec.namespace.clone()]),
        };
        for (rank, &at) in group.iter().enumerate().skip(1) {
            let follower = &mut claimants[at];
            let pod = follower.seat.pod_mut(snapshot);
            if rank >= MOST_USERS {
                follower.refuse(Reason::InvalidPod, format!("its ResourceClaim has the {MOST_USERS} pods that it may"));
            } else if pod.spec.affinity.is_empty() {
                Arc::make_mut(&mut pod.spec).affinity.push(beside_leader.clone());
            } else {
                let message = "it has required pod affinity and shares a ResourceClaim that is not allocated yet";
                follower.refuse(Reason::Unsupported, format!("{message}, which is not planned"));
            }
        }
    }
    (charged, is_exact)
}

fn is_shared(claim: &PodClaim) -> bool {
    matches!(claim.origin, ClaimOrigin::Shared(_))
}

fn shared_of(claimant: &Claimant) -> impl Iterator<Item = &PodClaim> {
    claimant.claims.iter().filter(|claim| is_shared(claim))
}

/// The pending claimants that shared claims tie to one node, directly or through each other.
fn groups(claimants: &[Claimant], snapshot: &Snapshot) -> Vec<Vec<usize>> {
    let mut users: BTreeMap<&ClaimOrigin, Vec<usize>> = BTreeMap::new();
    for (at, claimant) in claimants.iter().enumerate() {
        if claimant.seat.node.is_none() && claimant.refusal.is_none() && claimant.seat.pod(snapshot).refusal.is_none() {
            shared_of(claimant).for_each(|claim| users.entry(&claim.origin).or_default().push(at));
        }
    }
    let mut groups = Vec::new();
    while let Some((_, mut waiting)) = users.pop_first() {
        let mut group = BTreeSet::new();
        while let Some(at) = waiting.pop() {
            group.insert(at);
            waiting.extend(shared_of(&claimants[at]).filter_map(|claim| users.remove(&claim.origin)).flatten());
        }
        groups.push(group.into_iter().collect());
    }
    groups
}
