//! The `podpack` program. Its modules hang off this file, so that none of them is part of the library's API.

mod allocator;
mod cli;
mod output;
#[cfg(feature = "server")]
mod server;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use podpack_report::Provenance;

use crate::cli::{Exit, STACK_BYTES, is_kubectl_plugin};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// Finds the cheapest Kubernetes nodes that run a set of pods.
#[derive(Parser)]
#[command(name = "podpack", version, after_help = EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How many threads to work on [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

const EXIT_STATUSES: &str = "Exit status: 0 done; 1 the plan is invalid, or a change costs too much; 2 bad usage or input; \
     3 some pods have no place; 4 apply stopped early.";

#[derive(Subcommand)]
enum Command {
    /// Plan the cheapest new nodes for the pods that have none
    Solve(cli::solve::SolveArgs),
    /// Plan a cheaper cluster, moving running pods too
    Repack(cli::solve::RepackArgs),
    /// Carry a repack out on a live cluster, beside Karpenter
    #[cfg(feature = "cluster")]
    Apply(cli::apply::Args),
    /// Keep a live cluster packed, or say what that would save
    #[cfg(all(feature = "server", feature = "cluster"))]
    Operate(cli::operate::Args),
    /// Say what a change to some manifests adds to the cost
    Check(cli::check::Args),
    /// Find NodePool settings under which Karpenter itself buys cheaper nodes
    Tune(cli::tune::Args),
    /// Replay anyone's plan, and name each rule that it breaks
    Validate(cli::validate::Args),
    /// Say why a pod or a node is where it is, or why nothing takes a pod
    Explain(cli::explain::Args),
    /// Say what the cluster costs today, by namespace, workload or label
    Cost(cli::cost::Args),
    /// Say how large a commitment to buy, from snapshots of one cluster at different hours
    Buy(cli::buy::Args),
    /// Compare two plans
    Diff(cli::diff::Args),
    /// List the NodeClaims that no longer match their pool or class
    Drift(cli::drift::Args),
    /// List instance types, or fetch or import a catalog of them
    Catalog(cli::catalog::Args),
    /// Save what a plan needs from a live cluster
    #[cfg(feature = "cluster")]
    Snapshot(cli::snapshot::Args),
    /// Plan a folder of clusters
    Batch(cli::batch::Args),
    /// Serve solve, repack, check and validate over HTTP
    #[cfg(feature = "server")]
    Serve(server::Args),
    /// Run a scheduler extender that holds pods to their planned nodes
    #[cfg(all(feature = "server", feature = "cluster"))]
    Steer(cli::steer::Args),
    /// Print a script that completes podpack's commands in a shell
    Completion { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: std::path::PathBuf },
}

fn main() -> ExitCode {
    let name = if is_kubectl_plugin() { "kubectl podpack" } else { "podpack" };
    let mut program = Cli::command().bin_name(name);
    let matches = program.get_matches_mut();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let exit = run(cli, &cli::provenance::of(&program, &matches).unwrap_or_default()).unwrap_or_else(|error| {
        output::error(format_args!("{error:#}"));
        match error.downcast_ref() {
            Some(podpack::Error::NoValidPlan(_)) => Exit::InvalidPlan,
            _ => Exit::BadInput,
        }
    });
    ExitCode::from(exit as u8)
}

fn run(cli: Cli, provenance: &Provenance) -> anyhow::Result<Exit> {
    let threads = cli.threads.map_or(0, usize::from);
    rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build_global()?;
    match cli.command {
        // On one of the pool's threads, a solve reuses the memory that reading freed, and hands no work over.
        Command::Solve(args) => rayon::scope(|_| cli::solve::solve(args, provenance)),
        Command::Repack(args) => rayon::scope(|_| cli::solve::repack(args, provenance)),
        #[cfg(feature = "cluster")]
        Command::Apply(args) => cli::apply::run(args, provenance),
        #[cfg(all(feature = "server", feature = "cluster"))]
        Command::Operate(args) => cli::operate::run(args),
        Command::Check(args) => cli::check::run(args),
        Command::Tune(args) => cli::tune::run(args),
        Command::Validate(args) => cli::validate::run(args),
        Command::Explain(args) => cli::explain::run(args),
        Command::Cost(args) => cli::cost::run(args),
        Command::Buy(args) => cli::buy::run(args),
        Command::Diff(args) => cli::diff::run(args),
        Command::Drift(args) => cli::drift::run(args),
        Command::Catalog(args) => cli::catalog::run(args),
        #[cfg(feature = "cluster")]
        Command::Snapshot(args) => cli::snapshot::run(args),
        Command::Batch(args) => cli::batch::run(args),
        #[cfg(feature = "server")]
        Command::Serve(args) => server::run(args),
        #[cfg(all(feature = "server", feature = "cluster"))]
        Command::Steer(args) => cli::steer::run(args),
        Command::Completion { shell } => cli::manual::completion(Cli::command(), shell),
        Command::Man { folder } => cli::manual::man_pages(Cli::command(), &folder),
    }
}
