//! The LP over all listed loads, with a column for each count that is worth branching on.
//!
//! Loads enter when the duals say that they pay. A slack on each row of copies keeps the program from being infeasible
//! merely for lack of a load.

use std::collections::BTreeMap;

use super::loads::Loads;
use super::question::{Question, Term};
use crate::linear_program::{Entry, LinearProgram};
use crate::problem::Bin;

/// Costs are scaled so that the cost to beat is this, which makes HiGHS's tolerances small beside it.
const SCALED_COST: f64 = 1e3;
/// A load enters only if its reduced cost is under minus this.
const LEAST_GAIN: f64 = 1e-6;
/// What every bound gives up for HiGHS's rounding errors, in scaled cost.
const MARGIN: f64 = 1e-5;

/// A column, and the least and most that it may be.
pub type Range = (usize, f64, f64);

/// A column that must be a whole number.
#[derive(Clone, Copy)]
pub struct Count {
    pub column: usize,
    /// Counts of a lower rank are branched on first.
    pub rank: u8,
    /// What one more costs.
    pub price: f64,
}

pub enum Solved {
    /// No solution within the ranges costs less.
    AtLeast(f64),
    Unknown,
}

pub struct LoadProgram<'a> {
    question: Question<'a>,
    loads: &'a [Loads],
    program: LinearProgram,
    /// For each list of loads, the row of each item's copies, and then the row of its number of bins.
    rows: Vec<Vec<usize>>,
    /// The counts that decide the cost: the side variables, and sums of bins.
    pub counts: Vec<Count>,
    /// The columns that count the bins of each type for sale, and of all of them.
    pub bins_of_type: Vec<usize>,
    pub all_bins: usize,
    /// By item and region, the column of the copies there. Only for the items that side rows name.
    pub copies: BTreeMap<(usize, u32), usize>,
    /// The columns from this one on are loads.
    pub first_load: usize,
    /// For each of those, its list and its place in it.
    entered: Vec<(usize, usize)>,
    has_entered: Vec<Vec<bool>>,
    upper: Vec<f64>,
    narrowed: BTreeMap<usize, (f64, f64)>,
    pricing_work: u64,
}

/// The rows and columns so far.
#[derive(Default)]
struct Lines {
    rows: Vec<(f64, f64, Vec<Entry>)>,
    columns: Vec<(f64, f64, Vec<Entry>)>,
}

impl Lines {
    fn row(&mut self, lower: f64, upper: f64) -> usize {
        self.rows.push((lower, upper, Vec::new()));
        self.rows.len() - 1
    }

    fn column(&mut self, cost: f64, upper: f64, entries: Vec<Entry>) -> usize {
        self.columns.push((cost, upper, entries));
        self.columns.len() - 1
    }

    /// A column that is the sum of others.
    fn sum(&mut self, of: &[usize]) -> usize {
        let row = self.row(0.0, 0.0);
        of.iter().for_each(|&column| self.columns[column].2.push((row, 1.0)));
        self.column(0.0, f64::INFINITY, vec![(row, -1.0)])
    }
}

impl<'a> LoadProgram<'a> {
    pub fn new(question: Question<'a>, loads: &'a [Loads]) -> Self {
        let (catalog, side) = (question.packing.catalog, question.side);
        let (mut lines, mut counts) = (Lines::default(), Vec::new());
        let (mut rows, copies) = add_items(&question, loads, &mut lines);
        let variables: Vec<usize> = side.variables.iter().map(|&most| lines.column(0.0, most.into(), vec![])).collect();
        counts.extend(variables.iter().map(|&column| Count { column, rank: 0, price: 1.0 }));
        for side_row in &side.rows {
            let row = lines.row(f64::NEG_INFINITY, side_row.most);
            for &(term, factor) in &side_row.terms {
                let column = match term {
                    Term::Copies { item, region } => copies.get(&(item, region)),
                    Term::Variable(at) => variables.get(at),
                };
                column.into_iter().for_each(|&column| lines.columns[column].2.push((row, factor)));
            }
        }

        let (mut quota_rows, mut twins, mut bins_of_type) = (BTreeMap::new(), BTreeMap::<_, Vec<usize>>::new(), vec![]);
        for (&Loads { bin_type, .. }, rows) in loads.iter().zip(&mut rows) {
            let (of_type, is_for_sale) = (&catalog.types[bin_type], bin_type < catalog.for_sale);
            let row = lines.row(0.0, f64::from(!is_for_sale));
            rows.push(row);
            if is_for_sale {
                let mut entries = vec![(row, -1.0)];
                for &(quota, taken) in of_type.charges.iter().filter(|charge| charge.1 > 0) {
                    let left = catalog.quotas[quota as usize].max(0) as f64;
                    let row = *quota_rows.entry(quota).or_insert_with(|| lines.row(f64::NEG_INFINITY, left.min(1.0)));
                    entries.push((row, taken as f64 / left.max(1.0)));
                }
                let column = lines.column(0.0, f64::INFINITY, entries);
                // An empty bin, so that any number of them is feasible.
                lines.column(of_type.price * SCALED_COST / question.to_beat, f64::INFINITY, vec![(row, 1.0)]);
                counts.push(Count { column, rank: 3, price: of_type.price });
                twins.entry((of_type.price.to_bits(), of_type.room.0)).or_default().push(column);
                bins_of_type.push(column);
            }
        }
        // Types that differ only in their region stand in for each other, so their sum says more than any one of them.
        for ((price, _), columns) in twins {
            let column = if let [only] = columns[..] { only } else { lines.sum(&columns) };
            counts.push(Count { column, rank: 2, price: f64::from_bits(price) });
        }
        let all_bins = lines.sum(&bins_of_type);
        counts.push(Count { column: all_bins, rank: 1, price: 1.0 });

        let mut program = LinearProgram::new();
        program.add_rows(&lines.rows);
        program.add_columns(&lines.columns);
        let items = question.packing.items.len();
        Self {
            question,
            loads,
            program,
            rows,
            counts,
            bins_of_type,
            all_bins,
            copies,
            first_load: lines.columns.len(),
            entered: Vec::new(),
            has_entered: loads.iter().map(|list| vec![false; list.copies.len() / items]).collect(),
            upper: lines.columns.iter().map(|column| column.1).collect(),
            narrowed: BTreeMap::new(),
            pricing_work: 0,
        }
    }

    pub fn values(&self) -> &[f64] {
        &self.program.values
    }

    pub fn work(&self) -> u64 {
        self.pricing_work + self.program.work
    }

    /// Solves it with the columns held to all of these ranges.
    pub fn solve(&mut self, ranges: &[Range]) -> Solved {
        let whole = |column: usize| (0.0, self.upper.get(column).copied().unwrap_or(f64::INFINITY));
        let mut wanted = BTreeMap::new();
        for &(column, least, most) in ranges {
            let range = wanted.entry(column).or_insert(whole(column));
            *range = (least.max(range.0), most.min(range.1));
        }
        if wanted.values().any(|(least, most)| least > most) {
            return Solved::AtLeast(f64::INFINITY);
        }
        let freed = self.narrowed.keys().filter(|column| !wanted.contains_key(*column)).map(|&at| (at, whole(at)));
        let changed = wanted.iter().filter(|(column, range)| self.narrowed.get(column) != Some(range));
        for (column, (least, most)) in freed.chain(changed.map(|(&column, &range)| (column, range))) {
            self.program.set_column_bounds(column, least, most);
        }
        self.narrowed = wanted;
        let mut primal = false;
        while self.program.solve(primal, self.question.stop) {
            if !self.add_paying_loads() {
                let copies: f64 = self.question.packing.items.iter().map(|item| f64::from(item.count)).sum();
                let proven = self.program.objective - MARGIN - LEAST_GAIN * copies;
                return Solved::AtLeast(proven * self.question.to_beat / SCALED_COST);
            }
            primal = true;
        }
        if self.program.is_infeasible { Solved::AtLeast(f64::INFINITY) } else { Solved::Unknown }
    }

    /// Adds the best load of each bin type, if it pays. Returns whether any did.
    fn add_paying_loads(&mut self) -> bool {
        let (packing, duals) = (self.question.packing, &self.program.duals);
        let mut columns = Vec::new();
        for (at, (list, rows)) in self.loads.iter().zip(&self.rows).enumerate() {
            let (item_rows, bin_row) = (&rows[..packing.items.len()], rows[packing.items.len()]);
            let prices: Vec<f64> = item_rows.iter().map(|&row| duals[row]).collect();
            let cost = packing.catalog.types[list.bin_type].price * SCALED_COST / self.question.to_beat;
            let mut best = (cost - duals[bin_row] + LEAST_GAIN, None);
            for (place, load) in list.copies.chunks_exact(prices.len()).enumerate() {
                let worth: f64 = load.iter().zip(&prices).map(|(&copies, price)| f64::from(copies) * price).sum();
                if worth > best.0 && !self.has_entered[at][place] {
                    best = (worth, Some((place, load)));
                }
            }
            self.pricing_work += list.copies.len() as u64 / 8;
            if let Some((place, load)) = best.1 {
                let held = item_rows.iter().zip(load).filter(|(_, copies)| **copies > 0.0);
                let entries = held.map(|(&row, &copies)| (row, copies.into())).chain([(bin_row, 1.0)]);
                columns.push((cost, f64::INFINITY, entries.collect()));
                self.entered.push((at, place));
                self.has_entered[at][place] = true;
            }
        }
        self.program.add_columns(&columns);
        !columns.is_empty()
    }

    /// The bins of a solution in whole numbers, without the copies that are too many. `None` if some are missing.
    pub fn bins(&self) -> Option<Vec<Bin>> {
        let Question { packing, side, .. } = self.question;
        let whole = |column: usize| self.values()[column].round() as u32;
        let mut in_region: BTreeMap<_, _> = self.copies.iter().map(|(&key, &column)| (key, whole(column))).collect();
        let mut left: Vec<u32> = packing.items.iter().map(|item| item.count).collect();
        let mut bins = Vec::new();
        for (column, &(list, place)) in (self.first_load..).zip(&self.entered) {
            let Loads { bin_type, copies } = &self.loads[list];
            for _ in 0..whole(column) {
                let mut bin = Bin::empty(*bin_type);
                for (item, &most) in copies[place * left.len()..][..left.len()].iter().enumerate() {
                    let mut taken = left[item].min(most as u32);
                    if let Some(here) = in_region.get_mut(&(item, side.region(*bin_type))) {
                        taken = taken.min(*here);
                        *here -= taken;
                    }
                    left[item] -= taken;
                    bin.contents.extend((taken > 0).then_some((item as u32, taken)));
                }
                bins.extend((!bin.contents.is_empty()).then_some(bin));
            }
        }
        left.iter().all(|left| *left == 0).then_some(bins)
    }
}

/// By item and region, the column that counts the item's copies there.
type CopyColumns = BTreeMap<(usize, u32), usize>;

/// Adds the rows that demand each item's copies: one, or for an item that side rows name, one for each region.
/// Returns those rows for each list of loads, and the columns of the copies in each region.
fn add_items(question: &Question, loads: &[Loads], lines: &mut Lines) -> (Vec<Vec<usize>>, CopyColumns) {
    let (side, mut rows, mut copies) = (question.side, vec![Vec::new(); loads.len()], BTreeMap::new());
    for (item, count) in question.packing.items.iter().map(|item| f64::from(item.count)).enumerate() {
        let mut terms = side.rows.iter().flat_map(|row| &row.terms);
        let is_named = terms.any(|(term, _)| matches!(term, Term::Copies { item: named, .. } if *named == item));
        let all = lines.row(count, if is_named { count } else { f64::INFINITY });
        let mut of_region = BTreeMap::new();
        for (list, rows) in loads.iter().zip(&mut rows) {
            let region = side.region(list.bin_type);
            let add_region = || {
                let (row, most) = (lines.row(0.0, f64::INFINITY), side.caps.get(&(item, region)));
                let most = most.map_or(count, |&most| most.into());
                copies.insert((item, region), lines.column(0.0, most, vec![(all, 1.0), (row, -1.0)]));
                row
            };
            rows.push(if is_named { *of_region.entry(region).or_insert_with(add_region) } else { all });
        }
        for row in of_region.into_values().chain((!is_named).then_some(all)) {
            lines.column(100.0 * SCALED_COST, f64::INFINITY, vec![(row, 1.0)]);
        }
    }
    (rows, copies)
}
