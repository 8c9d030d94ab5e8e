//! What the live runs share: their flags, and the cluster on which Karpenter alone has settled.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use podpack_testbed::ControlPlane;

use super::cluster::Cluster;
use super::fleet::Fleet;
use crate::programs::Programs;

#[derive(clap::Args)]
pub struct Setup {
    /// Generated fleets, such as fleet-200@1, played one after another.
    #[arg(required = true)]
    pub scenarios: Vec<String>,
    /// The podpack to measure [default: the one beside the harness].
    #[arg(long, value_name = "FILE")]
    podpack: Option<PathBuf>,
    /// Gets a folder for each fleet, with logs, plots and the settled cluster, which later runs start from.
    #[arg(long, value_name = "FOLDER", default_value = "target/live")]
    out: PathBuf,
    /// The pools' disruption budget. The default is Karpenter's own.
    #[arg(long, value_name = "NODES", default_value = "10%")]
    budget: String,
    /// What the waits of Karpenter's consolidation are divided by.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=15))]
    speed: u32,
    /// How long a cluster is given to settle.
    #[arg(long, value_name = "MINUTES", default_value_t = 60)]
    patience: u64,
}

impl Setup {
    pub fn podpack(&self) -> Result<PathBuf> {
        match &self.podpack {
            Some(path) => path.canonicalize().with_context(|| path.display().to_string()),
            None => Programs::locate()?.podpack(),
        }
    }

    pub fn fleet(&self, name: &str) -> Result<Fleet> {
        Fleet::generate(name, &self.budget, &self.podpack()?)
    }

    /// An empty folder for the files of one run.
    pub fn fresh_folder(&self, fleet: &Fleet, name: &str) -> Result<PathBuf> {
        let folder = self.folder(fleet).join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
        Ok(folder)
    }

    pub fn folder(&self, fleet: &Fleet) -> PathBuf {
        self.out.join(fleet.scenario.to_string())
    }

    /// Lets Karpenter alone settle on the fleet, unless an earlier run has. Returns the folder of the saved cluster.
    pub fn prepare(&self, fleet: &Fleet) -> Result<PathBuf> {
        let saved = self.folder(fleet).join(format!("settled-under-{}", self.budget));
        if !saved.exists() {
            eprintln!("{}: Karpenter alone launches its nodes and consolidates them", fleet.scenario);
            let folder = self.fresh_folder(fleet, "settling")?;
            let plane = ControlPlane::start_with_tuned_karpenter(&fleet.catalog, self.speed, &[])?;
            let mut cluster = Cluster::watching(plane, &fleet.catalog)?;
            fleet.create_workloads(&cluster.plane.api)?;
            // Karpenter sees all pods in one batch. Otherwise a slower machine would give it a more fragmented start.
            cluster.wait_for_unschedulable(fleet.scenario.size, Duration::from_mins(self.patience))?;
            cluster.plane.api.create_all(&fleet.pools)?;
            self.settle(&mut cluster, &folder)?;
            cluster.plane.save(&folder)?;
            fs::rename(folder, &saved)?;
        }
        Ok(saved)
    }

    /// Starts a copy of a saved cluster, and sees that Karpenter has nothing left to do on it.
    pub fn resume(&self, fleet: &Fleet, saved: &Path, logs: &Path) -> Result<Cluster> {
        let plane = ControlPlane::resume_with_karpenter(saved, &fleet.catalog, self.speed)?;
        let mut cluster = Cluster::watching(plane, &fleet.catalog)?;
        self.settle(&mut cluster, logs)?;
        Ok(cluster)
    }

    pub fn settle(&self, cluster: &mut Cluster, logs: &Path) -> Result<()> {
        let settled = cluster.settle(Duration::from_mins(self.patience));
        cluster.write_logs(logs)?;
        ensure!(settled?, "the cluster has not settled in {} minutes; see {}", self.patience, logs.display());
        Ok(())
    }
}
