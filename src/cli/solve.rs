//! `podpack solve` and `podpack repack`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use podpack::pipeline;
use podpack_model::{Plan, RepackSettings, Snapshot};
use podpack_report::{Provenance, Report, unsteered};
use podpack_solver::{Options, Strategy};

use crate::cli::input::{InputFlags, load_plan};
use crate::cli::solver_flags::{RepackFlags, SolverFlags};
use crate::cli::{Exit, foreground, signals};
use crate::output::{self, Format};

#[derive(clap::Args)]
pub struct SolveArgs {
    /// What to print
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    /// Launch in steps, which keeps the saving where kube-scheduler is not steered; not for a repack
    #[arg(long)]
    unsteered: bool,
    /// Start from this plan: its placements stay unless moving them saves over --gap, or else 1%
    #[arg(long, value_name = "PLAN")]
    from: Option<PathBuf>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    solver: SolverFlags,
}

#[derive(clap::Args)]
pub struct RepackArgs {
    #[command(flatten)]
    solve: SolveArgs,
    #[command(flatten)]
    repack: RepackFlags,
}

/// The share of a time limit that is kept for the plan with a free choice of types.
const FREE_CHOICE_SHARE: f64 = 0.1;

pub fn solve(args: SolveArgs, provenance: &Provenance) -> Result<Exit> {
    run(&args, None, provenance)
}

pub fn repack(args: RepackArgs, provenance: &Provenance) -> Result<Exit> {
    run(&args.solve, Some(&args.repack), provenance)
}

fn run(args: &SolveArgs, repack_flags: Option<&RepackFlags>, provenance: &Provenance) -> Result<Exit> {
    let repack = repack_flags.map(RepackFlags::settings);
    ensure!(!args.unsteered || repack.is_none(), unsteered::NOT_FOR_REPACK);
    signals::exit_on_sigterm()?;
    let earlier = args.from.as_deref().map(load_plan).transpose()?.map(Arc::new);
    let snapshot = args.input.load_for(args.input.read_options(), &args.solver.options())?;
    let freed = (args.output == Format::Table).then(|| podpack_ingest::with_free_choice(&snapshot)).flatten();
    let options = Options { earlier, ..args.solver.options() };
    let (mut plan, free_choice) = foreground::with_progress(options, |options| match &freed {
        Some(freed) => plan_beside_free_choice(&snapshot, freed, options, repack.as_ref()),
        None => Ok((foreground::plan_until_stopped(&snapshot, &options, repack.as_ref())?, None)),
    })?;
    // The table and the page say why nothing changes, for which they need every node's reason.
    if let Some(flags) = repack_flags.filter(|_| !matches!(args.output, Format::Table | Format::Html)) {
        flags.drop_unasked(&mut plan);
    }
    if args.unsteered {
        unsteered::stage_launches(&snapshot, &mut plan);
    }
    pipeline::solve_warnings(&snapshot, &plan).iter().for_each(output::warn);

    let list_stays = repack_flags.is_some_and(|flags| flags.stays);
    let report = Report { snapshot: &snapshot, plan: &plan, provenance, free_choice: free_choice.as_ref(), list_stays };
    output::to_stdout(|out| output::write_report(out, args.output, &report))?;

    let exit = if plan.unschedulable.is_empty() { Exit::Done } else { Exit::PodsUnplaced };
    // The process is about to end, and freeing a million pods one by one takes as long as writing them.
    std::mem::forget((snapshot, freed, plan));
    Ok(exit)
}

/// The plan, and that of `freed`, in which node groups may launch any type. One deadline covers both. The second is
/// dropped if it is cut short, since it would understate what the choice is worth.
fn plan_beside_free_choice(
    snapshot: &Snapshot,
    freed: &Snapshot,
    mut options: Options,
    repack: Option<&RepackSettings>,
) -> Result<(Plan, Option<Plan>)> {
    let deadline = options.deadline.clone();
    options.deadline.at = deadline.at.zip(deadline.remaining()).map(|(at, left)| at - left.mul_f64(FREE_CHOICE_SHARE));
    let plan = foreground::plan_until_stopped(snapshot, &options, repack)?;
    if deadline.has_passed() {
        return Ok((plan, None));
    }
    if deadline.at.is_some() || options.strategy == Strategy::Reference {
        options.strategy = Strategy::Fast;
    }
    (options.deadline, options.earlier) = (deadline, None);
    let free_choice = foreground::plan_until_stopped(freed, &options, repack)?;
    Ok((plan, (!options.deadline.has_passed()).then_some(free_choice)))
}
