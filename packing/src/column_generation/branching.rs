//! Branch and price on how many bins of each type to buy. The master LP gains by buying a part of a large bin, and in a
//! solution of a few dozen bins that is much of its gap.
//!
//! It proves one goal. A branch whose LP is under the goal must be split whatever columns it lacks, so only the leaves
//! are priced.

use super::master::{Aim, Master};
use super::pricing::{Request, price};
use crate::problem::{Bin, Packing};
use crate::stop::Stop;
use crate::tuning::{
    BOUND_GAP, COLUMNS_A_ROUND, FIXING_WORK_DIVISOR, PRICING_WORK_FACTOR, ROOT_PRICING_FACTOR, ROOT_SHARE,
    ROOT_WORK_DIVISOR, WHOLE_COUNT,
};

/// A type for sale, and the least and most bins of it.
type Range = (usize, f64, f64);

/// No solution costs less. It is the `goal` if this much work proves that, and otherwise the bound of the whole LP.
pub fn branch_and_price(packing: &Packing, known: &[Bin], goal: f64, work: u64, stop: Stop) -> f64 {
    let mut master = Master::new(packing, known, &packing.catalog.quotas, work / ROOT_WORK_DIVISOR, stop);
    let at_root = master.converge(work, Aim::Bound { proven: 0.0, enough: goal }, stop);
    let mut tree = Tree { master, goal, work, stop };
    if at_root < goal && tree.closes().is_some() { goal } else { at_root }
}

struct Tree<'a> {
    master: Master<'a>,
    goal: f64,
    work: u64,
    stop: Stop<'a>,
}

impl Tree<'_> {
    /// `None` if the work runs out first, or if a branch with whole counts is under the goal.
    fn closes(&mut self) -> Option<()> {
        self.drop_dear_types()?;
        let mut open = vec![Vec::new()];
        while let Some(ranges) = open.pop() {
            self.hold_to(&ranges);
            if !self.reaches_goal()? {
                let (bin_type, count) = self.most_fractional()?;
                let sides = [(bin_type, 0.0, count.floor()), (bin_type, count.ceil(), f64::INFINITY)];
                open.extend(sides.map(|side| [&ranges[..], &[side]].concat()));
            }
        }
        Some(())
    }

    fn may_go_on(&self) -> Option<()> {
        (self.master.work() < self.work && !self.stop.is_due()).then_some(())
    }

    fn effort(&self) -> u64 {
        self.master.first_effort() * PRICING_WORK_FACTOR
    }

    /// Leaves out the types of which one bin wastes all that the LP is under the goal.
    fn drop_dear_types(&mut self) -> Option<()> {
        self.may_go_on()?;
        let (effort, stop, master) = (self.effort(), self.stop, &mut self.master);
        master.program.solve(true, stop).then_some(())?;
        let (_, most) = master.add_priced(&master.prices(), ROOT_SHARE, 1, effort * ROOT_PRICING_FACTOR, stop);
        let prices = Vec::from_iter(master.prices().iter().map(|price| price / most));
        let (short, mut kept) = ((self.goal - master.bound(most)).max(0.0), Vec::new());
        for &bin_type in &master.types {
            let cost = master.dual_cost(bin_type) - short;
            let request = Request {
                prices: &prices,
                left: &master.left,
                cost,
                columns: 1,
                work: effort / FIXING_WORK_DIVISOR,
                is_for_bound: true,
                stop,
            };
            let priced = (cost > 0.0).then(|| price(&master.packing, bin_type, &request));
            master.pricing_work += priced.as_ref().map_or(0, |priced| priced.work);
            kept.extend(priced.is_none_or(|priced| priced.ceiling > cost).then_some(bin_type));
        }
        for (column, bin) in (master.left.len()..).zip(&master.columns) {
            if kept.binary_search(&(bin.bin_type as usize)).is_err() {
                master.program.set_column_bounds(column, 0.0, 0.0);
            }
        }
        master.types = kept;
        Some(())
    }

    fn hold_to(&mut self, ranges: &[Range]) {
        let master = &mut self.master;
        if let Some(&(bin_type, ..)) = ranges.last().filter(|range| !master.count_rows.contains_key(&range.0)) {
            // With an empty bin to buy, any least count is feasible, and no dual makes the type's cost negative.
            master.add([Bin::empty(bin_type)].into_iter());
            let own = (master.left.len()..).zip(&master.columns).filter(|(_, bin)| bin.bin_type as usize == bin_type);
            master.count_rows.insert(bin_type, master.program.rows());
            master.program.add_rows(&[(0.0, f64::INFINITY, own.map(|(column, _)| (column, 1.0)).collect())]);
        }
        let mut rows = Vec::from_iter(master.count_rows.iter().map(|(&bin_type, &row)| (row, bin_type)));
        rows.sort_unstable();
        for (row, bin_type) in rows {
            let own = ranges.iter().filter(|range| range.0 == bin_type);
            let (least, most) =
                own.fold((0.0f64, f64::INFINITY), |(least, most), it| (least.max(it.1), most.min(it.2)));
            master.program.set_row_bounds(row, least, most);
        }
    }

    /// Whether no solution of the branch is under the goal; `false` once its LP is.
    fn reaches_goal(&mut self) -> Option<bool> {
        let (mut effort, mut primal) = (self.effort(), false);
        loop {
            self.may_go_on()?;
            let master = &mut self.master;
            if !master.program.solve(primal, self.stop) {
                return master.program.is_infeasible.then_some(true);
            }
            let excess = master.program.objective - self.goal;
            if excess <= self.goal * BOUND_GAP {
                return Some(false);
            }
            // Columns that gain less than this cannot take the bound under the goal.
            let share = 1.0 + (excess / master.worth() / 2.0).min(1.0);
            let (added, most) = master.add_priced(&master.prices(), share, COLUMNS_A_ROUND.0, effort, self.stop);
            if master.bound(most) >= self.goal {
                return Some(true);
            }
            if added == 0 {
                effort = effort.saturating_mul(4).min(self.work);
            }
            primal = true;
        }
    }

    /// The type whose count is furthest from whole, in dollars, and that count.
    fn most_fractional(&self) -> Option<(usize, f64)> {
        let (master, catalog) = (&self.master, self.master.packing.catalog);
        let mut counts = vec![0.0; catalog.types.len()];
        for (bin, amount) in master.columns.iter().zip(&master.program.values[master.left.len()..]) {
            counts[bin.bin_type as usize] += amount;
        }
        let fraction = |count: f64| (count - count.round()).abs();
        let fractional =
            counts.into_iter().take(catalog.for_sale).enumerate().filter(|it| fraction(it.1) > WHOLE_COUNT);
        fractional.max_by_key(|&(bin_type, count)| (fraction(count) * catalog.types[bin_type].price).to_bits())
    }
}
