//! `podpack catalog list`.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use podpack_datasets::DEFAULT_CATALOG;
use podpack_ingest::{catalog_object, read_catalogs};
use podpack_model::{Catalog, InstanceType, Offering, Price, keys, parse_quantity};
use podpack_report::text::{Columns, count, counted, dollars, printable};
use serde_json::json;

use crate::cli::input::load_catalogs;
use crate::cli::units;
use crate::output::{self, PlainFormat};

const GIB: f64 = (1u64 << 30) as f64;
const GPU_RESOURCES: [&str; 3] = ["nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi"];

#[derive(clap::Args)]
pub struct Args {
    /// The name of an embedded or fetched catalog, or a file of InstanceCatalogs; repeatable
    #[arg(long = "catalog", short = 'f', value_name = "NAME|FILE", default_value = DEFAULT_CATALOG)]
    catalogs: Vec<String>,
    /// What to print; json and yaml give a catalog of what passes the filters
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: PlainFormat,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Only types whose name starts with one of these
    #[arg(value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// At least this many vCPUs
    #[arg(long, value_name = "CPUS", value_parser = cpu)]
    min_cpu: Option<i64>,
    /// At most this many vCPUs
    #[arg(long, value_name = "CPUS", value_parser = cpu)]
    max_cpu: Option<i64>,
    /// At least this much memory as the kubelet reports it, such as 30Gi; a bare number is GiB
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    min_memory: Option<i64>,
    /// At most this much memory
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    max_memory: Option<i64>,
    /// Only this architecture
    #[arg(long, value_parser = ["amd64", "arm64", "s390x", "ppc64le"])]
    arch: Option<String>,
    /// Only types with a GPU
    #[arg(long)]
    gpu: bool,
    /// At least this many GPUs
    #[arg(long, value_name = "N")]
    min_gpus: Option<u32>,
    /// At most this many GPUs
    #[arg(long, value_name = "N")]
    max_gpus: Option<u32>,
    /// Only offerings of at most this many dollars an hour
    #[arg(long, value_name = "DOLLARS", value_parser = units::amount)]
    max_price: Option<f64>,
    /// Only offerings of this capacity type
    #[arg(long, value_parser = [keys::ON_DEMAND, keys::SPOT, keys::RESERVED])]
    capacity_type: Option<String>,
    /// Only offerings in this zone
    #[arg(long)]
    zone: Option<String>,
}

fn cpu(text: &str) -> Result<i64, String> {
    parse_quantity(keys::CPU, text).map_err(|error| error.to_string())
}

fn memory(text: &str) -> Result<i64, String> {
    let unit = if text.ends_with(|c: char| c.is_ascii_digit()) { "Gi" } else { "" };
    parse_quantity(keys::MEMORY, &format!("{text}{unit}")).map_err(|error| error.to_string())
}

impl Filters {
    fn apply(&self, catalog: &Catalog) -> Catalog {
        let mut kept = catalog.clone();
        kept.types.retain_mut(|kind| {
            kind.offerings.retain(|offering| self.accepts_offering(offering));
            !kind.offerings.is_empty() && self.accepts_type(kind)
        });
        kept.types.sort_by_key(|kind| {
            let price = cheapest(kind, keys::ON_DEMAND).or(kind.offerings.iter().map(|offering| offering.price).min());
            (price, kind.name.clone())
        });
        kept
    }

    fn accepts_type(&self, kind: &InstanceType) -> bool {
        let within = |amount: i64, least: Option<i64>, most: Option<i64>| {
            least.is_none_or(|least| amount >= least) && most.is_none_or(|most| amount <= most)
        };
        let least_gpus = self.min_gpus.max(self.gpu.then_some(1));
        (self.prefixes.is_empty() || self.prefixes.iter().any(|prefix| kind.name.starts_with(prefix)))
            && within(kind.capacity.get(keys::CPU), self.min_cpu, self.max_cpu)
            && within(kind.capacity.get(keys::MEMORY), self.min_memory, self.max_memory)
            && within(gpus(kind), least_gpus.map(i64::from), self.max_gpus.map(i64::from))
            && self.arch.as_deref().is_none_or(|arch| architectures(kind).contains(&arch))
    }

    fn accepts_offering(&self, offering: &Offering) -> bool {
        self.max_price.is_none_or(|most| offering.price <= Price::from_dollars(most))
            && self.capacity_type.as_deref().is_none_or(|wanted| *wanted == *offering.capacity_type)
            && self.zone.as_deref().is_none_or(|wanted| *wanted == *offering.zone)
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut catalogs = Vec::new();
    for name in &args.catalogs {
        catalogs.extend(load(name)?);
    }
    let kept: Vec<_> = catalogs.iter().map(|catalog| args.filters.apply(catalog)).collect();
    let warnings = Vec::from_iter(catalogs.iter().flat_map(|catalog| &catalog.warnings));
    warnings.iter().for_each(output::warn);
    let mut object = match &kept[..] {
        [only] => catalog_object(only),
        many => json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(many.iter().map(catalog_object))}),
    };
    object["warnings"] = json!(warnings);
    args.output.print(&object, |out| {
        kept.iter().zip(&catalogs).try_for_each(|(kept, all)| write_table(out, kept, all.types.len()))
    })
}

fn load(name: &str) -> Result<Vec<Arc<Catalog>>> {
    if name == "-" { Ok(read_catalogs("standard input", std::io::stdin())?) } else { load_catalogs(name) }
}

fn write_table(out: &mut dyn Write, catalog: &Catalog, types_in_all: usize) -> Result<()> {
    let mut columns = Columns::new(&[
        "TYPE",
        "ARCH",
        ">CPU",
        ">MEMORY",
        ">ALLOCATABLE",
        ">PODS",
        ">GPUS",
        ">ZONES",
        ">ON-DEMAND",
        ">SPOT",
    ]);
    for kind in &catalog.types {
        let cores = |millicores: i64| (millicores as f64 / 1000.0).to_string();
        let gib = |bytes: i64| format!("{:.1}Gi", bytes as f64 / GIB);
        let price =
            |capacity_type| cheapest(kind, capacity_type).map_or("-".into(), |price| dollars(price.dollars(), 4));
        let available = kind.offerings.iter().filter(|offering| offering.available);
        let zones: std::collections::BTreeSet<_> = available.map(|offering| &offering.zone).collect();
        columns.row([
            kind.name.to_string(),
            architectures(kind).join(","),
            cores(kind.capacity.get(keys::CPU)),
            gib(kind.capacity.get(keys::MEMORY)),
            format!("{} / {}", cores(kind.allocatable.get(keys::CPU)), gib(kind.allocatable.get(keys::MEMORY))),
            kind.allocatable.get(keys::PODS).to_string(),
            Some(gpus(kind)).filter(|&gpus| gpus > 0).map_or("-".into(), |gpus| gpus.to_string()),
            zones.len().to_string(),
            price(keys::ON_DEMAND),
            price(keys::SPOT),
        ]);
    }
    if !catalog.types.is_empty() {
        columns.write(out)?;
        writeln!(out)?;
    }
    let day = catalog.priced_on.as_ref().map(|day| format!(" on {}", printable(day))).unwrap_or_default();
    let (shown, all) = (count(catalog.types.len()), counted(types_in_all, "type"));
    Ok(writeln!(
        out,
        "{shown} of {all} in {}. Prices are for an hour in the cheapest zone{day}.",
        printable(&catalog.name)
    )?)
}

fn cheapest(kind: &InstanceType, capacity_type: &str) -> Option<Price> {
    let matching =
        kind.offerings.iter().filter(|offering| offering.available && *offering.capacity_type == *capacity_type);
    matching.map(|offering| offering.price).min()
}

fn gpus(kind: &InstanceType) -> i64 {
    GPU_RESOURCES.iter().map(|resource| kind.capacity.get(resource)).fold(0, i64::saturating_add)
}

fn architectures(kind: &InstanceType) -> Vec<&str> {
    kind.labels.get(keys::ARCH).into_iter().flatten().map(|arch| &**arch).collect()
}
