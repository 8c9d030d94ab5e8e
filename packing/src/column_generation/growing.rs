//! A master LP that takes up its column generation where it left off.

use super::master::Master;
use super::rounding::Fractional;
use crate::problem::{Bin, Packing};
use crate::stop::Stop;
use crate::tuning::{
    BOUND_GAP, COLUMNS_A_ROUND, MOST_ROUNDED_PRICING, PRICING_WORK_FACTOR, ROUNDED_LP_WORK, TOLERANCE,
};

pub struct GrowingMaster<'a> {
    master: Master<'a>,
    pricing_effort: u64,
    /// Pricing finds no more columns.
    pub has_converged: bool,
}

impl<'a> GrowingMaster<'a> {
    /// `known` lists existing bins even when empty.
    pub fn new(packing: &Packing<'a>, known: &[Bin], work: u64, stop: Stop) -> Self {
        let master = Master::new(packing, known, &packing.catalog.quotas, work, stop);
        Self { pricing_effort: master.first_effort() * PRICING_WORK_FACTOR, master, has_converged: false }
    }

    /// In the search's units.
    pub fn work(&self) -> u64 {
        self.master.work() / ROUNDED_LP_WORK
    }

    /// Adds these bins as columns, and those that pricing finds with this much more work. `None` if it must stop first.
    pub fn grow(&mut self, mut bins: Vec<Bin>, work: u64, stop: Stop) -> Option<Fractional> {
        let (until, master) = (ROUNDED_LP_WORK * (self.work() + work), &mut self.master);
        // Taking all would make the LP grow for as long as the search runs.
        let pays = |bin: &Bin| bin.worth(&master.program.duals) > master.dual_cost(bin.bin_type as usize);
        bins.retain(|bin| !bin.contents.is_empty() && (!self.has_converged || pays(bin)));
        bins.iter_mut().for_each(|bin| bin.contents.sort_unstable());
        master.add(bins.into_iter());
        let columns = master.left.len().clamp(COLUMNS_A_ROUND.0, COLUMNS_A_ROUND.1) / 2;
        while master.program.solve(!master.program.values.is_empty(), stop) {
            if self.has_converged || master.work() >= until {
                let amounts = master.columns.iter().zip(&master.program.values[master.left.len()..]);
                let used = amounts.filter(|it| *it.1 > TOLERANCE).map(|(bin, amount)| (bin.clone(), *amount));
                return Some(Fractional {
                    used: used.collect(),
                    prices: master.prices(),
                    cost: master.program.objective,
                });
            }
            let (added, most) =
                master.add_priced(&master.prices(), 1.0 + TOLERANCE, columns, self.pricing_effort, stop);
            if added == 0 {
                self.pricing_effort *= 4;
                self.has_converged = most < 1.0 + BOUND_GAP || self.pricing_effort > MOST_ROUNDED_PRICING;
            }
        }
        None
    }
}
