//! The command line: one module for each command, and one for each group of flags that commands share.

mod catalog;
mod diff;
mod drift;
mod explain;
pub mod input;
mod solve;
pub mod solver_flags;
pub mod units;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::output;

/// Finds the cheapest Kubernetes nodes that run a set of pods.
#[derive(Parser)]
#[command(name = "podpack", version, after_help = EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUSES: &str =
    "Exit status: 0 done; 1 the plan is invalid; 2 bad usage or input; 3 some pods have no place.";

#[derive(Subcommand)]
enum Command {
    /// Plan the cheapest new nodes for the pods that have none
    Solve(solve::SolveArgs),
    /// Plan a cheaper cluster, moving running pods too
    Repack(solve::RepackArgs),
    /// Say why a pod or a node is where it is, or why nothing takes a pod
    Explain(explain::Args),
    /// Compare two plans
    Diff(diff::Args),
    /// List the NodeClaims that no longer match their pool or class
    Drift(drift::Args),
    /// List instance types, or import a catalog from saved cloud output
    Catalog(catalog::Args),
    /// Save what a plan needs from a live cluster
    #[cfg(feature = "cluster")]
    Snapshot(crate::cluster::SnapshotArgs),
    /// Run a scheduler extender that holds pods to their planned nodes
    #[cfg(all(feature = "server", feature = "cluster"))]
    Steer(crate::steer::Args),
}

/// How a command ended. An `Err` from a command is `BadInput`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    InvalidPlan = 1,
    BadInput = 2,
    PodsUnplaced = 3,
}

pub fn main() -> ExitCode {
    let exit = run(Cli::parse().command).unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return Exit::Done;
        }
        output::error(format_args!("{error:#}"));
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}

fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Solve(args) => solve::solve(args),
        Command::Repack(args) => solve::repack(args),
        Command::Explain(args) => explain::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Drift(args) => drift::run(args),
        Command::Catalog(args) => catalog::run(args),
        #[cfg(feature = "cluster")]
        Command::Snapshot(args) => crate::cluster::snapshot(args),
        #[cfg(all(feature = "server", feature = "cluster"))]
        Command::Steer(args) => crate::steer::run(args),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        kind.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind()) == Some(io::ErrorKind::BrokenPipe)
    })
}
