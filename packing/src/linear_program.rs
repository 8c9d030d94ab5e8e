//! The calls into HiGHS: a linear program that grows between solves and keeps its basis, and a small integer program.

use std::ffi::{c_char, c_int, c_void};
use std::time::Instant;

use highs::{ColProblem, HighsModelStatus, Model, SolvedModel};
use highs_sys::{HighsCallbackDataIn, HighsCallbackDataOut, HighsInt, SOLUTION_STATUS_FEASIBLE, STATUS_ERROR};

use crate::stop::Stop;
use crate::tuning::INTEGER_BRANCHES;

/// These, and strong branching, are three quarters of the time of an integer program as small as ours, for no better
/// solution.
const NEEDLESS_INTEGER_OPTIONS: [&str; 6] = [
    "mip_allow_cut_separation_at_nodes",
    "mip_allow_restart",
    "mip_heuristic_run_feasibility_jump",
    "mip_heuristic_run_rens",
    "mip_heuristic_run_rins",
    "mip_heuristic_run_root_reduced_cost",
];

/// A row or column's index, and a coefficient.
pub type Entry = (usize, f64);

/// Minimises over columns that are never negative. Rows and columns are numbered in the order they are added.
pub struct LinearProgram {
    /// `None` once any call has failed. Every later solve then fails too, so nothing is read from a wrong program.
    model: Option<Model>,
    pub values: Vec<f64>,
    pub duals: Vec<f64>,
    pub objective: f64,
    /// The last solve proved that nothing meets the rows.
    pub is_infeasible: bool,
    /// Simplex iterations, each weighted by the size of the program.
    pub work: u64,
}

// SAFETY: a model is tied to no thread. HiGHS's only thread-local state is its scheduler, which each solve looks up anew.
unsafe impl Send for LinearProgram {}

impl LinearProgram {
    pub fn new() -> Self {
        let without_presolve = |mut model: Model| model.try_set_option("presolve", "off").ok().map(|()| model);
        let model = Model::try_new(ColProblem::new()).ok().and_then(without_presolve);
        Self { model, values: Vec::new(), duals: Vec::new(), objective: 0.0, is_infeasible: false, work: 0 }
    }

    /// Prices the dual method by Devex weights. Exact ones take a solve for each row to set up, every time that the
    /// method takes over from the primal one.
    pub fn with_devex(mut self) -> Self {
        self.model.take_if(|model| model.try_set_option("simplex_dual_edge_weight_strategy", 1).is_err());
        self
    }

    pub fn rows(&self) -> usize {
        self.model.as_ref().map_or(0, Model::num_rows)
    }

    pub fn columns(&self) -> usize {
        self.model.as_ref().map_or(0, Model::num_cols)
    }

    /// Calls the C API directly, since the `highs` crate adds one line at a time, in time quadratic in their number.
    fn edit(&mut self, call: impl FnOnce(*mut c_void) -> HighsInt) {
        self.model.take_if(|model| call(model.as_mut_ptr()) == STATUS_ERROR);
    }

    /// Each row is a lower bound, an upper bound and its entries.
    pub fn add_rows(&mut self, rows: &[(f64, f64, Vec<Entry>)]) {
        let (lower, upper): (Vec<f64>, Vec<f64>) = rows.iter().map(|row| (row.0, row.1)).unzip();
        let lines = Lines::new(rows.iter().map(|row| &row.2));
        // SAFETY: the model is live, and each array has the length that the counts beside it state.
        self.edit(|model| unsafe {
            highs_sys::Highs_addRows(
                model,
                rows.len() as i32,
                lower.as_ptr(),
                upper.as_ptr(),
                lines.indices.len() as i32,
                lines.starts.as_ptr(),
                lines.indices.as_ptr(),
                lines.values.as_ptr(),
            )
        });
    }

    /// Each column is a cost, an upper bound and its entries.
    pub fn add_columns(&mut self, columns: &[(f64, f64, Vec<Entry>)]) {
        if columns.is_empty() {
            return;
        }
        let (costs, upper): (Vec<f64>, Vec<f64>) = columns.iter().map(|column| (column.0, column.1)).unzip();
        let (lower, lines) = (vec![0.0; columns.len()], Lines::new(columns.iter().map(|column| &column.2)));
        // SAFETY: the model is live, and each array has the length that the counts beside it state.
        self.edit(|model| unsafe {
            highs_sys::Highs_addCols(
                model,
                columns.len() as i32,
                costs.as_ptr(),
                lower.as_ptr(),
                upper.as_ptr(),
                lines.indices.len() as i32,
                lines.starts.as_ptr(),
                lines.indices.as_ptr(),
                lines.values.as_ptr(),
            )
        });
    }

    pub fn set_row_bounds(&mut self, row: usize, lower: f64, upper: f64) {
        // SAFETY: the model is live, and HiGHS checks the index.
        self.edit(|model| unsafe { highs_sys::Highs_changeRowBounds(model, row as i32, lower, upper) });
    }

    pub fn set_column_bounds(&mut self, column: usize, lower: f64, upper: f64) {
        // SAFETY: the model is live, and HiGHS checks the index.
        self.edit(|model| unsafe { highs_sys::Highs_changeColBounds(model, column as i32, lower, upper) });
    }

    /// The primal method suits added columns and the dual one changed rows. Returns whether it reached the optimum.
    pub fn solve(&mut self, primal: bool, stop: Stop) -> bool {
        let size = (self.rows() + self.columns()) as u64;
        let strategy = ("simplex_strategy", if primal { 4 } else { 1 });
        self.is_infeasible = false;
        let Some(solved) = self.model.take().and_then(|model| run(model, strategy, stop)) else { return false };
        let optimal = solved.status() == HighsModelStatus::Optimal;
        self.is_infeasible = solved.status() == HighsModelStatus::Infeasible;
        self.work += (solved.int_info_value(c"simplex_iteration_count").unwrap_or(0).max(0) as u64 + 20) * (size + 500);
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
#[derive(Default)]
struct Lines {
    starts: Vec<i32>,
    indices: Vec<i32>,
    values: Vec<f64>,
}

impl Lines {
    fn new<'a>(all: impl Iterator<Item = &'a Vec<Entry>>) -> Self {
        let mut lines = Self::default();
        for entries in all {
            lines.starts.push(lines.indices.len() as i32);
            lines.indices.extend(entries.iter().map(|entry| entry.0 as i32));
            lines.values.extend(entries.iter().map(|entry| entry.1));
        }
        lines
    }
}

/// The cheapest whole numbers of columns that meet the rows, if branching finds any within a few subproblems. It looks
/// for none that cost more than `cutoff`.
pub fn solve_integer(
    rows: &[(f64, f64)],
    columns: &[(f64, f64, Vec<Entry>)],
    cutoff: f64,
    stop: Stop,
) -> Option<Vec<u32>> {
    let mut program = ColProblem::new();
    let rows: Vec<_> = rows.iter().map(|&(lower, upper)| program.add_row(lower..=upper)).collect();
    for (cost, most, entries) in columns {
        let mut entries = entries.clone();
        entries.sort_by_key(|entry| entry.0);
        program.add_integer_column(*cost, 0.0..=*most, entries.into_iter().map(|(row, entry)| (rows[row], entry)));
    }
    let mut model = Model::try_new(program).ok()?;
    for option in NEEDLESS_INTEGER_OPTIONS {
        model.try_set_option(option, false).ok()?;
    }
    model.try_set_option("mip_pscost_minreliable", 0).ok()?;
    model.try_set_option("objective_bound", cutoff).ok()?;
    // Its presolve heeds a time limit but not the callback.
    let seconds = stop.at.map_or(f64::INFINITY, |at| at.saturating_duration_since(Instant::now()).as_secs_f64());
    model.try_set_option("time_limit", seconds).ok()?;
    let solved = run(model, ("mip_max_nodes", INTEGER_BRANCHES), stop)?;
    // The `highs` crate's own getters panic where HiGHS has no figure, as for a program without columns.
    (solved.int_info_value(c"primal_solution_status") == Ok(SOLUTION_STATUS_FEASIBLE.into()))
        .then(|| solved.get_solution().columns().iter().map(|count| count.round() as u32).collect())
}

/// Runs HiGHS on one thread, which keeps it deterministic, until it is done or it must stop.
fn run(mut model: Model, (option, value): (&str, i32), stop: Stop) -> Option<SolvedModel> {
    model.try_set_option("threads", 1).ok()?;
    model.try_set_option(option, value).ok()?;
    let highs = model.as_mut_ptr();
    // SAFETY: the model is live. HiGHS calls back only within the solve below, which `stop` outlives.
    let statuses = unsafe {
        [
            highs_sys::Highs_setCallback(highs, Some(interrupt), (&raw const stop).cast_mut().cast()),
            highs_sys::Highs_startCallback(highs, highs_sys::kHighsCallbackSimplexInterrupt),
            highs_sys::Highs_startCallback(highs, highs_sys::kHighsCallbackMipInterrupt),
        ]
    };
    if statuses.contains(&STATUS_ERROR) { None } else { model.try_solve().ok() }
}

/// HiGHS asks this at each simplex iteration, and between the steps of a branch and bound.
unsafe extern "C" fn interrupt(
    _kind: c_int,
    _message: *const c_char,
    _progress: *const HighsCallbackDataOut,
    answer: *mut HighsCallbackDataIn,
    stop: *mut c_void,
) {
    // SAFETY: HiGHS passes its own struct for the answer, and the pointer that `run` gave it.
    unsafe { (*answer).user_interrupt = (*stop.cast::<Stop>()).is_due().into() };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covering() -> LinearProgram {
        let mut program = LinearProgram::new();
        program.add_rows(&vec![(1.0, f64::INFINITY, Vec::new()); 20]);
        let column = |row: usize| (1.0, f64::INFINITY, vec![(row, 2.0), ((row + 1) % 20, 1.0)]);
        program.add_columns(&(0..20).map(column).collect::<Vec<_>>());
        program
    }

    #[test]
    fn a_cancellation_reaches_the_simplex_method() {
        let mut program = covering();
        assert!(!program.solve(false, Stop { flag: Some(&true.into()), ..Stop::default() }));
        assert!(program.solve(false, Stop::default()));
    }

    #[test]
    fn an_integer_program_without_columns_has_no_solution() {
        assert_eq!(solve_integer(&[(1.0, f64::INFINITY)], &[], 1.0, Stop::default()), None);
    }

    #[test]
    fn an_integer_program_has_its_cheapest_whole_solution() {
        let columns = [(3.0, f64::INFINITY, vec![(0, 2.0)]), (4.0, f64::INFINITY, vec![(0, 3.0)])];
        assert_eq!(solve_integer(&[(7.0, f64::INFINITY)], &columns, 11.5, Stop::default()), Some(vec![2, 1]));
    }

    #[test]
    fn a_program_that_missed_an_edit_is_never_solved() {
        let mut program = covering();
        program.set_row_bounds(20, 0.0, 1.0);
        assert!(!program.solve(false, Stop::default()));
    }
}
