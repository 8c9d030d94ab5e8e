//! `podpack-sandbox CATALOG MANIFEST...` runs a cluster without machines until its standard input gives a line or ends.

use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result};
use podpack_testbed::{ControlPlane, wait_until};

fn main() -> Result<()> {
    let mut paths = env::args().skip(1);
    let catalog = paths.next().context("usage: podpack-sandbox CATALOG MANIFEST...")?;
    let catalog = serde_json::from_slice(&fs::read(&catalog).context(catalog)?)?;
    eprintln!("starting a control plane and Karpenter, which is built the first time");
    let mut plane = ControlPlane::start_with_karpenter(&catalog)?;
    for manifest in paths {
        plane.kubectl(&["apply", "-f", &manifest], "")?;
    }
    eprintln!("waiting for Karpenter to launch nodes for the workloads");
    wait_until("the Deployments to become Ready", Duration::from_secs(600), || {
        plane.check()?;
        let deployments = plane.api.list("/apis/apps/v1/deployments")?;
        Ok(deployments
            .iter()
            .all(|each| each["status"]["readyReplicas"].as_u64().unwrap_or(0) == each["spec"]["replicas"]))
    })?;

    let (kubeconfig, catalog) = (plane.kubeconfig(), plane.catalog());
    // Not scripts/podpack, which builds without the rest of the workspace, and so would build much of it again.
    let podpack = env::current_exe()?.with_file_name("podpack");
    println!("The cluster is up. In another terminal, try:\n");
    println!("  {} apply --kubeconfig {} --catalog {}", podpack.display(), kubeconfig.display(), catalog.display());
    println!("  target/tools/kubernetes/bin/kubectl --kubeconfig {} get nodeclaims --watch", kubeconfig.display());
    println!("\nPress Enter to delete the cluster.");
    io::stdin().read_line(&mut String::new())?;
    Ok(())
}
