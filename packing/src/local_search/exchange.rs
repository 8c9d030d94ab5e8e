//! Proposes which bins to swap for which, among the swaps that leave enough room in total.

use fastrand::Rng;
use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::state::State;
use crate::construct::ItemValues;
use crate::problem::{Load, MOST_AXES, Packing};
use crate::simd::set_lanes;
use crate::stop::Stop;
use crate::tuning::{EXCHANGE_SIZES, MOST_GROUPS, WORTHWHILE_VALUE};

type Totals = [i64; MOST_AXES];

/// What a search may do with each quota.
#[derive(Clone)]
pub struct Allowances {
    /// What it may use beyond what its own bins give back.
    pub spare: Vec<i64>,
    /// The quotas that must stay used up, or items in lower tiers would break the order of tiers.
    pub saturated: Vec<bool>,
}

impl Allowances {
    /// Whether other bins may leave this much of each quota, where those at hand leave what is spare.
    pub fn permit(&self, left: &[i64]) -> bool {
        let mut quotas = left.iter().zip(&self.spare).zip(&self.saturated);
        quotas.all(|((&left, &spare), &saturated)| left >= spare.min(0) && (!saturated || left <= spare))
    }
}

/// Bins to close, by slot, and bin types to open in their place.
pub struct Exchange {
    pub closing: SmallVec<[usize; 3]>,
    closed_types: SmallVec<[usize; 3]>,
    pub opening: SmallVec<[usize; 3]>,
}

pub struct Exchanges<'a> {
    packing: &'a Packing<'a>,
    /// For each bin type, a bit for each group whose items it accepts.
    serves: Vec<u32>,
    /// For each group, the room of its bins less the load of the items that can go nowhere else.
    slack: Vec<Totals>,
    /// The bin types that are good value for some of the items.
    worthwhile: Vec<usize>,
    /// For each bin type for sale, the most of each resource that it or a cheaper one has.
    most_room: Vec<Load>,
}

impl Exchange {
    fn changes(&self) -> impl Iterator<Item = (usize, i64)> {
        self.closed_types
            .iter()
            .map(|&bin_type| (bin_type, -1))
            .chain(self.opening.iter().map(|&bin_type| (bin_type, 1)))
    }
}

fn add(totals: &mut Totals, load: &Load, times: i64) {
    totals.iter_mut().zip(&load.0).for_each(|(total, amount)| *total += i64::from(*amount) * times);
}

impl<'a> Exchanges<'a> {
    pub fn new(packing: &'a Packing<'a>, state: &State, stop: Stop) -> Self {
        let catalog = packing.catalog;
        let mut copies = std::collections::BTreeMap::<u32, u32>::new();
        packing.items.iter().for_each(|item| *copies.entry(item.class).or_default() += item.count);
        let mut classes: Vec<u32> = copies.keys().copied().collect();
        classes.sort_by_key(|class| std::cmp::Reverse(copies[class]));
        let relevant: Vec<usize> = (0..catalog.for_sale).chain(state.slots.iter().map(|slot| slot.bin_type)).collect();
        let set_of = |has: &dyn Fn(usize) -> bool| {
            let mut set = FixedBitSet::with_capacity(relevant.len());
            set.extend((0..relevant.len()).filter(|&at| has(at)));
            set
        };
        // A group is the bin types that accept one of the largest classes. The first is all of them.
        let reach = |class: u32| set_of(&|at| catalog.types[relevant[at]].accepts(class));
        let reaches: ahash::AHashMap<u32, FixedBitSet> = classes.iter().map(|&class| (class, reach(class))).collect();
        let mut groups = vec![set_of(&|_| true)];
        for class in &classes {
            if groups.len() < MOST_GROUPS && !groups.contains(&reaches[class]) {
                groups.push(reaches[class].clone());
            }
        }
        let mut serves = vec![0; catalog.types.len()];
        let mut slack = vec![Totals::default(); groups.len()];
        for (bit, (group, slack)) in groups.iter().zip(&mut slack).enumerate() {
            group.ones().for_each(|at| serves[relevant[at]] |= 1 << bit);
            for slot in state.slots.iter().filter(|slot| serves[slot.bin_type] >> bit & 1 == 1) {
                add(slack, &catalog.types[slot.bin_type].room, 1);
            }
            for item in packing.items.iter().filter(|item| reaches[&item.class].is_subset(group)) {
                add(slack, &item.load, -i64::from(item.count));
            }
        }
        let for_sale: Vec<usize> = (0..catalog.for_sale).collect();
        let values = ItemValues::estimate(packing, &for_sale, stop);
        let is_good = |&bin_type: &usize| {
            catalog.types[bin_type].room.dot(&values.of_resource[bin_type])
                >= catalog.types[bin_type].price * WORTHWHILE_VALUE
        };
        let worthwhile = for_sale.into_iter().filter(is_good).collect();
        let most_room = catalog.types[..catalog.for_sale].iter().scan(Load::ZERO, |most, bin_type| {
            *most = Load(std::array::from_fn(|axis| most.0[axis].max(bin_type.room.0[axis])));
            Some(*most)
        });
        Self { packing, serves, slack, worthwhile, most_room: most_room.collect() }
    }

    /// One try at an exchange that adds less than `may_add` to the cost.
    pub fn propose(&self, state: &State, allowances: &Allowances, may_add: f64, rng: &mut Rng) -> Option<Exchange> {
        let (catalog, types) = (self.packing.catalog, &self.packing.catalog.types);
        let mut exchange = self.choose_closing(state, rng)?;
        let mut budget = may_add + exchange.closed_types.iter().map(|&bin_type| types[bin_type].price).sum::<f64>();
        // New bins are mostly sought among those that some displaced item accepts.
        let sample = |rng: &mut Rng| {
            let entries = &state.slots[exchange.closing[rng.usize(..exchange.closing.len())]].entries[1..];
            rng.choice(entries).filter(|_| rng.u8(..8) > 0).map(|entry| self.packing.items[entry.0 as usize].class)
        };
        let wanted = [sample(rng), sample(rng), sample(rng)];
        let suits = |bin_type: usize, class: Option<u32>| class.is_none_or(|class| types[bin_type].accepts(class));
        for &class in &wanted[1..EXCHANGE_SIZES[rng.usize(..EXCHANGE_SIZES.len())]] {
            let affordable =
                &self.worthwhile[..self.worthwhile.partition_point(|&bin_type| types[bin_type].price < budget)];
            let mut draw = || match rng.bool() {
                true => rng.choice(affordable).copied(),
                false => {
                    rng.choice(&state.slots).map(|slot| slot.bin_type).filter(|&bin_type| bin_type < catalog.for_sale)
                }
            };
            let bin_type = (0..8)
                .filter_map(|_| draw())
                .find(|&bin_type| types[bin_type].price < budget && suits(bin_type, class))?;
            budget -= types[bin_type].price;
            exchange.opening.push(bin_type);
        }
        let (needed, groups) = self.shortfall(&exchange, rng)?;
        if groups != 0 {
            let first = self.most_room.partition_point(|most| !needed.fits(most));
            let mut affordable = (first..catalog.for_sale).take_while(|&bin_type| types[bin_type].price < budget);
            let covers = |&bin_type: &usize| {
                self.serves[bin_type] & groups == groups
                    && needed.fits(&types[bin_type].room)
                    && suits(bin_type, wanted[0])
                    && self.is_allowed(exchange.changes().chain([(bin_type, 1)]), allowances)
            };
            let last = affordable.find(covers)?;
            exchange.opening.push(last);
        }
        exchange.opening.sort_unstable();
        exchange.closed_types.sort_unstable();
        let is_sound = budget > 0.0 && exchange.opening != exchange.closed_types;
        (is_sound && self.is_allowed(exchange.changes(), allowances)).then_some(exchange)
    }

    fn choose_closing(&self, state: &State, rng: &mut Rng) -> Option<Exchange> {
        let mut exchange =
            Exchange { closing: SmallVec::new(), closed_types: SmallVec::new(), opening: SmallVec::new() };
        let (wanted, alike) = (EXCHANGE_SIZES[rng.usize(..EXCHANGE_SIZES.len())], rng.u8(..4) > 0);
        for _ in 0..24 {
            let at = rng.usize(..state.slots.len());
            let slot = &state.slots[at];
            let is_alike = |&first: &usize| !alike || self.serves[first] == self.serves[slot.bin_type];
            if slot.open
                && slot.bin_type < self.packing.catalog.for_sale
                && !exchange.closing.contains(&at)
                && exchange.closed_types.first().is_none_or(is_alike)
            {
                exchange.closing.push(at);
                exchange.closed_types.push(slot.bin_type);
            }
            if exchange.closing.len() == wanted {
                break;
            }
        }
        (!exchange.closing.is_empty()).then_some(exchange)
    }

    /// The room that one more bin must bring, and the groups that it must serve. Perfect packings are rare, so a
    /// random share of the present slack is kept back.
    fn shortfall(&self, exchange: &Exchange, rng: &mut Rng) -> Option<(Load, u32)> {
        let catalog = self.packing.catalog;
        let mut spent = [0.0; MOST_AXES];
        spent[..catalog.axes].fill_with(|| rng.f32().powi(2));
        let changes: SmallVec<[_; 6]> =
            exchange.changes().map(|(at, change)| (self.serves[at], &catalog.types[at].room, change)).collect();
        let touched = changes.iter().fold(0, |groups, change| groups | change.0);
        let (mut needed, mut groups) = (Load::ZERO, 0);
        for bit in set_lanes(touched) {
            for (axis, (&slack, spent)) in self.slack[bit][..catalog.axes].iter().zip(spent).enumerate() {
                let lost = |&(serves, room, change): &(u32, &Load, i64)| {
                    -change * i64::from(serves >> bit & 1) * i64::from(room.0[axis])
                };
                let lacking: i64 = changes.iter().map(lost).sum();
                // Nothing is short however much slack is kept back, and rounding that is slow.
                if lacking <= slack.min(0) {
                    continue;
                }
                let short = lacking - (slack as f32 * spent).ceil().min(slack as f32) as i64;
                if short > 0 {
                    needed.0[axis] = needed.0[axis].max(short.try_into().ok()?);
                    groups |= 1 << bit;
                }
            }
        }
        Some((needed, groups))
    }

    fn is_allowed(&self, changes: impl Iterator<Item = (usize, i64)>, allowances: &Allowances) -> bool {
        let mut used = SmallVec::<[(usize, i64); 4]>::new();
        for (bin_type, change) in changes {
            for &(quota, taken) in &self.packing.catalog.types[bin_type].charges {
                match used.iter_mut().find(|entry| entry.0 == quota as usize) {
                    Some(entry) => entry.1 += taken * change,
                    None => used.push((quota as usize, taken * change)),
                }
            }
        }
        used.iter()
            .all(|&(quota, more)| more <= allowances.spare[quota].max(0) && (more >= 0 || !allowances.saturated[quota]))
    }

    /// Returns the change in cost.
    pub fn commit(&mut self, exchange: &Exchange, allowances: &mut Allowances) -> f64 {
        let apply = |(at, change): (usize, i64)| {
            let bin_type = &self.packing.catalog.types[at];
            bin_type.charge(&mut allowances.spare, change);
            let served = self.slack.iter_mut().enumerate().filter(|(bit, _)| self.serves[at] >> bit & 1 == 1);
            served.for_each(|(_, slack)| add(slack, &bin_type.room, change));
            bin_type.price * change as f64
        };
        exchange.changes().map(apply).sum()
    }
}
