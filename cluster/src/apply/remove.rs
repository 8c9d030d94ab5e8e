//! Has Karpenter remove those of a wave's old nodes that have been emptied.

use anyhow::Result;
use podpack_model::Node;
use tokio::time::sleep;

use super::agenda::Drain;
use super::marks::{self, DRAINING};
use super::session::{Outdated, Session};
use super::state::State;
use super::steering::TAINT_PROPAGATION;
use super::{budget, writes};

/// Deletes their NodeClaims. One node that has to stay does not keep the others, and is given as the plan's change.
/// `nodes` are the drained ones, for the record.
pub async fn remove_emptied(
    session: &Session<'_>,
    mut drains: Vec<Drain>,
    mut nodes: Vec<Node>,
) -> Result<Option<Outdated>> {
    let mut change = None;
    let mut spare = |state: &State, drains: &mut Vec<Drain>| {
        drains.retain(|drain| why_it_stays(state, drain).map(|why| _ = change.get_or_insert(why)).is_none());
    };
    session.cache.with(|state| spare(state, &mut drains));
    let close = |node: &mut _| marks::taint(node, DRAINING, "true", "NoSchedule");
    writes::for_each(&drains, async |drain| session.edit_node(&drain.node, close).await).await?;
    sleep(TAINT_PROPAGATION).await;
    let obstacle = |state: &State| {
        spare(state, &mut drains);
        let terminating = drains.iter().flat_map(|drain| state.pods_on(&drain.node)).find(|pod| !pod.belongs_to_node);
        terminating
            .map(|pod| format!("{} to finish terminating", pod.id()))
            .or_else(|| budget::obstacle(state, &drains))
    };
    session.wait_for(obstacle).await?;

    let claims: Vec<_> = session.cache.with(|state| {
        drains.iter().filter_map(|drain| Some((&drain.claim, state.claims.get(&drain.claim)?.uid.clone()))).collect()
    });
    writes::for_each(claims, async |(name, uid)| writes::delete_claim(session.client, name, &uid).await).await?;
    session.count(|tally| tally.removed += drains.len());
    nodes.retain(|node| drains.iter().any(|drain| drain.node == node.name));
    session.record.borrow_mut().removed.extend(nodes);
    Ok(change.map(Outdated))
}

/// Waits until each NodeClaim that the run has deleted is gone.
pub async fn await_removals(session: &Session<'_>) -> Result<()> {
    let remaining = |state: &State| {
        let removed = &session.record.borrow().removed;
        let node =
            removed.iter().find(|node| node.claim.as_ref().is_some_and(|claim| state.claims.contains_key(claim)));
        node.map(|node| format!("Karpenter to remove {}", node.name))
    };
    session.wait_for(remaining).await
}

fn why_it_stays(state: &State, Drain { node, .. }: &Drain) -> Option<String> {
    let pods = || state.pods_on(node).filter(|pod| !pod.belongs_to_node);
    if state.nodes.get(node).is_some_and(|node| node.is_protected) {
        Some(format!("{node} is now annotated to stay"))
    } else if let Some(fault) = pods().next().and(state.fault_of(node)) {
        Some(format!("{node} {fault}"))
    } else {
        pods()
            .find(|pod| !pod.terminating)
            .map(|pod| format!("{} runs on {node}, which should be empty by now", pod.id()))
    }
}
