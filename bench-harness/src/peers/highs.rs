//! An integer program on HiGHS.

use std::time::Instant;

use anyhow::{Result, anyhow};
use highs::{RowProblem, Sense};

use super::program::{Answer, Program, Row};

pub fn minimise(program: &Program, seconds: f64) -> Result<Answer> {
    let mut problem = RowProblem::new();
    let variables = program.variables.iter();
    let columns: Vec<_> = variables
        .map(|variable| problem.add_integer_column(variable.cost as f64, 0.0..=variable.most as f64))
        .collect();
    for row in &program.rows {
        let bounds = row.least.map_or(f64::NEG_INFINITY, |least| least as f64)..=row.most as f64;
        problem.add_row(bounds, row.terms.iter().map(|(variable, factor)| (columns[*variable], *factor as f64)));
    }
    let mut model = problem.optimise(Sense::Minimise);
    model.set_option("time_limit", seconds);
    let start: Vec<_> = program.variables.iter().map(|variable| variable.start as f64).collect();
    model.set_solution(Some(&start), None, None, None);

    let began = Instant::now();
    let solved = model.try_solve().map_err(|status| anyhow!("HiGHS ended with {status:?}"))?;
    let values: Vec<_> = solved.get_solution().columns().iter().map(|value| value.round() as i64).collect();
    // Rounding can turn a solution within HiGHS's tolerances into an overfull node.
    let holds = |row: &Row| {
        let total = row.terms.iter().map(|(variable, factor)| values[*variable] * factor).sum();
        (row.least.unwrap_or(i64::MIN)..=row.most).contains(&total)
    };
    let is_solution = program.rows.iter().all(holds);
    Ok(Answer { values: is_solution.then_some(values), seconds: began.elapsed().as_secs_f64() })
}
