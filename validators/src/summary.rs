//! The prices and totals that a plan states. One that it leaves out reads as zero, and is not judged.

use podpack_model::Price;

use crate::bill::{bill_after, bill_now};
use crate::matching::is_same_cost;
use crate::resolved::ResolvedPlan;
use crate::{Rule, Verdict};

pub fn check(resolved: &ResolvedPlan, verdict: &mut Verdict) {
    for new in &resolved.new_nodes {
        let (stated, price) = (new.planned.price, new.launch.offering.price.dollars());
        if stated != 0.0 && !is_same_cost(stated, price) {
            let message = format!("{} has the price {stated}, but its offering costs {price}", new.planned.name);
            verdict.reject(Rule::Price, message);
        }
    }
    let cost = resolved.new_nodes.iter().map(|new| new.launch.offering.price).sum::<Price>().dollars();
    verdict.hourly_cost = cost;

    let (plan, summary) = (resolved.plan, &resolved.plan.summary);
    let mut totals = vec![
        ("pods", summary.pods as f64, (plan.placements.len() + verdict.unplaced) as f64),
        ("placed", summary.placed as f64, plan.placements.len() as f64),
        ("newNodes", summary.new_nodes as f64, plan.nodes.len() as f64),
    ];
    let is_priced = resolved.new_nodes.len() == plan.nodes.len();
    if is_priced {
        totals.push(("hourlyCost", summary.hourly_cost, cost));
    }
    if is_priced && let Some((current, resulting)) = summary.current_hourly_cost.zip(summary.resulting_hourly_cost) {
        let removed = resolved.removals.iter().filter_map(|removed| removed.node.price).sum::<Price>().dollars();
        totals.push(("resultingHourlyCost", resulting, current - removed + cost));
    }
    if is_priced && !resolved.snapshot.commitments.is_empty() {
        let (now, after) = (bill_now(resolved.snapshot).total, bill_after(resolved.snapshot, plan).total);
        verdict.hourly_bill = Some(after);
        totals.extend([
            ("hourlyBill", summary.hourly_bill.unwrap_or(0.0), after),
            ("currentHourlyBill", summary.current_hourly_bill.unwrap_or(0.0), now),
            ("resultingHourlyBill", summary.resulting_hourly_bill.unwrap_or(0.0), after),
        ]);
    }
    for (field, stated, actual) in totals {
        let is_money = field.ends_with("Cost") || field.ends_with("Bill");
        let is_right = if is_money { is_same_cost(stated, actual) } else { stated == actual };
        if stated != 0.0 && !is_right {
            verdict.reject(Rule::Summary, format!("summary.{field} is {stated}, but the plan comes to {actual}"));
        }
    }
}
