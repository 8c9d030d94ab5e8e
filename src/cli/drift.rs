//! `podpack drift`.

use std::io::Write;

use anyhow::Result;
use podpack_model::DriftReport;
use serde::Serialize;

use crate::cli::Exit;
use crate::cli::input::InputFlags;
use crate::output::text::{Columns, count, counted};
use crate::output::{self, PlainFormat};

#[derive(clap::Args)]
pub struct Args {
    /// What to print
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: PlainFormat,
    #[command(flatten)]
    input: InputFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(flatten)]
    report: &'a DriftReport,
}

pub fn run(args: Args) -> Result<Exit> {
    let report = &args.input.load()?.drift;
    let document = Document { api_version: "podpack.dev/v1", kind: "DriftReport", report };
    output::to_stdout(|out| match args.output {
        PlainFormat::Table => write_table(out, report),
        PlainFormat::Json => output::write_json(out, &document),
        PlainFormat::Yaml => output::write_yaml(out, &document),
    })?;
    Ok(Exit::Done)
}

fn write_table(out: &mut dyn Write, report: &DriftReport) -> Result<()> {
    let (drifted, unknown) = (report.drifted.len(), report.unknown.len());
    let checked = counted(report.checked, "launched NodeClaim");
    writeln!(out, "{checked}: {} drifted, {} unknown", count(drifted), count(unknown))?;
    if drifted + unknown > 0 {
        let mut table = Columns::new(&["NODECLAIM", "REASON", "DETAIL"]);
        report.drifted.iter().for_each(|claim| table.row([&claim.node_claim, &claim.reason, &*claim.message]));
        report.unknown.iter().for_each(|claim| table.row([&claim.node_claim, "unknown", &claim.message]));
        writeln!(out)?;
        table.write(out)?;
    }
    Ok(())
}
