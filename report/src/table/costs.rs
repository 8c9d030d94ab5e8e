//! What the plan costs, beside the figures that put it in proportion.

use std::io::{self, Write};

use podpack_model::{Plan, PlannedNode, PoolOrigin, Summary};

use crate::launch::Launches;
use crate::loads::{self, Loads, State};
use crate::notes::ROUNDING;
use crate::report::Report;
use crate::text::{Columns, HOURS_A_MONTH, counted, dollars, share};

struct Costs(Columns);

impl Costs {
    fn row(&mut self, name: &str, hourly: f64, remark: impl AsRef<str>) {
        self.0.row([name, &dollars(hourly, 3), &dollars(hourly * HOURS_A_MONTH, 0), remark.as_ref()]);
    }
}

pub fn write(out: &mut dyn Write, report: &Report, loads: &Loads) -> io::Result<()> {
    let (plan, summary) = (report.plan, &report.plan.summary);
    let has_bill = plan.coverage.is_some();
    let mut costs = Costs(Columns::new(&[if has_bill { "BILL" } else { "COST" }, ">HOURLY", ">MONTHLY", ""]));
    let cost = cost_of(plan);
    let running = if plan.removals.is_some() || has_bill { 0.0 } else { loads::cost(loads.in_state(State::Kept)) };
    match summary.paid_before_and_after() {
        Some((current, _)) => {
            costs.row("The cluster now", current, "");
            costs.row("After this plan", cost, saving(current, cost));
            if let Some(greedy) = summary.resulting_reference_hourly_bill.or(summary.resulting_reference_hourly_cost) {
                costs.row("Karpenter's greedy", greedy, "if it placed every movable pod afresh");
            }
            if let Some(bound) = summary.resulting_lower_bound {
                costs.row("Lower bound", bound, gap(plan, bound));
            }
        }
        None if plan.nodes.is_empty() && !has_bill => return Ok(()),
        None => {
            let of_new_nodes = if running > 0.0 { "the new nodes alone" } else { "" };
            costs.row("This plan", cost, if has_bill { "all nodes, and the commitments" } else { of_new_nodes });
            if let Some(reference) = summary.paid_by_reference() {
                costs.row("Karpenter's greedy", reference, against_reference(summary, reference));
            }
            if let Some(bound) = summary.lower_bound {
                costs.row("Lower bound", bound, gap(plan, bound));
            }
            if let Some(bound) = summary.same_preferences_lower_bound.filter(|&same| Some(same) > summary.lower_bound) {
                costs.row("With the same preferences", bound, gap(plan, bound));
            }
        }
    }
    let launches = Launches::new(report.snapshot, plan);
    let extra: f64 = plan.nodes.iter().map(|node| dearest_price(node, &launches) - node.price).sum();
    if extra > 0.0 {
        costs.row("Dearest alternatives", cost + extra, "if each NodeClaim got its dearest type");
    }
    if has_bill {
        let all_nodes = summary.resulting_hourly_cost.unwrap_or_else(|| loads::cost(loads.after()));
        costs.row("At list prices", all_nodes, "the same nodes without commitments");
    }
    if let Some(free) = report.free_choice {
        costs.row("Free choice of types", cost_of(free), worth_of_choice(plan, free));
    }
    if running > 0.0 {
        costs.row("Whole cluster", running + cost, "this plan and the running nodes");
    }
    writeln!(out)?;
    costs.0.write(out)
}

/// The bill if there are commitments. Otherwise the whole cluster's cost after a repack, or that of the new nodes.
fn cost_of(plan: &Plan) -> f64 {
    plan.summary.paid_before_and_after().map_or(plan.summary.paid(), |(_, after)| after)
}

fn against_reference(summary: &Summary, reference: f64) -> String {
    let more_placed = summary.reference_placed.map_or(0, |placed| summary.placed.saturating_sub(placed));
    if more_placed > 0 {
        format!("but it leaves out {}", counted(more_placed, "more pod"))
    } else if summary.paid() > reference + ROUNDING {
        // A plan is dearer than the reference only for what outranks cost.
        "but is worse in priorities or weights".into()
    } else {
        saving(reference, summary.paid())
    }
}

fn saving(before: f64, after: f64) -> String {
    let monthly = dollars((before - after).abs() * HOURS_A_MONTH, 0);
    if after < before - ROUNDING {
        format!("the plan saves {}, {monthly} a month", share(before - after, before, 1))
    } else if after > before + ROUNDING {
        format!("the plan costs {monthly} a month more")
    } else {
        "the plan costs the same".into()
    }
}

fn gap(plan: &Plan, bound: f64) -> String {
    let cost = cost_of(plan);
    if cost <= bound + ROUNDING {
        if plan.unschedulable.is_empty() { "the plan is optimal" } else { "optimal for the pods placed" }.into()
    } else if bound > 0.0 {
        format!("the plan is within {} of optimal", share(cost - bound, bound, 2))
    } else {
        String::new()
    }
}

/// A node group's node is priced as its dearest type already.
fn dearest_price(node: &PlannedNode, launches: &Launches) -> f64 {
    let launch = launches.of(node).filter(|launch| !matches!(launch.pool.origin, PoolOrigin::Group(_)));
    let alternatives = launch.iter().flat_map(|launch| &launch.choices[1..]);
    alternatives.map(|(_, offering)| offering.price.dollars()).fold(node.price, f64::max)
}

fn worth_of_choice(plan: &Plan, free: &Plan) -> String {
    let (cost, free_cost) = (cost_of(plan), cost_of(free));
    let more_placed = plan.unschedulable.len().saturating_sub(free.unschedulable.len());
    if more_placed > 0 {
        format!("would place {}", counted(more_placed, "more pod"))
    } else if free_cost < cost - ROUNDING {
        format!("{} less than the node groups allow", share(cost - free_cost, cost, 1))
    } else {
        "the node groups cost nothing extra".into()
    }
}
