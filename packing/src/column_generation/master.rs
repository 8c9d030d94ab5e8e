//! The restricted master LP, and the generation of its columns.

use ahash::{AHashMap, AHashSet};
use rayon::prelude::*;

use super::pricing::{Request, price};
use crate::construct::ItemValues;
use crate::linear_program::{Entry, LinearProgram};
use crate::problem::{Bin, Catalog, Packing};
use crate::stop::Stop;
use crate::tuning::{
    BOUND_GAP, COLUMNS_A_ROUND, FIRST_PRICING_WORK, MOST_ITEMS_IN_A_COLUMN, NEARLY_PAYING, PRICING_WORK,
    PRICING_WORK_FACTOR, PROMISING_GAP, TOLERANCE,
};

/// Whether most of the cost of these bins is for those that hold few items.
pub fn suits_columns(catalog: &Catalog, bins: &[Bin]) -> bool {
    let holds_few = |bin: &&Bin| bin.contents.iter().map(|entry| entry.1).sum::<u32>() <= MOST_ITEMS_IN_A_COLUMN;
    2.0 * bins.iter().filter(holds_few).map(|bin| catalog.type_of(bin).price).sum::<f64>() > catalog.cost(bins)
}

/// No solution costs less. It stops once it cannot exceed what is `proven` already.
pub fn farley_bound(packing: &Packing, known: &[Bin], proven: f64, work: u64, stop: Stop) -> f64 {
    Master::new(packing, known, &packing.catalog.quotas, work, stop).converge(
        work,
        Aim::Bound { proven, enough: f64::INFINITY },
        stop,
    )
}

/// What the LP is solved for.
#[derive(Clone, Copy)]
pub enum Aim {
    Columns,
    /// Pricing that finds no column still lowers the ceilings, so it goes on while there is work, until the bound is
    /// `enough` or cannot exceed what is `proven` already.
    Bound {
        proven: f64,
        enough: f64,
    },
}

pub struct Master<'a> {
    pub packing: Packing<'a>,
    pub program: LinearProgram,
    /// The columns, which in the program follow one slack column for each item.
    pub columns: Vec<Bin>,
    known: AHashSet<Bin>,
    /// The bin types that may still be used: the ones for sale, then existing bins.
    pub types: Vec<usize>,
    /// The existing bins in the order of their rows, which follow those of the items and the quotas.
    existing: Vec<usize>,
    /// For some types for sale, the row that counts their bins. These rows come last.
    pub count_rows: AHashMap<usize, usize>,
    pub left: Vec<u32>,
    pub quotas: Vec<i64>,
    /// What the LP counts as one of each quota, to keep its numbers near 1.
    quota_units: Vec<f64>,
    pub pricing_work: u64,
    /// The aim of the last convergence, which later pricing keeps.
    is_for_bound: bool,
}

impl<'a> Master<'a> {
    pub fn new(packing: &Packing<'a>, known: &[Bin], quotas: &[i64], budget: u64, stop: Stop) -> Self {
        let catalog = packing.catalog;
        let mut existing: Vec<usize> =
            known.iter().map(|bin| bin.bin_type as usize).filter(|&bin_type| bin_type >= catalog.for_sale).collect();
        existing.sort_unstable();
        let mut master = Self {
            packing: packing.clone(),
            program: LinearProgram::new(),
            columns: Vec::new(),
            known: AHashSet::new(),
            types: (0..catalog.for_sale).chain(existing.iter().copied()).collect(),
            existing,
            left: packing.items.iter().map(|item| item.count).collect(),
            quotas: quotas.to_vec(),
            quota_units: quotas.iter().map(|&left| (left as f64).max(1.0)).collect(),
            pricing_work: 0,
            is_for_bound: false,
            count_rows: AHashMap::new(),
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
        master.add_priced(&estimate, NEARLY_PAYING, 6 * packing.items.len(), work, stop);
        master
    }

    pub fn row_bounds(&self) -> Vec<(f64, f64)> {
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
        let own_row = self.existing.binary_search(&bin_type).ok().map(|at| items + self.quotas.len() + at);
        charges.chain(own_row.or_else(|| self.count_rows.get(&bin_type).copied()).map(|row| (row, 1.0)))
    }

    pub fn column(&self, bin: &Bin) -> (f64, f64, Vec<Entry>) {
        let held = bin.contents.iter().map(|&(item, count)| (item as usize, count.into()));
        let entries = held.chain(self.draws(bin.bin_type as usize)).collect();
        (self.packing.catalog.type_of(bin).price, f64::INFINITY, entries)
    }

    pub fn add(&mut self, bins: impl Iterator<Item = Bin>) -> usize {
        let new: Vec<Bin> = bins.filter(|bin| self.known.insert(bin.clone())).collect();
        self.program.add_columns(&new.iter().map(|bin| self.column(bin)).collect::<Vec<_>>());
        self.columns.extend_from_slice(&new);
        new.len()
    }

    pub fn work(&self) -> u64 {
        self.pricing_work + 4 * self.program.work
    }

    /// What one bin of a type costs, with the duals of the rows that it draws on.
    pub fn dual_cost(&self, bin_type: usize) -> f64 {
        let charged = |(row, drawn): Entry| self.program.duals.get(row).map_or(0.0, |dual| -dual * drawn);
        (self.packing.catalog.types[bin_type].price + self.draws(bin_type).map(charged).sum::<f64>()).max(1e-9)
    }

    /// The price of each item in the last solution.
    pub fn prices(&self) -> Vec<f64> {
        self.program.duals[..self.left.len()].to_vec()
    }

    /// What the items that are left are worth at those prices.
    pub fn worth(&self) -> f64 {
        self.program.duals.iter().zip(&self.left).map(|(price, &left)| price * f64::from(left)).sum()
    }

    /// Farley's bound from the last solution, if no bin holds more than `most` times its cost.
    pub fn bound(&self, most: f64) -> f64 {
        self.program.objective - self.worth() * (1.0 - 1.0 / most)
    }

    /// Prices every bin type across cores, and adds the best columns that are worth `share` of their cost.
    /// Returns how many, and a multiple of its cost that no bin holds more than.
    pub fn add_priced(&mut self, prices: &[f64], share: f64, columns: usize, work: u64, stop: Stop) -> (usize, f64) {
        let costs: AHashMap<usize, f64> = self.types.iter().map(|&at| (at, self.dual_cost(at))).collect();
        let (packing, left, cost) = (&self.packing, &self.left, |bin_type: usize| costs[&bin_type]);
        let is_for_bound = self.is_for_bound;
        let ask = |bin_type: usize, columns, work: u64| {
            price(
                packing,
                bin_type,
                &Request { prices, left, cost: cost(bin_type) * share, columns, work, is_for_bound, stop },
            )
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
        let most = priced.iter().map(|(bin_type, priced)| priced.ceiling / cost(*bin_type)).fold(share, f64::max);
        let found = priced.into_iter().flat_map(|(_, priced)| priced.columns);
        let mut found: Vec<(f64, Bin)> =
            found.map(|bin| (bin.worth(prices) / cost(bin.bin_type as usize), bin)).collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        (self.add(found.into_iter().take(columns).map(|(_, bin)| bin)), most)
    }

    /// The work of a round of pricing, until one finds no column.
    pub fn first_effort(&self) -> u64 {
        PRICING_WORK.0 + PRICING_WORK.1 * self.left.len() as u64
    }

    /// Generates columns until none pays or the work reaches `until`. Returns the best bound by Farley's rule.
    pub fn converge(&mut self, until: u64, aim: Aim, stop: Stop) -> f64 {
        let (mut bound, mut primal) = (0.0f64, false);
        self.is_for_bound = matches!(aim, Aim::Bound { .. });
        let mut effort = self.first_effort() * if self.is_for_bound { PRICING_WORK_FACTOR } else { 1 };
        while self.program.solve(primal, stop) && self.work() < until && !stop.is_due() {
            let columns = self.left.len().clamp(COLUMNS_A_ROUND.0, COLUMNS_A_ROUND.1);
            let before = self.work();
            let (added, most) = self.add_priced(&self.prices(), 1.0 + TOLERANCE, columns, effort, stop);
            bound = bound.max(self.bound(most));
            if let Aim::Bound { proven, enough } = aim {
                let (objective, spent) = (self.program.objective, self.work() as f64 / until as f64);
                let is_hopeless = (objective - bound) * spent.powi(2) > PROMISING_GAP * objective;
                if is_hopeless || bound >= enough || objective <= bound.max(proven) * (1.0 + BOUND_GAP) {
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
}
