//! Benchmarks podpack beside other solvers.

mod bench;
mod compare;
mod cores;
mod effort;
mod files;
mod live;
mod peers;
mod programs;
mod realised;
mod report;
mod results;
mod rows;
mod run;
mod scenario;
mod solver;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

// podpack's own allocator, so that what is timed in this process is as fast as it is there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Benchmarks podpack beside other solvers.
#[derive(Parser)]
#[command(name = "podpack-bench")]
enum Command {
    /// Measure, validate every plan, and write results.json and index.html. Exits with 1 if a target is missed.
    Run(Box<run::Args>),
    /// Write a generated scenario or a converted trace as one Kubernetes List.
    Generate {
        /// FAMILY-SIZE@SEED, trace/NAME or vbp/NAME.
        scenario: String,
        /// The file to write.
        #[arg(short, long)]
        output: PathBuf,
    },
    /// List the regressions between two runs. Exits with 1 if there is one.
    Compare(compare::Args),
    /// Put a run's tables into the manual, and draw the README's plot.
    Render(report::RenderArgs),
    /// Solve with a classic or exact method, and print the Plan.
    Peer(peers::Args),
    /// Play plans through the real kube-scheduler, and report what they cost once every pod runs.
    Realised(realised::Args),
    /// Let the real Karpenter settle, run `podpack apply`, and report what the cluster costs once both have settled.
    Settled(live::settled::Args),
    /// Play a compressed day with the real Karpenter alone and with `podpack operate` beside it, and compare the bills.
    Day(live::day::Args),
    #[command(hide = true)]
    Watch(watch::Args),
    #[command(hide = true)]
    TimeReading(rows::reading::ProbeArgs),
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Run(args) => run::run(*args),
        Command::Compare(args) => compare::run(&args),
        Command::Generate { scenario, output } => scenario::generate(&scenario, &output).map(|()| true),
        Command::Render(args) => report::render(&args).map(|()| true),
        Command::Peer(args) => peers::run(&args).map(|()| true),
        Command::Realised(args) => realised::run(args).map(|()| true),
        Command::Settled(args) => live::settled::run(&args).map(|()| true),
        Command::Day(args) => live::day::run(&args).map(|()| true),
        Command::Watch(args) => watch::run(&args).map(|()| true),
        Command::TimeReading(args) => rows::reading::probe(&args).map(|()| true),
    };
    match passed {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
