//! Each node's price, shared out by what its pods request and summed by group.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use ahash::AHashMap;
use podpack_model::size::in_cpus;
use podpack_model::{Node, Pod, Price, Resources, Snapshot, keys};
use podpack_validators::{Bill, bill_now};
use serde::Serialize;

#[derive(Clone, Debug)]
pub enum Grouping {
    Namespace,
    Workload,
    Pool,
    /// The value of this label of the pod.
    Label(String),
}

impl FromStr for Grouping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.strip_prefix("label:")) {
            ("namespace", _) => Ok(Self::Namespace),
            ("workload", _) => Ok(Self::Workload),
            ("pool", _) => Ok(Self::Pool),
            (_, Some(key)) if !key.is_empty() => Ok(Self::Label(key.into())),
            _ => Err("expected namespace, workload, pool or label:KEY"),
        }
    }
}

impl fmt::Display for Grouping {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace => out.write_str("namespace"),
            Self::Workload => out.write_str("workload"),
            Self::Pool => out.write_str("pool"),
            Self::Label(key) => write!(out, "label:{key}"),
        }
    }
}

impl Grouping {
    fn group_of(&self, snapshot: &Snapshot, node: &Node, pod: &Pod) -> Option<String> {
        match (self, &pod.owner) {
            (Self::Namespace, _) => Some(pod.spec.namespace.to_string()),
            (Self::Workload, Some(owner)) if *owner.kind != *"Node" => {
                Some(format!("{}/{}", pod.spec.namespace, owner.name))
            }
            (Self::Workload, _) => Some(pod.id.to_string()),
            (Self::Pool, _) => node.pool.map(|pool| snapshot.pools[pool].name.to_string()),
            (Self::Label(key), _) => pod.labels.get(key).filter(|value| !value.is_empty()).map(ToString::to_string),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Allocation {
    pub by: String,
    pub summary: Totals,
    /// The groups, dearest first, and then what belongs to none. They add up to the summary's cost.
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub hourly_cost: f64,
    pub nodes: usize,
    /// They and their pods are in no line.
    pub unpriced_nodes: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: LineKind,
    pub pods: usize,
    pub cpu: f64,
    #[serde(rename = "memoryGiB")]
    pub memory_gib: f64,
    pub hourly_cost: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum LineKind {
    #[default]
    Group,
    /// Pods without the label, or on the nodes of no pool.
    Ungrouped,
    Idle,
    UnusedCommitment,
}

/// What a pod pays for each vCPU's worth of its requests. The pods of an overcommitted node share its whole price.
pub fn price_per_cpu(price: f64, allocatable: &Resources, requested: f64) -> f64 {
    let room = in_cpus(allocatable).max(requested);
    if room > 0.0 { price / room } else { 0.0 }
}

impl Line {
    fn add(&mut self, pods: usize, amounts: &Resources, cost: f64) {
        self.pods += pods;
        self.cpu += amounts.get(keys::CPU).max(0) as f64 / 1000.0;
        self.memory_gib += amounts.get(keys::MEMORY).max(0) as f64 / 1024f64.powi(3);
        self.hourly_cost += cost;
    }

    fn named(self, kind: LineKind, name: String) -> Self {
        let thousandths = |amount: f64| (amount * 1e3).round() / 1e3;
        let (cpu, memory_gib) = (thousandths(self.cpu), thousandths(self.memory_gib));
        Self { name, kind, cpu, memory_gib, hourly_cost: Price::from_dollars(self.hourly_cost).dollars(), ..self }
    }
}

impl Allocation {
    pub fn new(snapshot: &Snapshot, by: &Grouping) -> Self {
        let mut held: Vec<Vec<&Pod>> =
            snapshot.nodes.iter().map(|node| node.pods.iter().filter(|pod| !pod.nominated).collect()).collect();
        snapshot.pending.iter().for_each(|pod| pod.leaving.into_iter().for_each(|node| held[node as usize].push(pod)));

        let (mut groups, mut idle) = (BTreeMap::<Option<String>, Line>::new(), Line::default());
        let bill = (!snapshot.commitments.is_empty()).then(|| bill_now(snapshot));
        let prices = bill.as_ref().map_or_else(|| list_prices(snapshot), |bill| billed_prices(snapshot, bill));
        for ((node, pods), price) in snapshot.nodes.iter().zip(held).zip(&prices) {
            let Some(price) = *price else { continue };
            let requested = pods.iter().map(|pod| in_cpus(&pod.spec.requests)).sum();
            let (rate, mut free) = (price_per_cpu(price, &node.allocatable, requested), node.allocatable.clone());
            for pod in pods {
                let line = groups.entry(by.group_of(snapshot, node, pod)).or_default();
                line.add(1, &pod.spec.requests, in_cpus(&pod.spec.requests) * rate);
                free.subtract(&pod.spec.requests);
            }
            idle.add(0, &free, (price - requested * rate).max(0.0));
        }

        let named = |(name, line): (Option<String>, Line)| match name {
            Some(name) => line.named(LineKind::Group, name),
            None => line.named(LineKind::Ungrouped, "(none)".into()),
        };
        let mut lines: Vec<Line> = groups.into_iter().map(named).collect();
        lines.sort_by(|a, b| a.kind.cmp(&b.kind).then(b.hourly_cost.total_cmp(&a.hourly_cost)));
        lines.push(idle.named(LineKind::Idle, "(idle room)".into()));
        let unused = bill.map(|bill| bill.coverage.unused_hourly);
        let unused_line = |hourly_cost| Line { hourly_cost, ..Line::default() };
        lines.extend(
            unused.map(|cost| unused_line(cost).named(LineKind::UnusedCommitment, "(unused commitment)".into())),
        );
        let summary = Totals {
            hourly_cost: Price::from_dollars(prices.into_iter().chain([unused]).flatten().sum()).dollars(),
            nodes: snapshot.nodes.len(),
            unpriced_nodes: snapshot.nodes.iter().filter(|node| node.price.is_none()).count(),
        };
        Self { by: by.to_string(), summary, lines }
    }
}

fn list_prices(snapshot: &Snapshot) -> Vec<Option<f64>> {
    snapshot.nodes.iter().map(|node| node.price.map(Price::dollars)).collect()
}

/// On-demand nodes of one type get one discount, since which of them a commitment covers is chance.
fn billed_prices(snapshot: &Snapshot, bill: &Bill) -> Vec<Option<f64>> {
    fn like(node: &Node) -> (&str, bool) {
        (node.labels.value(keys::INSTANCE_TYPE), node.on_demand)
    }
    let billed: AHashMap<_, _> = bill.nodes.iter().map(|node| (&node.name, node)).collect();
    let mut totals = AHashMap::<_, (f64, f64)>::new();
    for (node, billed) in snapshot.nodes.iter().filter_map(|node| Some((node, billed.get(&node.name)?))) {
        let (paid, listed) = totals.entry(like(node)).or_default();
        (*paid, *listed) = (*paid + billed.paid, *listed + billed.price);
    }
    let blended = |node: &Node| {
        let price = billed.get(&node.name)?.price;
        let (paid, listed) = totals[&like(node)];
        Some(if listed > 0.0 { price * paid / listed } else { 0.0 })
    };
    snapshot.nodes.iter().map(blended).collect()
}
