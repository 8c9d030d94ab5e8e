//! `podpack catalog fetch`.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use podpack_datasets::import::{AwsCall, ImportSettings, Provider, Source, import};
use podpack_datasets::is_aws_region;
use podpack_model::keys;
use podpack_report::text::counted;

use crate::cli::catalog_cache;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The cloud, whose own command line must be on PATH and have credentials
    #[arg(value_parser = ["aws"])]
    provider: String,
    /// The region, such as eu-west-1
    #[arg(long, value_parser = region)]
    region: String,
    /// A profile of the AWS CLI [default: its own choice]
    #[arg(long)]
    profile: Option<String>,
}

fn region(text: &str) -> Result<String, &'static str> {
    let region = text.trim().to_ascii_lowercase();
    if is_aws_region(&region) { Ok(region) } else { Err("expected an AWS region, such as eu-west-1") }
}

pub fn run(args: Args) -> Result<()> {
    let calls = AwsCall::for_catalog(&args.region, Timestamp::now());
    let sources = calls.iter().map(|call| output_of(call, args.profile.as_deref())).collect::<Result<Vec<_>>>();
    let settings = ImportSettings { region: Some(args.region.clone()), ..ImportSettings::default() };
    let imported = sources.and_then(|sources| Ok(import(Provider::Aws, &sources, &settings)?)).with_context(|| {
        let again = format!("podpack catalog fetch {} --region {}", args.provider, args.region);
        format!("nothing is changed; with the AWS CLI and credentials at hand, run `{again}`")
    })?;
    imported.warnings.iter().for_each(output::warn);

    let mut catalog = imported.catalog;
    catalog.priced_on = Some(catalog_cache::today().to_string().into());
    let path = catalog_cache::store(&catalog)?;
    let offered =
        |capacity_type: &str| catalog.offerings().filter(|(_, it)| *it.capacity_type == *capacity_type).count();
    let (on_demand, spot) =
        (counted(offered(keys::ON_DEMAND), "on-demand price"), counted(offered(keys::SPOT), "spot price"));
    writeln!(io::stderr(), "fetched {}, with {on_demand} and {spot}", counted(catalog.types.len(), "type")).ok();
    output::to_stdout(|out| Ok(writeln!(out, "{}", path.display())?))
}

/// The AWS CLI follows the pages and retries by itself. Its own errors and prompts go to the terminal.
fn output_of(call: &AwsCall, profile: Option<&str>) -> Result<Source> {
    let name = format!("`aws {}`", call.args[..2].join(" "));
    writeln!(io::stderr(), "running {name}").ok();
    let mut aws = Command::new("aws");
    aws.args(&call.args).args(profile.map(|profile| format!("--profile={profile}")));
    aws.env("AWS_CLI_AUTO_PROMPT", "off").stdin(Stdio::inherit()).stderr(Stdio::inherit());
    let ran = aws.output().context("cannot run `aws`")?;
    ensure!(ran.status.success(), "{name} failed");
    let source = Source { text: String::from_utf8(ran.stdout).with_context(|| name.clone())?, name };
    if !call.is_answered_by(&source) {
        bail!("{} listed nothing, or only a part", source.name);
    }
    Ok(source)
}
