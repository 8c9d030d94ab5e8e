//! `podpack tune`.

use std::io::{self, Write};

use anyhow::Result;
use podpack_ingest::ReadOptions;
use podpack_model::{Warning, WarningCode};
use podpack_report::{Document, tuning, write_json};

use crate::cli::input::InputFlags;
use crate::cli::solver_flags::SolverFlags;
use crate::cli::{Exit, signals};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// What to print
    #[arg(short, long, value_enum, default_value = "table", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    solver: SolverFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A summary for a terminal
    Table,
    /// The input's NodePools, changed, for `kubectl apply`
    Yaml,
    /// The whole Tuning, NodePools included
    Json,
}

pub fn run(args: Args) -> Result<Exit> {
    signals::exit_on_sigterm()?;
    // A workload that is idle today must find a node tomorrow.
    let reading = ReadOptions { wake_idle_workloads: true, ..args.input.read_options() };
    let snapshot = args.input.load_for(reading, &args.solver.options())?;
    let options = args.solver.options();
    let mut tuned = podpack_analysis::tune(&snapshot, &options.settings, options.seed, &options.deadline)?;
    if options.deadline.has_passed() {
        let message = "the time limit passed, so the search may have been cut short";
        tuned.warnings.push(Warning::new(WarningCode::Interrupted, message));
    }
    tuned.warnings.iter().for_each(output::warn);

    let warnings = [&snapshot.warnings[..], &tuned.warnings].concat();
    output::to_stdout(|out| match args.output {
        Format::Table => tuning::write_table(out, &tuned),
        Format::Json => write_json(out, &Document::new("Tuning", &tuned, &warnings)),
        Format::Yaml => {
            writeln!(io::stderr(), "{}", tuning::verdict(&tuned)).ok();
            tuning::write_node_pools(out, &tuned)
        }
    })?;
    Ok(Exit::Done)
}
