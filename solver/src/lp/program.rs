//! A linear program that grows between solves and keeps its basis.

use good_lp::{ProblemVariables, SolverModel};
use highs::{HighsModelStatus, Model};

use crate::clock::Clock;

/// Minimises over columns that are never negative. Rows and columns are numbered in the order they are added.
pub(super) struct Program {
    model: Option<Model>,
    pub values: Vec<f64>,
    pub duals: Vec<f64>,
    pub objective: f64,
    /// Simplex iterations, each weighted by the size of the program.
    pub work: u64,
}

/// A row or column's index, and a coefficient.
pub(super) type Entry = (usize, f64);

impl Program {
    pub fn new() -> Self {
        let empty = ProblemVariables::new().minimise(0).using(good_lp::highs);
        let mut model = empty.try_into_inner().ok();
        if let Some(model) = &mut model {
            model.make_quiet();
            model.set_option("threads", 1);
            model.set_option("presolve", "off");
        }
        Self { model, values: Vec::new(), duals: Vec::new(), objective: 0.0, work: 0 }
    }

    pub fn rows(&self) -> usize {
        self.model.as_ref().map_or(0, Model::num_rows)
    }

    pub fn columns(&self) -> usize {
        self.model.as_ref().map_or(0, Model::num_cols)
    }

    /// The `highs` crate adds one line at a time, which takes time quadratic in their number.
    pub fn add_rows(&mut self, rows: &[(f64, f64, Vec<Entry>)]) {
        let (lower, upper): (Vec<f64>, Vec<f64>) = rows.iter().map(|row| (row.0, row.1)).unzip();
        let lines = Lines::new(rows.iter().map(|row| &row.2));
        let Some(model) = self.model.as_mut().filter(|_| !rows.is_empty()) else { return };
        // SAFETY: the model is live, and each array has the length that the counts beside it state.
        unsafe {
            highs_sys::Highs_addRows(
                model.as_mut_ptr(),
                rows.len() as i32,
                lower.as_ptr(),
                upper.as_ptr(),
                lines.indices.len() as i32,
                lines.starts.as_ptr(),
                lines.indices.as_ptr(),
                lines.values.as_ptr(),
            );
        }
    }

    /// Each column is a cost, an upper bound and its entries.
    pub fn add_columns(&mut self, columns: &[(f64, f64, Vec<Entry>)]) {
        let (costs, upper): (Vec<f64>, Vec<f64>) = columns.iter().map(|column| (column.0, column.1)).unzip();
        let (lower, lines) = (vec![0.0; columns.len()], Lines::new(columns.iter().map(|column| &column.2)));
        let Some(model) = self.model.as_mut().filter(|_| !columns.is_empty()) else { return };
        // SAFETY: the model is live, and each array has the length that the counts beside it state.
        unsafe {
            highs_sys::Highs_addCols(
                model.as_mut_ptr(),
                columns.len() as i32,
                costs.as_ptr(),
                lower.as_ptr(),
                upper.as_ptr(),
                lines.indices.len() as i32,
                lines.starts.as_ptr(),
                lines.indices.as_ptr(),
                lines.values.as_ptr(),
            );
        }
    }

    pub fn set_row_bounds(&mut self, row: usize, lower: f64, upper: f64) {
        if let Some(model) = &mut self.model {
            // SAFETY: the model is live, and HiGHS checks the index.
            unsafe { highs_sys::Highs_changeRowBounds(model.as_mut_ptr(), row as i32, lower, upper) };
        }
    }

    /// The primal method suits added columns and the dual one changed rows. Returns whether it reached the optimum.
    pub fn solve(&mut self, primal: bool, clock: Clock) -> bool {
        let Some(mut model) = self.model.take() else { return false };
        model.set_option("simplex_strategy", if primal { 4 } else { 1 });
        if let Some(remaining) = clock.remaining() {
            // SAFETY: the model is live. Its time limit counts every run so far.
            let spent = unsafe { highs_sys::Highs_getRunTime(model.as_ptr()) };
            model.set_option("time_limit", spent + remaining.as_secs_f64());
        }
        let size = (model.num_rows() + model.num_cols()) as u64;
        let Ok(solved) = model.try_solve() else { return false };
        let optimal = solved.status() == HighsModelStatus::Optimal;
        self.work += (solved.simplex_iteration_count().max(0) as u64 + 20) * (size + 500);
        if optimal {
            let solution = solved.get_solution();
            (self.values, self.duals) = (solution.columns().to_vec(), solution.dual_rows().to_vec());
            self.objective = solved.objective_value();
        }
        self.model = Some(solved.into());
        optimal
    }
}

/// Sparse lines, end to end.
struct Lines {
    starts: Vec<i32>,
    indices: Vec<i32>,
    values: Vec<f64>,
}

impl Lines {
    fn new<'a>(all: impl Iterator<Item = &'a Vec<Entry>>) -> Self {
        let mut lines = Self { starts: Vec::new(), indices: Vec::new(), values: Vec::new() };
        for entries in all {
            lines.starts.push(lines.indices.len() as i32);
            lines.indices.extend(entries.iter().map(|entry| entry.0 as i32));
            lines.values.extend(entries.iter().map(|entry| entry.1));
        }
        lines
    }
}

/// The cheapest whole numbers of columns that meet the rows, if branching finds any within a few nodes.
pub(super) fn solve_whole(rows: &[(f64, f64)], columns: &[(f64, f64, Vec<Entry>)], clock: Clock) -> Option<Vec<u32>> {
    use good_lp::{Expression, Solution, variable};
    let mut variables = ProblemVariables::new();
    let counts: Vec<_> =
        columns.iter().map(|column| variables.add(variable().integer().min(0).max(column.1))).collect();
    let mut sums = vec![Expression::from(0); rows.len()];
    for (column, &count) in columns.iter().zip(&counts) {
        column.2.iter().for_each(|&(row, coefficient)| sums[row].add_mul(coefficient, count));
    }
    let cost: Expression = columns.iter().zip(&counts).map(|(column, &count)| column.0 * count).sum();
    let mut model = variables.minimise(cost).using(good_lp::highs).set_threads(1).set_option("mip_max_nodes", 50);
    if let Some(remaining) = clock.remaining() {
        model = model.set_time_limit(remaining.as_secs_f64());
    }
    for (sum, &(lower, upper)) in sums.into_iter().zip(rows) {
        model.add_constraint(if lower.is_finite() { sum.geq(lower) } else { sum.leq(upper) });
    }
    let solution = model.solve().ok()?;
    Some(counts.iter().map(|&count| solution.value(count).round() as u32).collect())
}
