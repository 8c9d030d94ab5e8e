//! `podpack catalog`.

mod fetch;
mod import;
mod list;

use anyhow::Result;

use crate::cli::Exit;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List a catalog's instance types, cheapest first
    List(list::Args),
    /// Ask the cloud for a region's types and prices, and keep them for later runs on clusters there
    Fetch(fetch::Args),
    /// Print an InstanceCatalog made from saved cloud output
    Import(import::Args),
}

pub fn run(args: Args) -> Result<Exit> {
    match args.command {
        Command::List(args) => list::run(args)?,
        Command::Fetch(args) => fetch::run(args)?,
        Command::Import(args) => import::run(args)?,
    }
    Ok(Exit::Done)
}
