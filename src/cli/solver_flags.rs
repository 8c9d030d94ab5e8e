//! The flags that say how to plan.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::{Result, bail};
use podpack_model::Snapshot;
use podpack_solver::{Options, Outcome};

use crate::cli::units;

#[derive(clap::Args)]
#[command(next_help_heading = "Solver")]
pub struct SolverFlags {
    #[arg(long, default_value = "optimize", value_parser = ["optimize", "fast", "reference"])]
    strategy: String,
    #[arg(long, value_parser = units::duration)]
    time_limit: Option<Duration>,
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long)]
    rounds: Option<NonZeroU32>,
}

impl SolverFlags {
    pub fn options(&self) -> Options {
        Options::default()
    }

    /// Solves and validates, with a progress bar and Ctrl-C, and prints the solve's warnings.
    pub fn solve(&self, _snapshot: &Snapshot) -> Result<Outcome> {
        bail!("solving is not built yet")
    }
}
