//! A generated scenario, made fit to run on a cluster without machines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use podpack_datasets::scenarios::{Family, Scenario};
use podpack_testbed::objects::{Object, name_of, namespace_of, object, selector};
use podpack_testbed::{Api, node_class};
use serde_json::{Value, json};

use super::catalog;
use crate::{files, scenario};

/// The families whose pods all belong to workloads.
const FAMILIES: [Family; 6] = [Family::Fleet, Family::Capped, Family::Plain, Family::Even, Family::Rules, Family::Gpu];

pub struct Fleet {
    pub scenario: Scenario,
    /// An InstanceCatalog.
    pub catalog: Value,
    /// Deployments and StatefulSets.
    pub workloads: Vec<Value>,
    pub pools: Vec<Value>,
    /// DaemonSets and volumes.
    pub platform: Vec<Value>,
}

impl Fleet {
    /// Every pool gets `budget` as its disruption budget.
    pub fn generate(name: &str, budget: &str, podpack: &Path) -> Result<Self> {
        let scenario: Scenario = name.parse().map_err(|message: String| anyhow!(message))?;
        ensure!(FAMILIES.contains(&scenario.family), "{name} has pods that no workload would replace");
        let file = tempfile::Builder::new().suffix(".json").tempfile()?;
        scenario::generate(name, file.path())?;
        let catalog = catalog::for_pools(&files::read_snapshot([file.path()])?.pools, podpack)?;

        let (mut workloads, mut pools, mut platform) = (Vec::new(), Vec::new(), Vec::new());
        let mut stateful = BTreeMap::<_, Vec<_>>::new();
        for item in serde_json::from_value::<Vec<Value>>(files::read_json::<Value>(file.path())?["items"].take())? {
            match item["kind"].as_str().unwrap_or_default() {
                "Deployment" => workloads.push(item),
                "Pod" => stateful.entry(item["metadata"]["labels"]["app"].to_string()).or_default().push(item),
                "DaemonSet" => platform.push(item.template(json!({"priorityClassName": "system-node-critical"}))),
                "NodePool" => pools.push(
                    item.template(json!({"nodeClassRef": node_class()}))
                        .spec(json!({"disruption": {"budgets": [{"nodes": budget}]}})),
                ),
                _ => platform.push(item),
            }
        }
        workloads.extend(stateful.values().map(|pods| stateful_set(pods)));
        Ok(Self { scenario, catalog, workloads, pools, platform })
    }

    /// Creates all but the pools.
    pub fn create_workloads(&self, api: &Api) -> Result<()> {
        let namespaces = BTreeSet::from_iter(self.workloads.iter().map(namespace_of));
        api.create_all(&Vec::from_iter(namespaces.into_iter().map(|name| object("v1", "Namespace", name))))?;
        api.create_all(&self.platform)?;
        api.create_all(&self.workloads)
    }
}

/// The StatefulSet that would have made these pods. Their claims are already named as it would name them.
fn stateful_set(pods: &[Value]) -> Value {
    let (metadata, mut spec) = (&pods[0]["metadata"], pods[0]["spec"].clone());
    let app = metadata["labels"]["app"].as_str().unwrap_or_default();
    let claim = json!({
        "metadata": {"name": spec["volumes"].take()[0]["name"]},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "20Gi"}}},
    });
    object("apps/v1", "StatefulSet", app).metadata(json!({"namespace": metadata["namespace"]})).spec(json!({
        "replicas": pods.len(),
        "podManagementPolicy": "Parallel",
        "selector": selector(app),
        "template": {"metadata": {"labels": metadata["labels"]}, "spec": spec},
        "volumeClaimTemplates": [claim],
    }))
}

pub fn path_of(api: &Api, object: &Value) -> Result<String> {
    Ok(format!("{}/{}", api.collection_of(object)?, name_of(object)))
}
