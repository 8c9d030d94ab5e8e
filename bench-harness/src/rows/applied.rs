//! The cluster that a repack leaves behind, as manifests.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result};
use flate2::read::GzDecoder;
use podpack_datasets::scenarios::claim_and_node;
use podpack_model::{Plan, PlannedNode, Snapshot, keys};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::files;
use crate::scenario::Input;

/// Carries out the last plan on a shared scenario, and returns the name of the result as a scenario.
pub fn give_result(bench: &mut Bench, scenario: &str) -> Result<String> {
    let loaded = bench.load(scenario)?;
    let plan: Plan = files::read_json(&bench.plan_path())?;
    let mut list: Value = serde_json::from_reader(BufReader::new(GzDecoder::new(File::open(&loaded.input.paths[0])?)))?;
    let items = list["items"].as_array_mut().context("the scenario is not a List")?;
    move_pods_and_remove_nodes(items, &plan);
    for node in &plan.nodes {
        items.extend(
            launch(node, &loaded.snapshot).with_context(|| format!("{} has no type in the catalog", node.name))?,
        );
    }

    let name = format!("{scenario} repacked");
    let path = bench.scratch(&format!("{name}.json"));
    files::write_text(&path, &list.to_string())?;
    bench.give(&name, Input { paths: vec![path], catalogs: loaded.input.catalogs.clone() });
    Ok(name)
}

fn move_pods_and_remove_nodes(items: &mut Vec<Value>, plan: &Plan) {
    let destinations: HashMap<&str, &str> =
        plan.placements.iter().map(|placed| (&*placed.pod, &*placed.node)).collect();
    let removed: HashSet<&str> = plan.removals.iter().flatten().map(|removal| &*removal.node).collect();
    items.retain_mut(|item| {
        let text = |pointer: &str| item.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let node = match text("/kind") {
            "Node" => text("/metadata/name"),
            "NodeClaim" => text("/status/nodeName"),
            "Pod" => match destinations.get(&*format!("{}/{}", text("/metadata/namespace"), text("/metadata/name"))) {
                Some(destination) => {
                    item["spec"]["nodeName"] = json!(destination);
                    return true;
                }
                None => text("/spec/nodeName"),
            },
            _ => return true,
        };
        !removed.contains(node)
    });
}

/// Its daemons are left out: a node keeps room for those that are still to come.
fn launch(node: &PlannedNode, snapshot: &Snapshot) -> Option<[Value; 2]> {
    let pool = snapshot.pools.iter().find(|pool| pool.name == node.node_pool)?;
    let kind = pool.catalog.types.iter().find(|kind| kind.name == node.instance_type)?;
    let mut labels: BTreeMap<&str, &str> =
        pool.labels.iter().chain(&node.labels).map(|(key, value)| (&**key, &**value)).collect();
    labels.extend([(keys::ZONE, &*node.zone), (keys::CAPACITY_TYPE, &*node.capacity_type)]);
    let mut objects = claim_and_node(&node.name, kind, labels);
    let taints = pool.taints.iter();
    let taints =
        taints.map(|taint| json!({"key": taint.key, "value": taint.value, "effect": format!("{:?}", taint.effect)}));
    objects[1]["spec"]["taints"] = taints.collect();
    Some(objects)
}
