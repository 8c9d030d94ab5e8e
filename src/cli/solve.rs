//! `podpack solve` and `podpack repack`.

use anyhow::Result;

use crate::cli::Exit;
use crate::cli::input::InputFlags;
use crate::cli::solver_flags::SolverFlags;
use crate::output::{self, Format, Report};

#[derive(clap::Args)]
pub struct SolveArgs {
    /// What to print
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    solver: SolverFlags,
}

#[derive(clap::Args)]
pub struct RepackArgs {
    #[command(flatten)]
    solve: SolveArgs,
}

pub fn solve(args: SolveArgs) -> Result<Exit> {
    let snapshot = args.input.load()?;
    let outcome = args.solver.solve(&snapshot)?;
    let report = Report { snapshot: &snapshot, plan: &outcome.plan, warnings: &outcome.warnings };
    output::to_stdout(|out| output::write_report(out, args.output, &report))?;
    Ok(if outcome.plan.unschedulable.is_empty() { Exit::Done } else { Exit::PodsUnplaced })
}

pub fn repack(args: RepackArgs) -> Result<Exit> {
    solve(args.solve)
}
