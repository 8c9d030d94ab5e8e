//! Empties a wave's old nodes, and has them removed.

use std::collections::HashSet;

use anyhow::Result;
use futures::future::try_join;
use podpack_model::{Node, Snapshot};

use super::agenda::{Drain, Move};
use super::budget;
use super::marks::{self, DRAINING};
use super::mover::{Mover, ask_admission};
use super::remove::remove_emptied;
use super::rivals::Preemptors;
use super::session::{Outdated, Session};
use super::steering::{Scope, Steering};
use super::writes;

pub async fn drain(session: &Session<'_>, snapshot: Snapshot, drains: Vec<Drain>, moves: &[Move]) -> Result<()> {
    let preemptors = Preemptors::of(&snapshot);
    let drained: HashSet<_> = drains.iter().map(|drain| &drain.node).collect();
    let nodes = snapshot.nodes.iter().filter(|node| drained.contains(&node.name));
    let nodes = Vec::from_iter(nodes.map(|node| Node { pods: Default::default(), ..node.clone() }));
    drop(snapshot);

    session.try_wait_for(|state| session.check_halt().map(|()| budget::obstacle(state, &drains))).await?;
    // A new pod that fits nowhere else may still come here, and so need neither wait nor preempt.
    let taint = |node: &mut _| marks::taint(node, DRAINING, "true", "PreferNoSchedule");
    let mark = writes::for_each(&drains, async |drain| session.edit_node(&drain.node, taint).await);
    try_join(mark, ask_admission(session, moves)).await?;

    let steering = Steering::new(session, preemptors);
    let change = steering.during(async {
        let change = Mover::new(session, &steering, &drains, moves).move_all().await?;
        let is_barred =
            || session.check_halt().is_err() || session.cache.with(|state| budget::obstacle(state, &drains)).is_some();
        // Even after a change: opened again, the nodes that are empty by now would draw every new pod.
        let removes = change.is_none() || !is_barred();
        let remove = async { if removes { remove_emptied(session, drains, nodes).await } else { Ok(None) } };
        let ((), kept) = try_join(steering.taint(Scope::Nowhere), remove).await?;
        Ok(change.or(kept))
    });
    change.await?.map_or(Ok(()), |change: Outdated| Err(change.into()))
}
