//! Reads the cluster as a run plans for it: without our own marks, and with what we cannot change held still.

use anyhow::{Result, ensure};
use podpack_ingest::SoldOut;
use podpack_model::{Effect, KarpenterVersion, Pod, Pool, PoolOrigin, Snapshot};

use super::cache::Cache;
use super::marks;
use super::planner::Planner;
use super::state::State;

pub fn observe(cache: &Cache, planner: &dyn Planner, sold_out: &[SoldOut]) -> Result<Snapshot> {
    let mut reader = planner.reader(sold_out)?;
    cache.read_into(&mut reader)?;
    let mut snapshot = planner.finish_reading(reader)?;
    ensure!(
        snapshot.pools.iter().any(takes_claims),
        "the cluster has no karpenter.sh/v1 NodePool, and podpack launches and removes nodes through Karpenter"
    );
    cache.with(|state| restrict(&mut snapshot, state));
    Ok(snapshot)
}

fn restrict(snapshot: &mut Snapshot, state: &State) {
    // A workload's missing replica is no pod yet, and may never be one.
    snapshot.pending.retain(|pod| pod.uid.is_some());
    snapshot.from_templates = 0;
    for pool in snapshot.pools.iter_mut().filter(|pool| !takes_claims(pool)) {
        pool.closed = Some("apply launches only the nodes of karpenter.sh/v1 NodePools".into());
    }
    for node in &mut snapshot.nodes {
        let is_removable = node.ready && node.pool.is_some_and(|pool| takes_claims(&snapshot.pools[pool]));
        // Pods evicted from a node that is not Ready never finish terminating.
        if !is_removable || node.pods.iter().any(cannot_be_steered) {
            node.do_not_disrupt = true;
        }
        let launched = state.nodes.get(&node.name).and_then(|node| marks::annotation(&node.marks, marks::LAUNCHED));
        node.settling &= launched.is_none();
    }
}

fn takes_claims(pool: &Pool) -> bool {
    matches!(&pool.origin, PoolOrigin::Karpenter(template) if template.version == KarpenterVersion::V1 && template.uid.is_some())
}

/// Its replacement tolerates every taint, and so could land on the node that is being drained.
fn cannot_be_steered(pod: &Pod) -> bool {
    let mut tolerations = pod.spec.tolerations.iter();
    !pod.belongs_to_node()
        && tolerations.any(|any| any.key.is_empty() && any.effect.is_none_or(|effect| effect == Effect::NoSchedule))
}
