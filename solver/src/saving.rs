//! Splits a repack's saving by cause.
//!
//! Each placed pod is followed to its node, of whose room it takes a share in proportion to its requests. The change in
//! the price of that much room is put down to spot, the architecture or the type. What is left of the saving at list
//! prices is room that is no longer bought, and what the bill adds to that saving or takes from it is the commitments'.

use ahash::AHashMap;
use podpack_model::size::in_cpus;
use podpack_model::{InstanceType, Node, Plan, PlannedNode, Pod, Price, SavingByCause, Snapshot, keys};

/// A pod that requests nothing still takes a share of a node that it has to itself.
const LEAST_POD_SIZE: f64 = 1e-3;

/// `None` unless the plan is a repack that removes a node.
pub fn saving_by_cause(snapshot: &Snapshot, plan: &Plan) -> Option<SavingByCause> {
    plan.removals.as_ref().filter(|removals| !removals.is_empty())?;
    let summary = &plan.summary;
    let at_list_prices = summary.current_hourly_cost? - summary.resulting_hourly_cost?;

    let mut types = Types { snapshot, known: AHashMap::new() };
    let mut hosts: AHashMap<&str, Host> =
        snapshot.nodes.iter().filter_map(|node| Some((&*node.name, Host::existing(node, &mut types)?))).collect();
    hosts.extend(plan.nodes.iter().filter_map(|node| Some((&*node.name, Host::new(node, &mut types)?))));
    let pods = snapshot.nodes.iter().flat_map(|node| &node.pods).chain(&snapshot.pending);
    let sizes: AHashMap<&str, f64> = pods.map(|pod| (&*pod.id, size_of(pod))).collect();
    let arrivals = || plan.placements.iter().filter_map(|placement| Some((placement, *sizes.get(&*placement.pod)?)));
    for (placement, size) in arrivals() {
        hosts.entry(&placement.node).and_modify(|host| host.requested += size);
    }

    let mut saving = SavingByCause::default();
    for (placement, size) in arrivals() {
        let Some(to) = hosts.get(&*placement.node) else { continue };
        let room = size / to.requested * to.room;
        match &placement.from {
            None => saving.pending_pods -= room * to.rate,
            Some(from) => hosts.get(&**from).into_iter().for_each(|from| add_move(&mut saving, room, from, to)),
        }
    }
    let SavingByCause { cheaper_types, architecture, spot, commitments, pending_pods, .. } = &mut saving;
    let mut left = at_list_prices;
    for part in [cheaper_types, architecture, spot, commitments, pending_pods] {
        *part = rounded(*part);
        left -= *part;
    }
    saving.idle_room = rounded(left);
    let (before, after) = summary.paid_before_and_after()?;
    saving.commitments = rounded(saving.commitments + (before - after) - at_list_prices);
    Some(saving)
}

fn add_move(saving: &mut SavingByCause, room: f64, from: &Host, to: &Host) {
    if from.reserved || to.reserved {
        saving.commitments += room * (from.rate - to.rate);
        return;
    }
    // What the new node's room would cost if it were bought as the old one is.
    let like_for_like = match (from.spot, to.spot) {
        (false, true) => to.on_demand_rate.unwrap_or(from.rate),
        (true, false) => from.on_demand_rate.map_or(from.rate, |full| to.rate * from.rate / full),
        _ => to.rate,
    };
    saving.spot += room * (like_for_like - to.rate);
    let cause = if from.architecture == to.architecture { &mut saving.cheaper_types } else { &mut saving.architecture };
    *cause += room * (from.rate - like_for_like);
}

fn rounded(dollars: f64) -> f64 {
    Price::from_dollars(dollars).dollars()
}

fn size_of(pod: &Pod) -> f64 {
    in_cpus(&pod.spec.requests).max(LEAST_POD_SIZE)
}

/// A priced node. Amounts of room are in vCPUs, and rates in dollars an hour for one.
struct Host<'a> {
    room: f64,
    /// By its pods after the repack, without daemons.
    requested: f64,
    rate: f64,
    on_demand_rate: Option<f64>,
    architecture: &'a str,
    spot: bool,
    reserved: bool,
}

impl<'a> Host<'a> {
    fn existing(node: &'a Node, types: &mut Types<'a>) -> Option<Self> {
        let pool = node.pool.map(|pool| &*types.snapshot.pools[pool].name);
        let listed = pool.and_then(|pool| types.get(pool, node.labels.value(keys::INSTANCE_TYPE)));
        // The catalog's size where there is one, so that old and new nodes of one type have one rate.
        let room = in_cpus(listed.map_or(&node.capacity, |listed| &listed.capacity)).max(LEAST_POD_SIZE);
        let labelled = node.labels.get(keys::ARCH).map(|arch| &**arch);
        Some(Self {
            room,
            requested: node.pods.iter().filter(|pod| !pod.belongs_to_node()).map(size_of).sum(),
            rate: node.price?.dollars() / room,
            on_demand_rate: listed.and_then(on_demand_price).map(|price| price / room),
            architecture: labelled.or(listed.map(architecture)).unwrap_or_default(),
            spot: node.spot,
            reserved: node.labels.value(keys::CAPACITY_TYPE) == keys::RESERVED,
        })
    }

    fn new(node: &'a PlannedNode, types: &mut Types<'a>) -> Option<Self> {
        let listed = types.get(&node.node_pool, &node.instance_type)?;
        let room = in_cpus(&listed.capacity).max(LEAST_POD_SIZE);
        Some(Self {
            room,
            requested: 0.0,
            rate: node.price / room,
            on_demand_rate: on_demand_price(listed).map(|price| price / room),
            architecture: node.labels.get(keys::ARCH).map_or_else(|| architecture(listed), |arch| &**arch),
            spot: *node.capacity_type == *keys::SPOT,
            reserved: *node.capacity_type == *keys::RESERVED,
        })
    }
}

fn architecture(listed: &InstanceType) -> &str {
    listed.labels.get(keys::ARCH).and_then(|values| values.first()).map_or("", |arch| arch)
}

fn on_demand_price(listed: &InstanceType) -> Option<f64> {
    let on_demand = listed.offerings.iter().filter(|offering| *offering.capacity_type == *keys::ON_DEMAND);
    on_demand.map(|offering| offering.price).filter(|price| price.0 > 0).min().map(Price::dollars)
}

/// Each pool's instance types by name, looked up once.
struct Types<'a> {
    snapshot: &'a Snapshot,
    known: AHashMap<(&'a str, &'a str), Option<&'a InstanceType>>,
}

impl<'a> Types<'a> {
    fn get(&mut self, pool: &'a str, name: &'a str) -> Option<&'a InstanceType> {
        let pools = &self.snapshot.pools;
        *self.known.entry((pool, name)).or_insert_with(|| {
            let pool = pools.iter().find(|candidate| *candidate.name == *pool)?;
            pool.catalog.types.iter().find(|listed| *listed.name == *name)
        })
    }
}
