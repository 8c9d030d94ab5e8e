//! The pools' disruption budgets, held against the cluster as it is at this moment.

use std::collections::HashSet;

use jiff::Timestamp;
use podpack_ingest::read_pool_budgets;
use podpack_model::{Allowance, DisruptionReason};

use super::agenda::Drain;
use super::state::State;

/// The budget to wait for, if draining these nodes would exceed one. As in Karpenter, a pool's other nodes use up its
/// budgets while they are not Ready or are being removed.
pub fn obstacle(state: &State, drains: &[Drain]) -> Option<String> {
    let deleted: HashSet<_> =
        state.claims.values().filter(|claim| claim.deleting).map(|claim| &claim.provider_id).collect();
    let drained: HashSet<_> = drains.iter().map(|drain| &drain.node).collect();
    HashSet::<_>::from_iter(drains.iter().map(|drain| &drain.pool)).into_iter().find_map(|name| {
        let Some(Ok(budgets)) = state.pools.get(name).map(|pool| read_pool_budgets(pool, Timestamp::now())) else {
            return Some(format!("NodePool {name} to have budgets that can be read"));
        };
        let own: Vec<_> = drains.iter().filter(|drain| drain.pool == *name).collect();
        let nodes = || state.nodes.values().filter(|node| node.initialized && node.pool.as_ref() == Some(name));
        let others = nodes().filter(|node| !drained.contains(&node.name));
        let unavailable = || others.clone().filter(|node| !node.ready || node.leaving || deleted.contains(&node.provider_id));
        budgets.iter().find_map(|budget| {
            let applies = |reason: DisruptionReason| budget.reasons.is_empty() || budget.reasons.contains(&reason);
            let drained = own.iter().filter(|drain| applies(drain.reason)).count();
            let allowed = || match budget.allowance {
                Allowance::Nodes(nodes) => nodes as usize,
                Allowance::Percent(percent) => (nodes().count() * percent as usize).div_ceil(100),
            };
            (drained > 0 && drained + unavailable().count() > allowed()).then(|| {
                let (allowed, others) = (allowed(), unavailable().count());
                format!("the budget of NodePool {name}, which allows {allowed} disrupted, with {others} not Ready or being removed")
            })
        })
    })
}
