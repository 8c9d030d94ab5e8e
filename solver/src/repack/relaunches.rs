//! Finds the nodes that a packing would merely launch again. Keeping them costs no more and moves fewer pods.

use podpack_encoder::{ClassId, Problem, Target};
use podpack_model::keys;

use super::candidates::Candidate;
use super::cluster::{CandidateId, Cluster, Move, Origin, first_pod_of};
use super::move_order::region_of;
use crate::cost;
use crate::draft::{NodeId, Step};

/// The nodes to keep, and the steps that are needed then; `None` if there is no such node.
pub(super) fn keep(
    cluster: &Cluster,
    problem: &Problem,
    origins: &[Origin],
    removed: &[CandidateId],
    launches: &[Target],
    moves: &[Move],
) -> Option<(Vec<CandidateId>, Vec<Step>)> {
    let existing = problem.snapshot.nodes.len();
    let mut contents = vec![Vec::new(); launches.len()];
    let mut holders = vec![Vec::new(); problem.classes.len()];
    let mut steps = Vec::with_capacity(moves.len());
    for &Move { step, .. } in moves {
        match (step.node as usize).checked_sub(existing) {
            Some(new) => {
                contents[new].push(step.class);
                holders[step.class as usize].push(new);
            }
            None => steps.push(step),
        }
    }
    contents.iter_mut().for_each(|classes| classes.sort_unstable());
    let every_launch: Vec<usize> = (0..launches.len()).collect();

    let mut kept = Vec::new();
    for &id in removed.iter().rev().filter(|&&id| !cluster.candidates[id].is_drifted() && !cluster.must_stop()) {
        let candidate = &cluster.candidates[id];
        let first = first_pod_of(origins, id);
        let mut own = problem.census.pending[first..][..candidate.movable.len()].to_vec();
        own.sort_unstable();
        let rarest = own.iter().map(|&class| &holders[class as usize]).min_by_key(|holders| holders.len());
        let relaunch = rarest.unwrap_or(&every_launch).iter().find_map(|&new| {
            Some((new, arrivals_in_place_of(problem, candidate, &own, launches[new], &contents[new])?))
        });
        if let Some((new, arrivals)) = relaunch {
            steps.extend(arrivals.into_iter().map(|class| Step { class, node: candidate.index as NodeId }));
            contents[new].clear();
            kept.push(id);
        }
    }
    for (node, classes) in (existing as NodeId..).zip(contents) {
        steps.extend(classes.into_iter().map(|class| Step { class, node }));
    }
    kept.reverse();
    (!kept.is_empty()).then_some((kept, steps))
}

/// The pods that a node must take in, beside its `own`, to replace a new node with these `contents`; `None` if it cannot.
fn arrivals_in_place_of(
    problem: &Problem,
    candidate: &Candidate,
    own: &[ClassId],
    offering: Target,
    contents: &[ClassId],
) -> Option<Vec<ClassId>> {
    if contents.len() < own.len().max(1)
        || candidate.price > cost::of_offering(problem, offering)
        || !cost::is_covered_as_well(problem, candidate.node, offering)
    {
        return None;
    }
    let target = problem.target_of_node(candidate.index);
    if contents.len() > own.len() && !(is_alike(problem, candidate, offering) && holds(problem, target, contents)) {
        return None;
    }
    let mut unmatched = own.iter().peekable();
    let arrivals = contents.iter().copied().filter(|class| unmatched.next_if_eq(&class).is_none()).collect();
    let counts_alike = |&class: &ClassId| {
        let class = &problem.classes[class as usize];
        region_of(class, target) == region_of(class, offering)
    };
    (unmatched.peek().is_none() && contents.iter().all(counts_alike)).then_some(arrivals)
}

fn is_alike(problem: &Problem, candidate: &Candidate, offering: Target) -> bool {
    let listed = problem.offerings.listed(offering);
    let labels = [
        (keys::INSTANCE_TYPE, &problem.offerings.instance_type(offering).name),
        (keys::ZONE, &listed.zone),
        (keys::CAPACITY_TYPE, &listed.capacity_type),
    ];
    !candidate.node.cordoned
        && candidate.pool == problem.offerings.list[offering].pool as usize
        && labels.into_iter().all(|(key, value)| candidate.node.labels.get(key) == Some(value))
}

fn holds(problem: &Problem, target: Target, contents: &[ClassId]) -> bool {
    let load = |axis: usize| contents.iter().map(|&class| problem.requests_of(class)[axis]).sum::<i64>();
    problem.room.row(target).iter().enumerate().all(|(axis, room)| load(axis) <= *room)
}
