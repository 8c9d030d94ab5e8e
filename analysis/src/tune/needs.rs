//! What a narrowed pool must still offer each pod that it could serve before.

use std::collections::BTreeMap;

use ahash::AHashSet;
use podpack_encoder::{Mask, Problem, Target};
use podpack_model::{Text, keys};

/// Karpenter replaces a spot node with a cheaper one only if it has this many types to choose from.
const SPOT_TYPES: usize = 15;
const TYPES: usize = 5;
const FAMILIES: usize = 2;
/// In each zone and capacity type, so that neither one sold-out type nor one lost zone leaves a pod without a node.
const TYPES_IN_A_MARKET: usize = 2;

/// Masks are of the types of the pool's catalog.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Need {
    /// At least so many of these types.
    Types(Mask, usize),
    /// A type from each of at least so many of these groups.
    Groups(Vec<Mask>, usize),
}

impl Need {
    /// How many types or groups are still missing.
    pub fn shortfall(&self, kept: &Mask) -> usize {
        match self {
            Self::Types(types, least) => least.saturating_sub(types.intersection(kept).count()),
            Self::Groups(groups, least) => least.saturating_sub(groups.iter().filter(|it| it.intersects(kept)).count()),
        }
    }
}

/// None asks for more than the pool has now. `family_of` is by type of the catalog.
pub(super) fn needs(problem: &Problem, pool: usize, family_of: &[usize]) -> Vec<Need> {
    let (offerings, of_pool) = (&problem.offerings, &problem.of_pool[pool]);
    let (described, size) = (&problem.snapshot.pools[pool], family_of.len());
    let type_of = |target: Target| offerings.list[target].instance_type as usize;
    let at_least = |types: Mask, least: usize| Need::Types(types.clone(), least.min(types.count()));
    let from_groups = |groups: Vec<Mask>, least: usize| Need::Groups(groups.clone(), least.min(groups.len()));

    // What is paid for already stays.
    let reserved = of_pool.ones().filter(|&target| offerings.listed(target).reservation_id.is_some());
    let mut needs = vec![at_least(Mask::of(size, reserved.map(type_of)), usize::MAX)];
    for usable in usable_offerings(problem, pool) {
        let types = Mask::of(size, usable.ones().map(type_of));
        let spot = usable.ones().filter(|&target| &*offerings.listed(target).capacity_type == keys::SPOT);
        needs.push(at_least(Mask::of(size, spot.map(type_of)), SPOT_TYPES));
        let markets = grouped(size, usable.ones().map(|target| (offerings.list[target].family, type_of(target))));
        needs.extend(markets.into_iter().map(|types| at_least(types, TYPES_IN_A_MARKET)));
        needs.push(from_groups(grouped(size, types.ones().map(|at| (family_of[at], at))), FAMILIES));
        for (rule, least) in described.requirements.iter().filter_map(|rule| Some((rule, rule.min_values?))) {
            let values = |at: usize| -> Vec<(&Text, usize)> {
                let instance_type = &described.catalog.types[at];
                let name = std::slice::from_ref(&instance_type.name);
                let values = if &*rule.key == keys::INSTANCE_TYPE { name } else { instance_type.label(&rule.key) };
                values.iter().map(|value| (value, at)).collect()
            };
            needs.push(from_groups(grouped(size, types.ones().flat_map(values)), least as usize));
        }
        needs.push(at_least(types, TYPES));
    }
    let mut seen = AHashSet::new();
    let is_first: Vec<bool> = needs.iter().map(|need| seen.insert(need)).collect();
    needs.into_iter().zip(is_first).filter_map(|(need, is_first)| is_first.then_some(need)).collect()
}

/// For each class, the pool's offerings that hold one of its pods, and those among them that it prefers.
fn usable_offerings(problem: &Problem, pool: usize) -> Vec<Mask> {
    let (mut seen, mut all) = (AHashSet::new(), Vec::new());
    for class in problem.classes.iter().filter(|class| class.may_use_pool(pool)) {
        let usable = class.allowed.intersection(&class.fits).intersection(&problem.of_pool[pool]);
        let preferred = class.preferences.iter().map(|preference| usable.intersection(&preference.targets));
        let masks = preferred.chain([usable.clone()]);
        all.extend(masks.filter(|mask| !mask.is_empty() && seen.insert(mask.clone())));
    }
    all
}

/// The types that have each key.
fn grouped<K: Ord>(size: usize, keyed: impl Iterator<Item = (K, usize)>) -> Vec<Mask> {
    let mut groups = BTreeMap::new();
    keyed.for_each(|(key, at)| groups.entry(key).or_insert_with(|| Mask::none(size)).insert(at));
    groups.into_values().collect()
}
