//! `podpack snapshot`.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use podpack_cluster::SavedObjects;
use podpack_ingest::{Reader, read_catalogs};
use podpack_model::Catalog;
use podpack_report::text::counted;
use serde_json::Value;

use crate::cli::Exit;
use crate::cli::cluster_flags::ClusterFlags;
use crate::cli::input::add_files;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterFlags,
    /// Commitments to save with the cluster: a file or folder of Commitment objects or of AWS's lists; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    /// Replace names, private labels and IDs, so that the snapshot can be shared; plans cost the same
    #[arg(long)]
    anonymize: bool,
    /// A catalog that will be used with the anonymized snapshot, whose pool names and labels must stay; repeatable
    #[arg(long = "catalog", value_name = "FILE", requires = "anonymize")]
    catalogs: Vec<PathBuf>,
    /// What to print
    #[arg(short, long, value_name = "FORMAT", default_value = "json", value_parser = ["json", "yaml"])]
    output: String,
}

pub fn run(args: Args) -> Result<Exit> {
    let catalogs = read_all_catalogs(&args.catalogs)?;
    let commitments = read_commitments(&args.files)?;
    // Nothing is printed until all is read, so a failure leaves no part of a cluster to be taken for the whole.
    let SavedObjects { objects, warnings } =
        podpack_cluster::snapshot(&args.cluster.connection(), commitments, args.anonymize.then_some(&catalogs))?;
    warnings.iter().for_each(output::warn);
    let texts = objects.iter().map(|text| &**text);
    output::to_stdout(|out| if args.output == "yaml" { write_documents(out, texts) } else { write_list(out, texts) })?;
    writeln!(io::stderr(), "saved {}", counted(objects.len(), "object")).ok();
    Ok(Exit::Done)
}

/// One object to a line, so that `grep` and `diff` work on it.
fn write_list<'a>(out: &mut dyn Write, objects: impl Iterator<Item = &'a str>) -> Result<()> {
    write!(out, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
    for (at, object) in objects.enumerate() {
        write!(out, "{}\n{object}", if at == 0 { "" } else { "," })?;
    }
    Ok(writeln!(out, "\n]}}")?)
}

fn write_documents<'a>(out: &mut dyn Write, objects: impl Iterator<Item = &'a str>) -> Result<()> {
    for object in objects {
        writeln!(out, "---")?;
        podpack_report::write_yaml(out, &serde_json::from_str::<Value>(object)?)?;
    }
    Ok(())
}

fn read_commitments(paths: &[PathBuf]) -> Result<Vec<Value>> {
    let mut reader = Reader::default();
    add_files(&mut reader, paths)?;
    let (objects, warnings) = reader.into_commitment_objects()?;
    warnings.iter().for_each(output::warn);
    ensure!(
        paths.is_empty() || !objects.is_empty(),
        "-f names no active commitment, and a snapshot takes nothing else from files"
    );
    Ok(objects)
}

fn read_all_catalogs(paths: &[PathBuf]) -> Result<Vec<Arc<Catalog>>> {
    let mut catalogs = Vec::new();
    for path in paths {
        let source = path.display().to_string();
        catalogs.extend(read_catalogs(&source, File::open(path).context(source.clone())?)?);
    }
    Ok(catalogs)
}
