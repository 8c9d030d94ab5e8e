//! Makes a snapshot of each set of tied pools, nodes and pods.

use std::collections::BTreeMap;

use podpack_model::{Node, Pod, PodSpec, Settings, Snapshot};

use super::context::Context;
use super::ties::Ties;
use crate::{CatalogCache, Census};

/// Indices into the snapshot's lists, in ascending order.
#[derive(Default)]
struct Part<'s> {
    pools: Vec<usize>,
    nodes: Vec<usize>,
    pods: Vec<usize>,
    specs: Vec<&'s PodSpec>,
}

/// Snapshots that hold each pending pod once between them. Their plans, one after another, are a plan for the whole,
/// and every plan for the whole is made of plans for them. Pools and nodes that no pod depends on are left out.
///
/// `None` where there is nothing to gain. The catalogs that it indexes stay in `cache`.
pub fn independent_parts(
    snapshot: &Snapshot,
    census: &Census,
    settings: &Settings,
    cache: &CatalogCache,
) -> Option<Vec<Snapshot>> {
    // The spot share and the commitments are about what all the pools buy together.
    let is_coupled = settings.max_spot_share.is_some() || !snapshot.commitments.is_empty();
    if snapshot.pools.len() < 2 || snapshot.pending.is_empty() || is_coupled {
        return None;
    }
    let mut ties = Ties::find(snapshot, census)?;
    let hosts = snapshot.pools.len() + snapshot.nodes.len();
    let mut parts = BTreeMap::<usize, Part>::new();
    for (class, identity) in (0..).zip(&census.identities[..census.pending_classes]) {
        // The pods that have nowhere to go form one part.
        let part = parts.entry(ties.set_of_class(class).min(hosts)).or_default();
        part.pods.extend(identity.pods.iter().map(|&pod| pod as usize));
        part.specs.push(&identity.spec);
    }
    for host in 0..hosts {
        if let Some(part) = parts.get_mut(&ties.set_of_host(host)) {
            match host.checked_sub(snapshot.pools.len()) {
                Some(node) => part.nodes.push(node),
                None => part.pools.push(host),
            }
        }
    }
    let mut common = snapshot.clone();
    (common.pending, common.nodes, common.pools, common.pod_budgets) = Default::default();
    (common.sites, common.drift, common.warnings) = Default::default();
    let mut context = Context::new(snapshot, cache);
    let cut = |mut part: Part<'_>, pools: Vec<usize>| {
        part.pods.sort_unstable();
        let node = |&at: &usize| {
            let node = &snapshot.nodes[at];
            Node { pool: node.pool.and_then(|pool| pools.binary_search(&pool).ok()), ..node.clone() }
        };
        let pod = |&at: &usize| {
            let pod = &snapshot.pending[at];
            let leaving = pod.leaving.and_then(|node| part.nodes.binary_search(&(node as usize)).ok());
            Pod { leaving: leaving.map(|node| node as u32), ..pod.clone() }
        };
        Snapshot {
            pending: part.pods.iter().map(pod).collect(),
            nodes: part.nodes.iter().map(node).collect(),
            pools: pools.iter().map(|&pool| snapshot.pools[pool].clone()).collect(),
            ..common.clone()
        }
    };
    let mut snapshots = Vec::with_capacity(parts.len());
    for mut part in parts.into_values() {
        let mut pools = std::mem::take(&mut part.pools);
        context.add_to(&mut pools, &part.specs);
        snapshots.push(cut(part, pools));
    }
    Some(snapshots)
}
