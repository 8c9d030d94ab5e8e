//! Benchmarks podpack beside other solvers.

mod realised;

use clap::Parser;

/// Benchmarks podpack beside other solvers.
#[derive(Parser)]
#[command(name = "podpack-bench")]
enum Command {
    /// Play plans through the real kube-scheduler, and report what they cost once every pod runs.
    Realised(realised::Args),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Realised(args) => realised::run(args),
    }
}
