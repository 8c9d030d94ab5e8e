//! Reading a live cluster.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::cli::Exit;

/// Which cluster to read.
#[derive(Clone, Default, clap::Args)]
pub struct ClusterFlags {
    /// Read the cluster of this kubeconfig file
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Read the cluster of this kubeconfig context
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

#[derive(clap::Args)]
pub struct SnapshotArgs {
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub fn snapshot(_args: SnapshotArgs) -> Result<Exit> {
    bail!("`podpack snapshot` is not built yet")
}

/// Hands what a plan needs to `add`, as JSON lists, each with a name for error messages.
/// With neither flag set, it reads the current context.
pub fn read(_flags: &ClusterFlags, _add: &mut dyn FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
    bail!("reading a live cluster is not built yet")
}
