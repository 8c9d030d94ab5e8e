//! The commitments that a plan counts on for each new node, and the types that would keep that cover.
//!
//! Karpenter and the clouds launch the type with the lowest list price among those that a claim allows.

use podpack_encoder::{Problem, Target};
use podpack_model::{PlannedNode, Warning, WarningCode};
use smallvec::SmallVec;

use crate::ledger::Ledger;

/// A part of a node that is smaller than this is a rounding error.
const LEAST_PART: f64 = 1e-9;

pub(crate) struct Reliance<'p> {
    problem: &'p Problem,
    ledger: Ledger<'p>,
    launches: &'p [Target],
    /// For each new node.
    covering: Vec<SmallVec<[usize; 2]>>,
}

impl<'p> Reliance<'p> {
    /// `None` without commitments or new nodes.
    pub fn of(problem: &'p Problem, launches: &'p [Target]) -> Option<Self> {
        if problem.snapshot.commitments.is_empty() || launches.is_empty() {
            return None;
        }
        let ledger = Ledger::of_every_offering(problem);
        let mut basket = ledger.running.clone();
        basket.extend(launches.iter().map(|&offering| (ledger.id(offering), 1.0)));
        let mut covering = vec![SmallVec::new(); launches.len()];
        ledger.apply(&basket, |part| {
            if let Some(new) = part.entry.checked_sub(ledger.running.len()).filter(|_| part.nodes > LEAST_PART) {
                covering[new].push(part.commitment);
            }
        });
        Some(Self { problem, ledger, launches, covering })
    }

    /// The node's commitments may cover the substitute too. If that would launch first, it takes no more of them.
    pub fn is_kept_by(&self, new: usize, substitute: Target) -> bool {
        let (own, offerings) = (self.launches[new], &self.problem.offerings);
        let is_dearer = offerings.listed(substitute).price > offerings.listed(own).price;
        self.covering[new].iter().all(|&commitment| {
            let draw = self.ledger.usage(substitute).draw(commitment);
            draw.is_some() && (is_dearer || draw <= self.ledger.usage(own).draw(commitment))
        })
    }

    /// Only a pool's `minValues` puts a type among a node's alternatives that does not keep its cover.
    pub fn warning(&self, nodes: &[PlannedNode]) -> Option<Warning> {
        let (problem, list) = (self.problem, &self.problem.offerings.list);
        let is_at_risk = |&(new, node): &(usize, &PlannedNode)| {
            let own = list[self.launches[new]];
            let is_listed = |at: Target| node.alternatives.contains(&problem.offerings.instance_type(at).name);
            let mut substitutes = problem.of_pool[own.pool as usize].ones().filter(|&at| list[at].family == own.family);
            problem.snapshot.pools[own.pool as usize].requirements.iter().any(|it| it.min_values.is_some())
                && substitutes.any(|at| !self.is_kept_by(new, at) && is_listed(at))
        };
        let mut at_risk = nodes.iter().enumerate().filter(is_at_risk);
        let (new, node) = at_risk.next()?;
        let others = Some(at_risk.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more like it)"));
        let message = format!(
            "the bill counts on commitment {} for {}, but the minValues of pool {} makes it allow types that the \
             commitment does not cover as well; if one of those launches, the bill is higher{}",
            problem.snapshot.commitments[self.covering[new][0]].name,
            node.name,
            node.node_pool,
            others.unwrap_or_default(),
        );
        Some(Warning::new(WarningCode::CoverageAtRisk, message))
    }
}
