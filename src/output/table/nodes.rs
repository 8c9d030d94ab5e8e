//! The new nodes, grouped by offering, with their fill.

use std::collections::BTreeMap;
use std::io::{self, Write};

use podpack_model::keys::{CPU, MEMORY};
use podpack_model::{Plan, Resources, Snapshot};

use super::percent;
use crate::output::launch::Launches;
use crate::output::loads::{Daemons, pods_by_node, requests_of};
use crate::output::text::{Columns, count, dollars};

const MOST_ROWS: usize = 15;

#[derive(Default)]
struct Group {
    nodes: usize,
    pods: usize,
    /// By pods and daemons.
    requested: Resources,
    allocatable: Resources,
    cost: f64,
}

impl Group {
    fn sum<'a>(groups: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        groups.into_iter().for_each(|group| total.add(group));
        total
    }

    fn add(&mut self, other: &Self) {
        self.nodes += other.nodes;
        self.pods += other.pods;
        self.requested.add(&other.requested);
        self.allocatable.add(&other.allocatable);
        self.cost += other.cost;
    }

    fn row(&self, names: [&str; 4]) -> impl Iterator<Item = String> {
        let fill = |resource| percent(self.requested.get(resource) as f64, self.allocatable.get(resource) as f64, 0);
        let figures = [count(self.nodes), count(self.pods), fill(CPU), fill(MEMORY), dollars(self.cost, 3)];
        names.map(String::from).into_iter().chain(figures)
    }
}

pub fn write(out: &mut dyn Write, snapshot: &Snapshot, plan: &Plan, launches: &Launches) -> io::Result<()> {
    if plan.nodes.is_empty() {
        return Ok(());
    }
    let mut groups: Vec<_> = group_by_offering(snapshot, plan, launches).into_iter().collect();
    groups.sort_by(|(_, a), (_, b)| b.cost.total_cmp(&a.cost));
    let (shown, rest) = groups.split_at(if groups.len() > MOST_ROWS { MOST_ROWS - 1 } else { groups.len() });

    let mut table = Columns::new(&["POOL", "TYPE", "ZONE", "CAPACITY", ">NODES", ">PODS", ">CPU", ">MEM", ">HOURLY"]);
    for (names, group) in shown {
        table.row(group.row(*names));
    }
    if !rest.is_empty() {
        let others = format!("{} others", count(rest.len()));
        table.row(Group::sum(rest.iter().map(|(_, group)| group)).row(["...", &others, "", ""]));
    }
    if groups.len() > 1 {
        table.row(Group::sum(groups.iter().map(|(_, group)| group)).row(["Total", "", "", ""]));
    }
    writeln!(out)?;
    table.write(out)
}

fn group_by_offering<'a>(snapshot: &'a Snapshot, plan: &'a Plan, launches: &Launches) -> BTreeMap<[&'a str; 4], Group> {
    let mut daemons = Daemons::new(snapshot);
    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for (node, pods) in plan.nodes.iter().zip(pods_by_node(snapshot, plan)) {
        let mut requested = requests_of(&pods);
        requested.add(daemons.on(node, &node.instance_type));
        let allocatable = launches.planned(node).map(|(_, (kind, _))| kind.allocatable.clone()).unwrap_or_default();
        let names = [&*node.node_pool, &*node.instance_type, &*node.zone, &*node.capacity_type];
        let one = Group { nodes: 1, pods: pods.len(), requested, allocatable, cost: node.price };
        groups.entry(names).or_default().add(&one);
    }
    groups
}
