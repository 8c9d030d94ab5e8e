//! Puts a [`CostCheck`] together.

use podpack_encoder::{CatalogCache, Problem};
use podpack_model::{CostCheck, InputError, Plan, Pool, Price, Settings, Snapshot, Warning, WarningCode, WorkloadCost};

use super::daemons;
use super::launches::Base;
use super::load::{AFTER, BEFORE, Load};
use super::markets::markets;
use super::prices::prices;

const MOST_NAMES: usize = 3;

/// What it costs to go from `before` to `after`. `plan` must give the same plan for the same snapshot.
pub fn check<E: From<InputError>>(
    before: &Snapshot,
    after: &Snapshot,
    settings: &Settings,
    cache: &CatalogCache,
    plan: impl Fn(&Snapshot) -> Result<Plan, E>,
) -> Result<CostCheck, E> {
    let (base, load) = (Base::new(before, plan(before)?), Load::new(before, after));
    let encode = |pools: &[Pool]| {
        let problem = Problem::encode(&for_pricing(&base.settled, pools, &load), settings, cache);
        problem.map_err(|too_large| InputError::over_limit(too_large.to_string()))
    };
    let problem = encode(&before.pools)?;
    let old = Costs::of(&problem, &load);
    let alters_pools = !offer_the_same(&before.pools, &after.pools);
    let new = if alters_pools { Some(Costs::of(&encode(&after.pools)?, &load)) } else { None };
    let new = new.as_ref().unwrap_or(&old);

    let mut check = CostCheck::default();
    let mut unpriced = Vec::new();
    for (at, workload) in load.workloads.iter().enumerate() {
        let mut workload = workload.clone();
        // A pod that loses its last offering is stranded, not saved.
        let repriced = if new.unpriced[at] && !old.unpriced[at] { 0.0 } else { new.before[at] - old.before[at] };
        workload.hourly_cost_change = repriced + new.change[at];
        unpriced.extend((load.is_changed[at] && new.unpriced[at]).then(|| workload.name.clone()));
        check.workloads.extend((load.is_changed[at] || repriced.abs() >= Price(1).dollars()).then_some(workload));
    }
    let daemons = daemons::changes(&problem, before, after);
    let alters_nodes = alters_pools || !daemons.is_empty();
    check.workloads.extend(daemons);
    (check.nodes, check.unschedulable) = base.launches(after, alters_nodes, plan)?;

    summarize(&mut check, &base, old.before.iter().sum());
    check.warnings = after.warnings.clone();
    if !after.commitments.is_empty() {
        let message = "the figures are at list prices: a commitment is paid either way, and what one pod takes of it, another loses";
        check.warnings.push(Warning::new(WarningCode::ListPrices, message));
    }
    if !unpriced.is_empty() {
        let more = if unpriced.len() > MOST_NAMES { ", ..." } else { "" };
        let names = unpriced[..unpriced.len().min(MOST_NAMES)].join(", ");
        let message = format!("no priced node could hold some pods of {names}{more}, so the figure leaves them out");
        check.warnings.push(Warning::new(WarningCode::PodsNotPriced, message));
    }
    Ok(check)
}

/// `pods_cost`, the sum of the prices of the base's pods, stands in for nodes that have no price.
fn summarize(check: &mut CostCheck, base: &Base, pods_cost: f64) {
    let change_of = |workload: &WorkloadCost| Price::from_dollars(workload.hourly_cost_change);
    check.workloads.iter_mut().for_each(|workload| workload.hourly_cost_change = change_of(workload).dollars());
    check.workloads.sort_by_key(|it| (-change_of(it).0.abs(), it.name.clone(), it.kind.clone()));
    let change: Price = check.workloads.iter().map(change_of).sum();
    let prices = || base.settled.nodes.iter().filter(|node| !node.deleting).map(|node| node.price);
    let least = if prices().all(|price| price.is_some()) { Price(0) } else { Price::from_dollars(pods_cost) };
    // Nodes that are paid for can cost less than the pods that a change takes off them.
    let before = prices().flatten().sum::<Price>().max(least).max(Price(-change.0));

    let summary = &mut check.summary;
    summary.hourly_cost_before = before.dollars();
    summary.hourly_cost_after = [before, change].into_iter().sum::<Price>().dollars();
    summary.hourly_cost_change = change.dollars();
    summary.new_nodes = check.nodes.len();
    summary.new_nodes_hourly_cost = check.nodes.iter().map(|it| Price::from_dollars(it.price)).sum::<Price>().dollars();
    summary.default_catalog = base.plan.summary.default_catalog.clone();
}

/// Whether the same pods could get the same nodes from both, limits aside.
fn offer_the_same(pools: &[Pool], others: &[Pool]) -> bool {
    let is_same = |(a, b): (&Pool, &Pool)| {
        (&a.name, a.weight, &a.requirements, &a.labels, &a.taints, &a.closed)
            == (&b.name, b.weight, &b.requirements, &b.labels, &b.taints, &b.closed)
            && (std::sync::Arc::ptr_eq(&a.catalog, &b.catalog) || a.catalog == b.catalog)
    };
    pools.len() == others.len() && pools.iter().zip(others).all(is_same)
}

/// Every pod of the load pending, beside the base's nodes emptied of them. The pools are as full as in the base.
fn for_pricing(settled: &Snapshot, pools: &[Pool], load: &Load) -> Snapshot {
    let mut snapshot = Snapshot { pending: load.pods.clone().into(), pools: pools.to_vec(), ..settled.clone() };
    snapshot.commitments.clear();
    for pool in &mut snapshot.pools {
        if let Some(base) = settled.pools.iter().find(|base| base.name == pool.name) {
            (pool.limits, pool.usage) = (base.limits.clone(), base.usage.clone());
        }
    }
    for node in snapshot.nodes.iter_mut() {
        node.pods.retain(|pod| pod.belongs_to_node());
        node.pool = None;
    }
    snapshot
}

/// By workload, in dollars an hour.
struct Costs {
    before: Vec<f64>,
    change: Vec<f64>,
    /// Some pod of it has no price.
    unpriced: Vec<bool>,
}

impl Costs {
    fn of(problem: &Problem, load: &Load) -> Self {
        let (markets, workloads) = (markets(problem), load.workloads.len());
        let mut is_priced = vec![false; problem.classes.len()];
        markets.iter().flat_map(|market| &market.items).for_each(|item| is_priced[item.class as usize] = true);
        let mut costs =
            Self { before: vec![0.0; workloads], change: vec![0.0; workloads], unpriced: vec![false; workloads] };
        // A workload whose new pods have no price counts as unchanged, or the end of its old ones would be a saving.
        let mut is_frozen = vec![false; workloads];
        for (&(workload, sides), &class) in load.members.iter().zip(&problem.census.pending) {
            costs.unpriced[workload] |= !is_priced[class as usize];
            is_frozen[workload] |= !is_priced[class as usize] && !sides[BEFORE];
        }
        let members = |class: u32| {
            let members = problem.census.identities[class as usize].pods.iter().map(|&pod| load.members[pod as usize]);
            members.map(|(at, sides)| (at, if is_frozen[at] { [sides[BEFORE]; 2] } else { sides }))
        };
        for market in &markets {
            let count =
                |class| [BEFORE, AFTER].map(|side| members(class).filter(|(_, sides)| sides[side]).count() as f64);
            let counts: Vec<[f64; 2]> = market.items.iter().map(|item| count(item.class)).collect();
            let prices = prices(market, &counts);
            for (at, item) in market.items.iter().enumerate() {
                for (workload, sides) in members(item.class) {
                    let [before, after] = sides.map(f64::from);
                    costs.before[workload] += before * prices.before[at];
                    costs.change[workload] += (after - before) * prices.marginal[at];
                }
            }
        }
        costs
    }
}
