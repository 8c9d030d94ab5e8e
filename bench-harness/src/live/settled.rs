//! What `podpack apply` realises on a cluster where Karpenter alone has settled.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use podpack_ingest::read_plan;
use podpack_model::{Placement, Plan};

use super::record::Record;
use super::setup::Setup;
use crate::report::format::{change, dollars, over, percent, ratio};

const STOPPED_EARLY: i32 = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Further flags for `podpack apply`.
    #[arg(last = true)]
    flags: Vec<String>,
}

/// Prints a Markdown table, each row as soon as it is played.
pub fn run(Args { setup, flags }: &Args) -> Result<()> {
    println!(
        "| Fleet | Nodes | Karpenter alone, $/h | Planned | Realised | Over the plan | Against Karpenter | Moved \
         | Landed as planned | Moved by Karpenter since | Seconds |"
    );
    println!("|---|{}", "---:|".repeat(10));
    for name in &setup.scenarios {
        let fleet = setup.fleet(name)?;
        let (saved, folder) = (setup.prepare(&fleet)?, setup.fresh_folder(&fleet, "apply")?);
        let mut cluster = setup.resume(&fleet, &saved, &folder)?;
        let (before, began) = (cluster.record()?, cluster.now());

        let (plan_file, log) = (folder.join("plan.json"), folder.join("podpack.log"));
        let mut apply = Command::new(setup.podpack()?);
        apply.args(["apply", "--yes", "--output=json", "--kubeconfig"]).arg(cluster.plane.kubeconfig());
        apply.arg("--catalog").arg(cluster.plane.catalog()).args(flags);
        let status = apply.stdout(File::create(&plan_file)?).stderr(File::create(&log)?).status()?;
        ensure!(matches!(status.code(), Some(0 | STOPPED_EARLY)), "apply ends with {status}; see {}", log.display());
        let plan = read_plan("the plan that apply printed", File::open(&plan_file)?)?;
        let seconds = cluster.now() - began;
        setup.settle(&mut cluster, &folder)?;
        let after = cluster.record()?;

        let [alone, realised] = [&before, &after].map(|record| Some(record.hourly_cost()));
        let planned = Some(plan.summary.resulting_hourly_cost.context("the plan has no resulting cost")?);
        let moved = after.evictions().by_podpack;
        let cells = [
            if status.success() { name.clone() } else { format!("{name}, stopped early") },
            format!("{} to {}", before.running().count(), after.running().count()),
            dollars(alone),
            dollars(planned),
            dollars(realised),
            change(over(realised, planned).map(without_rounding_error)),
            change(over(realised, alone)),
            moved.to_string(),
            percent(ratio(Some(landed_as_planned(&plan, &before, &after) as f64), Some(moved as f64))),
            (after.evictions().by_karpenter - before.evictions().by_karpenter).to_string(),
            format!("{seconds:.0}"),
        ];
        println!("| {} |", cells.join(" | "));
    }
    Ok(())
}

fn without_rounding_error(share: f64) -> f64 {
    if share.abs() < 1e-9 { 0.0 } else { share }
}

/// How many pods of each controller arrive on a node.
type Arrivals<'a> = BTreeMap<&'a str, usize>;

/// The moves of the plan that a new pod of the same controller has made. A planned node has no name in the cluster,
/// so it stands for the one of podpack's nodes of its types and zone that fits it best, and no other does.
fn landed_as_planned(plan: &Plan, before: &Record, after: &Record) -> usize {
    let present = before.pods.values().filter(|pod| pod.gone.is_none());
    let controllers = BTreeMap::from_iter(present.map(|pod| (&*pod.id, &*pod.controller)));
    let (mut planned, mut actual) = (BTreeMap::<&str, Arrivals>::new(), BTreeMap::<&str, Arrivals>::new());
    for Placement { pod, node, .. } in &plan.placements {
        if let Some(controller) = controllers.get(&**pod) {
            *planned.entry(node).or_default().entry(controller).or_default() += 1;
        }
    }
    for (_, pod) in after.pods.iter().filter(|(uid, _)| !before.pods.contains_key(*uid)) {
        *actual.entry(&pod.node).or_default().entry(&pod.controller).or_default() += 1;
    }

    let mut pairs = Vec::new();
    for (name, wanted) in &planned {
        let new = plan.nodes.iter().find(|node| &*node.name == *name);
        let candidates = after.claims.values().filter(|claim| match new {
            Some(new) => {
                let mut types = new.alternatives.iter().chain([&new.instance_type]);
                claim.is_podpacks && claim.zone == *new.zone && types.any(|name| **name == *claim.instance_type)
            }
            None => claim.node == *name,
        });
        for (node, arrived) in candidates.filter_map(|claim| actual.get_key_value(&*claim.node)) {
            let common = wanted.iter().map(|(controller, count)| *count.min(arrived.get(controller).unwrap_or(&0)));
            let common: usize = common.sum();
            let differences = wanted.values().chain(arrived.values()).sum::<usize>() - 2 * common;
            pairs.push((differences, *name, *node, common));
        }
    }
    pairs.sort_unstable();
    let mut paired = HashSet::new();
    let mut landed = 0;
    for (_, name, node, common) in pairs {
        if !paired.contains(name) && !paired.contains(node) {
            paired.extend([name, node]);
            landed += common;
        }
    }
    landed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::record::{Claim, Pod};
    use super::*;

    /// The plan moves two `web` pods to one new node and a `db` pod to another of the same type.
    fn landed(nodes: [&str; 3]) -> usize {
        let planned =
            |name| json!({"name": name, "nodePool": "p", "instanceType": "t", "zone": "z", "capacityType": "spot"});
        let moves = [("web", "new-1"), ("web", "new-1"), ("db", "new-2")];
        let (mut before, mut after, mut placements) = (Record::default(), Record::default(), Vec::new());
        for (index, ((controller, to), node)) in moves.into_iter().zip(nodes).enumerate() {
            let pod = Pod { id: index.to_string(), controller: controller.into(), ..Pod::default() };
            placements.push(json!({"pod": pod.id, "node": to, "from": "old"}));
            before.pods.insert(format!("old-{index}"), pod.clone());
            after.pods.insert(format!("new-{index}"), Pod { node: node.into(), ..pod });
            let claim = Claim { node: node.into(), instance_type: "t".into(), zone: "z".into(), ..Claim::default() };
            after.claims.insert(node.into(), Claim { is_podpacks: node != "karpenters", ..claim });
        }
        let plan = json!({"nodes": [planned("new-1"), planned("new-2")], "placements": placements});
        landed_as_planned(&serde_json::from_value(plan).unwrap(), &before, &after)
    }

    #[test]
    fn a_pod_has_landed_only_on_the_node_that_stands_for_its_planned_one() {
        let outcomes = [["b", "b", "a"], ["a", "b", "b"], ["a", "a", "a"], ["a", "a", "karpenters"]];
        assert_eq!(outcomes.map(landed), [3, 2, 2, 2]);
    }
}
