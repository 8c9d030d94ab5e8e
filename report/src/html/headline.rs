//! The top of the page: the pods without a place, then what the plan costs beside what else it could have.

use maud::{Markup, html};
use podpack_model::{Plan, keys};

use super::markup::{chart_row, prose, text};
use crate::loads::{Loads, State, cost};
use crate::notes::{self, ROUNDING};
use crate::report::Report;
use crate::text::{HOURS_A_MONTH, count, counted, dollars, monthly, percent, share};
use crate::unplaced::{self, Unplaced};

const UNPLACED_GROUPS_SHOWN: usize = 10;

/// The bill, or the cost of all priced nodes, before and after, if the plan is a repack.
fn repack_costs(plan: &Plan) -> Option<(f64, f64)> {
    plan.summary.paid_before_and_after()
}

pub fn header(&Report { snapshot, plan, provenance, .. }: &Report, loads: &Loads) -> Markup {
    let (title, lead) = match repack_costs(plan) {
        Some((now, after)) => repack_words(plan, now, after),
        None if plan.coverage.is_some() => solve_words(plan, 0.0),
        None => solve_words(plan, cost(loads.in_state(State::Kept))),
    };
    html! {
        header #headline {
            @if plan.unschedulable.is_empty() {
                h1 { (title) }
                p .lead { (lead) }
            } @else {
                h1 .failing { (unplaced::headline(snapshot, plan)) }
                @if !plan.placements.is_empty() || plan.removals.is_some() {
                    p .lead { "For the rest: " (title) ". " (lead) }
                }
            }
            @for obstacle in notes::no_removal(plan).iter().flat_map(|unchanged| &unchanged.obstacles) {
                p .condition { (prose(obstacle)) }
            }
            @if let Some(condition) = notes::condition(plan) { p .condition { (prose(condition)) } }
            @if !provenance.flags.is_empty() || !plan.warnings.is_empty() {
                p .condition {
                    @if !provenance.flags.is_empty() {
                        a href="#assumptions" { "Planned with" }
                        @for flag in &provenance.flags { " " code { (text(&flag.typed)) } }
                        ". "
                    }
                    @if !plan.warnings.is_empty() {
                        "See " a href="#warnings" { (counted(plan.warnings.len(), "warning")) } "."
                    }
                }
            }
        }
    }
}

/// `running` is the cost of the nodes that run already.
fn solve_words(plan: &Plan, running: f64) -> (Markup, String) {
    let summary = &plan.summary;
    let (cost, pods) = (summary.paid(), counted(summary.placed, "pod"));
    if plan.placements.is_empty() {
        return (html! { "Nothing to plan" }, "No pod is waiting for a node.".into());
    } else if plan.nodes.is_empty() {
        return (html! { "No new node is needed" }, format!("The running nodes have room for {pods}."));
    }
    let title = html! {
        (monthly(cost)) " a month"
        @if running > 0.0 { " for new nodes" }
        @if plan.coverage.is_some() { " with the commitments" }
        @if let Some(greedy) = summary.paid_by_reference().filter(|greedy| greedy - cost > ROUNDING) {
            ", " em { (share(greedy - cost, greedy, 1)) " less" } " than Karpenter’s greedy"
        }
    };
    let mut lead = format!("The plan places {pods} and launches {}.", counted(plan.nodes.len(), "node"));
    match summary.lower_bound {
        Some(bound) if cost - bound <= ROUNDING => lead += " No plan for those pods is cheaper.",
        Some(bound) if bound > 0.0 => {
            let gap_rounded_up = (percent(cost - bound, bound) * 10.0).ceil() / 10.0;
            lead += &format!(" It is proven to be within {gap_rounded_up:.1}% of the cheapest possible.");
        }
        _ => {}
    }
    if running > 0.0 {
        let (running, whole) = (monthly(running), monthly(running + cost));
        lead += &format!(" With {running} for the nodes that run already, the whole cluster costs {whole} a month.");
    }
    (title, lead)
}

fn repack_words(plan: &Plan, now: f64, after: f64) -> (Markup, String) {
    if let Some(unchanged) = notes::no_removal(plan) {
        let lead = match plan.nodes.len() {
            0 => format!("The cluster stays at {} a month.", monthly(now)),
            new => format!(
                "With {} for pending pods, the cluster costs {} a month.",
                counted(new, "new node"),
                monthly(after)
            ),
        };
        return (html! { (unchanged.headline) }, lead);
    }
    let title = html! {
        @if now - after > ROUNDING {
            "Save " em { (monthly(now - after)) " a month" } ", " (share(now - after, now, 1)) " of the cluster’s cost"
        } @else {
            (monthly(after)) " a month after the repack"
        }
    };
    let lead = format!(
        "The plan removes {}, launches {} and moves {}, in {}.",
        counted(plan.removals.as_ref().map_or(0, Vec::len), "node"),
        count(plan.nodes.len()),
        counted(notes::moves(plan), "pod"),
        counted(plan.waves.as_ref().map_or(0, Vec::len), "wave"),
    );
    (title, lead)
}

pub fn unplaced(&Report { snapshot, plan, .. }: &Report) -> Markup {
    let groups = unplaced::groups(snapshot, plan);
    let (shown, folded) = groups.split_at(groups.len().min(UNPLACED_GROUPS_SHOWN));
    html! {
        @if !groups.is_empty() {
            section #unplaced {
                h2 { "Pods with no place" }
                div .card.alert {
                    @for group in shown { (unplaced_group(group)) }
                    @if !folded.is_empty() {
                        details .later {
                            summary { (counted(folded.len(), "more workload")) }
                            @for group in folded { (unplaced_group(group)) }
                        }
                    }
                }
                p .note { "No cost on this page includes them." }
            }
        }
    }
}

fn unplaced_group(group: &Unplaced) -> Markup {
    let (cause, remedy) = group.cause_and_remedy();
    html! {
        div .cause {
            h3 { (text(&group.title())) ": " (cause) }
            dl {
                dt { "Each needs" } dd { (text(&group.needs())) }
                dt { "Why" } dd { (text(group.message)) }
                dt { "To fix" } dd { (remedy) }
            }
            details {
                summary { "Names" }
                p .pods { @for pod in &group.pods { (text(&pod.id)) "\n" } }
            }
        }
    }
}

pub fn figures(plan: &Plan, loads: &Loads) -> Markup {
    let summary = &plan.summary;
    let mut figures = Vec::new();
    let (saving, against) = match repack_costs(plan) {
        Some((now, after)) => (now - after, "against today"),
        None => (summary.paid_by_reference().map_or(0.0, |greedy| greedy - summary.paid()), "against the greedy"),
    };
    if saving > ROUNDING {
        figures.push(("Saved in a year", dollars(saving * HOURS_A_MONTH * 12.0, 0), against.into()));
    }
    let today = match loads.before().count() {
        0 => "all new".into(),
        running => format!("{} today", count(running)),
    };
    figures.push(("Nodes", count(loads.after().count()), today));
    if summary.pods > 0 {
        figures.push(("Pods placed", count(summary.placed), format!("of {}", count(summary.pods))));
    }
    for (label, resource, unit, scale) in
        [("CPU filled", keys::CPU, "vCPUs", 1e3), ("Memory filled", keys::MEMORY, "GiB", 1024f64.powi(3))]
    {
        let requested: f64 = loads.after().map(|node| node.requested(resource) as f64).sum();
        let room: f64 = loads.after().map(|node| node.allocatable.get(resource) as f64).sum();
        if room > 0.0 {
            figures.push((
                label,
                share(requested, room, 0),
                format!("of {} {unit}", count((room / scale).round() as usize)),
            ));
        }
    }
    html! {
        dl .figures {
            @for (label, figure, note) in figures { div { dt { (label) } dd { (figure) " " small { (note) } } } }
        }
    }
}

pub fn comparison(plan: &Plan, loads: &Loads) -> Markup {
    let (summary, repack) = (&plan.summary, repack_costs(plan));
    let (greedy, ours, bound) = match repack {
        Some((_, after)) => (
            summary.resulting_reference_hourly_bill.or(summary.resulting_reference_hourly_cost),
            after,
            summary.resulting_lower_bound,
        ),
        None => (summary.paid_by_reference(), summary.paid(), summary.lower_bound),
    };
    let greedy_note = match summary.reference_placed {
        _ if repack.is_some() => "every movable pod placed afresh",
        Some(placed) if placed < summary.placed => "first fit, which leaves more pods out",
        _ => "one pod at a time, first fit",
    };
    let rows = [
        ("Now", "the nodes that run today", "now", repack.map(|(now, _)| now)),
        ("Karpenter’s greedy", greedy_note, "greedy", greedy),
        ("This plan", "the nodes shown below", "plan", Some(ours)),
        ("Lower bound", "no plan for these pods is cheaper", "bound", bound),
    ];
    let dearest = rows.iter().filter_map(|row| row.3).fold(0.0, f64::max);
    let subject = match repack {
        _ if plan.coverage.is_some() => "all nodes with the commitments",
        None if loads.before().next().is_some() => "the new nodes",
        _ => "all nodes",
    };
    html! {
        @if dearest > 0.0 {
            section #cost {
                h2 { "Cost of " (subject) ", a month" }
                ul .chart.card {
                    @for (label, note, class, hourly) in rows {
                        @if let Some(hourly) = hourly {
                            @let by_hour = format!("{} an hour", dollars(hourly, if dearest < 10.0 { 4 } else { 2 }));
                            (chart_row(class, html! { (label) " " small { (note) } }, hourly, dearest, Some(by_hour)))
                        }
                    }
                }
            }
        }
    }
}
