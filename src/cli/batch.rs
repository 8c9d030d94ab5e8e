//! `podpack batch`: plans a folder of clusters, or one shard of it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use podpack::pipeline;
use podpack_ingest::{Reader, Renderer};
use podpack_model::{Catalog, Plan, Summary, Warning};
use podpack_report::Document;
use podpack_report::batch::{BatchReport, ClusterResult};
use podpack_solver::CatalogCache;
use serde::Deserialize;

use crate::cli::input::{CatalogFlags, WhatIfFlags};
use crate::cli::scenario_flags::ScenarioFlags;
use crate::cli::solver_flags::{RepackFlags, SolverFlags};
use crate::cli::{Exit, catalog_cache, signals, whole_file};
use crate::output::{self, PlainFormat};

#[derive(clap::Args)]
#[command(mut_group("RepackFlags", |group| group.requires("repack")))]
pub struct Args {
    /// A folder in which each file or subfolder is one cluster
    #[arg(short = 'f', long = "filename", value_name = "FOLDER")]
    clusters: PathBuf,
    /// The folder that gets NAME.json for each cluster; a cluster whose plan is there is skipped
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// How many workers share the folder
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    shards: u32,
    /// Which of those workers this is, from 0
    #[arg(long, value_name = "INDEX", env = "JOB_COMPLETION_INDEX")]
    shard: Option<u32>,
    /// Repack each cluster, instead of only placing its pending pods
    #[arg(long)]
    repack: bool,
    /// How to print the sum
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: PlainFormat,
    #[command(flatten)]
    catalogs: CatalogFlags,
    #[command(flatten)]
    what_if: WhatIfFlags,
    #[command(flatten)]
    scenario: ScenarioFlags,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    repack_flags: RepackFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let shard = match args.shard {
        Some(shard) if shard >= args.shards => bail!("shard {shard} is not among the {} of --shards", args.shards),
        None if args.shards > 1 => bail!("--shards needs --shard, or JOB_COMPLETION_INDEX in the environment"),
        shard => shard.unwrap_or(0),
    };
    signals::exit_on_sigterm()?;
    let batch = Batch::start(&args)?;
    let clusters = list_clusters(&args.clusters, &args.out)?;
    let share = clusters.into_iter().skip(shard as usize).step_by(args.shards as usize);
    let mut warnings = Vec::new();
    let report = BatchReport::new(share.map(|(name, path)| batch.result_of(name, &path, &mut warnings)).collect());
    args.output.print(&Document::new("BatchReport", &report, &warnings), |out| Ok(report.table().write(out)?))?;
    Ok(if report.total.failed > 0 {
        Exit::BadInput
    } else if report.total.placed < report.total.pods {
        Exit::PodsUnplaced
    } else {
        Exit::Done
    })
}

/// The clusters by name. Every worker sees the same order, so that each can take every Nth cluster.
fn list_clusters(folder: &Path, out: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let in_folder = || folder.display().to_string();
    let out = out.canonicalize()?;
    ensure!(folder.canonicalize().with_context(in_folder)? != out, "--out must differ from the folder of clusters");
    ensure!(
        Renderer::of_folder(folder).is_empty(),
        "{} is one kustomization or chart; plan it with `podpack solve -f`",
        in_folder()
    );
    let mut clusters = BTreeMap::new();
    for entry in fs::read_dir(folder).with_context(in_folder)? {
        let path = entry?.path();
        let Some(name) = cluster_name(&path).filter(|_| path.canonicalize().ok().as_ref() != Some(&out)) else {
            continue;
        };
        if let Some(other) = clusters.insert(name.clone(), path.clone()) {
            bail!("{} and {} would both be written to {name}.json", other.display(), path.display());
        }
    }
    ensure!(!clusters.is_empty(), "{} holds no subfolder and no .json or .yaml file", folder.display());
    Ok(clusters)
}

/// `None` for what is not a cluster: a hidden entry, or a file that is not a manifest.
fn cluster_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    if name.starts_with('.') {
        return None;
    }
    if path.is_dir() {
        return Some(name.into());
    }
    let (stem, extension) = name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?;
    ["json", "yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known)).then(|| stem.into())
}

struct Batch<'a> {
    args: &'a Args,
    catalogs: Vec<Arc<Catalog>>,
    cache: CatalogCache,
}

impl<'a> Batch<'a> {
    fn start(args: &'a Args) -> Result<Self> {
        let (catalogs, cache) = (args.catalogs.load()?, CatalogCache::default());
        for catalog in &catalogs {
            cache.prepare(catalog);
        }
        fs::create_dir_all(&args.out).with_context(|| args.out.display().to_string())?;
        Ok(Self { args, catalogs, cache })
    }

    /// Prints the cluster's warnings under its name, and adds them to `warnings`.
    fn result_of(&self, name: String, input: &Path, warnings: &mut Vec<Warning>) -> ClusterResult {
        let mut warn = |own: &[Warning]| {
            let named = own.iter().map(|warning| Warning::new(warning.code, format_args!("{name}: {warning}")));
            warnings.extend(named.inspect(|warning| output::warn(warning)));
        };
        let target = self.args.out.join(format!("{name}.json"));
        if let Some(earlier) = earlier_plan(&target, self.args.repack) {
            warn(&earlier.warnings);
            return ClusterResult::skipped(name, earlier.summary);
        }
        let planned = self.plan(input).and_then(|plan| {
            warn(&plan.warnings);
            whole_file::write_json(&target, &plan)?;
            Ok(plan.summary)
        });
        match planned {
            Ok(summary) => ClusterResult::planned(name, summary),
            Err(error) => {
                output::error(format_args!("{name}: {error:#}"));
                ClusterResult::failed(name, format!("{error:#}"))
            }
        }
    }

    fn plan(&self, input: &Path) -> Result<Plan> {
        let mut reader = Reader::new(self.args.scenario.add_to(self.args.what_if.read_options()));
        for catalog in &self.catalogs {
            reader.add_catalog(Arc::clone(catalog));
        }
        reader.add_path(input)?;
        let snapshot = catalog_cache::finish_reading(reader)?;
        let repack = self.args.repack.then(|| self.args.repack_flags.settings());
        let mut plan = pipeline::plan(&snapshot, &self.args.solver.options(), repack.as_ref(), &self.cache)?;
        self.args.repack_flags.drop_unasked(&mut plan);
        Ok(plan)
    }
}

#[derive(Deserialize)]
struct EarlierPlan {
    summary: Summary,
    #[serde(default)]
    warnings: Vec<Warning>,
}

/// A whole plan of the same kind, solve or repack, that an earlier run left.
fn earlier_plan(target: &Path, repack: bool) -> Option<EarlierPlan> {
    let earlier: EarlierPlan = serde_json::from_reader(BufReader::new(File::open(target).ok()?)).ok()?;
    (earlier.summary.current_hourly_cost.is_some() == repack).then_some(earlier)
}
