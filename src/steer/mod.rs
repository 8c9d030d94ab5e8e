//! `podpack steer`.

use anyhow::{Result, bail};

use crate::cli::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<Exit> {
    bail!("`podpack steer` is not built yet")
}
