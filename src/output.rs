//! Results for standard output, and messages for standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use podpack_report::{Report, fleets, html, nodeclaims, table, text, write_json, write_yaml};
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
    /// Karpenter NodeClaims, for `kubectl apply`
    Nodeclaims,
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

impl PlainFormat {
    /// Prints `document`, or what `table` writes.
    pub fn print(self, document: &impl Serialize, table: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        to_stdout(|out| match self {
            Self::Table => table(out),
            Self::Json => write_json(out, document),
            Self::Yaml => write_yaml(out, document),
        })
    }
}

pub fn write_report(out: &mut dyn Write, format: Format, report: &Report) -> Result<()> {
    match format {
        Format::Table => Ok(table::write(out, report)?),
        Format::Json => Ok(podpack_model::write_plan_json(out, report.plan)?),
        Format::Yaml => write_yaml(out, report.plan),
        Format::Nodeclaims => nodeclaims::write(out, report, warn),
        Format::Fleets => fleets::write(out, report, warn),
        Format::Html => Ok(html::write(out, report)?),
    }
}

/// Gives `write` a buffered standard output, and flushes it. A closed pipe, as under `head`, is no error.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error) if error.chain().any(is_closed_pipe) => Ok(()),
        result => result,
    }
}

fn is_closed_pipe(cause: &(dyn std::error::Error + 'static)) -> bool {
    let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
    kind.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind()) == Some(io::ErrorKind::BrokenPipe)
}

/// One object to a line, on standard error.
#[cfg(feature = "server")]
pub fn start_json_log() -> Result<()> {
    let log = tracing_subscriber::fmt().json().flatten_event(true).with_target(false).with_writer(io::stderr);
    // Not `init`, which would also log the `highs` crate's remarks on programs that have no solution.
    Ok(tracing::subscriber::set_global_default(log.finish())?)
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
    // Not `eprintln!`, which panics if standard error is closed.
    writeln!(io::stderr(), "{level}: {}", lines.join("\n")).ok();
}
