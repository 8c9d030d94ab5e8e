//! Results for standard output, and messages for standard error.

mod fleets;
mod html;
pub mod text;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use podpack_model::{Plan, Snapshot};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A summary for a terminal
    #[default]
    Table,
    /// The whole Plan
    Json,
    /// The whole Plan
    Yaml,
    /// EC2 CreateFleet requests
    Fleets,
    /// A report in one self-contained file
    Html,
}

/// The formats of a command whose result is not a plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum PlainFormat {
    #[default]
    Table,
    Json,
    Yaml,
}

/// A validated plan with what it was made from.
pub struct Report<'a> {
    pub snapshot: &'a Snapshot,
    pub plan: &'a Plan,
    /// Those of the input and of the solve; they have gone to standard error already.
    pub warnings: &'a [String],
}

pub fn write_report(out: &mut dyn Write, format: Format, report: &Report) -> Result<()> {
    match format {
        Format::Table | Format::Json => write_json(out, report.plan),
        Format::Yaml => write_yaml(out, report.plan),
        Format::Fleets => fleets::write(out, report),
        Format::Html => html::write(out, report),
    }
}

/// Gives `write` a buffered standard output, and flushes it.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)?;
    Ok(out.flush()?)
}

pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    let mut out = BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

pub fn write_yaml(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    Ok(out.write_all(serde_saphyr::to_string(value)?.as_bytes())?)
}

pub fn warn(message: impl Display) {
    say("warning", message);
}

pub fn error(message: impl Display) {
    say("error", message);
}

fn say(level: &str, message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(text::printable).collect();
    // Not `eprintln!`, which panics when nobody is reading.
    writeln!(io::stderr(), "{level}: {}", lines.join("\n")).ok();
}
