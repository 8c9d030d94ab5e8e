//! The flags that say what to plan for, and the snapshot that they give.

use std::path::PathBuf;

use anyhow::{Result, bail};
use jiff::Timestamp;
use podpack_model::Snapshot;

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// A file or folder of Kubernetes objects, or `-` for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// An embedded catalog's name, or a file of InstanceCatalogs; repeatable
    #[arg(long = "catalog", value_name = "NAME|FILE")]
    pub catalogs: Vec<String>,
    /// The clock for budgets, ages and durations [default: the present]
    #[arg(long, value_name = "RFC3339")]
    pub now: Option<Timestamp>,
    #[cfg(feature = "cluster")]
    #[command(flatten)]
    pub cluster: crate::cluster::ClusterFlags,
}

impl InputFlags {
    /// Reads the input, and prints its warnings.
    pub fn load(&self) -> Result<Snapshot> {
        bail!("reading input is not built yet")
    }
}
