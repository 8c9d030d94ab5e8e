//! `podpack diff`.

use anyhow::{Result, bail};

use crate::cli::Exit;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<Exit> {
    bail!("`podpack diff` is not built yet")
}
