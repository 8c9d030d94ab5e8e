//! Solves the independent parts of a snapshot side by side, and joins their plans.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use ahash::{AHashMap, AHashSet};
use podpack_encoder::{CatalogCache, Problem, TooLarge};
use podpack_model::{Plan, Price, Snapshot, Summary, Text};
use rayon::prelude::*;

use crate::clock::Clock;
use crate::draft::PlanAsDraft;
use crate::explain;
use crate::names::rename_nodes;
use crate::options::Options;
use crate::tuning::{LEAST_EFFORT_OF_A_PART, MOST_POOLS_EXPLAINED, PARTS_AT_FULL_EFFORT};

pub(super) fn solve_parts(
    whole: &Snapshot,
    parts: Vec<Snapshot>,
    options: &Options,
    clock: Clock,
    solve: impl Fn(&Snapshot, &Options, Clock) -> Result<Plan, TooLarge> + Sync,
) -> Result<Plan, TooLarge> {
    let earlier = options.earlier.as_deref().map(|plan| cut(plan, &parts));
    // Smallest first, so that under a time limit the time that they leave goes to the large ones.
    let mut order: Vec<usize> = (0..parts.len()).collect();
    order.sort_by_key(|&part| parts[part].pending.len());
    let mut pods_left = vec![whole.pending.len()];
    order.iter().for_each(|&part| pods_left.push(pods_left[pods_left.len() - 1] - parts[part].pending.len()));
    let (next, threads) = (AtomicUsize::new(0), rayon::current_num_threads().min(parts.len()));
    let plans: Vec<OnceLock<Result<Plan, TooLarge>>> = parts.iter().map(|_| OnceLock::new()).collect();
    let work = |_| {
        loop {
            let turn = next.fetch_add(1, Ordering::Relaxed);
            let Some(&part) = order.get(turn) else { return };
            let pods = parts[part].pending.len() as f64;
            let share = pods / whole.pending.len() as f64;
            let options = Options {
                earlier: earlier.as_ref().map(|plans| plans[part].clone()),
                // Only a part that is most of the work can speak for the whole.
                on_progress: options.on_progress.clone().filter(|_| share > 0.5),
                ..options.clone()
            };
            if options.on_progress.is_none() {
                clock.report("packing", 1.0 - pods_left[turn] as f64 / whole.pending.len() as f64, None);
            }
            let time = (threads as f64 * pods / pods_left[turn] as f64).min(1.0);
            let effort = (share * PARTS_AT_FULL_EFFORT).clamp(LEAST_EFFORT_OF_A_PART, 1.0);
            _ = plans[part].set(solve(&parts[part], &options, clock.for_part(&options, time, effort)));
        }
    };
    (0..threads).into_par_iter().with_max_len(1).for_each(work);
    Ok(join(whole, plans.into_iter().filter_map(OnceLock::into_inner).collect::<Result<_, _>>()?))
}

/// What an earlier plan says about the pods of each part.
fn cut(plan: &Plan, parts: &[Snapshot]) -> Vec<Arc<Plan>> {
    let pods = parts.iter().enumerate().flat_map(|(at, part)| part.pending.iter().map(move |pod| (&pod.id, at)));
    let part_of: AHashMap<&Text, usize> = pods.collect();
    let mut nodes: AHashMap<&Text, _> = plan.nodes.iter().map(|node| (&node.name, node)).collect();
    let mut plans = vec![Plan::default(); parts.len()];
    for placement in &plan.placements {
        if let Some(&part) = part_of.get(&placement.pod) {
            plans[part].nodes.extend(nodes.remove(&placement.node).cloned());
            plans[part].placements.push(placement.clone());
        }
    }
    plans.iter_mut().for_each(|part| part.summary = plan.summary.clone());
    plans.into_iter().map(Arc::new).collect()
}

fn join(whole: &Snapshot, plans: Vec<Plan>) -> Plan {
    let mut joined = Plan::default();
    let count = |of: fn(&Summary) -> usize| plans.iter().map(|plan| of(&plan.summary)).sum();
    let total = |of: fn(&Summary) -> Option<f64>| {
        let each = plans.iter().map(|plan| of(&plan.summary).map(Price::from_dollars));
        each.sum::<Option<Price>>().map(Price::dollars)
    };
    let summary = &mut joined.summary;
    (summary.pods, summary.placed) = (count(|it| it.pods), count(|it| it.placed));
    summary.new_nodes = count(|it| it.new_nodes);
    summary.reference_placed = plans.iter().map(|plan| plan.summary.reference_placed).sum();
    summary.hourly_cost = total(|it| Some(it.hourly_cost)).unwrap_or_default();
    summary.reference_hourly_cost = total(|it| it.reference_hourly_cost);
    summary.lower_bound = total(|it| it.lower_bound);
    summary.same_preferences_lower_bound = total(|it| it.same_preferences_lower_bound);

    let running = whole.nodes.iter().flat_map(|node| node.claim.iter().chain([&node.name]));
    let mut taken: AHashSet<Text> = running.cloned().collect();
    for mut plan in plans {
        let wanted = plan.nodes.iter().map(|node| Some(node.name.clone())).collect();
        rename_nodes(&mut plan, wanted, &mut taken);
        joined.nodes.append(&mut plan.nodes);
        joined.placements.append(&mut plan.placements);
        joined.unschedulable.append(&mut plan.unschedulable);
        joined.warnings.append(&mut plan.warnings);
    }
    joined
}

/// A part can only say why its own pools do not take a pod, so where it is cheap, all pools are asked.
pub(super) fn explain_as_a_whole(whole: &Snapshot, plan: &mut Plan, options: &Options, cache: &CatalogCache) {
    if !plan.unschedulable.is_empty()
        && whole.pools.len() <= MOST_POOLS_EXPLAINED
        && let Ok(problem) = Problem::encode(whole, &options.settings, cache)
    {
        let PlanAsDraft { draft, .. } = PlanAsDraft::new(&problem, plan);
        let left_out: AHashSet<&Text> = plan.unschedulable.iter().map(|entry| &entry.pod).collect();
        let placed: Vec<bool> = whole.pending.iter().map(|pod| !left_out.contains(&pod.id)).collect();
        plan.unschedulable = explain::unschedulable(&problem, &draft, &placed, &options.deadline);
    }
}
