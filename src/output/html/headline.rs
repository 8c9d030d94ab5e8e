//! The top of the page: what the plan costs, beside what else it could have.

use std::io::{Result, Write};

use podpack_model::{Plan, keys};

use super::fleet::{Fleet, State};
use super::markup::{bar, monthly, percent};
use crate::output::text::{HOURS_A_MONTH, count, counted, dollars};

/// Less than this, in dollars an hour, is rounding.
const NEGLIGIBLE: f64 = 1e-6;

/// One bar of the comparison, in dollars an hour.
struct Cost {
    label: &'static str,
    note: &'static str,
    class: &'static str,
    /// Of nodes that run already and stay whatever the plan.
    running: f64,
    added: f64,
}

pub fn write(out: &mut dyn Write, plan: &Plan, fleet: &Fleet) -> Result<()> {
    let summary = &plan.summary;
    let repack = summary.current_hourly_cost.zip(summary.resulting_hourly_cost);
    let (title, lead) = match repack {
        Some((now, after)) => repack_words(plan, now, after),
        None => solve_words(plan),
    };
    writeln!(out, r#"<header><h1>{title}</h1><p class="lead">{lead}</p></header>"#)?;
    write_figures(out, plan, fleet, repack)?;

    let running = if repack.is_some() { 0.0 } else { fleet.cost(State::Kept) };
    let now = repack.map_or(0.0, |(now, _)| now);
    let (greedy, ours, bound) = match repack {
        Some((_, after)) => (summary.resulting_reference_hourly_cost, after, summary.resulting_lower_bound),
        None => (summary.reference_hourly_cost, summary.hourly_cost, summary.lower_bound),
    };
    let greedy_note = match summary.reference_placed {
        _ if repack.is_some() => "every movable pod placed afresh",
        Some(placed) if placed < summary.placed => "first fit, which leaves more pods out",
        _ => "one pod at a time, first fit",
    };
    let costs = [
        ("Now", "the nodes that run today", "now", (now + running > 0.0).then_some(now)),
        ("Karpenter’s greedy", greedy_note, "greedy", greedy),
        ("This plan", "the nodes shown below", "plan", Some(ours)),
        ("Lower bound", "no plan for these pods is cheaper", "bound", bound),
    ];
    let costs = costs
        .into_iter()
        .filter_map(|(label, note, class, added)| Some(Cost { label, note, class, running, added: added? }));
    write_comparison(out, &Vec::from_iter(costs))
}

fn solve_words(plan: &Plan) -> (String, String) {
    let summary = &plan.summary;
    let (cost, pods) = (summary.hourly_cost, counted(summary.placed, "pod"));
    if plan.nodes.is_empty() {
        return match (summary.placed, plan.unschedulable.len()) {
            (0, 0) => ("Nothing to plan".into(), "No pod is waiting for a node.".into()),
            (0, _) => ("No pod can be placed".into(), "The causes are listed below.".into()),
            _ => ("No new node is needed".into(), format!("The running nodes have room for {pods}.")),
        };
    }
    let mut title = format!("{} a month", monthly(cost));
    if let Some(greedy) = summary.reference_hourly_cost.filter(|greedy| greedy - cost > NEGLIGIBLE) {
        title += &format!(", <em>{:.1}% less</em> than Karpenter’s greedy", percent(greedy - cost, greedy));
    }
    let proof = match summary.lower_bound {
        Some(bound) if cost - bound <= NEGLIGIBLE => " No cheaper plan exists.".into(),
        Some(bound) if bound > 0.0 => {
            let gap_rounded_up = (percent(cost - bound, bound) * 10.0).ceil() / 10.0;
            format!(" It is proven to be within {gap_rounded_up:.1}% of the cheapest possible.")
        }
        _ => String::new(),
    };
    (title, format!("The plan places {pods} and launches {}.{proof}", counted(plan.nodes.len(), "node")))
}

fn repack_words(plan: &Plan, now: f64, after: f64) -> (String, String) {
    let removed = plan.removals.as_ref().map_or(0, Vec::len);
    if removed == 0 && plan.nodes.is_empty() {
        return ("No change is worth making".into(), format!("The cluster stays at {} a month.", monthly(now)));
    }
    let title = if now - after > NEGLIGIBLE {
        format!(
            "Save <em>{} a month</em>, {:.1}% of the cluster’s cost",
            monthly(now - after),
            percent(now - after, now)
        )
    } else {
        format!("{} a month after the repack", monthly(after))
    };
    let moves = plan.placements.iter().filter(|placement| placement.from.is_some()).count();
    let lead = format!(
        "The plan removes {}, launches {} and moves {}, in {}.",
        counted(removed, "node"),
        count(plan.nodes.len()),
        counted(moves, "pod"),
        counted(plan.waves.as_ref().map_or(0, Vec::len), "wave"),
    );
    (title, lead)
}

fn write_figures(out: &mut dyn Write, plan: &Plan, fleet: &Fleet, repack: Option<(f64, f64)>) -> Result<()> {
    let summary = &plan.summary;
    let mut figures = Vec::new();
    let (saving, against) = match repack {
        Some((now, after)) => (now - after, "against today"),
        None => {
            (summary.reference_hourly_cost.map_or(0.0, |greedy| greedy - summary.hourly_cost), "against the greedy")
        }
    };
    if saving > NEGLIGIBLE {
        figures.push(("Saved in a year", dollars(saving * HOURS_A_MONTH * 12.0, 0), against.into()));
    }
    let running = fleet.nodes.iter().filter(|node| matches!(node.state, State::Kept | State::Removed)).count();
    let today = if running > 0 { format!("{} today", count(running)) } else { "all new".into() };
    figures.push(("Nodes", count(fleet.remaining().count()), today));
    if summary.pods > 0 {
        figures.push(("Pods placed", count(summary.placed), format!("of {}", count(summary.pods))));
    }
    for (label, resource, unit, scale) in
        [("CPU filled", keys::CPU, "vCPUs", 1e3), ("Memory filled", keys::MEMORY, "GiB", 1024f64.powi(3))]
    {
        let requested: f64 = fleet.remaining().map(|node| node.requested(resource) as f64).sum();
        let room: f64 = fleet.remaining().map(|node| node.allocatable.get(resource) as f64).sum();
        if room > 0.0 {
            let of = format!("of {} {unit}", count((room / scale).round() as usize));
            figures.push((label, format!("{:.0}%", percent(requested, room)), of));
        }
    }
    write!(out, r#"<dl class="figures">"#)?;
    for (label, figure, note) in figures {
        write!(out, "<div><dt>{label}</dt><dd>{figure}<small>{note}</small></dd></div>")?;
    }
    writeln!(out, "</dl>")
}

fn write_comparison(out: &mut dyn Write, costs: &[Cost]) -> Result<()> {
    let dearest = costs.iter().map(|cost| cost.running + cost.added).fold(0.0, f64::max);
    if dearest == 0.0 {
        return Ok(());
    }
    writeln!(out, r#"<section id="cost"><h2>Cost a month</h2><table class="comparison card">"#)?;
    for Cost { label, note, class, running, added } in costs {
        writeln!(
            out,
            r#"<tr class="is-{class}"><th>{label}<small>{note}</small></th><td>{}</td><td class="number">{}<small>{} an hour</small></td></tr>"#,
            bar(&[("now", *running), (class, *added)], dearest),
            monthly(running + added),
            dollars(running + added, if dearest < 10.0 { 4 } else { 2 }),
        )?;
    }
    writeln!(out, "</table></section>")
}
