//! Whether one plan is worse than another for the same snapshot.

use std::collections::BTreeMap;

use ahash::{AHashMap, AHashSet};
use podpack_model::{Plan, Pod, Settings, Snapshot, Text};

use crate::bill::bill_after;
use crate::launch::NodeSource;
use crate::matching::is_same_cost;
use crate::resolved::ResolvedPlan;
use crate::{Rule, Verdict, Violation, check_weights, validate, weight_use};

/// Says how `plan` is worse than `reference`, if it is. Placing more pods, by priority, excuses everything else. With
/// the same pods it may give up no more preferences, must respect weights, and may cost no more.
pub fn compare(snapshot: &Snapshot, plan: &Plan, reference: &Plan, settings: &Settings) -> Option<Violation> {
    let worse = |message| Some(Violation { rule: Rule::WorseThanReference, message });
    let gains = gains(snapshot, plan, reference);
    let best_gain = gains.iter().filter(|(_, gain)| *gain > 0).map(|(pod, _)| pod.spec.priority).max();
    if let Some((pod, _)) = gains.iter().find(|(pod, gain)| *gain < 0 && best_gain <= Some(pod.spec.priority)) {
        return worse(format!("it places fewer pods like {} than the reference", pod.id));
    }
    let mut by_priority = BTreeMap::<i32, i64>::new();
    for (pod, gain) in gains {
        *by_priority.entry(pod.spec.priority).or_default() += gain;
    }
    if let Some((priority, gain)) = by_priority.into_iter().rfind(|(_, gain)| *gain != 0) {
        return if gain > 0 { None } else { worse(format!("it places fewer pods of priority {priority}")) };
    }

    let (ours, theirs) = (validate(snapshot, plan, settings), validate(snapshot, reference, settings));
    let (given_up, allowed) = (ours.preferences_given_up, theirs.preferences_given_up);
    if given_up > allowed {
        return worse(format!("it gives up {given_up} preferences, and the reference {allowed}"));
    }
    if let Some(violation) = check_weights(snapshot, plan, Some(reference), settings).pop() {
        return worse(violation.message);
    }
    let (cost, limit) = (ranking_cost(snapshot, plan), ranking_cost(snapshot, reference));
    let is_dearer = cost > limit && !is_same_cost(cost, limit);
    if is_dearer && weight_use(snapshot, reference, settings).needless_nodes.is_empty() {
        return worse(format!("it costs {cost} an hour, and the reference {limit}"));
    }
    None
}

/// The cost of the new nodes, or with commitments the bill, with the penalties of overlays, which is what a solver is asked to lower.
fn ranking_cost(snapshot: &Snapshot, plan: &Plan) -> f64 {
    let sources = NodeSource::all(snapshot);
    let resolved = ResolvedPlan::new(snapshot, &sources, plan, &mut Verdict::default());
    let offerings = resolved.new_nodes.iter().map(|new| new.launch.offering);
    match snapshot.commitments.is_empty() {
        true => offerings.map(|offering| offering.ranking_price().dollars()).sum(),
        false => bill_after(snapshot, plan).total + offerings.map(|offering| offering.penalty.dollars()).sum::<f64>(),
    }
}

/// For each set of equal pods, one of them, and how many more of the set `plan` places than `reference`.
fn gains<'a>(snapshot: &'a Snapshot, plan: &Plan, reference: &Plan) -> Vec<(&'a Pod, i64)> {
    let placed_by =
        |plan: &Plan| -> AHashSet<Text> { plan.placements.iter().map(|placed| placed.pod.clone()).collect() };
    let (ours, theirs) = (placed_by(plan), placed_by(reference));
    let read_keys = selector_keys(snapshot);
    let mut gains = AHashMap::new();
    for pod in &snapshot.pending {
        let gain = i64::from(ours.contains(&pod.id)) - i64::from(theirs.contains(&pod.id));
        if gain != 0 {
            let labels: Vec<_> = pod.labels.iter().filter(|(key, _)| read_keys.contains(key)).collect();
            let volumes: Vec<_> = pod.volumes.iter().map(|volume| (&volume.driver, &volume.topology)).collect();
            gains.entry((&pod.spec, labels, volumes)).or_insert((pod, 0)).1 += gain;
        }
    }
    let mut gains: Vec<_> = gains.into_values().collect();
    gains.sort_by_key(|(pod, _)| &pod.id);
    gains
}

/// The pod labels that some rule reads. Pods that differ only in others are equal.
fn selector_keys(snapshot: &Snapshot) -> AHashSet<&Text> {
    let pods = snapshot.pending.iter().chain(snapshot.nodes.iter().flat_map(|node| &node.pods));
    let specs = pods.map(|pod| &pod.spec).chain(snapshot.daemons.iter().map(|daemon| &daemon.spec));
    let selectors = specs.flat_map(|spec| {
        let preferred = spec.preferred_affinity.iter().chain(&spec.preferred_anti_affinity).map(|soft| &soft.term);
        let terms = spec.affinity.iter().chain(&spec.anti_affinity).chain(preferred);
        terms.map(|term| &term.selector).chain(spec.spreads.iter().map(|spread| &spread.selector))
    });
    selectors.flatten().flat_map(|selector| &selector.0).map(|requirement| &requirement.key).collect()
}
