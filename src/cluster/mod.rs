//! Reading a live cluster. Every request is a GET.

mod anonymize;
mod fields;
mod kinds;
mod listing;
mod public_keys;
mod shape;
mod snapshot;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kube::Client;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

pub use snapshot::{SnapshotArgs, snapshot};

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

/// With neither flag set, it takes the current context, or else the service account of the pod that it runs in.
pub async fn connect(flags: &ClusterFlags) -> Result<Client> {
    Ok(configure(flags).await?.try_into()?)
}

async fn configure(flags: &ClusterFlags) -> Result<Config> {
    let options = KubeConfigOptions { context: flags.context.clone(), ..KubeConfigOptions::default() };
    let kubeconfig = match (&flags.kubeconfig, &flags.context) {
        (Some(path), _) => Kubeconfig::read_from(path),
        (None, Some(_)) => Kubeconfig::read(),
        (None, None) => return Config::infer().await.map_err(told_once).context("no cluster to read"),
    };
    let kubeconfig = kubeconfig.map_err(told_once)?;
    let contexts = Vec::from_iter(kubeconfig.contexts.iter().map(|context| &*context.name)).join(", ");
    let config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(told_once);
    config.with_context(|| format!("cannot use the kubeconfig, whose contexts are [{contexts}]"))
}

/// kube's errors spell out their causes and also list them as sources, which would print each one several times.
fn told_once(error: impl std::error::Error) -> anyhow::Error {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    anyhow::anyhow!(message)
}

/// Hands what a plan needs to `sink`, a `List` for each page.
pub fn fetch(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    mut sink: impl FnMut(Value) -> Result<()>,
) -> Result<()> {
    let flags = ClusterFlags { kubeconfig: kubeconfig.map(Into::into), context: context.map(Into::into) };
    listing::list_all(&flags, &mut |_, items| {
        let mut list = json!({"apiVersion": "v1", "kind": "List"});
        list["items"] = Value::Array(items);
        sink(list)
    })
}
