//! The packing that a lower bound is proven on: true requests, zones free, and only what the rules imply for any one
//! node, in any order of binding.

use std::collections::BTreeMap;

use ahash::{AHashMap, AHashSet};
use podpack_encoder::{Layout, Mask, MaskInterner, Problem, SharedMask, TallyId, Target, Test};
use podpack_model::Price;
use podpack_packing::{BinType, Catalog, Item, Limit, Membership, Packing, Subset};

use super::catalog::{CatalogOptions, survey};
use super::domain_rows::{DomainCap, domain_caps};
use super::groups::PodGroup;
use super::scale::Scale;
use crate::clock::Clock;
use crate::cost;
use crate::tuning::most_groups_with_all_limits;

pub(crate) struct Relaxation {
    catalog: Catalog,
    items: Vec<Item>,
    limits: Vec<Limit>,
}

impl Relaxation {
    /// `confine` may hold a group to fewer targets. If the clock is up on return, it lacks offerings and is no relaxation.
    pub fn new(
        problem: &Problem,
        groups: &[PodGroup],
        options: CatalogOptions,
        clock: Clock,
        confine: impl FnMut(&PodGroup, SharedMask) -> SharedMask,
    ) -> Self {
        let mut relaxation = Self::build(problem, groups, None, options, clock, confine);
        relaxation.add_host_caps(problem, groups);
        if groups.len() <= most_groups_with_all_limits(options.scarce) {
            relaxation.add_conflicts(problem, groups);
            for DomainCap { tally, groups, most } in domain_caps(problem, groups) {
                relaxation.add_cap(tally, most, groups, 0);
            }
        }
        relaxation
    }

    /// A larger one, in which no offering stands for one in another domain of these layouts.
    pub(super) fn keeping_domains<'a>(
        problem: &Problem,
        groups: &[PodGroup],
        layouts: impl Iterator<Item = &'a Layout>,
        options: CatalogOptions,
        clock: Clock,
        confine: impl FnMut(&PodGroup, SharedMask) -> SharedMask,
    ) -> Self {
        let (mut interner, mut domains) = (MaskInterner::default(), Vec::new());
        for layout in layouts {
            let uncounted = interner.without(&Mask::all(problem.targets()), &layout.counted);
            for domain in layout.domains.iter().map(|domain| interner.intern(Mask::clone(domain))).chain([uncounted]) {
                domains.extend((!domains.contains(&domain)).then_some(domain));
            }
        }
        let mut relaxation = Self::build(problem, groups, Some(domains), options, clock, confine);
        relaxation.add_host_caps(problem, groups);
        relaxation.add_conflicts(problem, groups);
        relaxation
    }

    /// For a repack: each existing node that has a price is a bin type that can be bought. There are no limits, which
    /// running pods need not keep.
    pub fn with_nodes_for_sale(
        problem: &Problem,
        groups: &[PodGroup],
        options: CatalogOptions,
        clock: Clock,
        price_of: impl Fn(Target) -> Option<f64>,
    ) -> Self {
        let mut relaxation = Self::build(problem, groups, None, options, clock, |_, targets| targets);
        let catalog = &mut relaxation.catalog;
        let mut free = catalog.types.split_off(catalog.for_sale);
        let mut seen = AHashSet::new();
        for bin_type in free.extract_if(.., |bin_type| price_of(bin_type.id).is_some()) {
            let price = price_of(bin_type.id).unwrap_or_default();
            if seen.insert((price.to_bits(), bin_type.room.0, bin_type.accepted.clone())) {
                catalog.types.push(BinType { price, ..bin_type });
            }
        }
        catalog.types.sort_by(|a, b| a.price.total_cmp(&b.price));
        catalog.types.iter_mut().for_each(|bin_type| bin_type.tier = 0);
        catalog.for_sale = catalog.types.len();
        catalog.types.append(&mut free);
        relaxation
    }

    /// Without limits.
    fn build(
        problem: &Problem,
        groups: &[PodGroup],
        domains: Option<Vec<SharedMask>>,
        options: CatalogOptions,
        clock: Clock,
        mut confine: impl FnMut(&PodGroup, SharedMask) -> SharedMask,
    ) -> Self {
        let scale = Scale::new(problem, groups.iter().map(|it| (problem.requests_of(it.class), it.count)), true);
        let (mut interner, mut numbers, mut masks) = (MaskInterner::default(), AHashMap::new(), Vec::new());
        let mut items = Vec::new();
        for group in groups {
            let allowed = problem.classes[group.class as usize].allowed.clone();
            let targets = group.kept(problem).fold(allowed, |mask, kept| interner.and(&mask, &kept.targets));
            let mask = *numbers.entry(confine(group, targets)).or_insert_with_key(|targets| {
                let widened = interner.intern(if domains.is_some() {
                    Mask::clone(targets)
                } else {
                    across_zones(problem, targets)
                });
                masks.iter().position(|known: &SharedMask| *known == widened).unwrap_or_else(|| {
                    masks.push(widened);
                    masks.len() - 1
                })
            });
            items.push(Item {
                load: scale.requests(problem.requests_of(group.class)),
                count: group.count,
                class: mask as u32,
                memberships: Default::default(),
            });
        }
        // An offering is dominated only by one that is in all the same masks.
        masks.extend(domains.into_iter().flatten());
        let mut catalog = survey(problem, &masks, &scale, options, clock);
        if !options.scarce {
            catalog.types.iter_mut().for_each(|bin_type| bin_type.charges.clear());
        }
        Self { catalog, items, limits: Vec::new() }
    }

    /// Of the pods that both test a host's count and add to it, the last one bound sees all the others.
    fn add_host_caps(&mut self, problem: &Problem, groups: &[PodGroup]) {
        let mut capped = BTreeMap::<(TallyId, u32), Vec<usize>>::new();
        for (item, group) in groups.iter().enumerate() {
            for rule in group.rules(problem) {
                if let (Test::AtMost { count, .. }, None) = (&rule.test, problem.topology.layout_of(rule.tally))
                    && problem.topology.counts(rule.tally, group.class)
                {
                    capped.entry((rule.tally, count.saturating_add(1))).or_default().push(item);
                }
            }
        }
        for ((tally, cap), members) in capped {
            self.add_cap(tally, cap, members, (!problem.snapshot.nodes.is_empty()).into());
        }
    }

    /// No bin holds more than `cap` of these items together.
    fn add_cap(&mut self, counter: TallyId, cap: u32, mut members: Vec<usize>, most_initial: u32) {
        if cap <= i16::MAX as u32 {
            let membership = Membership { limit: self.limits.len() as u32, members: 1, owns: true };
            members.dedup();
            members.into_iter().for_each(|item| self.items[item].memberships.push(membership));
            self.limits.push(Limit { cap, counter, most_initial });
        }
    }

    /// Keeps pods apart that repel each other whichever is bound first.
    fn add_conflicts(&mut self, problem: &Problem, groups: &[PodGroup]) {
        let (topology, mut repelled) = (&problem.topology, BTreeMap::<TallyId, Vec<usize>>::new());
        for (item, group) in groups.iter().enumerate() {
            let apart = group.rules(problem).filter(|rule| rule.test == Test::AtMost { count: 0, mutual: true });
            let on_host = apart.map(|rule| rule.tally).filter(|&tally| topology.layout_of(tally).is_none());
            let against_others = on_host.filter(|&tally| !topology.counts(tally, group.class));
            against_others.for_each(|tally| repelled.entry(tally).or_default().push(item));
        }
        for (tally, owners) in repelled {
            let limit = self.limits.len() as u32;
            self.limits.push(Limit { cap: 0, counter: tally, most_initial: 1 });
            for (at, (item, group)) in self.items.iter_mut().zip(groups).enumerate() {
                let (owns, counts) = (owners.contains(&at), topology.counts(tally, group.class));
                item.memberships.extend((owns || counts).then_some(Membership { limit, members: counts.into(), owns }));
            }
        }
    }

    pub fn into_parts(self) -> (Catalog, Vec<Item>, Vec<Limit>) {
        (self.catalog, self.items, self.limits)
    }

    /// Only over the plans that take at least what is `used` of some quotas. Zero if the clock is up first.
    pub fn flow_bound(&self, used: impl IntoIterator<Item = (usize, i64)>, work: u64, clock: Clock) -> Price {
        let mut least_used = vec![0; self.catalog.quotas.len()];
        used.into_iter().for_each(|(quota, amount)| least_used[quota] = amount);
        self.bound(|packing| podpack_packing::flow_bound(packing, &least_used, work, clock.stop()))
    }

    pub fn column_bound(&self, proven: Price, work: u64, clock: Clock) -> Price {
        self.bound(|packing| podpack_packing::column_bound(packing, proven.dollars(), work, clock.stop()))
    }

    pub fn branching_bound(&self, goal: f64, work: u64, clock: Clock) -> Price {
        self.bound(|packing| podpack_packing::branching_bound(packing, goal, work, clock.stop()))
    }

    /// Its items are the groups.
    pub(super) fn packing(&self) -> Packing<'_> {
        Packing { catalog: &self.catalog, items: self.items.clone(), limits: self.limits.clone() }
    }

    fn bound(&self, method: impl FnOnce(&Packing) -> f64) -> Price {
        let packing = self.packing();
        cost::round_up(
            method(&Subset::whole(&packing).packing),
            self.catalog.types.iter().map(|bin_type| bin_type.price),
        )
    }
}

/// Adds each offering that differs from one in the mask only by zone, which lets a bin type stand for all its zones.
fn across_zones(problem: &Problem, mask: &Mask) -> Mask {
    let list = &problem.offerings.list;
    let key = |at: Target| (list[at].pool, list[at].instance_type, list[at].price);
    let (mut widened, mut end) = (mask.clone(), 0);
    for offering in mask.ones().take_while(|&target| target < list.len()) {
        if offering >= end {
            let is_twin = |&at: &Target| key(at) == key(offering);
            let start = offering - (0..offering).rev().take_while(is_twin).count();
            end = offering + (offering..list.len()).take_while(is_twin).count();
            let usable = (start..end).filter(|&other| problem.room.row(other).iter().all(|free| *free >= 0));
            usable.for_each(|other| widened.insert(other));
        }
    }
    widened
}
