//! The prices and totals that a plan states. One that it leaves out reads as zero, and is not judged.

use podpack_model::Price;

use crate::layout::Layout;
use crate::{Rule, Verdict};

/// Equal to a millionth, since other solvers round their figures.
pub fn is_same_cost(one: f64, other: f64) -> bool {
    (one - other).abs() <= 1e-6 * one.abs().max(1.0)
}

pub fn check(layout: &Layout, verdict: &mut Verdict) {
    for new in &layout.new_nodes {
        let (stated, price) = (new.planned.price, new.launch.offering.price.dollars());
        if stated != 0.0 && !is_same_cost(stated, price) {
            let message = format!("{} has the price {stated}, but its offering costs {price}", new.planned.name);
            verdict.reject(Rule::Price, message);
        }
    }
    let cost = layout.new_nodes.iter().map(|new| new.launch.offering.price).sum::<Price>().dollars();
    verdict.hourly_cost = cost;

    let (plan, summary) = (layout.plan, &layout.plan.summary);
    let mut totals = vec![
        ("pods", summary.pods as f64, (plan.placements.len() + verdict.unplaced) as f64),
        ("placed", summary.placed as f64, plan.placements.len() as f64),
        ("newNodes", summary.new_nodes as f64, plan.nodes.len() as f64),
    ];
    let is_priced = layout.new_nodes.len() == plan.nodes.len();
    if is_priced {
        totals.push(("hourlyCost", summary.hourly_cost, cost));
    }
    if is_priced && let Some((current, resulting)) = summary.current_hourly_cost.zip(summary.resulting_hourly_cost) {
        let removed = layout.removals.iter().filter_map(|removed| removed.node.price).sum::<Price>().dollars();
        totals.push(("resultingHourlyCost", resulting, current - removed + cost));
    }
    for (field, stated, actual) in totals {
        let is_right = if field.ends_with("Cost") { is_same_cost(stated, actual) } else { stated == actual };
        if stated != 0.0 && !is_right {
            verdict.reject(Rule::Summary, format!("summary.{field} is {stated}, but the plan comes to {actual}"));
        }
    }
}
