//! Puts names to a valid draft.

use ahash::{AHashMap, AHashSet};
use podpack_encoder::{ClassId, Mask, Problem, SharedMask, Target};
use podpack_model::{Placement, Plan, PlannedNode, Text, Unschedulable};
use rayon::prelude::*;

use crate::diagnosis;
use crate::exact::{Peers, Quotas, Standing, Valid};

/// As many types as a cloud's launch request takes.
const MOST_ALTERNATIVES: usize = 59;

pub(crate) fn write(problem: &Problem, valid: &Valid) -> Plan {
    let (snapshot, draft) = (problem.snapshot, &valid.draft);
    let mut plan = Plan::default();
    plan.nodes = planned_nodes(problem, valid);
    let names: Vec<&Text> =
        snapshot.nodes.iter().map(|node| &node.name).chain(plan.nodes.iter().map(|node| &node.name)).collect();
    let mut unnamed: Vec<_> =
        problem.census.identities[..problem.classes.len()].iter().map(|class| class.pods.iter()).collect();
    plan.placements.reserve(draft.steps.len());
    for step in &draft.steps {
        let mut placement = Placement::default();
        placement.node = names[step.node as usize].clone();
        placement.pod = unnamed[step.class as usize]
            .next()
            .map(|&pod| snapshot.pending[pod as usize].id.clone())
            .unwrap_or_default();
        plan.placements.push(placement);
    }
    for &(step, preference) in &valid.given_up {
        let class = &problem.classes[draft.steps[step as usize].class as usize];
        plan.placements[step as usize].relaxed.push(class.preferences[preference as usize].kind.name().into());
    }
    let left: Vec<ClassId> = (0..).zip(&unnamed).filter(|(_, pods)| pods.len() > 0).map(|(class, _)| class).collect();
    for (&class, (reason, message)) in left.iter().zip(diagnosis::causes(problem, draft, &left)) {
        plan.unschedulable.extend(unnamed[class as usize].clone().map(|&pod| {
            let mut entry = Unschedulable::default();
            (entry.pod, entry.reason, entry.message) =
                (snapshot.pending[pod as usize].id.clone(), reason, message.clone());
            entry
        }));
    }
    plan.summary.pods = snapshot.pending.len();
    plan.summary.placed = draft.steps.len();
    plan.summary.new_nodes = draft.launches.len();
    plan.summary.hourly_cost = draft.cost(problem).dollars();
    plan
}

pub(crate) fn add_baseline(plan: &mut Plan, baseline: &Standing) {
    plan.summary.reference_hourly_cost = Some(baseline.cost.dollars());
    plan.summary.reference_placed = Some(baseline.placed.iter().sum());
}

fn planned_nodes(problem: &Problem, valid: &Valid) -> Vec<PlannedNode> {
    let (snapshot, draft) = (problem.snapshot, &valid.draft);
    let mut steps_on = vec![Vec::new(); draft.launches.len()];
    for (index, step) in draft.steps.iter().enumerate() {
        if let Some(new) = (step.node as usize).checked_sub(snapshot.nodes.len()) {
            steps_on[new].push(index);
        }
    }
    let quotas = Quotas::after(problem, &draft.launches);
    let listed = (0..draft.launches.len()).into_par_iter().with_min_len(256);
    let listed = listed.map_init(
        || Peers::new(problem),
        |peers, new| alternatives(problem, valid, new, &steps_on[new], &quotas, peers),
    );
    let taken: AHashSet<&str> =
        snapshot.nodes.iter().flat_map(|node| node.claim.iter().chain([&node.name])).map(|name| &**name).collect();
    let mut numbers = vec![0; snapshot.pools.len()];
    let mut described = AHashMap::new();
    let name = |(&offering, alternatives): (&Target, Vec<Text>)| {
        let pool = problem.offerings.list[offering].pool as usize;
        let mut node = described.entry(offering).or_insert_with(|| describe(problem, offering)).clone();
        while node.name.is_empty() || taken.contains(&*node.name) {
            numbers[pool] += 1;
            node.name = format!("{}-{}", node.node_pool, numbers[pool]).into();
        }
        node.alternatives = alternatives;
        node
    };
    draft.launches.iter().zip(listed.collect::<Vec<_>>()).map(name).collect()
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

/// The types that keep a node's preferences and limits too, and others only as far as `minValues` needs them.
fn alternatives(
    problem: &Problem,
    valid: &Valid,
    new: usize,
    steps: &[usize],
    quotas: &Quotas,
    peers: &mut Peers,
) -> Vec<Text> {
    let offering = valid.draft.launches[new];
    let mut possible = peers.of_empty_node(offering);
    problem.fit.narrow(&mut possible, valid.loads.row(problem.snapshot.nodes.len() + new));
    let mut preferred: Vec<&SharedMask> = Vec::new();
    let mut last_class = None;
    for class in steps.iter().map(|&step| valid.draft.steps[step].class) {
        if last_class.replace(class) != Some(class) {
            Peers::keep_for_class(problem, &mut possible, class, offering);
            for preference in &problem.classes[class as usize].preferences {
                if preference.targets.has(offering) && !preferred.contains(&&preference.targets) {
                    preferred.push(&preference.targets);
                }
            }
        }
    }
    let mut quotas = quotas.clone();
    quotas.charge(problem, offering, -1);
    let is_good = |peer: &Target| preferred.iter().all(|targets| targets.has(*peer)) && quotas.afford(problem, *peer);
    let type_of = |peer: Target| problem.offerings.list[peer].instance_type as usize;
    let mut seen =
        Mask::none(problem.offerings.catalogs[problem.offerings.list[offering].pool as usize].catalog.types.len());
    let mut is_new_type = |peer: &Target| {
        !seen.has(type_of(*peer)) && {
            seen.insert(type_of(*peer));
            true
        }
    };
    let mut chosen: Vec<Target> = std::iter::once(offering)
        .chain(possible.ones().filter(is_good))
        .filter(&mut is_new_type)
        .take(MOST_ALTERNATIVES + 1)
        .collect();
    for demand in &problem.offerings.min_values[problem.offerings.list[offering].pool as usize] {
        let mut values: AHashSet<u32> =
            chosen.iter().flat_map(|&peer| demand.values.of(type_of(peer))).copied().collect();
        for peer in possible.ones() {
            let brought = demand.values.of(type_of(peer));
            if values.len() < demand.needed && brought.iter().any(|value| !values.contains(value)) {
                values.extend(brought);
                chosen.push(peer);
            }
        }
    }
    chosen[1..].sort_unstable();
    chosen[1..].iter().map(|&peer| problem.offerings.instance_type(peer).name.clone()).collect()
}
