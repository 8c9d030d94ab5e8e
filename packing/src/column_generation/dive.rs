//! Turns the master LP's solution into whole bins, a few at a time.

use ahash::AHashSet;

use super::master::{Aim, Master};
use crate::construct::construct_within;
use crate::linear_program::solve_integer;
use crate::problem::{Bin, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{
    DIVE_CUTOFF, INTEGER_COLUMNS, INTEGER_PRICING_WORK, INTEGER_WORK, NEARLY_PAYING, SMALL_REMAINDER, TOLERANCE,
};

/// Repacks the items of `known`, which may use `quotas` in all and lists existing bins even when empty.
/// Returns the bins, or none if it finds nothing cheaper, and the work done.
pub fn generate(packing: &Packing, known: &[Bin], quotas: &[i64], work: u64, stop: Stop) -> (Vec<Bin>, u64) {
    let mut master = Master::new(packing, known, quotas, work, stop);
    let to_beat = packing.catalog.cost(known) - 1e-9;
    let bound = master.converge(work * 2 / 3, Aim::Columns, stop) * (1.0 + TOLERANCE);
    let bins = if bound < to_beat { master.dive(to_beat, work, stop) } else { Vec::new() };
    (bins, master.work())
}

impl Master<'_> {
    /// Buys the whole parts of the LP's solution, or else the column nearest to whole, and solves again for the rest.
    fn dive(&mut self, to_beat: f64, work: u64, stop: Stop) -> Vec<Bin> {
        let mut bought = Vec::new();
        let mut tried_integer = false;
        while self.left.iter().any(|left| *left > 0)
            && !self.program.values.is_empty()
            && !stop.is_due()
            && self.work() < 2 * work
        {
            let spent = self.packing.catalog.cost(&bought);
            if spent + self.program.objective > to_beat * DIVE_CUTOFF {
                return Vec::new();
            }
            if !tried_integer && self.left.iter().filter(|left| **left > 0).count() <= SMALL_REMAINDER {
                tried_integer = true;
                if self.finish_as_integer_program(&mut bought, to_beat - spent, work, stop) {
                    break;
                }
            }
            let used = self.program.values.iter().skip(self.left.len()).copied().enumerate();
            let mut used: Vec<(usize, f64)> = used.filter(|(_, count)| *count > 1e-6).collect();
            used.sort_by(|a, b| b.1.total_cmp(&a.1));
            let before = bought.len();
            for (column, count) in used {
                let copies = ((count + 0.02) as u32).max(u32::from(bought.len() == before));
                (0..copies).for_each(|_| bought.extend(self.buy(column)));
            }
            if bought.len() == before {
                break;
            }
            for (row, (lower, upper)) in self.row_bounds().into_iter().enumerate() {
                self.program.set_row_bounds(row, lower, upper);
            }
            let share = work.saturating_sub(self.work()) * (bought.len() - before) as u64;
            self.converge(
                self.work() + share / (self.program.values.iter().sum::<f64>() as u64 + 1).max(4),
                Aim::Columns,
                stop,
            );
        }
        let rest = Subset::new(&self.packing, (0..).zip(self.left.iter().copied()).collect());
        let unused = &self.types[self.packing.catalog.for_sale..];
        bought.extend(rest.lift(&construct_within(&rest.packing, unused, &mut self.quotas, stop)));
        if self.packing.left_out(&bought).iter().all(|left| *left == 0) { bought } else { Vec::new() }
    }

    /// One bin with a column's load, less the items that have a place already.
    fn buy(&mut self, column: usize) -> Option<Bin> {
        let bin = self.trimmed(&self.columns[column])?;
        let bin_type = bin.bin_type as usize;
        self.packing.catalog.types[bin_type].charge(&mut self.quotas, 1);
        self.types.retain(|&other| other != bin_type || bin_type < self.packing.catalog.for_sale);
        bin.contents.iter().for_each(|&(item, count)| self.left[item as usize] -= count);
        Some(bin)
    }

    fn trimmed(&self, bin: &Bin) -> Option<Bin> {
        let bin_type = bin.bin_type as usize;
        let is_free = self.types.binary_search(&bin_type).is_ok()
            && self.packing.catalog.types[bin_type].is_affordable(&self.quotas);
        bin.trimmed_to(&self.left).filter(|_| is_free)
    }

    /// Chooses among the columns whose reduced cost leaves hope of staying under `budget`.
    fn finish_as_integer_program(&mut self, bought: &mut Vec<Bin>, budget: f64, work: u64, stop: Stop) -> bool {
        // The LP's own columns seldom add up to whole bins, so those that nearly pay join them.
        self.add_priced(&self.prices(), NEARLY_PAYING, INTEGER_COLUMNS, INTEGER_PRICING_WORK, stop);
        let reduced = |bin: &Bin| {
            let (cost, _, entries) = self.column(bin);
            cost - entries.iter().map(|&(row, entry)| self.program.duals[row] * entry).sum::<f64>()
        };
        let usable = self.columns.iter().enumerate().filter_map(|(at, bin)| Some((at, self.trimmed(bin)?)));
        let mut usable: Vec<(f64, usize, Bin)> = usable.map(|(at, bin)| (reduced(&bin), at, bin)).collect();
        usable.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = AHashSet::new();
        usable
            .retain(|(reduced, _, bin)| *reduced <= budget - self.program.objective + 1e-9 && seen.insert(bin.clone()));
        usable.truncate(INTEGER_COLUMNS.min((work / INTEGER_WORK).isqrt() as usize));
        self.pricing_work += INTEGER_WORK * (usable.len() as u64).pow(2);
        let columns: Vec<_> = usable.iter().map(|(.., bin)| self.column(bin)).collect();
        let Some(counts) = solve_integer(&self.row_bounds(), &columns, budget, stop) else { return false };
        if columns.iter().zip(&counts).map(|(column, &count)| column.0 * f64::from(count)).sum::<f64>() > budget {
            return false;
        }
        for ((_, column, _), count) in usable.into_iter().zip(counts) {
            (0..count).for_each(|_| bought.extend(self.buy(column)));
        }
        true
    }
}
