//! What differs between two plans.
//!
//! A new node's name means nothing outside its plan, so new nodes are compared by pool, type, zone and capacity type.

use std::collections::{BTreeMap, BTreeSet};

use podpack_model::{Plan, PlannedNode, Price, Reason, Warning};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff<'a> {
    pub before: Totals,
    pub after: Totals,
    /// The offerings whose new nodes' number or cost differs.
    pub nodes: Vec<NodeChange<'a>>,
    pub pods: Vec<PodChange<'a>>,
    /// The nodes that only one of the plans removes.
    pub removals: Vec<RemovalChange<'a>>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub hourly_cost: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resulting_hourly_cost: Option<f64>,
    /// With commitments, once the plan is carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_bill: Option<f64>,
    pub new_nodes: usize,
    pub placed: usize,
    pub unschedulable: usize,
    pub preferences_given_up: usize,
    pub moves: usize,
    pub removals: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeOffering<'a> {
    pub node_pool: &'a str,
    pub instance_type: &'a str,
    pub zone: &'a str,
    pub capacity_type: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeChange<'a> {
    #[serde(flatten)]
    pub offering: NodeOffering<'a>,
    pub before: usize,
    pub after: usize,
    pub hourly_cost_change: f64,
}

/// A side is `None` where that plan does not mention the pod.
#[derive(Serialize)]
pub struct PodChange<'a> {
    pub pod: &'a str,
    pub before: Option<PodOutcome<'a>>,
    pub after: Option<PodOutcome<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub enum PodOutcome<'a> {
    NewNode(NodeOffering<'a>),
    ExistingNode { node: &'a str },
    Unschedulable { reason: Reason },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RemovalChange<'a> {
    pub node: &'a str,
    /// `before` or `after`.
    pub removed_by: &'static str,
}

pub fn compare<'a>(before: &'a Plan, after: &'a Plan) -> Diff<'a> {
    let removed =
        |plan: &'a Plan| -> BTreeSet<_> { plan.removals.iter().flatten().map(|removal| &*removal.node).collect() };
    let only = |one: &'a Plan, other: &'a Plan, removed_by| {
        (&removed(one) - &removed(other)).into_iter().map(move |node| RemovalChange { node, removed_by })
    };
    Diff {
        before: totals(before),
        after: totals(after),
        nodes: node_changes(before, after),
        pods: pod_changes(before, after),
        removals: only(before, after, "before").chain(only(after, before, "after")).collect(),
    }
}

/// The warnings of both plans. One that only one plan has starts with `before: ` or `after: `.
pub fn warnings(before: &Plan, after: &Plan) -> Vec<Warning> {
    let only = |side, warning: &Warning| Warning::new(warning.code, format_args!("{side}: {warning}"));
    let earlier =
        before.warnings.iter().map(|one| if after.warnings.contains(one) { one.clone() } else { only("before", one) });
    let later = after.warnings.iter().filter(|one| !before.warnings.contains(one)).map(|one| only("after", one));
    earlier.chain(later).collect()
}

/// Counted from the lists, since another solver's plan need not have a summary.
fn totals(plan: &Plan) -> Totals {
    Totals {
        hourly_cost: cost(&plan.nodes),
        resulting_hourly_cost: plan.summary.resulting_hourly_cost,
        hourly_bill: plan.summary.resulting_hourly_bill.or(plan.summary.hourly_bill),
        new_nodes: plan.nodes.len(),
        placed: plan.placements.len(),
        unschedulable: plan.unschedulable.len(),
        preferences_given_up: plan.placements.iter().map(|placement| placement.relaxed.len()).sum(),
        moves: plan.placements.iter().filter(|placement| placement.from.is_some()).count(),
        removals: plan.removals.as_ref().map_or(0, Vec::len),
    }
}

fn cost<'a>(nodes: impl IntoIterator<Item = &'a PlannedNode>) -> f64 {
    nodes.into_iter().map(|node| Price::from_dollars(node.price)).sum::<Price>().dollars()
}

fn offering_of(node: &PlannedNode) -> NodeOffering<'_> {
    NodeOffering {
        node_pool: &node.node_pool,
        instance_type: &node.instance_type,
        zone: &node.zone,
        capacity_type: &node.capacity_type,
    }
}

fn node_changes<'a>(before: &'a Plan, after: &'a Plan) -> Vec<NodeChange<'a>> {
    let mut by_offering = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (side, plan) in [before, after].into_iter().enumerate() {
        for node in &plan.nodes {
            by_offering.entry(offering_of(node)).or_default()[side].push(node);
        }
    }
    let changes = by_offering.into_iter().map(|(offering, [before, after])| NodeChange {
        offering,
        before: before.len(),
        after: after.len(),
        hourly_cost_change: Price::from_dollars(cost(after) - cost(before)).dollars(),
    });
    let mut changes: Vec<_> =
        changes.filter(|change| change.before != change.after || change.hourly_cost_change != 0.0).collect();
    changes.sort_by(|a, b| b.hourly_cost_change.abs().total_cmp(&a.hourly_cost_change.abs()));
    changes
}

fn pod_changes<'a>(before: &'a Plan, after: &'a Plan) -> Vec<PodChange<'a>> {
    let mut by_pod = BTreeMap::<&str, [Option<PodOutcome>; 2]>::new();
    for (side, plan) in [before, after].into_iter().enumerate() {
        let new_nodes: BTreeMap<_, _> =
            plan.nodes.iter().map(|node| (&node.name, PodOutcome::NewNode(offering_of(node)))).collect();
        for placement in &plan.placements {
            let outcome =
                new_nodes.get(&placement.node).copied().unwrap_or(PodOutcome::ExistingNode { node: &placement.node });
            by_pod.entry(&placement.pod).or_default()[side] = Some(outcome);
        }
        for entry in &plan.unschedulable {
            by_pod.entry(&entry.pod).or_default()[side] = Some(PodOutcome::Unschedulable { reason: entry.reason });
        }
    }
    let changed = by_pod.into_iter().filter(|(_, [before, after])| before != after);
    changed.map(|(pod, [before, after])| PodChange { pod, before, after }).collect()
}
