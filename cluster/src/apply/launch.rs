//! Launches a wave's nodes, brings the pending pods to them, and waits for their daemons.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use podpack_ingest::SoldOut;
use podpack_model::{PlannedNode, Text};

use super::agenda::Launch;
use super::rivals::Preemptors;
use super::session::{Outdated, Session};
use super::state::State;
use super::steering::{BINDING_PATIENCE, Scope, Steering};
use super::writes;

/// How long the DaemonSet controller is given to make its pods for a node that has lost its taints.
const DAEMON_DELAY: Duration = Duration::from_secs(1);
/// A claim that the cache has not shown this long after its creation has come and gone between two looks.
pub const APPEARANCE_DELAY: Duration = Duration::from_secs(5);

/// Gives the name of each launch's node. An offering that was not delivered is recorded as sold out.
pub async fn launch(session: &Session<'_>, launches: &[Launch]) -> Result<Vec<Text>> {
    session.wait_for(|_| None).await?;
    session.record.borrow_mut().claims.extend(launches.iter().map(|launch| launch.claim_name.clone()));
    writes::for_each(launches, async |launch| writes::create_claim(session.client, &launch.claim).await).await?;
    let steering = Steering::new(session, Preemptors::default());
    let nodes = steering.during(start_nodes(session, &steering, launches)).await?;
    session.count(|tally| tally.launched += nodes.iter().flatten().count());
    session.record.borrow_mut().launched.extend(nodes.iter().flatten().cloned());

    let mut faults = Vec::new();
    for (Launch { node: planned, substitutes, claim_name, .. }, node) in launches.iter().zip(&nodes) {
        let delivered = session.cache.with(|state| state.nodes.get(node.as_ref()?)?.instance_type.clone());
        let wanted = format!("{} {} in {}", planned.capacity_type, planned.instance_type, planned.zone);
        faults.push(match delivered {
            Some(delivered) if delivered == planned.instance_type || substitutes.contains(&delivered) => continue,
            Some(delivered) => format!("NodeClaim {claim_name} got {delivered} in place of {wanted}"),
            None => format!("NodeClaim {claim_name} failed to launch {wanted}"),
        });
        session.record.borrow_mut().sold_out.push(offering_of(planned));
    }
    let nodes: Vec<Text> = nodes.into_iter().flatten().collect();
    let started = Instant::now();
    let lacks_daemon = |state: &State| nodes.iter().any(|node| state.absent_daemon_sets(node).next().is_some());
    let daemons =
        |state: &State| (started.elapsed() < DAEMON_DELAY && lacks_daemon(state)).then(|| "the daemons".into());
    session.wait_for(daemons).await?;
    session.try_wait_for(|state| unready_daemon(state, &nodes)).await?;
    if faults.is_empty() { Ok(nodes) } else { Err(Outdated(faults.join("; ")).into()) }
}

pub fn offering_of(node: &PlannedNode) -> SoldOut {
    let [instance_type, zone, capacity_type] =
        [&node.instance_type, &node.zone, &node.capacity_type].map(|name| Some(name.clone()));
    SoldOut { instance_type, zone, capacity_type }
}

/// Waits until each claim has an initialized node, or is gone, which is how Karpenter gives up on one.
async fn start_nodes(session: &Session<'_>, steering: &Steering<'_>, launches: &[Launch]) -> Result<Vec<Option<Text>>> {
    let created = Instant::now();
    let unseen = |state: &State| launches.iter().any(|launch| !state.claims.contains_key(&launch.claim_name));
    session
        .wait_for(|state| (unseen(state) && created.elapsed() < APPEARANCE_DELAY).then(|| "the NodeClaims".into()))
        .await?;

    // Untainted, the first node to start would draw the pending pods of all the others.
    if launches.iter().any(|launch| !launch.pending.is_empty()) {
        session.cache.with(|state| {
            for (launch, claim) in
                launches.iter().filter_map(|launch| Some((launch, state.claims.get(&launch.claim_name)?)))
            {
                launch.pending.iter().for_each(|pod| steering.guide(pod, &claim.uid));
            }
        });
        let claims = launches.iter().map(|launch| (launch.claim_name.clone(), launch.pending.clone()));
        steering.taint(Scope::Claims(claims.collect())).await?;
    }

    let mut nodes = Vec::new();
    for Launch { claim_name, .. } in launches {
        let mut started = None;
        let starting = |state: &State| {
            let claim = state.claims.get(claim_name).filter(|claim| !claim.deleting)?;
            started = state.node_of(claim).filter(|node| node.initialized && node.ready).map(|node| node.name.clone());
            let delay = claim.delay.as_deref().unwrap_or("Karpenter has reported nothing");
            started.is_none().then(|| format!("NodeClaim {claim_name} to become a Ready node ({delay})"))
        };
        session.wait_for(starting).await?;
        nodes.push(started);
    }

    let all_started = Instant::now();
    let pending = || {
        launches
            .iter()
            .zip(&nodes)
            .flat_map(|(launch, node)| launch.pending.iter().filter_map(move |pod| Some((pod, node.as_ref()?))))
    };
    let is_unbound =
        |state: &State| pending().any(|(pod, _)| state.pods.get(pod).is_some_and(|pod| pod.node.is_none()));
    session
        .wait_for(|state| {
            (is_unbound(state) && all_started.elapsed() < BINDING_PATIENCE).then(|| "the pending pods".into())
        })
        .await?;
    let placed = session
        .cache
        .with(|state| pending().filter(|&(pod, node)| state.pods.get(pod).is_some_and(|pod| pod.is_on(node))).count());
    session.count(|tally| tally.pending_placed += placed);
    steering.taint(Scope::Nowhere).await?;
    Ok(nodes)
}

fn unready_daemon(state: &State, nodes: &[Text]) -> Result<Option<String>> {
    if let Some((node, fault)) = nodes.iter().find_map(|node| Some((node, state.fault_of(node)?))) {
        return Err(Outdated(format!("the new node {node} {fault}")).into());
    }
    let nodes: HashSet<_> = nodes.iter().collect();
    let mut daemons = state.pods.values().filter(|pod| pod.belongs_to_node && !pod.ready && !pod.terminating);
    Ok(daemons.find_map(|pod| {
        let node = pod.made_for.as_ref().filter(|node| nodes.contains(node))?;
        Some(format!("the daemon pod {} to become Ready on {node}", pod.id()))
    }))
}
