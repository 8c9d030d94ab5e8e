//! What a set of nodes costs: the sum of their prices, less what commitments cover.
//!
//! The *cost* is what plans are ranked by. The *bill* is what is paid: the cost without the penalties of overlays. With
//! commitments, only the *whole bill* means anything: that of the commitments and of all nodes, existing and new.

use podpack_encoder::{Problem, Target};
use podpack_model::{Node, Price, Snapshot};

use crate::ledger::{Ledger, Usage};

/// What one more node of this offering adds to the cost.
#[inline]
pub(crate) fn of_offering(problem: &Problem, offering: Target) -> Price {
    problem.offerings.list[offering].price
}

pub(crate) fn of_launches(problem: &Problem, launches: &[Target]) -> Price {
    launches.iter().map(|&offering| of_offering(problem, offering)).sum()
}

pub(crate) fn bill(problem: &Problem, launches: &[Target]) -> Price {
    launches.iter().map(|&offering| problem.offerings.listed(offering).price).sum()
}

/// `None` without commitments.
pub(crate) fn whole_bill(problem: &Problem, launches: &[Target]) -> Option<Price> {
    (!problem.snapshot.commitments.is_empty()).then(|| {
        let mut distinct = launches.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let ledger = Ledger::new(problem, distinct);
        ledger.bill(&ledger.basket(launches.iter().copied()), bill(problem, launches))
    })
}

/// `None` without commitments.
pub(crate) fn whole_bill_now(snapshot: &Snapshot) -> Option<Price> {
    let ledger = (!snapshot.commitments.is_empty()).then(|| Ledger::of_nodes(snapshot))?;
    Some(ledger.bill(&ledger.running, Price(0)))
}

/// What a plan is ranked by: the cost of its new nodes, or its whole bill with their penalties.
pub(crate) fn of_plan(problem: &Problem, launches: &[Target], whole_bill: Option<Price>) -> Price {
    let listed = of_launches(problem, launches);
    whole_bill.map_or(listed, |whole| Price(whole.0 + (listed.0 - bill(problem, launches).0)))
}

/// Whether the commitments do as much for an existing node as for a new one in its place.
pub(crate) fn is_covered_as_well(problem: &Problem, node: &Node, offering: Target) -> bool {
    let snapshot = &problem.snapshot;
    snapshot.commitments.is_empty()
        || Usage::of_node(snapshot, node).draws_no_more_than(&Usage::of_offering(problem, offering))
}

/// An existing node of unknown price counts for nothing.
pub(crate) fn of_nodes<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Price {
    nodes.into_iter().filter_map(Node::ranking_price).sum()
}

pub(crate) fn bill_of_nodes<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Price {
    nodes.into_iter().filter_map(|node| node.price).sum()
}

/// The least bill, in dollars, of any nodes that cost this much. A bound under commitments is on the bill already.
pub(crate) fn least_bill(snapshot: &Snapshot, cost: Price) -> f64 {
    cost.dollars() * if snapshot.commitments.is_empty() { snapshot.least_billed_share() } else { 1.0 }
}

/// Raises a lower bound to the next multiple of the prices' common divisor, as every sum of them is one.
pub(crate) fn round_up(bound: f64, prices: impl Iterator<Item = f64>) -> Price {
    let step = prices.map(|price| Price::from_dollars(price).0).fold(0, gcd).max(1);
    Price(((Price::from_dollars(bound).0 - 1).max(0) as u64).next_multiple_of(step as u64) as i64)
}

pub(crate) fn gcd(a: i64, b: i64) -> i64 {
    if a == 0 { b } else { gcd(b % a, a) }
}
