//! Turns a repack into a Plan.

use podpack_encoder::TooLarge;
use podpack_model::{Deadline, Plan, Price, Removal, Wave};

use super::cluster::{Cluster, Origin};
use super::price_cap::PriceCap;
use super::stays::name_of;
use super::trial::Repack;
use crate::draft::Draft;
use crate::rules::{Valid, alternatives_up_to, type_names};

/// The plan without its stays and the cluster's costs. It lists optional pods as unschedulable only if they took part.
pub(super) fn plan(cluster: &Cluster, repack: &Repack, deadline: &Deadline) -> Result<Plan, TooLarge> {
    let mut problem = cluster.vacate(&repack.removal)?.problem;
    let given_up =
        (0..).zip(&repack.moves).flat_map(|(step, placed)| placed.given_up.iter().map(move |&at| (step, at)));
    let valid = Valid {
        draft: Draft {
            launches: repack.launches.clone(),
            steps: repack.moves.iter().map(|placed| placed.step).collect(),
        },
        given_up: given_up.collect(),
        loads: repack.loads.clone(),
        rejected: 0,
    };
    // As a quota, the spot share limits the nodes' alternatives too.
    if let Some(allowed) = crate::spot_share::allowed(&problem, &valid.draft) {
        problem.offerings.cap_spot_markets(allowed);
    }
    let mut plan = crate::plan::write(&problem, &valid, deadline);
    let cap = PriceCap::new(cluster, &problem, &valid.draft, &valid.loads, &repack.moves);
    let saving = Price(cluster.pending_cost.0 - repack.score.change.0);
    let ceilings = if cluster.whole_bill.is_some() { cap.saving_at_most(saving) } else { cap }.ceilings();
    let capped = alternatives_up_to(&problem, &valid.draft, &valid.loads, deadline, |new| ceilings[new]);
    plan.nodes.iter_mut().zip(capped).for_each(|(node, capped)| node.alternatives = type_names(&problem, &capped));
    let name = |id: usize| cluster.candidates[id].node.name.clone();
    for (placement, placed) in plan.placements.iter_mut().zip(&repack.moves) {
        placement.pod = cluster.pod(placed.origin).id.clone();
        if let Origin::Running { candidate, .. } = placed.origin {
            placement.from = Some(name(candidate));
        }
    }
    plan.summary.pods = cluster.snapshot.pending.len() + repack.score.moves;

    let removals = repack.removal.nodes.iter().map(|&id| {
        let mut removal = Removal::default();
        (removal.node, removal.reason) = (name(id), name_of(cluster.candidates[id].reason).into());
        removal
    });
    let mut removals: Vec<Removal> = removals.collect();
    removals.sort_by(|a, b| a.node.cmp(&b.node));
    let waves = repack.waves.iter().map(|planned| {
        let mut wave = Wave::default();
        wave.launch = planned.launch.iter().map(|&new| plan.nodes[new].name.clone()).collect();
        wave.drain = planned.drain.iter().map(|&id| name(id)).collect();
        wave
    });
    (plan.waves, plan.removals) = (Some(waves.collect()), Some(removals));
    Ok(plan)
}

/// Adds the cluster's costs, and makes a repack of a plan that only places pending pods.
pub(super) fn complete(plan: &mut Plan, current: Price, kept: Price) {
    plan.removals.get_or_insert_default();
    plan.waves.get_or_insert_with(|| {
        let mut wave = Wave::default();
        wave.launch = plan.nodes.iter().map(|node| node.name.clone()).collect();
        if wave.launch.is_empty() { Vec::new() } else { vec![wave] }
    });
    let resulting: Price = [kept, Price::from_dollars(plan.summary.hourly_cost)].into_iter().sum();
    plan.summary.current_hourly_cost = Some(current.dollars());
    plan.summary.resulting_hourly_cost = Some(resulting.dollars());
}
