//! Solves the flow LP over aggregates of the items, adding the bin types that its prices show to be worth buying.

use std::collections::BTreeMap;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::program::{Demand, FlowProgram, Use, dot};
use super::relaxation::FlowRelaxation;
use crate::problem::Bin;
use crate::tuning::{MOST_DEMANDS, MOST_QUOTAS_A_ROUND, TYPES_A_ROUND};

#[derive(Default)]
pub struct Solved {
    pub bound: f64,
    pub uses: Vec<Use>,
    /// The price of a unit of each quota; `None` if no LP was solved.
    pub quota_prices: Option<Vec<f64>>,
    /// The items behind each demand.
    pub aggregates: Vec<Vec<usize>>,
}

impl FlowRelaxation<'_> {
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
        entering = self.first_types(&entering);
        entering.extend(catalog.for_sale..self.supplies.len());
        let (mut solved, mut active_caps) = (Solved::default(), Vec::new());
        loop {
            let active = active_caps.len();
            active_caps.par_extend(entering.par_iter().map(|&supply| self.caps(supply)));
            for (&supply, caps) in entering.iter().zip(&active_caps[active..]) {
                let summed = aggregates.iter().map(|items| items.iter().map(|&item| caps[item]).sum());
                flow.activate(supply, &self.supplies[supply], summed);
            }
            if !flow.solve(stop) {
                break;
            }
            let (proven, mut improving) =
                self.prove(&self.item_prices(&flow, &active_caps, &aggregates, &demands), &flow.quota_prices());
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

    /// The first few of these types, and for each item that none of those takes, the first that does.
    fn first_types(&self, ranked: &[usize]) -> Vec<usize> {
        let mut first = self.first_few(ranked.to_vec(), 2 * TYPES_A_ROUND);
        for item in &self.packing.items {
            let takes = |&at: &usize| item.may_go_in(&self.packing.catalog.types[at]);
            if !first.iter().any(takes) {
                first.extend(ranked.iter().copied().find(takes));
            }
        }
        first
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

    /// The items behind each demand of the LP. Those that need most bins stay apart; the rest go by ever coarser shape.
    fn aggregate(&self) -> (Vec<Vec<usize>>, Vec<Demand>) {
        let packing = self.packing;
        let need = |item: usize| packing.items[item].count.div_ceil(packing.cap(item).max(1));
        let mut needs: Vec<u32> = (0..packing.items.len()).map(need).collect();
        needs.sort_unstable_by(|a, b| b.cmp(a));
        let apart_above =
            needs.get(MOST_DEMANDS / 10).copied().unwrap_or(1).max(needs.first().map_or(1, |most| most / 8)).max(1);
        let mut aggregates = BTreeMap::<(u32, usize, SmallVec<[i32; 8]>), Vec<usize>>::new();
        for (steps, is_last) in [1e4, 16.0, 8.0, 4.0, 2.0, 1.0, 0.25].map(|steps| (steps, steps < 1.0)) {
            aggregates.clear();
            for (at, (item, demand)) in packing.items.iter().zip(&self.items).enumerate() {
                let shape = demand.sizes.iter().map(|size| if *size > 0.0 { (size.log2() * steps) as i32 } else { -1 });
                aggregates
                    .entry((item.class, if need(at) > apart_above { at } else { usize::MAX }, shape.collect()))
                    .or_default()
                    .push(at);
                if aggregates.len() > MOST_DEMANDS && !is_last {
                    break;
                }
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
    fn item_prices(
        &self,
        flow: &FlowProgram,
        active_caps: &[Vec<f64>],
        aggregates: &[Vec<usize>],
        demands: &[Demand],
    ) -> Vec<f64> {
        let axes = self.items.first().map_or(0, |item| item.sizes.len());
        let mut prices = vec![0.0; self.items.len()];
        let mut cheapest = vec![f64::MAX; self.items.len()];
        let uneven = |aggregate: &usize| {
            aggregates[*aggregate]
                .iter()
                .any(|&item| self.items[item].sizes != self.items[aggregates[*aggregate][0]].sizes)
        };
        let uneven: Vec<usize> = (0..aggregates.len()).filter(uneven).collect();
        for ((supply, room_prices), caps) in flow.room_prices(axes).zip(active_caps).filter(|_| !uneven.is_empty()) {
            let unit: Vec<f64> =
                room_prices.zip(&self.supplies[supply].room).map(|(price, room)| price / room.max(1e-9)).collect();
            let cost = |demand: &Demand| dot(&demand.sizes, &unit);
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
}
