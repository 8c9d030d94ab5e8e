//! What a plan costs once the real kube-scheduler has bound every pod.

mod cluster;
mod play;
mod solver;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use self::play::Scheduling;
use self::solver::{Solver, SolverName};
use crate::files;
use crate::programs::Programs;
use crate::scenario::{self, Input};

#[derive(clap::Args)]
pub struct Args {
    /// Scenarios by name, or files that each hold a JSON List. One with no pending pod is repacked.
    #[arg(required = true)]
    scenarios: Vec<String>,
    /// A catalog for the scenarios that are files.
    #[arg(long = "catalog", value_name = "FILE")]
    catalogs: Vec<PathBuf>,
    /// Whose plans to play [default: all].
    #[arg(long, value_delimiter = ',')]
    solvers: Vec<SolverName>,
    /// How the scheduler chooses [default: all].
    #[arg(long, value_delimiter = ',')]
    scheduling: Vec<Scheduling>,
    /// Seeds the order in which pods arrive.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// Prints a Markdown table, each row as soon as it is played.
pub fn run(args: Args) -> Result<()> {
    let programs = Programs::locate()?;
    let scratch = tempfile::tempdir()?;
    println!(
        "| Scenario | Solver | Scheduling | Planned, $/h | Realised, $/h | Pods left by the first solve | Solves |"
    );
    println!("|---|---|---|---:|---:|---:|---:|");
    for name in &args.scenarios {
        let input = match Path::new(name) {
            path if path.is_file() => Input { paths: vec![path.into()], catalogs: args.catalogs.clone() },
            _ => scenario::locate(name, scratch.path())?,
        };
        let path = &input.paths[0];
        let objects = read_list(path).with_context(|| format!("reading {}", path.display()))?;
        let snapshot = files::read_snapshot(input.paths.iter().chain(&input.catalogs))?;
        let is_repack = snapshot.pending.is_empty();
        for solver_name in or_all(&args.solvers) {
            let is_unsteered = *solver_name == SolverName::PodpackUnsteered;
            if is_unsteered && is_repack {
                continue;
            }
            let solver = Solver::new(*solver_name, &programs, &input.catalogs)?;
            let plan = solver.plan(if is_repack { "repack" } else { "solve" }, path)?;
            let planned = plan.summary.resulting_hourly_cost.unwrap_or(plan.summary.hourly_cost);
            for scheduling in
                or_all(&args.scheduling).iter().filter(|how| !is_unsteered || **how != Scheduling::Steered)
            {
                let game = play::Game { solver: &solver, scheduling: *scheduling, seed: args.seed };
                let play::Outcome { hourly_cost, stranded, solves } = game.play(path, &objects, &snapshot, &plan)?;
                let (solver, scheduling) = (label(solver_name), label(scheduling));
                println!(
                    "| {name} | {solver} | {scheduling} | {planned:.2} | {hourly_cost:.2} | {stranded} | {solves} |"
                );
            }
        }
    }
    Ok(())
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}

fn label(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn read_list(path: &Path) -> Result<Vec<Value>> {
    let file = File::open(path)?;
    let is_compressed = path.extension().is_some_and(|extension| extension == "gz");
    let stream: Box<dyn Read> = if is_compressed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    match serde_json::from_reader::<_, Value>(BufReader::new(stream))?.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => Ok(items),
        _ => bail!("it is not a List"),
    }
}
