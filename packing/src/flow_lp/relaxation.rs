//! A packing as the flow LP sees it, and the proof of what its prices bound.
//!
//! Give each item a price. If no bin can hold more than its own price in items, no solution costs less than the sum of
//! the items' prices; and if the best bin holds a tenth more, the same is true of the prices cut by that tenth
//! (Farley's bound). The LP only suggests the prices. The proof checks every bin type against the true items, so the LP
//! may aggregate items and stop early.

use std::collections::BTreeMap;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::program::{Demand, FlowProgram, Supply, Use};
use crate::knapsack::Knapsack;
use crate::problem::{Bin, Item, Packing};
use crate::stop::Stop;
use crate::tuning::{
    MOST_DEMANDS, MOST_EXISTING_GROUPS, MOST_QUOTAS_A_ROUND, MOST_SHARED_LIMITS, TOLERANCE, TYPES_A_ROUND,
};

#[derive(Default)]
pub struct Solved {
    pub bound: f64,
    pub uses: Vec<Use>,
    /// The price of a unit of each quota; `None` if no LP was solved.
    pub quota_prices: Option<Vec<f64>>,
    /// The items behind each demand.
    pub aggregates: Vec<Vec<usize>>,
}

pub struct FlowRelaxation<'a> {
    packing: &'a Packing<'a>,
    least_used: &'a [i64],
    stop: Stop<'a>,
    items: Vec<Demand>,
    /// The limits that count as resources.
    shared: Vec<usize>,
    /// The types for sale, then the groups of existing bins.
    supplies: Vec<Supply>,
    /// For each group of existing bins, the most of each item that they hold.
    group_caps: Vec<Vec<f64>>,
    pub groups: Vec<Vec<usize>>,
}

impl<'a> FlowRelaxation<'a> {
    /// `least_used` is how much of each quota a packing must take.
    pub fn new(packing: &'a Packing<'a>, least_used: &'a [i64], stop: Stop<'a>) -> Self {
        let (catalog, axes) = (packing.catalog, packing.catalog.axes);
        let mut needs = vec![(0.0, 0); packing.limits.len()];
        for item in &packing.items {
            for membership in item.self_limits() {
                let (need, items) = &mut needs[membership.limit as usize];
                (*need, *items) = (
                    *need + f64::from(item.count) / f64::from(packing.limits[membership.limit as usize].cap.max(1)),
                    *items + 1,
                );
            }
        }
        let mut shared: Vec<usize> = (0..needs.len()).filter(|&limit| needs[limit].1 > 1).collect();
        shared.sort_by(|&a, &b| needs[b].0.total_cmp(&needs[a].0));
        shared.truncate(MOST_SHARED_LIMITS);
        let demand = |item: &Item| {
            let members =
                shared.iter().map(|&limit| {
                    f64::from(item.memberships.iter().any(|membership| {
                        membership.limit as usize == limit && membership.owns && membership.members > 0
                    }))
                });
            Demand {
                sizes: item.load.0[..axes].iter().map(|&size| size.into()).chain(members).collect(),
                count: item.count.into(),
            }
        };
        let (items, width) = (packing.items.iter().map(demand).collect(), axes + shared.len());
        let mut relaxation = Self {
            packing,
            least_used,
            stop,
            items,
            shared,
            supplies: Vec::new(),
            group_caps: Vec::new(),
            groups: Vec::new(),
        };
        for (at, bin_type) in catalog.types[..catalog.for_sale].iter().enumerate() {
            let charges = bin_type.charges.iter().map(|&(quota, taken)| (quota as usize, taken as f64)).collect();
            relaxation.supplies.push(Supply { price: Some(bin_type.price), room: relaxation.room_of(at), charges });
        }

        // Bins with room of a like shape lose little by merging it.
        let mut existing: Vec<usize> = catalog.existing().collect();
        let shape = |bin_type: usize| {
            f64::from(catalog.types[bin_type].room.0[1]) / f64::from(catalog.types[bin_type].room.0[0].max(1))
        };
        let accepted = |bin_type: usize| catalog.types[bin_type].accepted.as_slice();
        existing.sort_by(|&a, &b| accepted(a).cmp(accepted(b)).then(shape(a).total_cmp(&shape(b))));
        for group in existing.chunks(existing.len().div_ceil(MOST_EXISTING_GROUPS).max(1)) {
            let (mut total, mut caps) = (vec![0.0; width], vec![0.0; packing.items.len()]);
            for &bin_type in group.iter().take_while(|_| !stop.is_due()) {
                total.iter_mut().zip(relaxation.room_of(bin_type)).for_each(|(total, room)| *total += room);
                caps.iter_mut().zip(relaxation.caps_on(bin_type)).for_each(|(total, cap)| *total += cap);
            }
            caps.iter_mut().zip(&relaxation.items).for_each(|(cap, item)| *cap = item.count.min(*cap));
            relaxation.supplies.push(Supply { price: None, room: total, charges: Vec::new() });
            relaxation.group_caps.push(caps);
            relaxation.groups.push(group.to_vec());
        }
        relaxation
    }

    /// Solves the LP, starting from the bin types in `known`, until it is near enough or has had `work`.
    pub fn solve(&self, known: &[Bin], near_enough: f64, work: u64) -> Solved {
        self.solve_widening(known, (near_enough, near_enough), work)
    }

    /// The gap that is near enough widens from the first of `gaps` to the second as the work is spent.
    pub fn solve_widening(&self, known: &[Bin], gaps: (f64, f64), work: u64) -> Solved {
        let (catalog, stop) = (self.packing.catalog, self.stop);
        if stop.is_due() {
            return Solved::default();
        }
        let (aggregates, demands) = self.aggregate();
        let quotas: Vec<f64> = catalog.quotas.iter().map(|&left| (left as f64).max(1e-3)).collect();
        let dearest = catalog.types.iter().map(|bin_type| bin_type.price).fold(1e-6, f64::max);
        let mut flow = FlowProgram::new(&demands, &quotas, self.least_used, 2.0 * dearest);
        let mut spent = BTreeMap::<usize, f64>::new();
        known.iter().for_each(|bin| *spent.entry(bin.bin_type as usize).or_default() += catalog.type_of(bin).price);
        let mut entering: Vec<usize> = spent.keys().copied().filter(|&bin_type| bin_type < catalog.for_sale).collect();
        entering.sort_by(|a, b| spent[b].total_cmp(&spent[a]));
        entering = self.first_few(entering, 2 * TYPES_A_ROUND);
        entering.extend(catalog.for_sale..self.supplies.len());
        let mut solved = Solved::default();
        loop {
            for supply in entering {
                let caps = self.caps(supply);
                flow.activate(
                    supply,
                    &self.supplies[supply],
                    aggregates.iter().map(|items| items.iter().map(|&item| caps[item]).sum()),
                );
            }
            if !flow.solve(stop) {
                break;
            }
            let (proven, mut improving) =
                self.prove(&self.item_prices(&flow, &aggregates, &demands), &flow.quota_prices());
            (solved.bound, solved.uses) = (solved.bound.max(proven), flow.uses());
            solved.quota_prices = Some(flow.quota_prices());
            improving.retain(|&bin_type| !flow.has(bin_type));
            let near_enough = gaps.0.max(gaps.1 * (flow.work() as f64 / work as f64).min(1.0));
            if improving.is_empty()
                || solved.bound >= flow.objective() * (1.0 - near_enough)
                || flow.work() > work
                || stop.is_due()
            {
                break;
            }
            entering = self.first_few(improving, TYPES_A_ROUND);
        }
        Solved { aggregates, ..solved }
    }

    /// So many of these types, and the first on each of a few further quotas, of which the LP may need all.
    fn first_few(&self, mut types: Vec<usize>, count: usize) -> Vec<usize> {
        let (mut seen, mut places) = (Vec::new(), 0..);
        types.retain(|&at| {
            let quota = self.packing.catalog.types[at].charges.first().map(|charge| charge.0);
            let is_new = seen.len() < MOST_QUOTAS_A_ROUND && !seen.contains(&quota);
            seen.extend(is_new.then_some(quota));
            places.next() < Some(count) || is_new
        });
        types
    }

    fn caps(&self, supply: usize) -> Vec<f64> {
        supply
            .checked_sub(self.packing.catalog.for_sale)
            .map_or_else(|| self.caps_on(supply), |group| self.group_caps[group].clone())
    }

    fn caps_on(&self, bin_type: usize) -> Vec<f64> {
        let (packing, of_type) = (self.packing, &self.packing.catalog.types[bin_type]);
        let counts = packing.initial_counts(bin_type);
        let cap = |(at, item): (usize, &Item)| match of_type.accepts(item.class) {
            true => item
                .count
                .min(item.load.times_in(&of_type.room, packing.catalog.axes))
                .min(packing.allowance(at, &counts)),
            false => 0,
        };
        packing.items.iter().enumerate().map(cap).map(f64::from).collect()
    }

    /// The items behind each demand of the LP. Those that need most bins stay apart; the rest go by ever coarser shape.
    fn aggregate(&self) -> (Vec<Vec<usize>>, Vec<Demand>) {
        let packing = self.packing;
        let need = |item: usize| packing.items[item].count.div_ceil(packing.cap(item).max(1));
        let mut needs: Vec<u32> = (0..packing.items.len()).map(need).collect();
        needs.sort_unstable_by(|a, b| b.cmp(a));
        let apart_above =
            needs.get(MOST_DEMANDS / 10).copied().unwrap_or(1).max(needs.first().map_or(1, |most| most / 8)).max(1);
        let mut aggregates = BTreeMap::<(u32, usize, SmallVec<[i32; 8]>), Vec<usize>>::new();
        for steps in [1e4, 16.0, 8.0, 4.0, 2.0, 1.0, 0.25] {
            aggregates.clear();
            for (at, (item, demand)) in packing.items.iter().zip(&self.items).enumerate() {
                let shape = demand.sizes.iter().map(|size| if *size > 0.0 { (size.log2() * steps) as i32 } else { -1 });
                aggregates
                    .entry((item.class, if need(at) > apart_above { at } else { usize::MAX }, shape.collect()))
                    .or_default()
                    .push(at);
            }
            if aggregates.len() <= MOST_DEMANDS {
                break;
            }
        }
        let mean = |items: &Vec<usize>| {
            let members = || items.iter().map(|&item| &self.items[item]);
            let count: f64 = members().map(|item| item.count).sum();
            let size = |axis: usize| members().map(|item| item.sizes[axis] * item.count).sum::<f64>() / count;
            Demand { sizes: (0..self.items[items[0]].sizes.len()).map(size).collect(), count }
        };
        let demands = aggregates.values().map(mean).collect();
        (aggregates.into_values().collect(), demands)
    }

    /// An item is priced as its aggregate, adjusted for its own size on the cheapest active supply.
    fn item_prices(&self, flow: &FlowProgram, aggregates: &[Vec<usize>], demands: &[Demand]) -> Vec<f64> {
        let axes = self.items.first().map_or(0, |item| item.sizes.len());
        let mut prices = vec![0.0; self.items.len()];
        let mut cheapest = vec![f64::MAX; self.items.len()];
        let uneven = |aggregate: &usize| {
            aggregates[*aggregate]
                .iter()
                .any(|&item| self.items[item].sizes != self.items[aggregates[*aggregate][0]].sizes)
        };
        let uneven: Vec<usize> = (0..aggregates.len()).filter(uneven).collect();
        for (supply, room_prices) in flow.room_prices(axes).filter(|_| !uneven.is_empty()) {
            let unit: Vec<f64> =
                room_prices.zip(&self.supplies[supply].room).map(|(price, room)| price / room.max(1e-9)).collect();
            let cost = |demand: &Demand| demand.sizes.iter().zip(&unit).map(|(size, price)| size * price).sum::<f64>();
            let caps = self.caps(supply);
            for &aggregate in &uneven {
                // A supply that is cheaper for it than its price is held back by a cap, which charges the rest.
                let dual_cost = (flow.demand_prices()[aggregate] - cost(&demands[aggregate])).max(0.0);
                for &item in aggregates[aggregate].iter().filter(|&&item| caps[item] > 0.0) {
                    cheapest[item] = cheapest[item].min(cost(&self.items[item]) + dual_cost);
                }
            }
        }
        for (items, &price) in aggregates.iter().zip(flow.demand_prices()) {
            items.iter().for_each(|&item| {
                prices[item] = if cheapest[item] < f64::MAX { cheapest[item] } else { price }.max(0.0)
            });
        }
        prices
    }

    fn most_held(
        &self,
        knapsack: &mut Knapsack,
        room: &[f64],
        caps: impl FnOnce() -> Vec<f64>,
        prices: &[f64],
        enough: f64,
    ) -> f64 {
        if self.stop.is_due() {
            return f64::MAX;
        }
        knapsack.reset(room.len());
        for ((item, &price), cap) in
            self.items.iter().zip(prices).zip(caps()).filter(|((_, price), cap)| **price > 0.0 && *cap > 0.0)
        {
            knapsack.add(price, cap, item.sizes.iter().zip(room).map(|(size, room)| size / room.max(1e-9)));
        }
        knapsack.bound(enough)
    }

    fn room_of(&self, bin_type: usize) -> Vec<f64> {
        let (packing, bin_type) = (self.packing, &self.packing.catalog.types[bin_type]);
        let places = self
            .shared
            .iter()
            .map(|&at| packing.limits[at])
            .map(|limit| limit.cap.saturating_sub(bin_type.initial_members(limit.counter)));
        bin_type.room.0[..packing.catalog.axes]
            .iter()
            .map(|&room| f64::from(room.max(0)))
            .chain(places.map(f64::from))
            .collect()
    }

    /// The bound that these prices prove, and the bin types that hold more than they cost, best first.
    fn prove(&self, prices: &[f64], quota_prices: &[f64]) -> (f64, Vec<usize>) {
        let held = |knapsack: &mut Knapsack, at: usize| {
            let supply = &self.supplies[at];
            let dual_cost: f64 = supply.charges.iter().map(|&(quota, taken)| taken * quota_prices[quota]).sum();
            let cost = supply.price.map_or(0.0, |price| price + dual_cost);
            (self.most_held(knapsack, &supply.room, || self.caps(at), prices, cost), cost)
        };
        let held: Vec<(f64, f64)> =
            (0..self.supplies.len()).into_par_iter().map_init(Knapsack::default, held).collect();
        let (for_sale, existing) = held.split_at(self.packing.catalog.for_sale);
        let efficiency = |bin_type: usize| match for_sale[bin_type] {
            (held, cost) if held <= cost + 1e-12 => 1.0,
            (held, cost) if cost > 0.0 => held / cost,
            _ => f64::INFINITY,
        };
        let mut improving: Vec<usize> =
            (0..for_sale.len()).filter(|&bin_type| efficiency(bin_type) > 1.0 + TOLERANCE).collect();
        improving.sort_by(|&a, &b| efficiency(b).total_cmp(&efficiency(a)));
        let worth: f64 = self.items.iter().zip(prices).map(|(item, price)| item.count * price).sum();
        // Taken one by one, existing bins hold less than their merged room does.
        let alone = |knapsack: &mut Knapsack, &bin_type: &usize| {
            self.most_held(knapsack, &self.room_of(bin_type), || self.caps_on(bin_type), prices, 0.0)
        };
        let on_existing = |(group, (merged, _)): (&Vec<usize>, &(f64, f64))| match improving.is_empty()
            && group.len() * self.items.len() < 1 << 18
        {
            true => {
                group.par_iter().map_init(Knapsack::default, alone).collect::<Vec<_>>().iter().sum::<f64>().min(*merged)
            }
            false => *merged,
        };
        let on_existing: f64 = self.groups.iter().zip(existing).map(on_existing).sum();
        let bounds = self.packing.catalog.quotas.iter().zip(self.least_used);
        let dual_cost = |(price, (&most, &least)): (&f64, (&i64, &i64))| {
            price * if *price > 0.0 { most } else { least }.max(0) as f64
        };
        let quota_cost: f64 = quota_prices.iter().zip(bounds).map(dual_cost).sum();
        let most = (0..for_sale.len()).map(efficiency).fold(1.0, f64::max);
        (
            if most.is_finite() && !self.stop.is_due() { (worth - on_existing) / most - quota_cost } else { 0.0 },
            improving,
        )
    }
}
