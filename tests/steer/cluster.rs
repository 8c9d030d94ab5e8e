//! A control plane that runs the second scheduler as `deploy/steer` ships it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use podpack_testbed::{ControlPlane, Server, free_port, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::PODPACK;

pub const PATIENCE: Duration = Duration::from_mins(3);
const MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/steer");

pub struct Cluster {
    steer: Option<Server>,
    steer_address: String,
    steer_kubeconfig: PathBuf,
    pub plane: ControlPlane,
    pub folder: TempDir,
}

impl Cluster {
    pub fn start() -> Result<Self> {
        let mut plane = ControlPlane::start()?;
        plane.install_karpenter_crds()?;
        plane.kubectl(&["apply", "--kustomize", MANIFESTS], "")?;
        let token = plane.kubectl(&["create", "token", "podpack-scheduler", "--namespace=kube-system"], "")?;
        let steer_kubeconfig = plane.kubeconfig_for("steer", token.trim())?;

        let steer_address = format!("127.0.0.1:{}", free_port()?);
        let shipped = std::fs::read_to_string(format!("{MANIFESTS}/scheduler-config.yaml"))?;
        let mut configuration: Value = serde_saphyr::from_str(&shipped.replace("127.0.0.1:8888", &steer_address))?;
        configuration["podMaxBackoffSeconds"] = json!(1);
        // On a busy machine the scheduler would otherwise go on without the extender, as it is meant to.
        configuration["extenders"][0]["httpTimeout"] = json!("1m");
        plane.start_scheduler_from(configuration)?;
        Ok(Self { steer: None, steer_address, steer_kubeconfig, plane, folder: TempDir::new()? })
    }

    /// Starts a new extender with the shipped permissions. It has seen every object created before this call.
    pub fn restart_steer(&mut self) -> Result<()> {
        self.stop_steer();
        let kubeconfig = format!("--kubeconfig={}", self.steer_kubeconfig.display());
        let args = ["steer", "--listen", &self.steer_address, &kubeconfig];
        self.steer = Some(serve(&args, &self.steer_address, &self.folder)?);
        Ok(())
    }

    pub fn stop_steer(&mut self) {
        self.steer = None;
    }

    /// Each pod's node, or `None` for one that the scheduler has turned down. Pods that it has not tried are left out.
    pub fn pods(&self) -> Result<BTreeMap<String, Option<String>>> {
        let pods = self.plane.api.list("/api/v1/namespaces/default/pods")?;
        let tried = pods.iter().filter(|pod| pod["status"]["conditions"].is_array());
        tried.map(|pod| Ok((name(pod)?, pod["spec"]["nodeName"].as_str().map(String::from)))).collect()
    }

    pub fn wait_for_bound_pods(&self, count: usize) -> Result<()> {
        wait_until(&format!("{count} bound pods"), PATIENCE, || Ok(self.pods()?.values().flatten().count() == count))
    }
}

/// Starts podpack, and waits until it answers at `address`.
pub fn serve(args: &[&str], address: &str, folder: &TempDir) -> Result<Server> {
    let mut server = Server::start(PODPACK, args, folder.path())?;
    wait_until(address, PATIENCE, || server.check().map(|()| std::net::TcpStream::connect(address).is_ok()))?;
    Ok(server)
}

pub fn name(object: &Value) -> Result<String> {
    Ok(object["metadata"]["name"].as_str().context("an object has no name")?.into())
}

/// A pod template for the second scheduler, with `rules` as further fields of its spec.
pub fn template(app: &str, cpu: &str, memory: &str, mut rules: Value) -> Value {
    let resources = json!({"requests": {"cpu": cpu, "memory": memory}});
    rules["containers"] = json!([{"name": "main", "image": "app", "resources": resources}]);
    rules["schedulerName"] = json!("podpack");
    json!({"metadata": {"labels": {"app": app}}, "spec": rules})
}

pub fn zone_spread_over(app: &str) -> Value {
    json!({"topologySpreadConstraints": [{
        "maxSkew": 1,
        "topologyKey": "topology.kubernetes.io/zone",
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": app}},
    }]})
}
