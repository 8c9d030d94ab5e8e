//! The nodes of a snapshot: Nodes paired with their NodeClaims, owned by their pools, and priced.

use std::sync::Arc;

use ahash::HashMap;
use jiff::Timestamp;

use super::catalogs::{self, Catalogs};
use super::claims::{ClaimRecord, pool_name};
use super::conventions::Conventions;
use super::pools::PoolRecord;
use crate::karpenter::candidate::Candidate;
use crate::kubernetes::nodes::{Member, NodeRecord};
use crate::warnings::Warnings;
use podpack_model::{
    Catalog, Effect, KarpenterVersion, Labels, NodeStage, Offering, Price, Resources, Taint, Text, WarningCode, keys,
};

/// Taints that a starting node loses by itself.
const STARTUP_TAINTS: [(&str, Effect); 5] = [
    ("node.kubernetes.io/not-ready", Effect::NoSchedule),
    ("node.kubernetes.io/not-ready", Effect::NoExecute),
    ("node.kubernetes.io/unreachable", Effect::NoSchedule),
    ("node.cloudprovider.kubernetes.io/uninitialized", Effect::NoSchedule),
    ("karpenter.sh/unregistered", Effect::NoExecute),
];

/// Karpenter adds one when it decides to remove a node, which may be minutes before it deletes the NodeClaim.
const DISRUPTION_TAINTS: [&str; 2] = ["karpenter.sh/disrupted", "karpenter.sh/disruption"];

/// Pairs the Nodes with the NodeClaims, and fills in each pool's usage. The pools are in their final order, and
/// `volume_limits` are by the name of the Node.
pub fn gather(
    nodes: Vec<NodeRecord>,
    claims: Vec<ClaimRecord>,
    mut volume_limits: HashMap<Text, Resources>,
    pools: &mut [PoolRecord],
    now: Timestamp,
    warnings: &mut Warnings,
) -> Vec<Member> {
    let mut nodes: Vec<_> = nodes.into_iter().map(Some).collect();
    let by_provider_id: HashMap<Text, usize> =
        nodes.iter().flatten().enumerate().filter_map(|(at, node)| Some((node.provider_id.clone()?, at))).collect();
    let by_name: HashMap<Text, usize> = pools
        .iter()
        .enumerate()
        .filter(|(_, r)| r.template().is_some())
        .map(|(at, r)| (r.pool.name.clone(), at))
        .collect();
    let pool_of = |labels: &Labels| by_name.get(pool_name(labels)?).copied();
    let reads_old_names = |pool: Option<usize>, pools: &[PoolRecord]| {
        pool.is_some_and(|at| pools[at].version() != Some(KarpenterVersion::V1))
    };

    let mut members = Vec::new();
    for mut claim in claims {
        let record = claim.provider_id.as_ref().and_then(|id| nodes[*by_provider_id.get(id)?].take());
        let pool = pool_of(&claim.node.labels).or_else(|| pool_of(&record.as_ref()?.node.labels));
        let is_sized = !claim.node.capacity.is_empty() || record.is_some();
        if !is_sized && !claim.node.deleting && !pool.is_some_and(|at| assume_cheapest_offering(&mut claim, at, pools))
        {
            warnings.about(
                WarningCode::NodeUnusable,
                &claim.place,
                "",
                "has no capacity yet and matches no offering, so it takes no pods",
            );
        }
        let opts_out = record.as_ref().is_some_and(|record| record.do_not_consolidate) && reads_old_names(pool, pools);
        let quiet_for = claim.quiet_since.map(|since| now.duration_since(since));
        let mut member = with_claim(claim, record);
        member.node.pool = pool;
        member.node.do_not_disrupt |= opts_out;
        if let Some(record) = pool.map(|at| &pools[at]) {
            member.node.deleting |= record.deleting;
            let waits = record.consolidate_after.is_positive();
            member.node.settling = waits && quiet_for.is_some_and(|quiet| quiet < record.consolidate_after);
        }
        members.push(member);
    }
    for record in nodes.into_iter().flatten() {
        // Karpenter had Provisioners before it had Machines, so a Provisioner owns a Node by its label alone.
        let pool = pool_of(&record.node.labels).filter(|&at| pools[at].version() == Some(KarpenterVersion::V1Alpha5));
        members.push(without_claim(record, pool, warnings));
    }

    let one_node = Resources::from_iter([(keys::NODES, 1)]);
    for Member { node, node_name, unusable, .. } in &mut members {
        if let Some(limits) = node_name.as_ref().and_then(|name| volume_limits.remove(name)) {
            node.volume_limits = limits;
        }
        if let Some(at) = pool_of(&node.labels).filter(|_| !node.deleting && !*unusable) {
            pools[at].pool.usage.add(&node.capacity);
            pools[at].pool.usage.add(&one_node);
        }
    }
    pools.iter_mut().for_each(|record| record.pool.usage.raise_to(&record.reported_usage));
    members
}

fn with_claim(claim: ClaimRecord, record: Option<NodeRecord>) -> Member {
    let ClaimRecord { mut node, startup_taints, provider_id, .. } = claim;
    let mut member = Member { provider_id, ..Member::default() };
    node.stage = NodeStage::Coming;
    if let Some(NodeRecord { node: own, .. }) = record {
        member.node_name = Some(own.name.clone());
        (node.ready, node.cordoned) = (own.ready, own.cordoned);
        node.deleting |= own.taints.iter().any(|taint| DISRUPTION_TAINTS.contains(&&*taint.key));
        let (promised_capacity, promised_allocatable) = (node.capacity, node.allocatable);
        (node.capacity, node.allocatable) = (own.capacity, own.allocatable);
        if own.labels.value(keys::INITIALIZED) == "true" {
            node.stage = NodeStage::Initialized;
        } else {
            for (reported, promised) in
                [(&mut node.capacity, promised_capacity), (&mut node.allocatable, promised_allocatable)]
            {
                reported.retain(|_, amount| amount != 0);
                reported.fill_from(&promised);
            }
            if own.labels.value(keys::REGISTERED) == "true" {
                node.stage = NodeStage::Registered;
            }
        }
        if node.stage != NodeStage::Coming {
            (node.name, node.labels, node.taints) = (own.name, own.labels, own.taints);
            node.do_not_disrupt |= own.do_not_disrupt;
        }
    }
    if node.stage != NodeStage::Initialized {
        let is_temporary = |taint: &Taint| {
            STARTUP_TAINTS.contains(&(&*taint.key, taint.effect))
                || taint.key.starts_with("readiness.k8s.io/")
                || startup_taints.iter().any(|startup| (&startup.key, startup.effect) == (&taint.key, taint.effect))
        };
        node.taints.retain(|taint| !is_temporary(taint));
    }
    Member { node, ..member }
}

fn without_claim(record: NodeRecord, pool: Option<usize>, warnings: &mut Warnings) -> Member {
    let NodeRecord { mut node, place, provider_id, do_not_consolidate, machine_owner, is_real, scale_down_disabled } =
        record;
    node.pool = pool;
    node.do_not_disrupt |= do_not_consolidate;
    let has = |key| node.labels.get(key).is_some();
    let is_incomplete =
        has(keys::NODE_POOL) && (provider_id.is_none() || !has(keys::INSTANCE_TYPE) && !has(keys::INITIALIZED));
    let mut member = Member {
        node_name: Some(node.name.clone()),
        node,
        provider_id,
        machine_owner,
        is_real,
        scale_down_disabled,
        ..Member::default()
    };
    if is_incomplete {
        let message = "has a pool's label but no provider ID or instance type yet, so Karpenter plans no pods on it";
        warnings.about(WarningCode::NodeUnusable, &place, "", message);
        member.mark_unusable();
    }
    member
}

/// Sizes a claim that reports no capacity yet as the cheapest offering that it allows. False if there is none.
fn assume_cheapest_offering(claim: &mut ClaimRecord, pool_at: usize, pools: &mut [PoolRecord]) -> bool {
    let (pool, own_labels) = (&pools[pool_at].pool, claim.node.labels.canonical());
    let catalog = pool.catalog.clone();
    let is_custom = |key: &str| !keys::WELL_KNOWN.contains(&key) && !catalog.well_known.contains(key);
    let candidates = catalog.offerings().map(|(instance_type, offering)| Candidate {
        pool_labels: &pool.labels,
        instance_type,
        offering,
    });
    let allowed = candidates.filter(|candidate| {
        let offering = candidate.offering;
        let is_available =
            offering.available && (offering.reservation_id.is_none() || offering.reservation_capacity > 0);
        let matches_own_label = |key| own_labels.get(key).is_none_or(|value| candidate.values(key).contains(value));
        (claim.launched || is_available)
            && [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE].into_iter().all(matches_own_label)
            && claim.requirements.iter().all(|rule| {
                candidate.can_meet(rule)
                    || is_custom(keys::canonical(&rule.key))
                    || candidate.values(&rule.key).is_empty() && keys::WELL_KNOWN.contains(&&*rule.key)
            })
            && claim.requests.iter().all(|(name, amount)| amount <= candidate.instance_type.allocatable.get(name))
    });
    let Some(cheapest) = allowed.min_by_key(|candidate| candidate.offering.ranking_price()) else { return false };
    let node = &mut claim.node;
    let mut labels = cheapest.labels(&claim.requirements);
    labels.extend(&node.labels);
    if let (Some(key), Some(id)) = (&catalog.reservation_key, &cheapest.offering.reservation_id) {
        labels.insert(key.clone(), id.clone());
    }
    node.labels = labels;
    (node.capacity, node.allocatable) =
        (cheapest.instance_type.capacity.clone(), cheapest.instance_type.allocatable.clone());
    node.volume_limits = cheapest.instance_type.volume_limits.clone();
    if let Some(id) = cheapest.offering.reservation_id.clone().filter(|_| !claim.launched) {
        let take =
            |offering: &mut Offering| offering.reservation_capacity = offering.reservation_capacity.saturating_sub(1);
        let take_from_reservation = |catalog: &Arc<Catalog>| {
            catalog
                .changed(|draft| draft.change_offerings(|offering| offering.reservation_id.as_ref() == Some(&id), take))
        };
        podpack_model::catalog_edit::change_each(
            pools.iter_mut().map(|record| &mut record.pool.catalog),
            take_from_reservation,
        );
    }
    true
}

/// Marks the spot nodes, and prices each node that has no price yet: by its pool's catalog, which has the overlays,
/// or else by any catalog.
pub fn price(members: &mut [Member], pools: &[PoolRecord], catalogs: &Catalogs, conventions: &[&Conventions]) {
    for Member { node, unusable, .. } in members {
        let owner = node.pool.map(|at| &pools[at]);
        let named = pool_name(&node.labels).and_then(|name| pools.iter().find(|record| record.pool.name == *name));
        let of_group =
            owner.filter(|record| record.template().is_none()).and_then(|r| r.pool.catalog.offerings().next());
        let capacity_type = catalogs::capacity_type(&node.labels, conventions)
            .or(of_group.map(|(_, offering)| &*offering.capacity_type));
        let own = owner.or(named).filter(|record| record.template().is_some()).map(|record| &record.pool.catalog);
        let capacity_type = capacity_type.unwrap_or(keys::ON_DEMAND);
        node.spot = capacity_type == keys::SPOT;
        if node.price.is_some() || *unusable {
            continue;
        }
        let offering = own
            .into_iter()
            .chain(&catalogs.given)
            .find_map(|c| catalogs::offering_of(c, &node.labels, capacity_type, conventions));
        node.penalty = offering.map_or(Price(0), |offering| offering.penalty);
        let is_discounted = node.penalty == Price(0) && offering.is_some_and(|offering| offering.price_overlaid);
        node.prepaid = capacity_type == keys::RESERVED || is_discounted;
        node.on_demand = capacity_type == keys::ON_DEMAND;
        node.price = offering.map(|offering| offering.price);
    }
}
