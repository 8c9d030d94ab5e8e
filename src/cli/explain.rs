//! `podpack explain`.

use anyhow::{Result, bail};

use crate::cli::Exit;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: crate::cli::input::InputFlags,
    #[command(flatten)]
    solver: crate::cli::solver_flags::SolverFlags,
}

pub fn run(_args: Args) -> Result<Exit> {
    bail!("`podpack explain` is not built yet")
}
