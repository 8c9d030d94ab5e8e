//! A problem as variable-sized vector bin packing.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use podpack_encoder::{ClassId, Mask, Problem, Target};
use podpack_model::{Placement, Plan, PlannedNode, Price};

/// Pods with equal requests that may use the same offerings.
pub struct Item {
    pub size: Vec<i64>,
    pub pods: Vec<u32>,
}

pub struct BinType {
    offering: Target,
    pub price: Price,
    pub room: Vec<i64>,
    /// By item.
    pub takes: Vec<bool>,
}

pub struct Bin {
    pub bin_type: usize,
    /// By item.
    pub counts: Vec<usize>,
}

pub struct Packing {
    pub items: Vec<Item>,
    /// Cheapest first, without those that a cheaper one can always replace.
    pub bin_types: Vec<BinType>,
}

impl BinType {
    pub fn holds(&self, load: &[i64]) -> bool {
        load.iter().zip(&self.room).all(|(load, room)| load <= room)
    }

    fn replaces(&self, other: &Self) -> bool {
        self.holds(&other.room) && self.takes.iter().zip(&other.takes).all(|(ours, theirs)| ours >= theirs)
    }
}

impl Packing {
    pub fn of(problem: &Problem) -> Result<Self> {
        let snapshot = &problem.snapshot;
        let is_pure = snapshot.nodes.is_empty()
            && problem.offerings.quotas.is_empty()
            && problem.offerings.min_values.iter().all(Vec::is_empty)
            && problem.classes.iter().all(|class| class.rules.is_empty() && class.preferences.is_empty());
        ensure!(is_pure, "this peer models no running nodes, limits, minValues, preferences or rules between pods");

        let mut merged: BTreeMap<_, (Mask, Vec<u32>)> = BTreeMap::new();
        for (id, (class, identity)) in problem.classes.iter().zip(&problem.census.identities).enumerate() {
            let usable = class.allowed.intersection(&class.fits);
            let name = &snapshot.pending[identity.pods[0] as usize].id;
            ensure!(!usable.is_empty() && identity.refusal.is_none(), "no node can take {name}");
            let key = (problem.requests_of(id as ClassId), usable.words().to_vec());
            merged.entry(key).or_insert((usable, Vec::new())).1.extend(&identity.pods);
        }

        // In units of the requests' greatest common divisor, bytes become numbers that a solver's tolerances can bear.
        let unit_of = |axis: usize| merged.keys().fold(0, |unit, (size, _)| greatest_common_divisor(unit, size[axis]));
        let units: Vec<_> = (0..problem.dimensions.count()).map(unit_of).collect();
        let scale = |amounts: &[i64]| amounts.iter().zip(&units).filter_map(|(n, unit)| n.checked_div(*unit)).collect();

        let mut bin_types: Vec<BinType> = Vec::new();
        for (offering, listed) in problem.offerings.list.iter().enumerate() {
            let takes: Vec<_> = merged.values().map(|(usable, _)| usable.has(offering)).collect();
            let candidate = BinType { offering, price: listed.price, room: scale(problem.room.row(offering)), takes };
            if candidate.takes.contains(&true) && !bin_types.iter().any(|cheaper| cheaper.replaces(&candidate)) {
                bin_types.push(candidate);
            }
        }
        let items = merged.into_iter().map(|((size, _), (_, pods))| Item { size: scale(size), pods }).collect();
        Ok(Self { items, bin_types })
    }

    pub fn cost(&self, bins: &[Bin]) -> Price {
        bins.iter().map(|bin| self.bin_types[bin.bin_type].price).sum()
    }

    pub fn plan(&self, problem: &Problem, bins: &[Bin]) -> Plan {
        let mut plan = Plan::default();
        let mut unplaced: Vec<_> = self.items.iter().map(|item| item.pods.iter()).collect();
        for (number, bin) in bins.iter().enumerate() {
            let node = planned_node(problem, self.bin_types[bin.bin_type].offering, number + 1);
            for pod in unplaced.iter_mut().zip(&bin.counts).flat_map(|(pods, count)| pods.take(*count)) {
                plan.placements
                    .push(Placement::new(problem.snapshot.pending[*pod as usize].id.clone(), node.name.clone()));
            }
            plan.nodes.push(node);
        }
        plan.summary.pods = problem.snapshot.pending.len();
        plan.summary.placed = plan.placements.len();
        plan.summary.new_nodes = bins.len();
        plan.summary.hourly_cost = self.cost(bins).dollars();
        plan
    }
}

fn planned_node(problem: &Problem, offering: Target, number: usize) -> PlannedNode {
    let offerings = &problem.offerings;
    let (pool, listed) = (&problem.snapshot.pools[offerings.list[offering].pool as usize], offerings.listed(offering));
    let mut node = PlannedNode::default();
    node.name = format!("{}-{number}", pool.name).into();
    node.node_pool = pool.name.clone();
    node.instance_type = offerings.instance_type(offering).name.clone();
    node.zone = listed.zone.clone();
    node.capacity_type = listed.capacity_type.clone();
    node.price = listed.price.dollars();
    node.labels = offerings.chosen_labels(pool, offering);
    node
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
