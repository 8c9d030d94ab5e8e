//! The cluster that is left when a zone is gone.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use podpack_model::catalog_edit::change_each;
use podpack_model::{
    InputError, LostZone, Node, NodeTerm, Operator, Plan, Pod, PoolOrigin, Price, Reason, Refusal, Requirement,
    Snapshot, Text, Volume, VolumeTopology, keys,
};

use crate::nodes;

/// Takes a zone's nodes and offerings away, and makes their pods pending. A snapshot without nodes first gets those
/// of its `plan`.
pub fn lose_zone<E: From<InputError>>(
    snapshot: &mut Snapshot,
    zone: &str,
    plan: impl FnOnce(&Snapshot) -> Result<Plan, E>,
) -> Result<(), E> {
    check_is_known(snapshot, zone)?;
    let planned_first = snapshot.nodes.is_empty();
    if planned_first {
        let plan = plan(snapshot)?;
        nodes::carry_out(snapshot, &plan, |_| true);
        snapshot.nodes.iter_mut().for_each(create_disks);
        (snapshot.from_templates, snapshot.cron_job_pods) = (0, 0);
    }
    let lost = nodes::remove(snapshot, |node| zone_of(node).is_some_and(|own| &**own == zone));
    remove_offerings(snapshot, zone);

    let displaced: Vec<&Pod> = lost.iter().flat_map(|node| &node.pods).filter(|pod| nodes::needs_a_node(pod)).collect();
    let ids: AHashSet<&Text> = displaced.iter().map(|pod| &pod.id).collect();
    for pod in snapshot.pending.iter_mut() {
        leave_volumes_behind(pod, zone, ids.contains(&pod.id));
    }
    for budget in &mut snapshot.pod_budgets {
        let is_covered = |pod: &&&Pod| {
            pod.spec.namespace == budget.namespace && budget.selector.as_ref().is_some_and(|it| it.selects(&pod.labels))
        };
        let down = displaced.iter().filter(|pod| !pod.unready).filter(is_covered).count();
        budget.disruptions_allowed = budget.disruptions_allowed.saturating_sub(down as u32);
    }

    let mut summary = LostZone::default();
    (summary.zone, summary.planned_first) = (zone.into(), planned_first);
    (summary.nodes, summary.pods) = (lost.len(), displaced.len());
    summary.hourly_cost = lost.iter().filter_map(|node| node.price).sum::<Price>().dollars();
    snapshot.lost_zone = Some(summary);
    Ok(())
}

fn zone_of(node: &Node) -> Option<&Text> {
    let aliases = keys::ALIASES.iter().filter(|(_, key)| *key == keys::ZONE).map(|(alias, _)| *alias);
    [keys::ZONE].into_iter().chain(aliases).find_map(|key| node.labels.get(key))
}

/// A misspelt zone would lose nothing, and so say that all is well.
fn check_is_known(snapshot: &Snapshot, zone: &str) -> Result<(), InputError> {
    let of_nodes: BTreeSet<&str> = snapshot.nodes.iter().filter_map(zone_of).map(|zone| &**zone).collect();
    if of_nodes.is_empty() && !snapshot.nodes.is_empty() {
        return Err(InputError::new(format!("no zone can be lost: none of the nodes has the label {}", keys::ZONE)));
    }
    let offered = snapshot.pools.iter().flat_map(|pool| pool.catalog.offerings()).map(|(_, it)| &*it.zone);
    let known: BTreeSet<&str> = offered.chain(of_nodes).collect();
    if known.contains(zone) {
        return Ok(());
    }
    let known = Vec::from_iter(known).join(", ");
    Err(InputError::new(format!(
        "no node or offering is in the zone {zone:?} that is to be lost; the zones are {known}"
    )))
}

/// A volume that only one node can mount is a disk, and stays in the zone of its pod's first node.
fn create_disks(node: &mut Node) {
    let zone = Requirement::one_of(keys::ZONE, zone_of(node).cloned());
    let mut pinned = AHashMap::<Arc<VolumeTopology>, Arc<VolumeTopology>>::new();
    let volumes = node.pods.iter_mut().flat_map(|pod| pod.volumes.iter_mut());
    for volume in volumes.filter(|volume| volume.single_node || volume.single_pod) {
        let in_zone = pinned.entry(volume.topology.clone()).or_insert_with_key(|topology| {
            let terms = vec![NodeTerm { labels: vec![zone.clone()], fields: Vec::new() }];
            Arc::new(VolumeTopology { terms, ..VolumeTopology::clone(topology) })
        });
        volume.topology = in_zone.clone();
    }
}

fn remove_offerings(snapshot: &mut Snapshot, zone: &str) {
    let catalogs = snapshot.pools.iter_mut().flat_map(|pool| {
        let whole = if let PoolOrigin::Group(group) = &mut pool.origin { Some(&mut group.whole_catalog) } else { None };
        whole.into_iter().chain([&mut pool.catalog])
    });
    change_each(catalogs, |catalog| {
        catalog.edited(|draft| {
            draft.retain_offerings(|offering| &*offering.zone != zone);
            !draft.offerings.is_empty()
        })
    });
}

/// Refuses a pod whose volume is lost. A displaced pod's generic ephemeral volumes are made anew with its replacement.
fn leave_volumes_behind(pod: &mut Pod, zone: &str, is_displaced: bool) {
    for volume in pod.volumes.iter_mut() {
        if is_displaced && volume.ephemeral {
            volume.topology = Arc::default();
        } else if (is_displaced && volume.topology.local) || is_only_in(volume, zone) {
            let message = format!("its volume, of claim {}, is in the lost zone {zone}", volume.claim);
            pod.refusal = Some(Arc::new(Refusal { reason: Reason::VolumeConflict, message }));
        }
    }
}

fn is_only_in(volume: &Volume, zone: &str) -> bool {
    let on_zone = |rule: &&Requirement| keys::canonical(&rule.key) == keys::ZONE;
    // A volume's zone label is read as "in that zone, or on a node that has none".
    let confines = |rule: &Requirement| match rule.operator {
        Operator::In => rule.values.iter().all(|value| &**value == zone),
        operator => operator == Operator::DoesNotExist,
    };
    let is_confined = |term: &NodeTerm| term.labels.iter().filter(on_zone).any(confines);
    let VolumeTopology { terms, kubernetes_only, .. } = &*volume.topology;
    kubernetes_only.iter().chain([terms]).any(|terms| !terms.is_empty() && terms.iter().all(is_confined))
}
