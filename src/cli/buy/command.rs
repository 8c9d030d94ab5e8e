//! The flags of `podpack buy`, and its steps.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use podpack_model::{Requirement, Snapshot, Warning, WarningCode, keys};
use podpack_report::Document;

use super::advice::{Period, advise};
use super::offer::Offer;
use super::table;
use crate::cli::input::{InputFlags, is_standard_input};
use crate::cli::solver_flags::{RepackFlags, SolverFlags};
use crate::cli::{Exit, foreground, signals, units};
use crate::output::{self, PlainFormat};

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot of the cluster, and how many hours of a day or week are like it; repeatable. Each is read with -f
    #[arg(long = "at", value_name = "PATH=HOURS", required = true, value_parser = period)]
    periods: Vec<(PathBuf, f64)>,
    /// The discount on offer for committing to an hourly spend
    #[arg(long, value_name = "PERCENT", value_parser = discount)]
    offer: f64,
    /// The offer covers only nodes with one of these values of a label; repeatable [default: all on-demand nodes]
    #[arg(long, value_name = "KEY=VALUE[,VALUE]", value_parser = requirement)]
    covers: Vec<Requirement>,
    /// What to print
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: PlainFormat,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    repack: RepackFlags,
}

fn period(text: &str) -> Result<(PathBuf, f64), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(path, hours)| {
        let hours = units::amount(hours.strip_suffix('h').unwrap_or(hours)).ok().filter(|hours| *hours > 0.0)?;
        (!path.is_empty()).then(|| (path.into(), hours))
    });
    parsed.ok_or("expected a path and a number of hours over 0, such as night.json=8")
}

fn discount(text: &str) -> Result<f64, &'static str> {
    units::percent(text).ok().filter(|off| *off < 1.0).ok_or("expected a percentage from 0 to under 100, such as 28")
}

fn requirement(text: &str) -> Result<Requirement, &'static str> {
    let parts = text.split_once('=').filter(|(key, values)| !key.is_empty() && !values.is_empty());
    let (key, values) =
        parts.ok_or("expected a label and its values, such as karpenter.k8s.aws/instance-family=m6a")?;
    Ok(Requirement::one_of(keys::canonical(key), values.split(',')))
}

pub fn run(mut args: Args) -> Result<Exit> {
    signals::exit_on_sigterm()?;
    let mut shared = args.input.files.iter();
    ensure!(!shared.any(|path| is_standard_input(path)), "-f is read once for each snapshot, so it cannot be `-`");
    let mut periods = Vec::new();
    for (path, hours) in &args.periods {
        args.input.files.push(path.clone());
        let snapshot = args.input.load()?;
        args.input.files.pop();
        periods.push(Period { name: path.display().to_string(), hours: *hours, snapshot, plans: Vec::new() });
    }

    let repack = |snapshot: &Snapshot| {
        let plan = foreground::plan(snapshot, args.solver.options(), Some(&args.repack.settings()))?;
        let is_whole = plan.warnings.iter().all(|warning| warning.code != WarningCode::Interrupted);
        ensure!(is_whole, "interrupted before every snapshot was repacked, so there is no advice");
        Ok(plan)
    };
    let advice = advise(&mut periods, &Offer { discount: args.offer, requirements: args.covers.clone() }, repack)?;

    let (mut warnings, mut exit) = (Vec::new(), Exit::Done);
    for Period { name, snapshot, plans, .. } in &periods {
        let named = |warning: &Warning| Warning::new(warning.code, format_args!("{name}: {warning}"));
        let mut of_plan: Vec<Warning> =
            podpack::pipeline::solve_warnings(snapshot, &plans[0]).iter().map(named).collect();
        if let Some(first) = plans[0].unschedulable.first() {
            let count = plans[0].unschedulable.len();
            let message =
                format_args!("{name}: no bill includes the pods without a place ({count}, such as {})", first.pod);
            of_plan.push(Warning::new(WarningCode::PodsNotPlanned, message));
            exit = Exit::PodsUnplaced;
        }
        of_plan.iter().for_each(output::warn);
        warnings.extend(snapshot.warnings.iter().map(named).chain(of_plan));
    }
    args.output.print(&Document::new("PurchaseAdvice", &advice, &warnings), |out| table::write(out, &advice))?;
    Ok(exit)
}
