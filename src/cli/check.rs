//! `podpack check`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use podpack::pipeline;
use podpack_ingest::{Change, Comparison, ReadOptions};
use podpack_report::{cost_check, write_json, write_yaml};
use podpack_solver::CatalogCache;

use crate::cli::input::{InputFlags, add_files, is_standard_input};
use crate::cli::solver_flags::SolverFlags;
use crate::cli::{Exit, units};
use crate::output;

#[derive(clap::Args)]
#[command(mut_arg("lose_zone", |flag| flag.hide(true)))]
pub struct Args {
    /// What to print
    #[arg(short, long, value_enum, default_value = "table", value_name = "FORMAT")]
    output: Format,
    /// Objects that replace the base's of the same kind and name, or are added, in any form that -f takes; repeatable
    #[arg(long, value_name = "PATH", num_args = 1.., required_unless_present = "delete")]
    change: Vec<PathBuf>,
    /// Objects that are deleted unless --change has them, such as the manifests before the change; repeatable
    #[arg(long, value_name = "PATH", num_args = 1..)]
    delete: Vec<PathBuf>,
    #[command(flatten)]
    check: CheckFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    solver: SolverFlags,
}

/// The flags that the service takes too.
#[derive(clap::Args)]
pub struct CheckFlags {
    /// The most that the change may add, in dollars a month
    #[arg(long, value_name = "DOLLARS", value_parser = units::amount)]
    pub max_increase: Option<f64>,
    /// The namespace of the objects that state none [default: default]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
}

impl CheckFlags {
    pub fn add_to(&self, options: ReadOptions) -> ReadOptions {
        ReadOptions { namespace: self.namespace.as_deref().filter(|name| !name.is_empty()).map(Into::into), ..options }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A summary for a terminal
    Table,
    /// The whole CostCheck
    Json,
    /// The whole CostCheck
    Yaml,
    /// A comment for a pull request
    Markdown,
}

pub fn run(args: Args) -> Result<Exit> {
    let lists = [&args.input.files, &args.change, &args.delete];
    let piped = lists.iter().filter(|paths| paths.iter().any(|path| is_standard_input(path))).count();
    ensure!(piped <= 1, "only one of -f, --change and --delete can read standard input");

    let options = args.check.add_to(args.input.read_options());
    let mut change = Change::new(&options);
    add_files(&mut change.applied, &args.change)?;
    add_files(&mut change.deleted, &args.delete)?;
    let mut comparison = Comparison::new(change, &options);
    let cluster_warnings = args.input.read_into(&mut comparison.base)?;
    let mut check =
        pipeline::check(comparison, &args.solver.options(), args.check.max_increase, &CatalogCache::default())?;
    check.warnings.extend(cluster_warnings);
    check.warnings.iter().for_each(output::warn);

    output::to_stdout(|out| match args.output {
        Format::Table => Ok(cost_check::write_table(out, &check)?),
        Format::Json => write_json(out, &check),
        Format::Yaml => write_yaml(out, &check),
        Format::Markdown => Ok(cost_check::write_markdown(out, &check)?),
    })?;
    Ok(match (check.unschedulable.is_empty(), check.summary.over_max_increase) {
        (false, _) => Exit::PodsUnplaced,
        (true, true) => Exit::OVER_LIMIT,
        (true, false) => Exit::Done,
    })
}
