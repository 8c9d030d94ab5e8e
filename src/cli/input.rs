//! The flags that say what to plan for, and the snapshot that they give.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use podpack::pipeline;
use podpack_datasets::{DEFAULT_CATALOG, embedded_catalog};
use podpack_ingest::{CommitmentShare, ReadOptions, Reader, SoldOut, WhatIf};
use podpack_model::{Catalog, Plan, Price, Snapshot, Warning};
use podpack_solver::Options;

use crate::cli::scenario_flags::ScenarioFlags;
use crate::cli::{catalog_cache, units};
use crate::output;

/// What errors call the stream behind `-`.
const STANDARD_INPUT: &str = "standard input";

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// Reads the values of `-f`.
pub fn add_files(reader: &mut Reader, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        if is_standard_input(path) {
            reader.add_stream(STANDARD_INPUT, io::stdin())?;
        } else {
            reader.add_path(path)?;
        }
    }
    Ok(())
}

/// Reads a saved plan from a file, or from standard input for `-`.
pub fn load_plan(path: &Path) -> Result<Plan> {
    if is_standard_input(path) {
        return Ok(podpack_ingest::read_plan(STANDARD_INPUT, io::stdin())?);
    }
    let name = path.display().to_string();
    Ok(podpack_ingest::read_plan(&name, File::open(path).with_context(|| name.clone())?)?)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// A file or folder of Kubernetes objects, a Helm chart, a kustomization, or `-` for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    pub files: Vec<PathBuf>,
    /// A folder with a kustomization, which kubectl or kustomize renders; repeatable
    #[arg(short = 'k', long = "kustomize", value_name = "FOLDER")]
    kustomizations: Vec<PathBuf>,
    #[command(flatten)]
    catalogs: CatalogFlags,
    #[cfg(feature = "cluster")]
    #[command(flatten)]
    cluster: crate::cli::cluster_flags::ClusterFlags,
    #[command(flatten)]
    what_if: WhatIfFlags,
    #[command(flatten)]
    scenario: ScenarioFlags,
}

impl InputFlags {
    /// Reads the input, and prints its warnings.
    pub fn load(&self) -> Result<Snapshot> {
        self.load_for(self.read_options(), &Options::default())
    }

    /// `solver` is for the first plan that `--lose-zone` may need.
    pub fn load_for(&self, options: ReadOptions, solver: &Options) -> Result<Snapshot> {
        let mut reader = Reader::new(options);
        let cluster_warnings = self.read_into(&mut reader)?;
        let mut snapshot = pipeline::finish_reading_for(reader, solver)?;
        snapshot.warnings.extend(cluster_warnings);
        snapshot.warnings.iter().for_each(output::warn);
        Ok(snapshot)
    }

    pub fn read_options(&self) -> ReadOptions {
        self.scenario.add_to(self.what_if.read_options())
    }

    /// Returns the warnings of reading a live cluster.
    pub fn read_into(&self, reader: &mut Reader) -> Result<Vec<Warning>> {
        for catalog in self.catalogs.load()? {
            reader.add_catalog(catalog);
        }
        add_files(reader, &self.files)?;
        self.kustomizations.iter().try_for_each(|folder| reader.add_kustomization(folder))?;
        let cluster_warnings = self.add_cluster(reader)?;
        ensure!(
            cluster_warnings.is_some() || self.has_paths(),
            "no input: give -f PATH or -k FOLDER, or --kubeconfig or --context"
        );
        catalog_cache::add_to(reader)?;
        Ok(cluster_warnings.unwrap_or_default())
    }

    fn has_paths(&self) -> bool {
        !self.files.is_empty() || !self.kustomizations.is_empty()
    }

    /// Reads a live cluster if one was asked for, and gives the warnings of that read.
    #[cfg(feature = "cluster")]
    fn add_cluster(&self, reader: &mut Reader) -> Result<Option<Vec<Warning>>> {
        let asked = self.cluster.names_a_cluster() || (!self.has_paths() && super::is_kubectl_plugin());
        let add = |list| Ok(reader.add_object("the cluster", &list)?);
        asked.then(|| podpack_cluster::read(&self.cluster.connection(), add)).transpose()
    }

    #[cfg(not(feature = "cluster"))]
    fn add_cluster(&self, _: &mut Reader) -> Result<Option<Vec<Warning>>> {
        Ok(None)
    }
}

#[derive(clap::Args)]
pub struct CatalogFlags {
    /// The name of an embedded or fetched catalog, or a file of InstanceCatalogs; repeatable
    #[arg(long = "catalog", value_name = "NAME|FILE")]
    catalogs: Vec<String>,
}

impl CatalogFlags {
    pub fn load(&self) -> Result<Vec<Arc<Catalog>>> {
        Ok(self.catalogs.iter().map(|name| load_catalogs(name)).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// The embedded or fetched catalog of this name, or those of this file.
pub fn load_catalogs(name: &str) -> Result<Vec<Arc<Catalog>>> {
    if let Some(embedded) = embedded_catalog(name) {
        return Ok(vec![embedded]);
    } else if let Some(fetched) = catalog_cache::load(name)? {
        return Ok(vec![fetched]);
    }
    let file = File::open(name).with_context(|| {
        format!(
            "--catalog {name} is neither the embedded catalog ({DEFAULT_CATALOG}), a fetched one, nor a readable file"
        )
    })?;
    Ok(podpack_ingest::read_catalogs(name, file)?)
}

#[derive(clap::Args)]
#[command(next_help_heading = "What if")]
pub struct WhatIfFlags {
    /// The clock for budgets, ages and durations [default: the present]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    /// Multiply every workload's replicas, rounding up
    #[arg(long, value_name = "FACTOR", value_parser = units::amount)]
    scale: Option<f64>,
    /// Keep this share of each new node's CPU and memory free
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = units::percent)]
    headroom: f64,
    /// The most pods on a new node, daemons included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_pods_per_node: Option<u32>,
    /// Take this share off every price
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = units::percent)]
    discount: f64,
    /// Add this to the hourly price of every node, after the discount
    #[arg(long, value_name = "DOLLARS", default_value = "0", value_parser = units::amount)]
    node_fee: f64,
    /// Offerings that cannot be had, with `*` for any; repeatable
    #[arg(long, value_name = "TYPE[:ZONE[:CAPACITY-TYPE]]", value_delimiter = ',')]
    sold_out: Vec<SoldOut>,
    /// How much of the commitments, or of the one named, is this cluster's; repeatable
    #[arg(long, value_name = "[NAME=]PERCENT", value_delimiter = ',')]
    commitment_share: Vec<CommitmentShare>,
}

impl WhatIfFlags {
    pub fn read_options(&self) -> ReadOptions {
        let what_if = WhatIf {
            scale: self.scale,
            headroom: self.headroom,
            max_pods_per_node: self.max_pods_per_node,
            discount: self.discount,
            node_fee: Price::from_dollars(self.node_fee),
            sold_out: self.sold_out.clone(),
            commitment_shares: self.commitment_share.clone(),
        };
        ReadOptions { now: self.now, what_if, ..ReadOptions::default() }
    }
}
