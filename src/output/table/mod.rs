//! `-o table`: a plan in one screen, however large it is.

mod costs;
mod nodes;
mod repack;
mod unplaced;

use std::io::{self, Write};

use ahash::AHashSet;
use podpack_model::{Operator, Plan, Pool, Requirement, Snapshot};

use crate::output::Report;
use crate::output::launch::Launches;
use crate::output::text::{Columns, count, counted, write_wrapped};

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let Report { snapshot, plan, .. } = *report;
    let launches = Launches::new(snapshot, plan);
    write_wrapped(out, "", &headline(snapshot, plan))?;
    for assumption in assumptions(snapshot, plan) {
        write_wrapped(out, "", &assumption)?;
    }
    nodes::write(out, snapshot, plan, &launches)?;
    write_scale(out, plan)?;
    repack::write_steps(out, plan)?;
    costs::write(out, report, &launches)?;
    repack::write_stays(out, plan)?;
    unplaced::write(out, plan)
}

fn headline(snapshot: &Snapshot, plan: &Plan) -> String {
    let mut sentences = Vec::new();
    let moved = plan.placements.iter().filter(|placement| placement.from.is_some()).count();
    let new_nodes = counted(plan.nodes.len(), "new node");
    match plan.removals.as_deref() {
        Some([]) => sentences.push("No node is removed, and no running pod moves.".into()),
        Some(removals) => sentences.push(format!(
            "Remove {} of {}, launch {new_nodes} and move {}.",
            count(removals.len()),
            counted(snapshot.nodes.len(), "node"),
            counted(moved, "running pod"),
        )),
        None if snapshot.pending.is_empty() => sentences.push("No pod needs a node.".into()),
        None => {}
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
    if snapshot.from_templates > 0 {
        sentences.push(format!("{} came from workload templates.", counted(snapshot.from_templates, "pod")));
    }
    let given_up = plan.placements.iter().map(|placement| placement.relaxed.len()).sum();
    if given_up > 0 {
        sentences.push(format!("{} given up.", counted(given_up, "preference")));
    }
    sentences.join(" ")
}

/// What was assumed because the input did not say.
fn assumptions(snapshot: &Snapshot, plan: &Plan) -> Vec<String> {
    let mut assumptions = Vec::new();
    if snapshot.default_catalog
        && let Some(catalog) = podpack_datasets::embedded_catalog(podpack_datasets::DEFAULT_CATALOG)
    {
        let date = catalog.priced_on.as_ref().map_or_else(String::new, |day| format!(", with prices of {day}"));
        assumptions.push(format!("Catalog: the embedded {}{date}.", catalog.name));
    }
    if let (true, [first, others @ ..]) = (snapshot.default_pool, &snapshot.pools[..]) {
        assumptions.push(format!("The input has no NodePool, so the default pool is used: {}.", describe(first)));
        let used = others.iter().filter(|pool| plan.nodes.iter().any(|node| node.node_pool == pool.name));
        assumptions.extend(used.map(|pool| format!("For pods that need it, {}: {}.", pool.name, describe(pool))));
    }
    assumptions
}

fn describe(pool: &Pool) -> String {
    let describe = |Requirement { key, operator, values, .. }: &Requirement| {
        let key = key.rsplit('/').next().unwrap_or(key);
        match operator {
            Operator::In => format!("{key} {}", values.join(" or ")),
            Operator::NotIn => format!("{key} not {}", values.join(" or ")),
            Operator::Exists => format!("any {key}"),
            Operator::DoesNotExist => format!("no {key}"),
            Operator::AtLeast(floor) => format!("{key} at least {floor}"),
            Operator::AtMost(ceiling) => format!("{key} at most {ceiling}"),
        }
    };
    if pool.requirements.is_empty() {
        return "any type of the catalog".into();
    }
    pool.requirements.iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn write_scale(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    if plan.scale.is_empty() {
        return Ok(());
    }
    let mut table = Columns::new(&["SCALE GROUP", "KIND", ">FROM", ">TO"]);
    for group in &plan.scale {
        table.row([&*group.name, &*group.kind, &group.from.to_string(), &group.to.to_string()]);
    }
    writeln!(out)?;
    table.write(out)
}

/// `part` as a percentage of `whole`, such as `12.5%`; empty where there is no whole.
fn percent(part: f64, whole: f64, decimals: usize) -> String {
    if whole > 0.0 { format!("{:.decimals$}%", 100.0 * part / whole) } else { String::new() }
}
