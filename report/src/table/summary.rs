//! The table's prose: what the plan does, the pods that it leaves out, and what was assumed.

use std::io::{self, Write};

use ahash::AHashSet;
use podpack_model::{Plan, Snapshot};

use crate::report::Report;
use crate::text::{count, counted, monthly, write_wrapped};
use crate::{notes, unplaced};

const MOST_UNPLACED_GROUPS: usize = 4;

pub fn write(out: &mut dyn Write, &Report { snapshot, plan, .. }: &Report) -> io::Result<()> {
    write_unplaced(out, snapshot, plan)?;
    if let Some(unchanged) = notes::no_removal(plan) {
        write_wrapped(out, "", &format!("{}: no node is removed, and no running pod moves.", unchanged.headline))?;
        unchanged.obstacles.iter().try_for_each(|obstacle| write_wrapped(out, "  ", obstacle))?;
    }
    let sentences = headline(snapshot, plan);
    if !sentences.is_empty() {
        write_wrapped(out, "", &sentences.join(" "))?;
    }
    let costs = plan.summary.paid_before_and_after();
    let cost = match costs {
        Some((now, after)) if now - after > notes::ROUNDING => {
            format!("The plan saves {} a month.", monthly(now - after))
        }
        Some((_, after)) => format!("The cluster will cost {} a month.", monthly(after)),
        None if plan.coverage.is_some() => format!("The bill will be {} a month.", monthly(plan.summary.paid())),
        None => format!("The new nodes cost {} a month.", monthly(plan.summary.hourly_cost)),
    };
    notes::condition(plan).map_or(Ok(()), |condition| write_wrapped(out, "", &format!("{cost} {condition}")))
}

fn write_unplaced(out: &mut dyn Write, snapshot: &Snapshot, plan: &Plan) -> io::Result<()> {
    if plan.unschedulable.is_empty() {
        return Ok(());
    }
    writeln!(out, "{} (no cost below includes them):", unplaced::headline(snapshot, plan))?;
    let groups = unplaced::groups(snapshot, plan);
    let (shown, rest) = groups.split_at(groups.len().min(MOST_UNPLACED_GROUPS));
    for group in shown {
        let (cause, remedy) = group.cause_and_remedy();
        write_wrapped(out, "  ", &format!("{}: {cause}", group.title()))?;
        write_wrapped(out, "    ", &format!("Each needs {}.", group.needs()))?;
        write_wrapped(out, "    ", &format!("{:?}: {}.", group.reason, group.message))?;
        write_wrapped(out, "    ", &format!("To fix: {remedy}."))?;
    }
    if !rest.is_empty() {
        let pods = counted(rest.iter().map(|group| group.pods.len()).sum(), "pod");
        writeln!(out, "  And {pods} of {}; -o html lists all.", counted(rest.len(), "other workload"))?;
    }
    writeln!(out)
}

fn headline(snapshot: &Snapshot, plan: &Plan) -> Vec<String> {
    let mut sentences = Vec::new();
    let new_nodes = counted(plan.nodes.len(), "new node");
    match plan.removals.as_deref() {
        Some(removals @ [_, ..]) => sentences.push(format!(
            "Remove {} of {}, launch {new_nodes} and move {}.",
            count(removals.len()),
            counted(snapshot.nodes.len(), "node"),
            counted(notes::moves(plan), "running pod"),
        )),
        None if snapshot.pending.is_empty() => sentences.push("No pod needs a node.".into()),
        _ => {}
    }
    if !snapshot.pending.is_empty() {
        let new: AHashSet<&str> = plan.nodes.iter().map(|node| &*node.name).collect();
        let placed = plan.placements.iter().filter(|placement| placement.from.is_none());
        let (all, on_new) = (placed.clone().count(), placed.filter(|placement| new.contains(&*placement.node)).count());
        let place = if all == on_new {
            format!(" on {new_nodes}")
        } else {
            format!(": {} on existing nodes, {} on {new_nodes}", count(all - on_new), count(on_new))
        };
        sentences.push(format!("Placed {} of {}{place}.", count(all), counted(snapshot.pending.len(), "pod")));
    }
    sentences.extend(notes::origin_of_pods(snapshot));
    let given_up = plan.placements.iter().map(|placement| placement.relaxed.len()).sum();
    if given_up > 0 {
        sentences.push(format!("{} given up.", counted(given_up, "preference")));
    }
    sentences
}

pub fn write_assumptions(out: &mut dyn Write, &Report { snapshot, plan, provenance, .. }: &Report) -> io::Result<()> {
    writeln!(out)?;
    write_wrapped(out, "", &format!("Planned on {} from {}.", provenance.time, provenance.input))?;
    for flag in &provenance.flags {
        write_wrapped(out, "  ", &format!("{}: {}.", flag.typed, flag.meaning))?;
    }
    if let Some(pool) = snapshot.pools.first().filter(|_| snapshot.default_catalog) {
        let date = pool.catalog.priced_on.as_ref().map_or_else(String::new, |day| format!(", with prices of {day}"));
        write_wrapped(out, "", &format!("Catalog: the embedded {}{date}.", pool.catalog.name))?;
    }
    notes::default_pools(snapshot, plan).iter().try_for_each(|pool| write_wrapped(out, "", pool))
}
