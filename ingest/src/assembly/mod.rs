//! Relates the records to each other, and so makes a snapshot.

mod memory;
mod pod_sets;
mod pods;
mod replicas;
mod rollout;
mod what_if;

use std::sync::Arc;

use ahash::HashSet;
use jiff::Timestamp;

use crate::custom::{self, Maker};
use crate::devices;
use crate::error::Fallible;
use crate::karpenter::catalogs::Catalogs;
use crate::kubernetes::pods::sort_distinct;
use crate::kubernetes::storage::PodState;
use crate::kubernetes::{budgets, operators, requests};
use crate::options::ReadOptions;
use crate::providers::pools_and_nodes::{self, PodRules, Sources};
use crate::registry::Input;
use podpack_model::{Catalog, Pod, Snapshot, keys};
use pods::PodBuilder;
pub use rollout::Rollout;

pub fn assemble(
    input: Input,
    default_catalog: Option<Arc<Catalog>>,
    options: &ReadOptions,
    now: Timestamp,
    rollout: &mut Rollout,
) -> Fallible<Snapshot> {
    let Input {
        kubernetes: mut objects,
        providers,
        mut catalogs,
        commitments,
        mut operator_resources,
        hooks,
        mut warnings,
        ..
    } = input;
    what_if::check(&options.what_if)?;
    let mut expansion = custom::expand(input.custom, &mut objects, options, now, &mut warnings)?;
    let mapped: HashSet<_> = expansion.resources.iter().map(|resource| &resource.place.object).collect();
    operator_resources.retain(|resource| !mapped.contains(&resource.place.object));
    objects.interner = Default::default();
    sort_distinct(&mut objects.pods)?;
    options.check_deadline()?;
    let sets = expansion.resources.iter_mut().flat_map(|resource| &mut resource.sets);
    let sets = sets.map(|set| (&mut set.workload, set.maker == Maker::Set)).collect();
    objects.default_spreads.apply(&mut objects.pods, &mut objects.workloads, sets);
    operators::warn(&operator_resources, &objects, &mut warnings);
    let mut snapshot = Snapshot { default_catalog: default_catalog.is_some(), ..Snapshot::default() };

    snapshot.warnings.extend(catalogs.iter().flat_map(|catalog| catalog.warnings.iter().cloned()));
    catalogs.extend(default_catalog);
    what_if::warn_of_unmatched_sold_out(&options.what_if, &catalogs, &mut warnings);
    let given = catalogs.clone();
    let catalogs = Catalogs::new(catalogs.iter().map(|c| what_if::sell_out(&options.what_if, c)).collect());
    let sets = expansion.resources.iter().flat_map(|resource| &resource.sets).map(|set| &set.workload);
    let workloads = objects.workloads.iter().chain(sets);
    let templates = objects.pods.iter().map(|pod| &pod.template).chain(workloads.map(|w| &w.template));
    let (nodes, volume_limits) = (std::mem::take(&mut objects.nodes), std::mem::take(&mut objects.volume_limits));
    let sources = Sources { nodes, volume_limits, catalogs, specs: &mut templates.map(|template| &template.spec), now };
    let (mut members, rules) = pools_and_nodes::assemble(providers, sources, &mut snapshot, &mut warnings)?;
    options.check_deadline()?;

    let missing = replicas::missing(&mut objects, expansion, options, rollout, &mut warnings)?;
    let mut builder = PodBuilder::new(&mut objects, &missing, &rules, &mut warnings);
    snapshot.daemons = builder.daemons();
    builder.place(missing, &mut members, &mut snapshot, options)?;
    snapshot.hooks = hooks.len();
    snapshot.nodes = members.into_iter().map(|member| member.node).collect();
    for node in snapshot.nodes.iter_mut().filter(|node| node.labels.value(keys::HOSTNAME).is_empty()) {
        node.labels.insert(keys::HOSTNAME, node.name.clone());
    }
    rules.finish_snapshot(&mut snapshot, &mut warnings);
    devices::restate(input.devices, &mut snapshot, options, &mut warnings)?;
    snapshot.pod_budgets = budgets::resolve(objects.pod_budgets, &snapshot.nodes, &snapshot.pending);
    requests::warn_of_pods_without(&snapshot, &mut warnings);
    what_if::apply(&options.what_if, &mut snapshot);
    commitments.assemble(&mut snapshot, &given, &options.what_if, now, &mut warnings)?;
    snapshot.warnings.extend(warnings.into_list());
    Ok(snapshot)
}

/// The one Pod that has been read, as if it were bound.
pub fn only_pod(Input { kubernetes: mut objects, mut warnings, .. }: Input) -> Option<Pod> {
    let mut record = objects.pods.pop()?;
    record.mounts = Box::default();
    Some(PodBuilder::new(&mut objects, &[], &PodRules::default(), &mut warnings).pod_of(&record, PodState::Bound))
}
