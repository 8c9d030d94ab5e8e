//! What a change to a DaemonSet costs: its pod's share of each node that it runs on.

use std::collections::BTreeMap;

use podpack_encoder::Problem;
use podpack_model::{Daemon, Resources, Snapshot, WorkloadCost, keys};

/// About what a GiB costs in the large clouds, in cores.
const CORES_A_GIB: f64 = 0.125;
/// So that a daemon that requests nothing is not free.
const CORES_A_POD: f64 = 0.001;

/// `problem` has the nodes of the base, and those that its pending pods need.
pub(super) fn changes(problem: &Problem, before: &Snapshot, after: &Snapshot) -> Vec<WorkloadCost> {
    let mut versions = BTreeMap::<_, [Option<&Daemon>; 2]>::new();
    for (side, snapshot) in [before, after].into_iter().enumerate() {
        snapshot.daemons.iter().for_each(|daemon| versions.entry(&daemon.id).or_default()[side] = Some(daemon));
    }
    versions.retain(|_, [old, new]| old.map(|it| &it.spec) != new.map(|it| &it.spec));
    if versions.is_empty() {
        return Vec::new();
    }

    let offerings = &problem.offerings;
    let rate_of = |at| offerings.listed(at).price.dollars() / size(&offerings.instance_type(at).allocatable);
    let cheapest = (0..offerings.list.len()).map(rate_of).filter(|rate| *rate > 0.0).reduce(f64::min).unwrap_or(0.0);
    let nodes = problem.snapshot.nodes.iter().map(|node| match node.price.filter(|_| !node.prepaid) {
        Some(price) => price.dollars() / size(&node.allocatable),
        None => cheapest,
    });
    let rates: Vec<f64> = nodes.collect();

    let mut rules = problem.node_rules();
    let mut changes = Vec::new();
    for (id, versions) in versions {
        let [(pods_before, old), (pods_after, new)] = versions.map(|daemon| {
            let Some(Daemon { spec, .. }) = daemon else { return (0, 0.0) };
            let runs = rules.selected(spec).intersection(&rules.tolerated(&spec.tolerations).required);
            let rates: Vec<f64> = runs.ones().filter_map(|target| Some(rates[problem.node_of(target)?])).collect();
            (rates.len(), rates.iter().sum::<f64>() * size(&spec.requests))
        });
        let mut change = WorkloadCost::default();
        (change.name, change.kind, change.hourly_cost_change) = (id.clone(), "DaemonSet".into(), new - old);
        (change.pods_before, change.pods_after) = (pods_before, pods_after);
        changes.push(change);
    }
    changes
}

/// In cores, and never zero.
fn size(resources: &Resources) -> f64 {
    let gib = |name| resources.get(name) as f64 / f64::from(1 << 30);
    let pods = resources.get(keys::PODS).max(1) as f64;
    resources.get(keys::CPU) as f64 / 1000.0 + gib(keys::MEMORY) * CORES_A_GIB + pods * CORES_A_POD
}
