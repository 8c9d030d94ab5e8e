//! The restricted master LP, and the dive that turns its solution into whole bins.

use ahash::{AHashMap, AHashSet};
use rayon::prelude::*;

use super::pricing::{Request, price};
use crate::construct::{ItemValues, construct_within};
use crate::linear_program::{Entry, LinearProgram, solve_integer};
use crate::problem::{Bin, Catalog, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{
    BOUND_GAP, COLUMNS_A_ROUND, DIVE_CUTOFF, FIRST_PRICING_WORK, INTEGER_COLUMNS, INTEGER_PRICING_WORK, INTEGER_WORK,
    MOST_ITEMS_IN_A_COLUMN, NEARLY_PAYING, PRICING_WORK, PROMISING_GAP, SMALL_REMAINDER, TOLERANCE,
};

/// Whether most of the cost of these bins is for those that hold few items.
pub fn suits_columns(catalog: &Catalog, bins: &[Bin]) -> bool {
    let holds_few = |bin: &&Bin| bin.contents.iter().map(|entry| entry.1).sum::<u32>() <= MOST_ITEMS_IN_A_COLUMN;
    2.0 * bins.iter().filter(holds_few).map(|bin| catalog.type_of(bin).price).sum::<f64>() > catalog.cost(bins)
}

/// Repacks the items of `known`, which may use `quotas` in all and lists existing bins even when empty.
/// Returns the bins, or none if it finds nothing cheaper, and the work done.
pub fn generate(packing: &Packing, known: &[Bin], quotas: &[i64], work: u64, stop: Stop) -> (Vec<Bin>, u64) {
    let mut master = Master::new(packing, known, quotas, work, stop);
    let to_beat = packing.catalog.cost(known) - 1e-9;
    let bound = master.converge(work * 2 / 3, Aim::Columns) * (1.0 + TOLERANCE);
    let bins = if bound < to_beat { master.dive(to_beat) } else { Vec::new() };
    (bins, master.work())
}

/// No solution costs less. It stops once it cannot exceed what is `proven` already.
pub fn farley_bound(packing: &Packing, known: &[Bin], proven: f64, work: u64, stop: Stop) -> f64 {
    Master::new(packing, known, &packing.catalog.quotas, work, stop).converge(work, Aim::Bound { proven })
}

/// What the LP is solved for.
#[derive(Clone, Copy)]
enum Aim {
    Columns,
    /// Pricing that finds no column still lowers the ceilings, so it goes on while there is work.
    Bound {
        proven: f64,
    },
}

struct Master<'a> {
    packing: &'a Packing<'a>,
    program: LinearProgram,
    /// The columns, which in the program follow one slack column for each item.
    columns: Vec<Bin>,
    known: AHashSet<Bin>,
    /// The bin types that may still be used: the ones for sale, then existing bins.
    types: Vec<usize>,
    /// The existing bins in the order of their rows, which follow those of the items and the quotas.
    existing: Vec<usize>,
    left: Vec<u32>,
    quotas: Vec<i64>,
    /// What the LP counts as one of each quota, to keep its numbers near 1.
    quota_units: Vec<f64>,
    pricing_work: u64,
    budget: u64,
    stop: Stop<'a>,
}

impl<'a> Master<'a> {
    fn new(packing: &'a Packing<'a>, known: &[Bin], quotas: &[i64], budget: u64, stop: Stop<'a>) -> Self {
        let catalog = packing.catalog;
        let mut existing: Vec<usize> =
            known.iter().map(|bin| bin.bin_type as usize).filter(|&bin_type| bin_type >= catalog.for_sale).collect();
        existing.sort_unstable();
        let mut master = Self {
            packing,
            program: LinearProgram::new(),
            columns: Vec::new(),
            known: AHashSet::new(),
            types: (0..catalog.for_sale).chain(existing.iter().copied()).collect(),
            existing,
            left: packing.items.iter().map(|item| item.count).collect(),
            quotas: quotas.to_vec(),
            quota_units: quotas.iter().map(|&left| (left as f64).max(1.0)).collect(),
            pricing_work: 0,
            budget,
            stop,
        };
        let rows: Vec<_> = master.row_bounds().into_iter().map(|(lower, upper)| (lower, upper, Vec::new())).collect();
        master.program.add_rows(&rows);
        let penalty = 2.0 * known.iter().map(|bin| catalog.type_of(bin).price).fold(1e-6, f64::max);
        master.program.add_columns(
            &(0..packing.items.len()).map(|row| (penalty, f64::INFINITY, vec![(row, 1.0)])).collect::<Vec<_>>(),
        );
        master.add(known.iter().filter(|bin| !bin.contents.is_empty()).cloned());
        // Columns that waste little at plain resource prices are most of what the LP will want.
        let estimate = ItemValues::estimate(packing, &master.types[..catalog.for_sale], stop).of_item;
        let work = (budget / 6).min(FIRST_PRICING_WORK * packing.items.len() as u64);
        master.add_priced(&estimate, NEARLY_PAYING, 6 * packing.items.len(), work);
        master
    }

    fn row_bounds(&self) -> Vec<(f64, f64)> {
        let wanted = self.left.iter().map(|&left| (left.into(), f64::INFINITY));
        let quotas = self.quotas.iter().zip(&self.quota_units).map(|(&left, unit)| left.max(0) as f64 / unit);
        let unused = self.existing.iter().map(|bin_type| f64::from(self.types.binary_search(bin_type).is_ok()));
        wanted.chain(quotas.chain(unused).map(|most| (f64::NEG_INFINITY, most))).collect()
    }

    /// The rows other than items that one bin of a type draws on.
    fn draws(&self, bin_type: usize) -> impl Iterator<Item = Entry> {
        let (items, charges) = (self.left.len(), self.packing.catalog.types[bin_type].charges.iter());
        let charges = charges
            .map(move |&(quota, taken)| (items + quota as usize, taken as f64 / self.quota_units[quota as usize]));
        charges.chain(self.existing.binary_search(&bin_type).ok().map(|at| (items + self.quotas.len() + at, 1.0)))
    }

    fn column(&self, bin: &Bin) -> (f64, f64, Vec<Entry>) {
        let held = bin.contents.iter().map(|&(item, count)| (item as usize, count.into()));
        let entries = held.chain(self.draws(bin.bin_type as usize)).collect();
        (self.packing.catalog.type_of(bin).price, f64::INFINITY, entries)
    }

    fn add(&mut self, bins: impl Iterator<Item = Bin>) -> usize {
        let new: Vec<Bin> = bins.filter(|bin| self.known.insert(bin.clone())).collect();
        self.program.add_columns(&new.iter().map(|bin| self.column(bin)).collect::<Vec<_>>());
        self.columns.extend_from_slice(&new);
        new.len()
    }

    fn work(&self) -> u64 {
        self.pricing_work + 4 * self.program.work
    }

    /// Prices every bin type across cores, and adds the best columns that are worth `share` of their cost.
    /// Returns how many, and the most that any bin holds for its cost.
    fn add_priced(&mut self, prices: &[f64], share: f64, columns: usize, work: u64) -> (usize, f64) {
        let types = &self.packing.catalog.types;
        let dual_cost = |(row, drawn): Entry| self.program.duals.get(row).map_or(0.0, |dual| -dual * drawn);
        let priced_in = |&bin_type: &usize| {
            (bin_type, (types[bin_type].price + self.draws(bin_type).map(dual_cost).sum::<f64>()).max(1e-9))
        };
        let costs: AHashMap<usize, f64> = self.types.iter().map(priced_in).collect();
        let (packing, left, cost) = (self.packing, &self.left, |bin_type: usize| costs[&bin_type]);
        let stop = self.stop;
        let ask = |bin_type: usize, columns, work: u64| {
            price(packing, bin_type, &Request { prices, left, cost: cost(bin_type) * share, columns, work, stop })
        };
        let screened: Vec<_> =
            self.types.par_iter().with_min_len(16).map(|&bin_type| (bin_type, ask(bin_type, 1, 0))).collect();
        self.pricing_work += screened.iter().map(|(_, priced)| priced.work).sum::<u64>();
        let mut promising: Vec<(usize, f64)> =
            screened.iter().map(|(bin_type, priced)| (*bin_type, priced.ceiling / cost(*bin_type))).collect();
        promising.retain(|(_, efficiency)| *efficiency > share);
        let each = promising.len().max(1);
        let (columns_each, work_each) = ((2 * columns).div_ceil(each).min(columns), work / each as u64);
        let priced: Vec<_> =
            promising.par_iter().map(|&(bin_type, _)| (bin_type, ask(bin_type, columns_each, work_each))).collect();
        self.pricing_work += priced.iter().map(|(_, priced)| priced.work).sum::<u64>();
        let most = priced.iter().map(|(bin_type, priced)| priced.ceiling / cost(*bin_type)).fold(1.0, f64::max);
        let worth =
            |bin: &Bin| bin.contents.iter().map(|&(item, count)| prices[item as usize] * f64::from(count)).sum::<f64>();
        let found = priced.into_iter().flat_map(|(_, priced)| priced.columns);
        let mut found: Vec<(f64, Bin)> = found.map(|bin| (worth(&bin) / cost(bin.bin_type as usize), bin)).collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        (self.add(found.into_iter().take(columns).map(|(_, bin)| bin)), most)
    }

    /// Generates columns until none pays or the work reaches `until`. Returns the best bound by Farley's rule.
    fn converge(&mut self, until: u64, aim: Aim) -> f64 {
        let (mut bound, mut primal) = (0.0f64, false);
        let mut effort = PRICING_WORK.0 + PRICING_WORK.1 * self.left.len() as u64;
        while self.program.solve(primal, self.stop) && self.work() < until && !self.stop.is_due() {
            let prices = self.program.duals[..self.left.len()].to_vec();
            let columns = self.left.len().clamp(COLUMNS_A_ROUND.0, COLUMNS_A_ROUND.1);
            let before = self.work();
            let (added, most) = self.add_priced(&prices, 1.0 + TOLERANCE, columns, effort);
            let worth: f64 = prices.iter().zip(&self.left).map(|(price, &left)| price * f64::from(left)).sum();
            // Pricing does not look for columns that gain less than the tolerance, so one may exist.
            bound = bound.max(worth / most.max(1.0 + TOLERANCE) - (worth - self.program.objective));
            if let Aim::Bound { proven } = aim {
                let (objective, spent) = (self.program.objective, self.work() as f64 / until as f64);
                let is_hopeless = (objective - bound) * spent.powi(2) > PROMISING_GAP * objective;
                if is_hopeless || objective <= bound.max(proven) * (1.0 + BOUND_GAP) {
                    break;
                }
            }
            // Pricing is cut short, so finding no column proves nothing: try again with more work.
            if added == 0 {
                // Most bin types need far less than their share of the effort.
                let is_spent = match aim {
                    Aim::Columns => effort > until / 8,
                    Aim::Bound { .. } => self.work() + 4 * (self.work() - before) > until || effort / 64 > until,
                };
                if most < 1.0 + 1e-4 || is_spent {
                    break;
                }
                effort *= 4;
            }
            primal = true;
        }
        bound
    }

    /// Buys the whole parts of the LP's solution, or else the column nearest to whole, and solves again for the rest.
    fn dive(&mut self, to_beat: f64) -> Vec<Bin> {
        let mut bought = Vec::new();
        let mut tried_integer = false;
        while self.left.iter().any(|left| *left > 0)
            && !self.program.values.is_empty()
            && !self.stop.is_due()
            && self.work() < 2 * self.budget
        {
            let spent = self.packing.catalog.cost(&bought);
            if spent + self.program.objective > to_beat * DIVE_CUTOFF {
                return Vec::new();
            }
            if !tried_integer && self.left.iter().filter(|left| **left > 0).count() <= SMALL_REMAINDER {
                tried_integer = true;
                if self.finish_as_integer_program(&mut bought, to_beat - spent) {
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
            let share = self.budget.saturating_sub(self.work()) * (bought.len() - before) as u64;
            self.converge(
                self.work() + share / (self.program.values.iter().sum::<f64>() as u64 + 1).max(4),
                Aim::Columns,
            );
        }
        let rest = Subset::new(self.packing, (0..).zip(self.left.iter().copied()).collect());
        let unused = &self.types[self.packing.catalog.for_sale..];
        bought.extend(rest.lift(&construct_within(&rest.packing, unused, &mut self.quotas, self.stop)));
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
        let wanted = bin.contents.iter().map(|&(item, count)| (item, count.min(self.left[item as usize])));
        let contents: Vec<(u32, u32)> = wanted.filter(|(_, count)| *count > 0).collect();
        let bin_type = bin.bin_type as usize;
        let is_free = self.types.binary_search(&bin_type).is_ok()
            && self.packing.catalog.types[bin_type].is_affordable(&self.quotas);
        (is_free && !contents.is_empty()).then_some(Bin { bin_type: bin.bin_type, contents })
    }

    /// Chooses among the columns whose reduced cost leaves hope of staying under `budget`.
    fn finish_as_integer_program(&mut self, bought: &mut Vec<Bin>, budget: f64) -> bool {
        // The LP's own columns seldom add up to whole bins, so those that nearly pay join them.
        let prices = self.program.duals[..self.left.len()].to_vec();
        self.add_priced(&prices, NEARLY_PAYING, INTEGER_COLUMNS, INTEGER_PRICING_WORK);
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
        usable.truncate(INTEGER_COLUMNS.min((self.budget / INTEGER_WORK).isqrt() as usize));
        self.pricing_work += INTEGER_WORK * (usable.len() as u64).pow(2);
        let columns: Vec<_> = usable.iter().map(|(.., bin)| self.column(bin)).collect();
        let Some(counts) = solve_integer(&self.row_bounds(), &columns, budget, self.stop) else { return false };
        if columns.iter().zip(&counts).map(|(column, &count)| column.0 * f64::from(count)).sum::<f64>() > budget {
            return false;
        }
        for ((_, column, _), count) in usable.into_iter().zip(counts) {
            (0..count).for_each(|_| bought.extend(self.buy(column)));
        }
        true
    }
}
