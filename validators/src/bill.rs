//! What a set of nodes is billed: every commitment, and the list price of what they leave uncovered.

use std::cmp::Reverse;

use ahash::AHashSet;
use podpack_model::{Commitment, CommitmentUse, Cover, Coverage, Node, Plan, PlannedNode, Price, Requirement};
use podpack_model::{Snapshot, Text, keys};

use crate::launch::{Label, Launch, NodeSource};
use crate::matching::meets;
use crate::resolved::{ResolvedPlan, chosen_labels};
use crate::verdict::Verdict;

/// A commitment that ends within this many days is pointed out.
const NOTICE_DAYS: u32 = 90;

/// Dollars an hour. Nodes that have no price or are being deleted are left out.
#[derive(Clone, Debug, Default)]
pub struct Bill {
    /// What each node is `paid`, and the commitment that is left unused.
    pub total: f64,
    /// The running nodes in the order given, then the new ones.
    pub nodes: Vec<BilledNode>,
    pub coverage: Coverage,
}

#[derive(Clone, Debug, Default)]
pub struct BilledNode {
    pub name: Text,
    pub price: f64,
    /// The part of its price that commitments cover.
    pub covered: f64,
    /// The rest of its price, and the part of the commitments that is spent on it.
    pub paid: f64,
}

/// The bill of some of the snapshot's nodes, and of new ones. A new node that no pool can launch is left out.
pub fn bill<'a>(snapshot: &Snapshot, running: impl IntoIterator<Item = &'a Node>, new: &[PlannedNode]) -> Bill {
    let (sources, mut plan) = (NodeSource::all(snapshot), Plan::default());
    plan.nodes = new.to_vec();
    let resolved = ResolvedPlan::new(snapshot, &sources, &plan, &mut Verdict::default());
    settle(snapshot, usage_of_running(snapshot, running).chain(usage_of_new(&resolved)).collect())
}

pub fn bill_now(snapshot: &Snapshot) -> Bill {
    settle(snapshot, usage_of_running(snapshot, snapshot.nodes.iter()).collect())
}

/// The bill once the plan is carried out.
pub fn bill_after(snapshot: &Snapshot, plan: &Plan) -> Bill {
    let removed: AHashSet<&Text> = plan.removals.iter().flatten().map(|removal| &removal.node).collect();
    bill(snapshot, snapshot.nodes.iter().filter(|node| !removed.contains(&node.name)), &plan.nodes)
}

/// One node, as far as its bill goes.
struct Usage {
    name: Text,
    price: Price,
    is_on_demand: bool,
    /// Each commitment that may cover it, by index, and how much of that the whole node would take.
    draws: Vec<(usize, f64)>,
}

fn usage_of_running<'a>(snapshot: &Snapshot, nodes: impl IntoIterator<Item = &'a Node>) -> impl Iterator<Item = Usage> {
    nodes.into_iter().filter(|node| !node.deleting).filter_map(move |node| {
        let label = |key: &str| node.billed_labels.get(key).map(|value| &**value);
        Some(usage(snapshot, &node.name, node.price?, node.on_demand, &label))
    })
}

fn usage_of_new(resolved: &ResolvedPlan) -> impl Iterator<Item = Usage> {
    resolved.new_nodes.iter().map(|new| {
        let offering = new.launch.offering;
        let label = |key: &str| label_of_new(new.planned, new.launch, key);
        usage(resolved.snapshot, &new.planned.name, offering.price, *offering.capacity_type == *keys::ON_DEMAND, &label)
    })
}

fn label_of_new<'a>(planned: &'a PlannedNode, launch: Launch<'a>, key: &str) -> Option<&'a str> {
    let chosen =
        chosen_labels(planned).find(|(own, value)| keys::canonical(own) == key && launch.could_have(key, value));
    match (chosen, launch.label(key)) {
        (Some((_, value)), _) | (None, Label::Is(value)) => Some(value),
        (None, Label::Open) => launch.options(key).next(),
        (None, Label::Absent) => None,
    }
}

fn usage<'a>(
    snapshot: &Snapshot,
    name: &Text,
    price: Price,
    is_on_demand: bool,
    label: &dyn Fn(&str) -> Option<&'a str>,
) -> Usage {
    let coverable = coverable(snapshot, price);
    let meets_all = |all: &[Requirement]| all.iter().all(|requirement| meets(requirement, label(&requirement.key)));
    let instance_type = label(keys::INSTANCE_TYPE).unwrap_or_default();
    let draw = |commitment: &Commitment| match &commitment.cover {
        Cover::Discount(off) => Some(coverable * (1.0 - off)),
        Cover::Rates(tables) => {
            let mut applying = tables.iter().filter(|table| meets_all(&table.requirements));
            applying.find_map(|table| table.rates.get(instance_type)).map(|rate| rate.dollars())
        }
        Cover::Nodes(_) => Some(1.0),
        Cover::Units { sizes, .. } => sizes.get(instance_type).copied(),
    };
    let commitments = snapshot.commitments.iter().enumerate().filter(|_| is_on_demand && coverable > 0.0);
    let allowed = commitments.filter(|(_, commitment)| meets_all(&commitment.requirements));
    let draws = allowed.filter_map(|(at, commitment)| Some((at, draw(commitment)?))).collect();
    Usage { name: name.clone(), price, is_on_demand, draws }
}

/// No commitment covers the fee on a node.
fn coverable(snapshot: &Snapshot, price: Price) -> f64 {
    Price(price.0 - snapshot.node_fee.0).dollars()
}

fn size(commitment: &Commitment) -> f64 {
    match commitment.cover {
        Cover::Discount(_) | Cover::Rates(_) => commitment.hourly.dollars(),
        Cover::Nodes(count) | Cover::Units { count, .. } => count,
    }
}

/// Where a node comes among those that a commitment may cover; less is sooner.
fn turn(cover: &Cover, price: f64, draw: f64) -> (Reverse<Price>, Price) {
    let (most_first, least_first) = match cover {
        Cover::Discount(off) => (*off, draw),
        Cover::Rates(_) => (1.0 - draw / price, draw),
        Cover::Nodes(_) => (price, 0.0),
        Cover::Units { .. } => (0.0, draw),
    };
    (Reverse(Price::from_dollars(most_first)), Price::from_dollars(least_first))
}

fn settle(snapshot: &Snapshot, usages: Vec<Usage>) -> Bill {
    let commitments = &snapshot.commitments;
    let mut pairs = Vec::new();
    for (node, usage) in usages.iter().enumerate() {
        for &(at, draw) in &usage.draws {
            let turn = turn(&commitments[at].cover, coverable(snapshot, usage.price), draw);
            pairs.push(((commitments[at].step, turn, at, usage.price, usage.draws.len()), node, draw));
        }
    }
    pairs.sort_by(|a, b| {
        let by_draws = || usages[a.1].draws.partial_cmp(&usages[b.1].draws).unwrap_or(std::cmp::Ordering::Equal);
        a.0.cmp(&b.0).then_with(by_draws)
    });

    let mut left: Vec<f64> = commitments.iter().map(size).collect();
    let mut uses: Vec<CommitmentUse> = commitments.iter().map(unused).collect();
    let mut open = vec![1.0_f64; usages.len()];
    let at_list_price = |usage: &Usage| {
        let price = usage.price.dollars();
        BilledNode { name: usage.name.clone(), price, covered: 0.0, paid: price }
    };
    let mut nodes: Vec<BilledNode> = usages.iter().map(at_list_price).collect();
    for ((_, _, at, price, _), node, draw) in pairs {
        let part = open[node].min(left[at] / draw);
        if part > 0.0 {
            let covered = part * coverable(snapshot, price);
            let spent = uses[at].hourly * part * draw / size(&commitments[at]);
            (open[node], left[at]) = (open[node] - part, left[at] - part * draw);
            (nodes[node].covered, nodes[node].paid) =
                (nodes[node].covered + covered, nodes[node].paid - covered + spent);
            uses[at].covered_hourly_cost += covered;
            uses[at].unused_hourly -= spent;
        }
    }
    for used in &mut uses {
        (used.covered_hourly_cost, used.unused_hourly) = (sum([used.covered_hourly_cost]), sum([used.unused_hourly]));
    }

    let mut coverage = Coverage::default();
    coverage.on_demand_hourly_cost = sum(usages.iter().filter(|it| it.is_on_demand).map(|it| it.price.dollars()));
    coverage.covered_hourly_cost = sum(nodes.iter().map(|node| node.covered));
    coverage.unused_hourly = sum(uses.iter().map(|used| used.unused_hourly));
    let total = sum(uses.iter().map(|used| used.hourly).chain(nodes.iter().map(|node| node.price - node.covered)));
    coverage.commitments = uses;
    Bill { total, nodes, coverage }
}

fn unused(commitment: &Commitment) -> CommitmentUse {
    let mut unused = CommitmentUse::default();
    unused.name = commitment.name.clone();
    (unused.hourly, unused.unused_hourly) = (commitment.hourly.dollars(), commitment.hourly.dollars());
    unused.end = commitment.end.as_ref().map(|end| end.time.clone());
    unused.expires_in_days = commitment.end.as_ref().map(|end| end.days_left).filter(|days| *days <= NOTICE_DAYS);
    unused
}

/// Rounded as prices are, so that a sum of them prints without noise.
fn sum(amounts: impl IntoIterator<Item = f64>) -> f64 {
    Price::from_dollars(amounts.into_iter().sum()).dollars()
}
