//! Launches new nodes as other offerings that hold the same pods, where that lowers the true bill.

use ahash::AHashMap;
use podpack_encoder::{ClassId, Mask, Problem, Target};
use podpack_model::Price;

use crate::cost;
use crate::draft::Draft;
use crate::ledger::{Basket, Ledger};
use crate::rules::{Quotas, Substitutes, Valid};
use crate::tuning::commitments::{MOST_NODES_IN_PAIRS, RETYPE_SWEEPS};

/// `None` if no change of one node, or in a small plan of two, lowers the bill.
pub(super) fn retype(problem: &Problem, ledger: &Ledger, valid: &Valid) -> Option<Draft> {
    let (choices, launches) = (choices(problem, ledger, valid), valid.draft.launches.clone());
    let (quotas, basket) = (Quotas::after(problem, &launches), ledger.basket(launches.iter().copied()));
    let mut plan = Retyped { problem, ledger, price: cost::of_launches(problem, &launches), launches, quotas, basket };
    let moves: Vec<Move> =
        choices.iter().enumerate().flat_map(|(new, all)| all.iter().map(move |&to| (new, to))).collect();
    let first = plan.cost();
    let mut least = first;
    for _ in 0..RETYPE_SWEEPS {
        let before = least;
        moves.iter().for_each(|&one| plan.try_moves(&[one], &mut least));
        if least == before && choices.len() <= MOST_NODES_IN_PAIRS {
            for (at, &one) in moves.iter().enumerate() {
                moves[..at]
                    .iter()
                    .filter(|other| other.0 != one.0)
                    .for_each(|&other| plan.try_moves(&[one, other], &mut least));
            }
        }
        if least == before {
            break;
        }
    }
    (least < first).then(|| Draft { launches: plan.launches, steps: valid.draft.steps.clone() })
}

/// A new node, and the offering that it becomes.
type Move = (usize, Target);

struct Retyped<'a> {
    problem: &'a Problem,
    ledger: &'a Ledger<'a>,
    launches: Vec<Target>,
    quotas: Quotas,
    basket: Basket,
    /// Of the launches, with penalties.
    price: Price,
}

impl Retyped<'_> {
    /// Of equal bills, the one with the lower list price leaves more of the commitments to spare.
    fn cost(&self) -> (Price, Price) {
        (self.ledger.bill(&self.basket, self.price), self.price)
    }

    /// Keeps the moves if they cost less than `least`.
    fn try_moves(&mut self, moves: &[Move], least: &mut (Price, Price)) {
        let mut undo = Vec::new();
        for &(new, to) in moves {
            let from = self.launches[new];
            if from != to && self.quotas.afford_instead(self.problem, from, to) {
                undo.push((new, from));
                self.launch_as(new, to);
            }
        }
        match (undo.len() == moves.len()).then(|| self.cost()).filter(|cost| *cost < *least) {
            Some(cost) => *least = cost,
            None => undo.into_iter().rev().for_each(|(new, from)| self.launch_as(new, from)),
        }
    }

    fn launch_as(&mut self, new: usize, to: Target) {
        for (offering, nodes) in [(std::mem::replace(&mut self.launches[new], to), -1), (to, 1)] {
            self.quotas.charge(self.problem, offering, nodes);
            self.ledger.change(&mut self.basket, offering, nodes as f64);
            self.price.0 += nodes * cost::of_offering(self.problem, offering).0;
        }
    }
}

/// For each new node, the offerings that no rule tells from its own: the cheapest that each set of commitments may
/// cover, and the one that draws least on each commitment.
fn choices(problem: &Problem, ledger: &Ledger, valid: &Valid) -> Vec<Vec<Target>> {
    let (draft, existing) = (&valid.draft, problem.snapshot.nodes.len());
    let mut classes_on: Vec<Vec<ClassId>> = vec![Vec::new(); draft.launches.len()];
    for step in &draft.steps {
        if let Some(classes) = (step.node as usize).checked_sub(existing).map(|new| &mut classes_on[new]) {
            classes.extend((classes.last() != Some(&step.class)).then_some(step.class));
        }
    }
    let mut sets = AHashMap::new();
    let set_of: Vec<usize> = (ledger.usages.iter())
        .map(|usage| {
            let next = sets.len();
            *sets.entry(usage.draws.iter().map(|draw| draw.0).collect::<Vec<_>>()).or_insert(next)
        })
        .collect();
    let (mut substitutes, layouts) = (Substitutes::new(problem), &problem.topology.layouts);
    let of_node = |(new, (&own, classes)): (usize, (&Target, &Vec<ClassId>))| {
        let mut possible = Mask::range(problem.targets(), 0..problem.offerings.list.len());
        problem.fit.narrow(&mut possible, valid.loads.row(existing + new));
        Substitutes::keep_same_daemons(problem, &mut possible, own);
        for &class in classes {
            Substitutes::keep_for_class(problem, &mut possible, class, own);
            let preferences = problem.classes[class as usize].preferences.iter();
            preferences.filter(|soft| soft.targets.has(own)).for_each(|soft| possible.and(&soft.targets));
        }
        let (mut chosen, mut is_seen) = (vec![own], vec![false; sets.len()]);
        let mut least_draws = vec![f64::MAX; problem.snapshot.commitments.len()];
        for other in possible.ones() {
            let (set, draws) = (set_of[ledger.id(other)], &ledger.usage(other).draws);
            if (!is_seen[set] || draws.iter().any(|&(commitment, draw)| draw < least_draws[commitment]))
                && problem.weight_of(other) == problem.weight_of(own)
                && layouts.iter().all(|layout| layout.domain(other) == layout.domain(own))
                && (!Substitutes::has_min_values(problem, other)
                    || Substitutes::meet_min_values(
                        problem,
                        substitutes.of_empty_node(other).shared_ones(&possible),
                        other,
                    ))
            {
                // A reservation may be used up, so it does not stand for the dearer offerings.
                is_seen[set] |= problem.offerings.listed(other).reservation_id.is_none();
                draws
                    .iter()
                    .for_each(|&(commitment, draw)| least_draws[commitment] = least_draws[commitment].min(draw));
                chosen.extend((other != own).then_some(other));
            }
        }
        chosen
    };
    draft.launches.iter().zip(&classes_on).enumerate().map(of_node).collect()
}
