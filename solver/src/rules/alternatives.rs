//! The other instance types that each new node of a plan could launch as.

use ahash::AHashSet;
use podpack_encoder::{Mask, Problem, SharedMask, Table, Target};
use podpack_model::{Deadline, Price, Settings, Text, keys};
use rayon::prelude::*;

use super::quotas::Quotas;
use super::replay::Valid;
use super::substitutes::Substitutes;
use crate::cost;
use crate::draft::Draft;
use crate::overtime::{NODES_IN_OVERTIME, Overtime};
use crate::reliance::Reliance;

/// With the node's own, as many types as a cloud's launch request takes.
const MOST_ALTERNATIVES: usize = 59;
/// Karpenter replaces a spot node only with a choice of this many types: with fewer, EC2 often has none to spare.
const LEAST_SPOT_TYPES: usize = 15;

/// For each new node, cheapest first. Any one node can launch as any of its list without breaking a rule or a limit.
pub(crate) fn alternatives(problem: &Problem, valid: &Valid, deadline: &Deadline) -> Vec<Vec<Text>> {
    let listed = alternatives_up_to(problem, &valid.draft, &valid.loads, deadline, |_| Price(i64::MAX));
    listed.iter().map(|offerings| type_names(problem, offerings)).collect()
}

pub(crate) fn type_names(problem: &Problem, offerings: &[Target]) -> Vec<Text> {
    offerings.iter().map(|&offering| problem.offerings.instance_type(offering).name.clone()).collect()
}

/// The alternatives as offerings. Only those that `minValues` needs cost more than their node's `ceiling`.
pub(crate) fn alternatives_up_to(
    problem: &Problem,
    draft: &Draft,
    loads: &Table,
    deadline: &Deadline,
    ceiling: impl Fn(usize) -> Price + Sync,
) -> Vec<Vec<Target>> {
    let existing = problem.snapshot.nodes.len();
    let mut classes_on = vec![Vec::new(); draft.launches.len()];
    for step in &draft.steps {
        if let Some(classes) = (step.node as usize).checked_sub(existing).map(|new| &mut classes_on[new]) {
            classes.extend((classes.last() != Some(&step.class)).then_some(step.class));
        }
    }
    let (quotas, overtime) = (Quotas::after(problem, &draft.launches), Overtime::new(deadline, NODES_IN_OVERTIME));
    let reliance = Reliance::of(problem, &draft.launches);
    let of_node = |substitutes: &mut Substitutes, new: usize| {
        let (offering, wanted) = (draft.launches[new], if overtime.allows(1) { MOST_ALTERNATIVES } else { 0 });
        if wanted == 0 && !Substitutes::has_min_values(problem, offering) {
            return Vec::new();
        }
        let mut possible = substitutes.of_empty_node(offering);
        problem.fit.narrow(&mut possible, loads.row(existing + new));
        let mut preferred: Vec<&SharedMask> = Vec::new();
        for &class in &classes_on[new] {
            Substitutes::keep_for_class(problem, &mut possible, class, offering);
            for preference in &problem.classes[class as usize].preferences {
                if preference.targets.has(offering) && !preferred.contains(&&preference.targets) {
                    preferred.push(&preference.targets);
                }
            }
        }
        let affordable = possible.ones().filter(|&substitute| quotas.afford_instead(problem, offering, substitute));
        // `minValues` outranks the cap on a spot market's share, which the replay keeps no room under.
        let within_limits = possible.ones().filter(|&other| quotas.within_limits_instead(problem, offering, other));
        choose(
            problem,
            offering,
            affordable.clone(),
            affordable.chain(within_limits),
            |substitute| {
                preferred.iter().all(|targets| targets.has(substitute))
                    && reliance.as_ref().is_none_or(|reliance| reliance.is_kept_by(new, substitute))
            },
            wanted,
            ceiling(new),
        )
    };
    (0..draft.launches.len()).into_par_iter().with_min_len(32).map_init(|| Substitutes::new(problem), of_node).collect()
}

/// The `wanted` cheapest types that keep the pods' preferences, the node's cover and the price caps, and any others that
/// `minValues` needs.
fn choose(
    problem: &Problem,
    offering: Target,
    substitutes: impl Iterator<Item = Target>,
    for_min_values: impl Iterator<Item = Target> + Clone,
    is_as_good: impl Fn(Target) -> bool,
    wanted: usize,
    ceiling: Price,
) -> Vec<Target> {
    let offerings = &problem.offerings;
    let mut listed = Mask::none(offerings.catalogs[offerings.list[offering].pool as usize].catalog.types.len());
    let is_new_type = |substitute: &Target| {
        let instance_type = offerings.list[*substitute].instance_type as usize;
        let is_new = !listed.has(instance_type);
        listed.insert(instance_type);
        is_new
    };
    let preferred = std::iter::once(offering).chain(substitutes.filter(|&substitute| is_as_good(substitute)));
    let (cap, cap_for_choice) = price_caps(problem, offering);
    let is_within_caps = |&(rank, substitute): &(usize, Target)| {
        rank == 0
            || cost::of_offering(problem, substitute)
                <= ceiling.min(if rank < LEAST_SPOT_TYPES { cap_for_choice } else { cap })
    };
    let cheapest = preferred.filter(is_new_type).take(wanted + 1).enumerate().take_while(is_within_caps);
    let mut chosen: Vec<Target> = cheapest.map(|(_, substitute)| substitute).collect();
    // Where `minValues` is only a best effort, it outranks the cap on the price ratio but not the ceiling.
    let is_strict = Substitutes::has_min_values(problem, offering);
    let (pool, type_of) =
        (offerings.list[offering].pool as usize, |at: Target| offerings.list[at].instance_type as usize);
    for requirement in &problem.snapshot.pools[pool].requirements {
        let Some(needed) = requirement.min_values else { continue };
        let values = offerings.catalogs[pool].type_values(&requirement.key);
        let mut seen: AHashSet<u32> =
            chosen.iter().flat_map(|&substitute| values.of(type_of(substitute))).copied().collect();
        for substitute in
            for_min_values.clone().filter(|&substitute| is_strict || cost::of_offering(problem, substitute) <= ceiling)
        {
            let before = seen.len();
            if before >= needed as usize {
                break;
            }
            seen.extend(values.of(type_of(substitute)));
            chosen.extend((seen.len() > before).then_some(substitute));
        }
    }
    chosen.remove(0);
    chosen.sort_unstable();
    chosen
}

/// The most that an alternative may cost, and the most that it may cost while a spot node has too little choice.
fn price_caps(problem: &Problem, offering: Target) -> (Price, Price) {
    let offerings = &problem.offerings;
    let ratio = problem.settings.max_price_ratio.unwrap_or(Settings::DEFAULT_PRICE_RATIO).max(1.0);
    let cap = Price::from_dollars(cost::of_offering(problem, offering).dollars() * ratio);
    if *offerings.listed(offering).capacity_type != *keys::SPOT {
        return (cap, cap);
    }
    // Past what the planned type costs on demand, more choice is not worth having.
    let on_demand =
        offerings.instance_type(offering).offerings.iter().filter(|it| *it.capacity_type == *keys::ON_DEMAND);
    (cap, on_demand.map(|it| it.ranking_price()).min().unwrap_or(Price(i64::MAX)).max(cap))
}
