//! A whole cluster without machines: a control plane, the stock scheduler, the workload controllers and Karpenter.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::control_plane::{ControlPlane, KARPENTER_MODULE};
use crate::crds::published_crds;
use crate::objects::object;
use crate::process::finish;

const CONTROLLERS: [&str; 9] = [
    "deployment",
    "replicaset",
    "daemonset",
    "statefulset",
    "job",
    "disruption",
    "podgc",
    "garbagecollector",
    "namespace",
];

impl ControlPlane {
    /// Starts a cluster whose cloud sells the types of `catalog`, an InstanceCatalog. Its NodePools must refer to
    /// [`node_class`]. The program in `testbed/karpenter` plays Karpenter, the cloud and the kubelets.
    pub fn start_with_karpenter(catalog: &Value) -> Result<Self> {
        Self::start_with_tuned_karpenter(catalog, 1, &[])
    }

    /// The same, but the waits of Karpenter's consolidation are divided by `speed`, and it gets these of its own flags.
    pub fn start_with_tuned_karpenter(catalog: &Value, speed: u32, flags: &[&str]) -> Result<Self> {
        let plane = Self::start()?;
        plane.install_karpenter_crds()?;
        plane
            .install_crds(&published_crds(KARPENTER_MODULE, "kwok/apis/crds").context("cannot download Karpenter")?)?;
        plane.api.create(&object("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "default"))?;
        plane.with_controllers(catalog, speed, flags)
    }

    /// Starts a copy of a cluster with Karpenter that [`Self::save`] left in the folder `saved`.
    pub fn resume_with_karpenter(saved: &Path, catalog: &Value, speed: u32) -> Result<Self> {
        Self::start_from(saved)?.with_controllers(catalog, speed, &[])
    }

    /// How many passes of Karpenter's disruption controller have found nothing to do.
    pub fn idle_passes(&self) -> u64 {
        fs::metadata(self.folder().join("idle-passes")).map_or(0, |file| file.len())
    }

    fn with_controllers(mut self, catalog: &Value, speed: u32, flags: &[&str]) -> Result<Self> {
        let program = build_karpenter()?;
        fs::write(self.catalog(), catalog.to_string())?;
        self.start_controller_manager(&CONTROLLERS)?;
        self.start_stock_scheduler()?;
        self.launch(program, &[flags, &["admin.kubeconfig", "catalog.json", &speed.to_string()]].concat())?;
        Ok(self)
    }

    /// Starts kube-scheduler with its default plugins, preemption included.
    pub fn start_stock_scheduler(&mut self) -> Result<()> {
        self.start_scheduler_from(
            json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}),
        )
    }

    /// The file that holds the cloud's catalog.
    pub fn catalog(&self) -> PathBuf {
        self.folder().join("catalog.json")
    }
}

/// The `nodeClassRef` of a NodePool in a cluster from [`ControlPlane::start_with_karpenter`].
pub fn node_class() -> Value {
    json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"})
}

fn build_karpenter() -> Result<PathBuf> {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _alone = BUILDING.lock();
    let testbed = Path::new(env!("CARGO_MANIFEST_DIR"));
    let program = testbed.join("../target/testbed/karpenter");
    let built =
        finish(Command::new("go").current_dir(testbed.join("karpenter")).args(["build", "-o"]).arg(&program), b"")?;
    ensure!(built.status == 0, "cannot build testbed/karpenter: {}", built.stderr);
    Ok(program)
}
