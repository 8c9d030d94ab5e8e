//! From a scenario's name to its files.
//!
//! `fleet-2000@1` is generated, `trace/NAME` and `vbp/NAME` are converted from `../shared/data/traces`, and a bare name
//! such as `fleet-2000` is a file in `../shared/bench`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use podpack_datasets::traces::{self, Trace};
use podpack_datasets::{DEFAULT_CATALOG, embedded_catalog, scenarios};
use podpack_model::Catalog;
use serde::Deserialize;

use crate::files;

pub const TRACES: [&str; 6] = [
    "trace/openb-default",
    "trace/openb-cpu300",
    "trace/openb-gpuspec33",
    "trace/openb-multigpu50",
    "trace/dlrm",
    "trace/tianchi",
];
/// A support bundle of a real cluster that has no cloud labels.
pub const CLUSTER_DUMP: &str = "cluster-dump";

#[derive(Clone)]
pub struct Input {
    pub paths: Vec<PathBuf>,
    pub catalogs: Vec<PathBuf>,
}

/// What was measured of a shared scenario before podpack existed, in dollars an hour.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Known {
    pub best_known: Option<f64>,
    /// Only a running cluster has one.
    pub current: Option<f64>,
    pub karpenter_consolidated: Option<f64>,
}

pub fn shared(relative: &str) -> Result<PathBuf> {
    podpack_testbed::shared_path(relative).with_context(|| format!("../shared/{relative} is absent"))
}

/// Empty without the shared folder.
pub fn known_scenarios() -> Result<BTreeMap<String, Known>> {
    podpack_testbed::shared_path("bench/known.json").map_or(Ok(BTreeMap::new()), |path| files::read_json(&path))
}

pub fn default_catalog() -> Arc<Catalog> {
    embedded_catalog(DEFAULT_CATALOG).expect("the default catalog is embedded")
}

/// Finds a scenario's files, writing them into `scratch` if it has none of its own.
pub fn locate(name: &str, scratch: &Path) -> Result<Input> {
    if name.contains(['@', '/']) {
        let path = scratch.join(format!("{}.json", name.replace('/', "-")));
        if !path.exists() {
            generate(name, &path)?;
        }
        return Ok(Input { paths: vec![path], catalogs: Vec::new() });
    }
    if name == CLUSTER_DUMP {
        return Ok(Input { paths: vec![shared("data/manifests/cluster-dump")?], catalogs: Vec::new() });
    }
    let catalog = match name.split('-').next() {
        Some("upstream") => None,
        Some("spot") => Some("gcp-us-central1.json"),
        Some("ibm") => Some("ibm-us-south.json"),
        _ => Some("aws-us-east-1.json.gz"),
    };
    let path = shared(&format!("bench/{name}.json.gz")).with_context(|| format!("no scenario is named {name:?}"))?;
    let catalog = catalog.map(|file| shared(&format!("data/catalogs/{file}"))).transpose()?;
    Ok(Input { paths: vec![path], catalogs: catalog.into_iter().collect() })
}

pub fn generate(name: &str, output: &Path) -> Result<()> {
    if name.contains('/') {
        let trace = read_trace(name)?;
        return files::write_with(output, |out| Ok(trace.write(out)?));
    }
    let scenario: scenarios::Scenario = name.parse().map_err(|message: String| anyhow!(message))?;
    files::write_with(output, |out| Ok(scenario.write(&default_catalog(), out)?))
}

fn read_trace(name: &str) -> Result<Trace> {
    let file = |relative: &str| shared(&format!("data/traces/{relative}"));
    if let Some(instance) = name.strip_prefix("vbp/") {
        return Ok(traces::read_vector_packing(&file(&format!("vector-bin-packing/{instance}.vbp"))?)?);
    }
    ensure!(TRACES.contains(&name), "{name:?} is neither vbp/NAME nor one of {}", TRACES.join(", "));
    Ok(match name.trim_start_matches("trace/").split('-').collect::<Vec<_>>()[..] {
        ["openb", variant] => {
            let extension = if variant == "multigpu50" { "csv" } else { "csv.gz" };
            traces::read_alibaba_2023(&file(&format!("alibaba-gpu-v2023/openb_pod_list_{variant}.{extension}"))?)?
        }
        ["dlrm"] => traces::read_alibaba_2025(&file("alibaba-gpu-v2025/disaggregated_DLRM_trace.csv.gz")?)?,
        ["tianchi"] => traces::read_tianchi(
            &file("tianchi-lra/TClab_dataset_2D.csv.gz")?,
            &file("tianchi-lra/app_interference.csv.gz")?,
        )?,
        _ => bail!("{name} has no reader"),
    })
}
