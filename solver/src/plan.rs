//! Puts names to a valid draft.

use ahash::{AHashMap, AHashSet};
use podpack_encoder::{Problem, Target};
use podpack_model::{Deadline, Placement, Plan, PlannedNode, Price, Text};
use rayon::prelude::*;

use crate::cost;
use crate::draft::Step;
use crate::explain;
use crate::ranking::PlanScore;
use crate::reliance::Reliance;
use crate::rules::{Valid, alternatives};

/// Fewer are not worth handing to another thread.
const PLACEMENTS_A_TASK: usize = 2048;

pub(crate) fn write(problem: &Problem, valid: &Valid, deadline: &Deadline) -> Plan {
    let (mut plan, alternatives) =
        rayon::join(|| without_alternatives(problem, valid, deadline), || alternatives(problem, valid, deadline));
    plan.nodes.iter_mut().zip(alternatives).for_each(|(node, alternatives)| node.alternatives = alternatives);
    let reliance = Reliance::of(problem, &valid.draft.launches);
    plan.warnings.extend(reliance.and_then(|reliance| reliance.warning(&plan.nodes)));
    plan
}

fn without_alternatives(problem: &Problem, valid: &Valid, deadline: &Deadline) -> Plan {
    let (snapshot, draft) = (&problem.snapshot, &valid.draft);
    let mut plan = Plan::default();
    plan.nodes = planned_nodes(problem, valid);
    let names: Vec<&Text> =
        snapshot.nodes.iter().map(|node| &node.name).chain(plan.nodes.iter().map(|node| &node.name)).collect();
    let mut unnamed: Vec<_> =
        problem.census.identities[..problem.classes.len()].iter().map(|class| class.pods.iter()).collect();
    let pods = Vec::from_iter(draft.steps.iter().map(|step| unnamed[step.class as usize].next()));
    let place = |(pod, step): (Option<&u32>, &Step)| {
        let id = pod.map(|&pod| snapshot.pending[pod as usize].id.clone());
        Placement::new(id.unwrap_or_default(), names[step.node as usize].clone())
    };
    plan.placements = pods.into_par_iter().zip(&draft.steps).with_min_len(PLACEMENTS_A_TASK).map(place).collect();
    for &(step, preference) in &valid.given_up {
        let class = &problem.classes[draft.steps[step as usize].class as usize];
        plan.placements[step as usize].relaxed.push(class.preferences[preference as usize].kind.name().into());
    }
    let mut placed = vec![true; snapshot.pending.len()];
    unnamed.into_iter().flatten().for_each(|&pod| placed[pod as usize] = false);
    plan.unschedulable = explain::unschedulable(problem, draft, &placed, deadline);
    plan.summary.pods = snapshot.pending.len();
    plan.summary.placed = draft.steps.len();
    plan.summary.new_nodes = draft.launches.len();
    plan.summary.hourly_cost = cost::bill(problem, &draft.launches).dollars();
    plan.summary.hourly_bill = cost::whole_bill(problem, &draft.launches).map(Price::dollars);
    plan
}

pub(crate) fn add_baseline(plan: &mut Plan, baseline: &PlanScore) {
    plan.summary.reference_hourly_cost = Some(baseline.bill.dollars());
    plan.summary.reference_hourly_bill = baseline.whole_bill.map(Price::dollars);
    plan.summary.reference_placed = Some(baseline.placed.iter().sum());
}

fn planned_nodes(problem: &Problem, valid: &Valid) -> Vec<PlannedNode> {
    let (snapshot, draft) = (&problem.snapshot, &valid.draft);
    let taken: AHashSet<&str> =
        snapshot.nodes.iter().flat_map(|node| node.claim.iter().chain([&node.name])).map(|name| &**name).collect();
    let mut numbers = vec![0; snapshot.pools.len()];
    let mut described = AHashMap::new();
    let name = |&offering: &Target| {
        let pool = problem.offerings.list[offering].pool as usize;
        let mut node = described.entry(offering).or_insert_with(|| describe(problem, offering)).clone();
        while node.name.is_empty() || taken.contains(&*node.name) {
            numbers[pool] += 1;
            node.name = format!("{}-{}", node.node_pool, numbers[pool]).into();
        }
        node
    };
    draft.launches.iter().map(name).collect()
}

fn describe(problem: &Problem, offering: Target) -> PlannedNode {
    let pool = &problem.snapshot.pools[problem.offerings.list[offering].pool as usize];
    let listed = problem.offerings.listed(offering);
    let mut node = PlannedNode::default();
    node.node_pool = pool.name.clone();
    node.instance_type = problem.offerings.instance_type(offering).name.clone();
    node.zone = listed.zone.clone();
    node.capacity_type = listed.capacity_type.clone();
    node.price = listed.price.dollars();
    node.reservation_id = listed.reservation_id.clone();
    node.labels = problem.offerings.chosen_labels(pool, offering);
    node
}
