//! Results as an HTML page, as the manual's tables and as the README's plot.

pub mod format;
mod markdown;
mod page;
mod plots;
pub mod svg;

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::files;
use crate::results::Results;
pub use markdown::{section_markdown, table_markdown};
pub use page::page;

#[derive(clap::Args)]
pub struct RenderArgs {
    /// A run's results.json.
    #[arg(default_value = "target/bench/results.json")]
    results: PathBuf,
    /// The page whose `<!-- results: ROW -->` blocks are filled in. Those of rows that were not run are kept.
    #[arg(long, default_value = "docs/benchmarks.md")]
    manual: PathBuf,
    /// Where to draw cost against time.
    #[arg(long, default_value = "docs/benchmarks.svg")]
    plot: PathBuf,
}

pub fn render(args: &RenderArgs) -> Result<()> {
    let results: Results = files::read_json(&args.results)?;
    let manual = markdown::fill(&files::read_text(&args.manual)?, &results);
    files::write_text(&args.manual, &manual.with_context(|| args.manual.display().to_string())?)?;
    match plots::headline(&results).draw() {
        Some(drawing) => files::write_text(&args.plot, &drawing)?,
        None => eprintln!("warning: no scenario has both a bound and Karpenter's cost, so the plot is not drawn"),
    }
    Ok(())
}
