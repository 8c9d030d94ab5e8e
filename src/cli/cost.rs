//! `podpack cost`.

use anyhow::{Result, ensure};
use podpack_model::{Snapshot, Warning, WarningCode};
use podpack_report::allocation::{self, Allocation, Grouping};
use podpack_report::text::counted;
use podpack_report::{Document, write_json, write_yaml};

use crate::cli::Exit;
use crate::cli::input::InputFlags;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// What to sum by: namespace, workload, pool, or label:KEY for a label of the pods
    #[arg(long, value_name = "GROUPING", default_value = "namespace")]
    by: Grouping,
    /// What to print
    #[arg(short, long, value_enum, default_value = "table", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    input: InputFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
    Csv,
}

pub fn run(args: Args) -> Result<Exit> {
    let snapshot = args.input.load()?;
    ensure!(
        !snapshot.nodes.is_empty(),
        "the input holds no Node, so nothing runs today; `podpack solve` prices manifests"
    );
    let own = [unpriced_nodes(&snapshot), unused_label(&snapshot, &args.by)].into_iter().flatten();
    let warnings: Vec<_> =
        snapshot.warnings.iter().cloned().chain(own.inspect(|warning| output::warn(warning))).collect();
    let allocation = Allocation::new(&snapshot, &args.by);
    let document = Document::new("CostAllocation", &allocation, &warnings);
    output::to_stdout(|out| match args.output {
        Format::Table => Ok(allocation::write_table(out, &allocation)?),
        Format::Json => write_json(out, &document),
        Format::Yaml => write_yaml(out, &document),
        Format::Csv => allocation::write_csv(out, &allocation),
    })?;
    Ok(Exit::Done)
}

fn unpriced_nodes(snapshot: &Snapshot) -> Option<Warning> {
    let unpriced: Vec<_> = snapshot.nodes.iter().filter(|node| node.price.is_none()).collect();
    let (nodes, first) = (counted(unpriced.len(), "node"), &unpriced.first()?.name);
    let message = format!("the catalog has no price for {nodes}, such as {first}; they and their pods are left out");
    Some(Warning::new(WarningCode::PriceNotInCatalog, message))
}

fn unused_label(snapshot: &Snapshot, by: &Grouping) -> Option<Warning> {
    let Grouping::Label(key) = by else { return None };
    let is_used = snapshot.nodes.iter().flat_map(|node| &node.pods).any(|pod| pod.labels.get(key).is_some());
    (!is_used).then(|| Warning::new(WarningCode::OptionHasNoEffect, format!("no running pod has the label {key}")))
}
