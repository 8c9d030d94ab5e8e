//! A comparison of two plans that fits a terminal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::compare::{Diff, PodOutcome, Totals};
use crate::text::{Columns, HOURS_A_MONTH, count, counted, dollars, printable};

const MOST_NODE_ROWS: usize = 20;
const MOST_NAMES: usize = 3;

pub fn write(out: &mut dyn Write, diff: &Diff) -> io::Result<()> {
    write_totals(out, &diff.before, &diff.after)?;
    if diff.nodes.is_empty() && diff.pods.is_empty() && diff.removals.is_empty() {
        return writeln!(out, "\nThe plans launch the same nodes and place every pod alike.");
    }
    write_nodes(out, diff)?;
    write_pods_and_removals(out, diff)
}

fn write_totals(out: &mut dyn Write, before: &Totals, after: &Totals) -> io::Result<()> {
    let mut columns = Columns::new(&["", ">BEFORE", ">AFTER", ">CHANGE", ">"]);
    let mut costs = vec![("New nodes", before.hourly_cost, after.hourly_cost)];
    costs.extend(before.resulting_hourly_cost.zip(after.resulting_hourly_cost).map(|(old, new)| ("Cluster", old, new)));
    costs.extend(before.hourly_bill.zip(after.hourly_bill).map(|(old, new)| ("Bill", old, new)));
    for (what, old, new) in costs {
        let share = if old > 0.0 && old != new { format!("{:+.1}%", (new / old - 1.0) * 100.0) } else { String::new() };
        for (period, hours, decimals) in [("an hour", 1.0, 4), ("a month", HOURS_A_MONTH, 2)] {
            let [shown_old, shown_new] = [old, new].map(|cost| dollars(cost * hours, decimals));
            let change = signed_dollars((new - old) * hours, decimals);
            columns.row([format!("{what}, {period}"), shown_old, shown_new, change, share.clone()]);
        }
    }
    for (what, old, new) in [
        ("Nodes launched", before.new_nodes, after.new_nodes),
        ("Nodes removed", before.removals, after.removals),
        ("Pods placed", before.placed, after.placed),
        ("Pods moved", before.moves, after.moves),
        ("Pods with no place", before.unschedulable, after.unschedulable),
        ("Preferences given up", before.preferences_given_up, after.preferences_given_up),
    ] {
        if old + new > 0 {
            let sign = if new > old { "+" } else { "-" };
            let change = if old == new { String::new() } else { format!("{sign}{}", count(old.abs_diff(new))) };
            columns.row([what.into(), count(old), count(new), change]);
        }
    }
    columns.write(out)
}

fn write_nodes(out: &mut dyn Write, diff: &Diff) -> io::Result<()> {
    if diff.nodes.is_empty() {
        return Ok(());
    }
    let mut columns = Columns::new(&["POOL", "TYPE", "ZONE", "CAPACITY", ">BEFORE", ">AFTER", ">AN HOUR"]);
    for change in diff.nodes.iter().take(MOST_NODE_ROWS) {
        let (node, cost) = (change.offering, signed_dollars(change.hourly_cost_change, 4));
        let (before, after) = (count(change.before), count(change.after));
        columns.row([node.node_pool, node.instance_type, node.zone, node.capacity_type, &before, &after, &cost]);
    }
    writeln!(out)?;
    columns.write(out)?;
    if diff.nodes.len() > MOST_NODE_ROWS {
        writeln!(out, "and {}; -o yaml lists all", counted(diff.nodes.len() - MOST_NODE_ROWS, "smaller change"))?;
    }
    Ok(())
}

fn write_pods_and_removals(out: &mut dyn Write, diff: &Diff) -> io::Result<()> {
    let mut groups = BTreeMap::<(String, &str), Vec<&str>>::new();
    for change in &diff.pods {
        let what = match (change.before, change.after) {
            (Some(PodOutcome::Unschedulable { .. }), Some(PodOutcome::Unschedulable { reason })) => {
                format!("Unplaced for another reason ({reason:?})")
            }
            (Some(_), Some(PodOutcome::Unschedulable { reason })) => format!("Lost their place ({reason:?})"),
            (None, Some(PodOutcome::Unschedulable { reason })) => format!("Only after, with no place ({reason:?})"),
            (Some(PodOutcome::Unschedulable { .. }), Some(_)) => "Gained a place".into(),
            (Some(_), Some(_)) => "Placed differently".into(),
            (Some(_), None) => "Only before".into(),
            (None, _) => "Only after".into(),
        };
        groups.entry((what, "pod")).or_default().push(change.pod);
    }
    for change in &diff.removals {
        groups.entry((format!("Removed only {}", change.removed_by), "node")).or_default().push(change.node);
    }
    if !groups.is_empty() {
        writeln!(out)?;
    }
    for ((what, noun), names) in groups {
        let first = names[..names.len().min(MOST_NAMES)].join(", ");
        let more = if names.len() > MOST_NAMES { ", ..." } else { "" };
        writeln!(out, "{what}: {} ({}{more})", counted(names.len(), noun), printable(&first))?;
    }
    Ok(())
}

fn signed_dollars(amount: f64, decimals: usize) -> String {
    match amount {
        0.0 => String::new(),
        rise if rise > 0.0 => format!("+{}", dollars(rise, decimals)),
        fall => dollars(fall, decimals),
    }
}
