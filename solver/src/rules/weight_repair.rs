//! Moves the pods of weight violations to new nodes of heavier pools, where that loses no pod and no preference.

use podpack_encoder::{CPU, Problem};

use super::complete;
use super::quotas::Quotas;
use super::replay::{Valid, replay};
use super::substitutes::Substitutes;
use super::weights::{HeavierOfferings, WeightViolations};
use crate::draft::{Draft, NodeId, Step};
use crate::tuning::weight_repair_tries;

/// Returns the draft once the weights hold or no move helps, with the violations that are left.
pub(crate) fn repair_weights(problem: &Problem, mut valid: Valid, allowed_cpu: i64) -> (Valid, WeightViolations) {
    // Moving pods off a pool of middle weight frees its limit, which makes violations of pods on lighter pools.
    let mut rounds = 2 * problem.snapshot.pools.len() + 2;
    loop {
        let violations = WeightViolations::find(problem, &valid);
        if violations.within(allowed_cpu) || rounds == 0 {
            return (valid, violations);
        }
        let moved =
            |share| replay(problem, moved(problem, &valid, &violations, &violations.needless, allowed_cpu, share));
        match [true, false].into_iter().map(moved).find(|moved| loses_nothing(problem, moved, &valid)) {
            Some(moved) => valid = moved,
            None => return empty_needless_nodes(problem, valid, violations),
        }
        rounds -= 1;
    }
}

/// For when some pod cannot move, since others rely on its place. Empties ever fewer nodes at once, and finds other
/// places for the pods that this displaces.
fn empty_needless_nodes(
    problem: &Problem,
    mut valid: Valid,
    mut violations: WeightViolations,
) -> (Valid, WeightViolations) {
    let (mut stuck, mut at_once) = (0, usize::MAX);
    for _ in 0..weight_repair_tries(valid.draft.steps.len()) {
        let Some(nodes) = violations.needless.get(stuck..).and_then(|rest| rest.chunks(at_once).next()) else { break };
        let improved = |share| {
            let moved = complete(problem, moved(problem, &valid, &violations, nodes, i64::MAX, share));
            let left = loses_nothing(problem, &moved, &valid).then(|| WeightViolations::find(problem, &moved))?;
            (left.needless.len() < violations.needless.len()).then_some((moved, left))
        };
        match improved(true).or_else(|| improved(false)) {
            Some(better) => (valid, violations) = better,
            None if nodes.len() > 1 => at_once = nodes.len() / 2,
            None => stuck += 1,
        }
    }
    (valid, violations)
}

fn loses_nothing(problem: &Problem, after: &Valid, before: &Valid) -> bool {
    let mut unplaced = after.draft.unplaced(problem).into_iter().zip(before.draft.unplaced(problem));
    after.given_up.len() <= before.given_up.len() && unplaced.all(|(after, before)| after <= before)
}

/// Moves the pods of the `emptied` nodes, and other violations until they are within `allowed_cpu`. With `share`, pods
/// that leave the same node stay together while they fit, which keeps their affinity.
fn moved(
    problem: &Problem,
    valid: &Valid,
    violations: &WeightViolations,
    emptied: &[NodeId],
    allowed_cpu: i64,
    share: bool,
) -> Draft {
    let mut draft = valid.draft.clone();
    let mut quotas = Quotas::after(problem, &draft.launches);
    let (at_start, mut substitutes) = (quotas.clone(), Substitutes::new(problem));
    let mut excess = violations.cpu - allowed_cpu;
    let mut leaving: Vec<&(usize, HeavierOfferings)> = violations.steps.iter().collect();
    let is_emptied = |node| emptied.binary_search(&node).is_ok();
    leaving.sort_by_key(|(step, _)| (!is_emptied(draft.steps[*step].node), draft.steps[*step].node));
    let mut shared: Option<(NodeId, HeavierOfferings, Vec<i64>)> = None;
    for (step, offerings) in leaving {
        let Step { class, node: from } = draft.steps[*step];
        if excess <= 0 && !is_emptied(from) {
            break;
        }
        let mut offerings = offerings.clone();
        let mut stay = offerings.clone();
        Substitutes::keep_for_class(problem, &mut stay.allowed, class, draft.target(problem, from));
        if stay.cheapest(&mut substitutes, &at_start).is_some() {
            offerings = stay;
        }
        let mut load = problem.requests_of(class).to_vec();
        let mut joined = None;
        if let Some((_, mut both, mut sum)) = shared.take().filter(|(with, ..)| share && *with == from) {
            let last = draft.launches.len() - 1;
            sum.iter_mut().zip(&load).for_each(|(sum, amount)| *sum += amount);
            both.allowed.and(&offerings.allowed);
            both.preferred.and(&offerings.preferred);
            problem.fit.narrow(&mut both.allowed, &sum);
            quotas.charge(problem, draft.launches[last], -1);
            joined = both.cheapest(&mut substitutes, &quotas);
            draft.launches[last] = joined.unwrap_or(draft.launches[last]);
            quotas.charge(problem, draft.launches[last], 1);
            if joined.is_some() {
                (offerings, load) = (both, sum);
            }
        }
        if joined.is_none() {
            let Some(offering) = offerings.cheapest(&mut substitutes, &quotas) else {
                continue;
            };
            quotas.charge(problem, offering, 1);
            draft.launches.push(offering);
        }
        draft.steps[*step].node = (problem.snapshot.nodes.len() + draft.launches.len() - 1) as NodeId;
        excess -= problem.requests_of(class)[CPU];
        shared = Some((from, offerings, load));
    }
    draft
}
