//! One pass of the greedy over one tier: which bin type to fill next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::fill::{Filler, Merit};
use super::urgency::Urgency;
use super::values::ItemValues;
use crate::problem::{Bin, Item, MOST_AXES, Packing};
use crate::stop::Stop;
use crate::tuning::{
    ESTIMATE_KEPT, EXISTING_BIN_SQUARINGS, GREEDY_LEAST_WORK, GREEDY_WORK_AN_ITEM, LEAST_VALUE_FOR_ROOM, NEAR_ENOUGH,
    NEW_BIN_SQUARINGS, PRIORITY_EXPONENT,
};

/// Each bin, with the value that it holds a dollar.
pub type Purchases = Vec<(Bin, f64)>;

/// The value per dollar that a bin type gave when last filled, and the type. Positive floats sort as their bits do.
type Estimate = (u64, Reverse<usize>);

fn estimate(efficiency: f64, bin_type: usize) -> Estimate {
    (efficiency.to_bits(), Reverse(bin_type))
}

pub struct Pass<'a> {
    packing: &'a Packing<'a>,
    tier: &'a [usize],
    values: &'a ItemValues,
    pub filler: Filler<'a>,
    pub urgency: Urgency<'a>,
    pub quotas: Vec<i64>,
    /// The value of the items still to be packed, by class.
    value_left: Vec<f64>,
    pub bought: Purchases,
}

impl<'a> Pass<'a> {
    pub fn new(
        packing: &'a Packing<'a>,
        tier: &'a [usize],
        values: &'a ItemValues,
        left: Vec<u32>,
        quotas: &[i64],
    ) -> Self {
        let catalog = packing.catalog;
        let (mut accepted_by, mut value_left) = (vec![0.0; catalog.classes], vec![0.0; catalog.classes]);
        tier.iter()
            .flat_map(|&bin_type| catalog.types[bin_type].accepted.ones())
            .for_each(|class| accepted_by[class] += 1.0);
        for ((item, left), value) in packing.items.iter().zip(&left).zip(&values.of_item) {
            value_left[item.class as usize] += value * f64::from(*left);
        }
        // An item that few or only dear bins accept should get the room that it can use.
        let merit = |(item, (markup, value)): (&Item, (&f64, &f64))| {
            let choice = accepted_by[item.class as usize];
            let scarcity = if choice == 0.0 { 1e3 } else { tier.len() as f64 / choice };
            Merit { priority: (scarcity * markup.min(2.0).powi(PRIORITY_EXPONENT)) as f32, value: *value as f32 }
        };
        let urgency = Urgency::new(packing, &left, values, tier);
        let merits = packing.items.iter().zip(values.markup.iter().zip(&values.of_item)).map(merit);
        let filler = Filler::new(packing, left, merits.collect());
        Self { packing, tier, values, filler, urgency, quotas: quotas.to_vec(), value_left, bought: Vec::new() }
    }

    pub fn fill_existing(&mut self, existing: &[usize], stop: Stop) {
        let axes = self.packing.catalog.axes;
        let priced = || self.values.of_resource.iter().filter(|prices| prices.iter().any(|price| *price > 0.0));
        let mean = |axis: usize| priced().map(|prices| prices[axis]).sum::<f64>() / priced().count().max(1) as f64;
        let prices: [f64; MOST_AXES] = std::array::from_fn(|axis| if axis < axes { mean(axis) } else { 0.0 });
        // Room of an odd shape suits few items, so it chooses first.
        let demand = self.packing.demand(&self.filler.left);
        let oddness = |&bin_type: &usize| {
            let room = &self.packing.catalog.types[bin_type].room;
            let shares =
                (0..axes).filter(|&axis| prices[axis] > 0.0).map(|axis| f64::from(room.0[axis]) / demand[axis]);
            Reverse((room.dot(&prices) / shares.fold(f64::MAX, f64::min).max(1e-12)).max(0.0).to_bits())
        };
        let mut existing = existing.to_vec();
        existing.sort_by_cached_key(oddness);
        for bin_type in existing {
            if self.filler.is_done() || stop.is_due() {
                break;
            }
            let bin = Bin::empty(bin_type);
            self.filler.fill(&bin, &prices[..axes], std::iter::empty(), EXISTING_BIN_SQUARINGS);
            if !self.filler.contents.is_empty() {
                self.commit(Bin { bin_type: bin_type as u32, contents: self.filler.contents.clone() }, f64::MAX);
            }
        }
    }

    fn price(&self, bin_type: usize) -> f64 {
        self.packing.catalog.types[bin_type].price.max(1e-12)
    }

    pub fn run(&mut self, stop: Stop) {
        let (types, axes) = (&self.packing.catalog.types, self.packing.catalog.axes);
        let at_best = |bin_type: usize| {
            let worth =
                types[bin_type].room.dot(&self.values.of_resource[bin_type][..axes]) * self.values.most_correction;
            estimate((worth + self.urgency.most_premium(bin_type)) / self.price(bin_type), bin_type)
        };
        let mut estimates: BinaryHeap<Estimate> = self.tier.iter().map(|&bin_type| at_best(bin_type)).collect();
        let mut allowance = GREEDY_LEAST_WORK;
        while !self.filler.is_done() && !stop.is_due() {
            let Some((efficiency, contents)) = self.best_fill(&mut estimates, allowance) else { return };
            let Some(bin_type) = self.cheapest_holding(&contents) else { return };
            // Where much is left of everything in it, the same fill would win again.
            let copies = contents.iter().map(|&(item, count)| self.filler.left[item as usize] / count / 2).min();
            for _ in 0..copies.unwrap_or(1).max(1) {
                if types[bin_type].is_affordable(&self.quotas) {
                    allowance += GREEDY_WORK_AN_ITEM * contents.iter().map(|entry| entry.1 as usize).sum::<usize>();
                    self.commit(Bin { bin_type: bin_type as u32, contents: contents.clone() }, efficiency);
                }
            }
        }
    }

    /// Lazy greedy: a cached value per dollar is an upper bound, so few types need another fill. Once `allowance` is
    /// spent, it tries only two.
    fn best_fill(&mut self, estimates: &mut BinaryHeap<Estimate>, allowance: usize) -> Option<(f64, Vec<(u32, u32)>)> {
        let (packing, values) = (self.packing, self.values);
        let (mut best, mut tried) = (None::<(f64, Vec<(u32, u32)>)>, Vec::new());
        while let Some(&(cached, Reverse(bin_type))) = estimates.peek() {
            let to_beat = best.as_ref().map_or(0.0, |best| best.0 * NEAR_ENOUGH);
            if f64::from_bits(cached) < to_beat || tried.len() >= 2 && self.filler.work > allowance {
                break;
            }
            estimates.pop();
            let of_type = &packing.catalog.types[bin_type];
            if !of_type.is_affordable(&self.quotas) {
                continue;
            }
            let accepted: f64 = of_type.accepted.ones().map(|class| self.value_left[class].max(0.0)).sum();
            let ceiling = (accepted + self.urgency.most_premium(bin_type)) / self.price(bin_type);
            if ceiling * NEAR_ENOUGH < f64::from_bits(cached) {
                estimates.push(estimate(ceiling, bin_type));
                continue;
            }
            // An item that is far cheaper to pack elsewhere is no reason to buy this bin.
            let prices = &values.of_resource[bin_type][..packing.catalog.axes];
            let belongs = |&item: &u32| {
                values.of_item[item as usize] >= LEAST_VALUE_FOR_ROOM * packing.items[item as usize].load.dot(prices)
            };
            let empty = Bin::empty(bin_type);
            self.filler.fill(&empty, prices, self.urgency.first().filter(belongs), NEW_BIN_SQUARINGS);
            let contents = &self.filler.contents;
            if !contents.is_empty() {
                let worth = values.of_contents(contents) + self.urgency.premium(of_type.price, contents);
                let efficiency = worth / self.price(bin_type);
                // One poor fill is often chance, so an estimate falls only part of the way.
                tried.push(estimate(
                    efficiency + (f64::from_bits(cached) - efficiency).max(0.0) * ESTIMATE_KEPT,
                    bin_type,
                ));
                if best.as_ref().is_none_or(|best| efficiency > best.0) {
                    best = Some((efficiency, contents.clone()));
                }
            }
        }
        estimates.extend(tried);
        best
    }

    fn cheapest_holding(&self, contents: &[(u32, u32)]) -> Option<usize> {
        let load = self.packing.load_of(contents);
        self.tier.iter().copied().find(|&bin_type| {
            let bin_type = &self.packing.catalog.types[bin_type];
            load.fits(&bin_type.room)
                && contents.iter().all(|&(item, _)| bin_type.accepts(self.packing.items[item as usize].class))
                && bin_type.is_affordable(&self.quotas)
        })
    }

    fn commit(&mut self, bin: Bin, efficiency: f64) {
        self.packing.catalog.type_of(&bin).charge(&mut self.quotas, 1);
        self.filler.consume(&bin.contents);
        for &(item, count) in &bin.contents {
            self.urgency.count(item, -(count as f32));
            self.value_left[self.packing.items[item as usize].class as usize] -=
                self.values.of_contents(&[(item, count)]);
        }
        self.urgency.refresh(&self.filler.left);
        self.bought.push((bin, efficiency));
    }
}
