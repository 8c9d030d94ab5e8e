//! The flags that `apply` and `operate` share, and the planner that they describe.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, ensure};
use podpack::pipeline;
use podpack_cluster::apply::{MovePrices, Planner, Settings, Terms, interleave_moves};
use podpack_ingest::{Reader, SoldOut};
use podpack_model::{Deadline, Plan, RepackSettings, Snapshot};
use podpack_report::nodeclaims::Claims;
use podpack_report::text::printable;
use podpack_solver::{CatalogCache, Charges, Options, Strategy};
use serde_json::Value;

use crate::cli::cluster_flags::ClusterFlags;
use crate::cli::input::{CatalogFlags, WhatIfFlags, is_standard_input};
use crate::cli::solver_flags::{RepackFlags, SolverFlags};
use crate::cli::{catalog_cache, units};

#[derive(clap::Args)]
pub struct RunFlags {
    /// What each eviction is charged, once, against the saving
    #[arg(long, value_name = "DOLLARS", default_value = "0.02", value_parser = units::amount)]
    eviction_price: f64,
    /// How long new nodes are charged for, since the old ones run beside them for a while
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = units::duration)]
    overlap: Duration,
    /// How soon the saving must cover the evictions and the overlap
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = units::duration)]
    payback: Duration,
    /// The longest wait for any one thing, such as a launch, a budget or a pod's readiness
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = units::duration)]
    pub timeout: Duration,
    /// A file or folder of objects that the cluster does not hold, such as an InstanceCatalog or a Commitment; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    catalogs: CatalogFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    what_if: WhatIfFlags,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    pub repack: RepackFlags,
    #[arg(skip)]
    cancel: Arc<AtomicBool>,
    /// Takes the lines of progress, in place of standard error.
    #[arg(skip)]
    pub log: Option<fn(&str)>,
}

impl RunFlags {
    pub fn settings(&self) -> Result<Settings> {
        ensure!(
            !self.files.iter().any(|path| is_standard_input(path)),
            "the input is read again for each wave, so -f cannot be -"
        );
        Ok(Settings {
            rules: self.solver.options().settings,
            max_moves: self.repack.settings().max_moves,
            prices: self.prices(),
            timeout: self.timeout,
            cancel: Arc::clone(&self.cancel),
        })
    }

    /// Whether plans are for the real clock and the real replicas.
    #[cfg(feature = "server")]
    pub fn is_of_the_present(&self) -> bool {
        let options = self.what_if.read_options();
        options.now.is_none() && options.what_if.scale.is_none()
    }

    pub fn prices(&self) -> MovePrices {
        MovePrices { eviction: self.eviction_price, payback: self.payback, overlap: self.overlap }
    }
}

pub fn say(line: &str) {
    writeln!(io::stderr(), "{}", printable(line)).ok();
}

impl Planner for RunFlags {
    fn reader(&self, sold_out: &[SoldOut]) -> Result<Reader> {
        let mut options = self.what_if.read_options();
        options.what_if.sold_out.extend_from_slice(sold_out);
        let mut reader = Reader::new(options);
        self.catalogs.load()?.into_iter().for_each(|catalog| reader.add_catalog(catalog));
        self.files.iter().try_for_each(|path| reader.add_path(path))?;
        Ok(reader)
    }

    fn finish_reading(&self, reader: Reader) -> Result<Snapshot> {
        catalog_cache::finish_reading(reader)
    }

    fn repack(&self, snapshot: &Snapshot, Terms { max_moves, prices, earlier }: Terms) -> Result<Plan> {
        let (mut options, repack) = (self.solver.options(), RepackSettings { max_moves, ..self.repack.settings() });
        let (eviction, overlap) = prices.hourly();
        (options.charges, options.earlier) = (Charges { eviction, overlap }, earlier.map(Arc::new));
        options.deadline.cancel = Some(Arc::clone(&self.cancel));
        let mut plan = pipeline::plan(snapshot, &options, Some(&repack), &CatalogCache::default())?;
        interleave_moves(&mut plan, snapshot);
        Ok(plan)
    }

    fn solve_quickly(&self, snapshot: &Snapshot) -> Result<Plan> {
        let options = Options { strategy: Strategy::Fast, deadline: Deadline::default(), ..self.solver.options() };
        Ok(pipeline::plan(snapshot, &options, None, &CatalogCache::default())?)
    }

    fn claims(&self, snapshot: &Snapshot, plan: &Plan) -> Result<Vec<Value>> {
        Ok(Claims::of(snapshot, plan)?.items)
    }

    fn watchdog(&self) -> Result<Command> {
        let (mut command, connection) = (Command::new(std::env::current_exe()?), self.cluster.connection());
        command.args(["apply", "--watchdog", "--threads=1"]);
        command.args(connection.context.map(|context| format!("--context={context}")));
        if let Some(kubeconfig) = connection.kubeconfig {
            command.arg("--kubeconfig").arg(std::path::absolute(kubeconfig)?);
        }
        Ok(command)
    }

    fn progress(&self, line: &str) {
        self.log.unwrap_or(say)(line);
    }
}
