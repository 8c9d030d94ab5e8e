//! What binds the new nodes together: pool limits, reservations and the rules on spot.

use std::collections::{BTreeMap, BTreeSet};

use podpack_model::{Pool, Resources, Settings, Text, format_quantity, keys};

use crate::host::Origin;
use crate::resolved::ResolvedPlan;
use crate::{Rule, Verdict};

pub fn check(resolved: &ResolvedPlan, settings: &Settings, verdict: &mut Verdict) {
    let usage = final_usage(resolved);
    // A pool that is over its limit already is no fault of a plan that adds nothing to it.
    for index in resolved.new_nodes.iter().map(|new| new.launch.source.index).collect::<BTreeSet<_>>() {
        let pool = &resolved.snapshot.pools[index];
        for (name, limit) in exceeded_limits(pool, &usage[index]) {
            let (used, limit) = (format_quantity(name, usage[index].get(name)), format_quantity(name, limit));
            verdict.reject(
                Rule::PoolLimit,
                format!("pool {} ends with {used} {name}, and its limit is {limit}", pool.name),
            );
        }
    }
    for (id, used) in reservations_used(resolved) {
        let capacity = reservation_capacity(resolved, id);
        if used > capacity {
            verdict
                .reject(Rule::Reservation, format!("reservation {id} launches {used} nodes, and has {capacity} left"));
        }
    }
    if let Some(share) = settings.max_spot_share {
        check_spot_share(resolved, share, verdict);
    }
    if settings.keep_spot_share {
        check_moves_onto_spot(resolved, verdict);
    }
}

/// What a node of this capacity counts against its pool's limits.
pub fn charge(capacity: &Resources) -> Resources {
    let mut charge = capacity.clone();
    charge.set(keys::NODES, 1);
    charge
}

/// What each pool counts against its limits once the plan is carried out.
pub fn final_usage(resolved: &ResolvedPlan) -> Vec<Resources> {
    let mut usage = usage_before_launches(resolved);
    for new in &resolved.new_nodes {
        usage[new.launch.source.index].add(&charge(&new.launch.instance_type.capacity));
    }
    usage
}

/// Whether one more node of this capacity keeps a pool with this usage within its limits.
pub fn affords(pool: &Pool, usage: &Resources, capacity: &Resources) -> bool {
    let mut total = charge(capacity);
    total.add(usage);
    exceeded_limits(pool, &total).count() == 0
}

/// What the running nodes that the plan keeps count against each pool's limits.
fn usage_before_launches(resolved: &ResolvedPlan) -> Vec<Resources> {
    let mut usage: Vec<Resources> = resolved.snapshot.pools.iter().map(|pool| pool.usage.clone()).collect();
    for removed in resolved.removals.iter().filter(|removed| !removed.node.deleting) {
        if let Some(pool) = removed.node.pool {
            usage[pool].subtract(&charge(&removed.node.capacity));
        }
    }
    usage
}

fn exceeded_limits<'a>(pool: &'a Pool, usage: &Resources) -> impl Iterator<Item = (&'a Text, i64)> {
    pool.limits.iter().filter(|(name, limit)| usage.get(name) > *limit)
}

pub fn reservations_used<'a>(resolved: &ResolvedPlan<'a>) -> BTreeMap<&'a Text, u32> {
    let mut used = BTreeMap::new();
    for id in resolved.new_nodes.iter().filter_map(|new| new.launch.offering.reservation_id.as_ref()) {
        *used.entry(id).or_default() += 1;
    }
    used
}

/// A reservation has one count across pools: the least that any of them reports.
pub fn reservation_capacity(resolved: &ResolvedPlan, id: &Text) -> u32 {
    let open_pools = resolved.snapshot.pools.iter().filter(|pool| pool.closed.is_none());
    let offerings = open_pools.flat_map(|pool| &pool.catalog.types).flat_map(|instance_type| &instance_type.offerings);
    let reports = offerings.filter(|offering| offering.reservation_id.as_ref() == Some(id));
    reports.map(|offering| offering.reservation_capacity).min().unwrap_or(0)
}

fn check_spot_share(resolved: &ResolvedPlan, share: f64, verdict: &mut Verdict) {
    let mut groups = BTreeMap::<(&str, &str), Vec<f64>>::new();
    for new in resolved.new_nodes.iter().filter(|new| &*new.planned.capacity_type == keys::SPOT) {
        let cpu = new.launch.instance_type.capacity.get(keys::CPU) as f64;
        groups.entry((&new.planned.instance_type, &new.planned.zone)).or_default().push(cpu);
    }
    let total: f64 = groups.values().flatten().sum();
    for ((instance_type, zone), nodes) in groups {
        let held = nodes.iter().sum::<f64>() / total;
        if nodes.len() > 1 && held > share + 1e-9 {
            let (held, share) = (100.0 * held, 100.0 * share);
            let message =
                format!("{instance_type} in {zone} holds {held:.1}% of the new spot CPU; the cap is {share:.1}%");
            verdict.reject(Rule::SpotShare, message);
        }
    }
}

fn check_moves_onto_spot(resolved: &ResolvedPlan, verdict: &mut Verdict) {
    let is_spot = |host: usize| match &resolved.hosts[host].origin {
        Origin::Existing(node) => node.spot,
        Origin::New { launch, .. } => *launch.offering.capacity_type == *keys::SPOT,
    };
    for step in resolved.steps.iter().filter(|step| step.from.is_some_and(|from| !is_spot(from)) && is_spot(step.to)) {
        let (pod, node) = (&step.pod.id, resolved.hosts[step.to].name);
        verdict.reject(Rule::SpotShare, format!("{pod} does not run on spot, and is moved to the spot node {node}"));
    }
}
