//! What a price for each item proves.
//!
//! If no bin can hold more than its own price in items, no solution costs less than the sum of the items' prices; and if
//! the best bin holds a tenth more, the same is true of the prices cut by that tenth (Farley's bound). The LP only
//! suggests the prices. The proof checks every bin type against the true items, so the LP may aggregate items and stop
//! early.

use rayon::prelude::*;

use super::program::{Demand, dot};
use super::relaxation::FlowRelaxation;
use crate::knapsack::Knapsack;
use crate::tuning::{SAMPLED_TYPE_STRIDE, TOLERANCE};

/// A dual solution of one bin type's knapsack. It is feasible for every other type's too, and so bounds that.
struct RoomPrices {
    /// For one unit of each resource.
    of_unit: Vec<f64>,
    /// The items that are worth more than their room, and by how much.
    surpluses: Vec<(usize, f64)>,
}

impl FlowRelaxation<'_> {
    /// The bound that these prices prove, and the bin types that hold more than they cost, best first.
    pub fn prove(&self, prices: &[f64], quota_prices: &[f64]) -> (f64, Vec<usize>) {
        let cost = |bin_type: usize| {
            let supply = &self.supplies[bin_type];
            let dual_cost: f64 = supply.charges.iter().map(|&(quota, taken)| taken * quota_prices[quota]).sum();
            supply.price.unwrap_or(0.0) + dual_cost
        };
        let efficiency = |(bin_type, held): (usize, f64)| match cost(bin_type) {
            cost if held <= cost + 1e-12 => (bin_type, 1.0),
            cost if cost > 0.0 => (bin_type, held / cost),
            _ => (bin_type, f64::INFINITY),
        };
        let mut best = Vec::from_iter(self.held_for_sale(prices, cost).into_iter().map(efficiency));
        best.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let most = best.first().map_or(1.0, |best| best.1);
        let improving = Vec::from_iter(best.iter().take_while(|it| it.1 > 1.0 + TOLERANCE).map(|it| it.0));

        let worth: f64 = self.items.iter().zip(prices).map(|(item, price)| item.count * price).sum();
        let on_existing = self.held_by_existing(prices, improving.is_empty());
        let bounds = self.packing.catalog.quotas.iter().zip(self.least_used);
        let dual_cost = |(price, (&most, &least)): (&f64, (&i64, &i64))| {
            price * if *price > 0.0 { most } else { least }.max(0) as f64
        };
        let quota_cost: f64 = quota_prices.iter().zip(bounds).map(dual_cost).sum();
        let is_proof = most.is_finite() && !self.stop.is_due();
        (if is_proof { (worth - on_existing) / most - quota_cost } else { 0.0 }, improving)
    }

    /// The most worth that a bin holds, for every type that may hold more than its cost and for some others. The
    /// knapsacks of a few types rule most of the rest out.
    fn held_for_sale(&self, prices: &[f64], cost: impl Fn(usize) -> f64 + Sync) -> Vec<(usize, f64)> {
        let (sample, rest): (Vec<usize>, Vec<usize>) =
            (0..self.packing.catalog.for_sale).partition(|bin_type| bin_type % SAMPLED_TYPE_STRIDE == 0);
        let held = |knapsack: &mut Knapsack, bin_type: usize, enough: f64| {
            let room = &self.supplies[bin_type].room;
            (bin_type, self.most_held(knapsack, room, || self.caps_on(bin_type), prices, enough))
        };
        // A knapsack that stopped at the cost would leave prices that are of little use to other types.
        let with_duals = |knapsack: &mut Knapsack, bin_type: usize| {
            let held = held(knapsack, bin_type, 0.0);
            (held, (!self.stop.is_due()).then(|| self.room_prices(knapsack, bin_type, prices)))
        };
        let (mut all, duals): (Vec<_>, Vec<_>) = sample.into_par_iter().map_init(Knapsack::default, with_duals).unzip();
        let is_open = |&at: &usize| !duals.iter().flatten().any(|duals| self.holds_at_most(at, cost(at), duals));
        let open = rest.into_par_iter().filter(is_open);
        all.par_extend(open.map_init(Knapsack::default, |knapsack, at| held(knapsack, at, cost(at))));
        all
    }

    fn room_prices(&self, solved: &Knapsack, bin_type: usize, prices: &[f64]) -> RoomPrices {
        let room = &self.supplies[bin_type].room;
        let of_unit = Vec::from_iter(solved.prices.iter().zip(room).map(|(price, room)| price / room.max(1e-9)));
        let surplus = |(item, price): (&Demand, &f64)| price - dot(&item.sizes, &of_unit);
        let surpluses = self.items.iter().zip(prices).map(surplus).enumerate().filter(|it| it.1 > 0.0).collect();
        RoomPrices { of_unit, surpluses }
    }

    fn holds_at_most(&self, bin_type: usize, worth: f64, duals: &RoomPrices) -> bool {
        let mut left = worth - dot(&self.supplies[bin_type].room, &duals.of_unit);
        left >= 0.0 && {
            let (of_type, counts) = (&self.packing.catalog.types[bin_type], self.packing.initial_counts(bin_type));
            duals.surpluses.iter().all(|&(item, surplus)| {
                left -= surplus * self.cap(item, of_type, &counts);
                left >= 0.0
            })
        }
    }

    /// Taken `one_by_one`, which is slower, existing bins hold less than their merged room does.
    fn held_by_existing(&self, prices: &[f64], one_by_one: bool) -> f64 {
        let alone = |knapsack: &mut Knapsack, &bin_type: &usize| {
            self.most_held(knapsack, &self.room_of(bin_type), || self.caps_on(bin_type), prices, 0.0)
        };
        let held = |knapsack: &mut Knapsack, (at, group): (usize, &Vec<usize>)| {
            let supply = self.packing.catalog.for_sale + at;
            let merged = self.most_held(knapsack, &self.supplies[supply].room, || self.caps(supply), prices, 0.0);
            match one_by_one && group.len() * self.items.len() < 1 << 18 {
                true => merged.min(sum_in_order(group.par_iter().map_init(Knapsack::default, alone))),
                false => merged,
            }
        };
        sum_in_order(self.groups.par_iter().enumerate().map_init(Knapsack::default, held))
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
}

/// A parallel sum's rounding would depend on the threads.
fn sum_in_order(terms: impl ParallelIterator<Item = f64>) -> f64 {
    terms.collect::<Vec<_>>().iter().sum()
}
