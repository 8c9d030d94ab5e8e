//! `podpack drift`.

use anyhow::{Result, bail};

use crate::cli::Exit;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: crate::cli::input::InputFlags,
}

pub fn run(_args: Args) -> Result<Exit> {
    bail!("`podpack drift` is not built yet")
}
