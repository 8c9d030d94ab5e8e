//! Turns pins into items and limits, and packed bins back into a draft.

use std::collections::BTreeMap;

use ahash::AHashMap;
use podpack_encoder::{Mask, Problem, SharedMask, Table, TallyId, Test};
use podpack_packing::{Bin, Catalog, Item, Limit, Membership, Packing};

use super::catalog::{CatalogOptions, bin_type_of, survey};
use super::pins::Pins;
use super::scale::Scale;
use crate::clock::Clock;
use crate::draft::{Draft, NodeId, Step};
use crate::tuning::MOST_STAGES;

/// One set of pins as items and limits.
pub(super) struct Lowering<'p> {
    problem: &'p Problem,
    pins: Pins,
    item_of: Vec<u32>,
    /// The targets of each item class.
    masks: Vec<SharedMask>,
    scale: Scale,
    items: Vec<Item>,
    limits: Vec<Limit>,
}

impl<'p> Lowering<'p> {
    pub fn new(problem: &'p Problem, mut pins: Pins) -> Self {
        let width = problem.dimensions.count();
        let mut requests = Table::zeroed(0, width);
        let (mut items, mut targets) = (Vec::<Item>::new(), Vec::<SharedMask>::new());
        let mut item_of = Vec::with_capacity(pins.list.len());
        let mut bundles = AHashMap::new();
        let nothing = vec![0; width];
        for pin in &pins.list {
            let item = pin.bundle.map_or(items.len(), |bundle| *bundles.entry(bundle).or_insert(items.len()));
            let (count, copies) = if pin.bundle.is_some() { (1, i64::from(pin.count)) } else { (pin.count, 1) };
            if item == items.len() {
                items.push(Item { load: Default::default(), count, class: 0, memberships: Default::default() });
                requests.push(&nothing);
                targets.push(pin.targets.clone());
            } else {
                targets[item] = pins.masks.and(&targets[item], &pin.targets);
            }
            let sum = requests.row_mut(item);
            sum.iter_mut().zip(problem.requests_of(pin.class)).for_each(|(sum, amount)| *sum += amount * copies);
            // Counting a shared claim for each of its pods can only leave attachments unused.
            problem.classes[pin.class as usize].shared_claims.iter().for_each(|&(_, axis)| sum[axis] += 1);
            item_of.push(item as u32);
        }
        let scale =
            Scale::new(problem, items.iter().enumerate().map(|(at, item)| (requests.row(at), item.count)), false);
        items.iter_mut().enumerate().for_each(|(at, item)| item.load = scale.requests(requests.row(at)));
        let mut lowering = Self { problem, pins, item_of, masks: Vec::new(), scale, items, limits: Vec::new() };
        lowering.add_limits(&mut targets);
        lowering.number_masks(targets);
        lowering
    }

    fn number_masks(&mut self, targets: Vec<SharedMask>) {
        let mut known = AHashMap::new();
        self.masks.clear();
        for (item, targets) in self.items.iter_mut().zip(targets) {
            item.class = *known.entry(targets).or_insert_with_key(|targets| {
                self.masks.push(targets.clone());
                self.masks.len() as u32 - 1
            });
        }
    }

    fn add_limits(&mut self, targets: &mut [SharedMask]) {
        let (problem, topology) = (self.problem, &self.problem.topology);
        let mut owners = BTreeMap::<(TallyId, u32), Vec<(u32, usize)>>::new();
        let mut pins_of_class = vec![Vec::new(); problem.classes.len()];
        for (index, pin) in self.pins.list.iter().enumerate() {
            pins_of_class[pin.class as usize].push(index);
            for rule in pin.host_rules(problem) {
                if let Test::AtMost { count, mutual } = rule.test {
                    let cap = count.saturating_add(topology.counts(rule.tally, pin.class).into());
                    owners
                        .entry((rule.tally, cap))
                        .or_default()
                        .push((if mutual { u32::MAX } else { pin.last }, index));
                }
            }
        }
        let mut most_initial = vec![0; topology.tallies.len()];
        for (tally, count) in topology.host_counts.iter().flat_map(|counts| counts.iter()) {
            most_initial[tally as usize] = count.max(most_initial[tally as usize]);
        }
        // A host rule counts only the pods bound before its owner. So owners are sorted into stages, each with a limit
        // that counts the members up to the end of the stage.
        for ((tally, cap), mut owners) in owners {
            let classes = topology.tallies[tally as usize].members.iter();
            let members: Vec<usize> =
                classes.filter_map(|&class| pins_of_class.get(class as usize)).flatten().copied().collect();
            let cap = cap - self.avoid_daemons(tally, cap, &owners, targets);
            owners.sort_unstable();
            let owns = |pin: &usize| owners.iter().any(|owner| owner.1 == *pin);
            let symmetric = members.len() == owners.len() && members.iter().take(64).all(owns);
            for stage in owners.chunks(if symmetric { owners.len() } else { owners.len().div_ceil(MOST_STAGES) }) {
                let stage_end = stage[stage.len() - 1].0;
                let counted = || members.iter().copied().filter(|&pin| self.pins.list[pin].first <= stage_end);
                let limit = Limit { cap, counter: tally, most_initial: most_initial[tally as usize] };
                if counted().map(|pin| self.pins.list[pin].count).sum::<u32>() + limit.most_initial > cap {
                    let parts = counted().map(|pin| (pin, false)).chain(stage.iter().map(|owner| (owner.1, true)));
                    self.add_limit(limit, parts.collect());
                }
            }
        }
    }

    /// Keeps owners off offerings whose daemons alone break the rule. Returns the most that daemons count elsewhere.
    fn avoid_daemons(&mut self, tally: TallyId, cap: u32, owners: &[(u32, usize)], targets: &mut [SharedMask]) -> u32 {
        let (problem, topology) = (self.problem, &self.problem.topology);
        if !topology.daemons.iter().any(|(class, _)| topology.counts(tally, *class)) {
            return 0;
        }
        let allowed = cap - u32::from(owners.iter().any(|owner| topology.counts(tally, self.pins.list[owner.1].class)));
        let counts: Vec<u32> = (0..problem.targets()).map(|target| topology.daemons_counted(tally, target)).collect();
        let tolerable = self.pins.masks.intern(Mask::from_fn(counts.len(), |target| counts[target] <= allowed));
        for item in owners.iter().map(|owner| self.item_of[owner.1] as usize) {
            targets[item] = self.pins.masks.and(&targets[item], &tolerable);
        }
        counts.into_iter().filter(|count| *count <= allowed).max().unwrap_or(0)
    }

    /// `parts` lists each pin as a member (`false`) or an owner (`true`).
    fn add_limit(&mut self, limit: Limit, parts: Vec<(usize, bool)>) {
        let id = self.limits.len() as u32;
        self.limits.push(Limit { cap: limit.cap.min(i16::MAX as u32), ..limit });
        for (pin, owns) in parts {
            let memberships = &mut self.items[self.item_of[pin] as usize].memberships;
            if memberships.last().is_none_or(|membership| membership.limit != id) {
                memberships.push(Membership { limit: id, members: 0, owns: false });
            }
            let (last, pin) = (memberships.len() - 1, &self.pins.list[pin]);
            memberships[last].owns |= owns;
            let copies = if pin.bundle.is_some() { pin.count } else { 1 };
            // A bundle was valid in its own order, so it may fill a limit but never break it alone.
            let members = u32::from(memberships[last].members) + if owns { 0 } else { copies };
            memberships[last].members =
                members.min(if pin.bundle.is_some() && memberships[last].owns { limit.cap } else { members }) as u16;
        }
    }

    /// Keeps each item to pools at least as heavy as its floor.
    pub fn raise_weights(&mut self, floors: &[i32]) {
        let problem = self.problem;
        let mut at_least = AHashMap::new();
        let raise = |(item, &floor): (&Item, &i32)| {
            let heavy = |target| problem.node_of(target).is_some() || problem.weight_of(target) >= floor;
            let heavy =
                at_least.entry(floor).or_insert_with(|| SharedMask::new(Mask::from_fn(problem.targets(), heavy)));
            self.pins.masks.and(&self.masks[item.class as usize], heavy)
        };
        let targets = self.items.iter().zip(floors).map(raise).collect();
        self.number_masks(targets);
    }

    pub fn catalog(&self, options: CatalogOptions, clock: Clock) -> Catalog {
        survey(self.problem, &self.masks, &self.scale, options, clock)
    }

    pub fn packing<'m>(&self, catalog: &'m Catalog) -> Packing<'m> {
        Packing { catalog, items: self.items.clone(), limits: self.limits.clone() }
    }

    /// The nodes of the draft that the pins were taken from, less the pods that the packing's stricter view refuses.
    pub fn bins_of(&self, packing: &Packing, draft: &Draft) -> Vec<Bin> {
        let items = self.pins.order.iter().map(|&(pin, _)| self.item_of[pin as usize]);
        let mut places = Vec::from_iter(draft.steps.iter().map(|step| step.node).zip(items));
        places.sort_unstable();
        let bin = |on_node: &[(NodeId, u32)]| {
            let bin_type = bin_type_of(packing.catalog, draft.target(self.problem, on_node[0].0))?;
            let (mut free, mut contents) = (packing.catalog.types[bin_type].room, Vec::new());
            let mut counts = packing.initial_counts(bin_type);
            for (id, pods) in on_node.chunk_by(PartialEq::eq).map(|same| (same[0].1, same.len() as u32)) {
                let item = &packing.items[id as usize];
                // The pods of a bundle are its one copy.
                let count = pods
                    .min(item.count)
                    .min(item.load.times_in(&free, packing.catalog.axes))
                    .min(packing.allowance(id as usize, &counts));
                if count > 0 && packing.catalog.types[bin_type].accepts(item.class) {
                    free = free.plus(&item.load, -(count as i32));
                    item.count_in(&mut counts, count as i32);
                    contents.push((id, count));
                }
            }
            (!contents.is_empty()).then_some(Bin { bin_type: bin_type as u32, contents })
        };
        places.chunk_by(|a, b| a.0 == b.0).filter_map(bin).collect()
    }

    /// The number of steps in the draft of these bins.
    pub fn pods_in(&self, bins: &[Bin]) -> usize {
        let mut bundled = vec![0; self.items.len()];
        for (pin, &item) in self.pins.list.iter().zip(&self.item_of).filter(|(pin, _)| pin.bundle.is_some()) {
            bundled[item as usize] += pin.count;
        }
        let pods = |&(item, count): &(u32, u32)| (count * bundled[item as usize].max(1)) as usize;
        bins.iter().flat_map(|bin| &bin.contents).map(pods).sum()
    }

    pub fn draft(&self, catalog: &Catalog, bins: &[Bin]) -> Draft {
        let mut draft = Draft::default();
        let mut places: Vec<Vec<(NodeId, u32)>> = vec![Vec::new(); self.items.len()];
        for bin in bins {
            let target = catalog.type_of(bin).id;
            let node = self.problem.node_of(target).unwrap_or_else(|| {
                draft.launches.push(target);
                self.problem.snapshot.nodes.len() + draft.launches.len() - 1
            });
            bin.contents.iter().for_each(|&(item, count)| places[item as usize].push((node as NodeId, count)));
        }
        for &(pin, count) in &self.pins.order {
            let (places, pin) = (&mut places[self.item_of[pin as usize] as usize], &self.pins.list[pin as usize]);
            for _ in 0..count {
                let Some((node, free)) = places.last_mut() else { break };
                draft.steps.push(Step { class: pin.class, node: *node });
                *free -= u32::from(pin.bundle.is_none());
                places.pop_if(|(_, free)| *free == 0);
            }
        }
        debug_assert_eq!(draft.steps.len(), self.pods_in(bins));
        draft
    }
}
