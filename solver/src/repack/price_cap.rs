//! Keeps a repack from costing more than the nodes that it replaces, whichever of their types its new nodes launch as.

use podpack_encoder::{Problem, Table};
use podpack_model::{Deadline, Price};

use super::cluster::{CandidateId, Cluster, Move, Origin};
use super::stays::Cause;
use crate::cost;
use crate::draft::Draft;
use crate::rules::{Substitutes, alternatives_up_to};

pub(super) struct PriceCap {
    /// The removed nodes that send pods to new ones; rising.
    replaced: Vec<CandidateId>,
    replaced_price: Price,
    /// For each new node that takes moved pods, the dearest type that it has to allow: its own, unless `minValues`
    /// needs others.
    floors: Vec<Option<Price>>,
}

impl PriceCap {
    pub fn new(cluster: &Cluster, problem: &Problem, draft: &Draft, loads: &Table, moves: &[Move]) -> Self {
        let price = |&offering: &usize| cost::of_offering(problem, offering);
        let mut needed = Vec::new();
        if draft.launches.iter().any(|&offering| Substitutes::has_min_values(problem, offering)) {
            needed = alternatives_up_to(problem, draft, loads, &Deadline::default(), |_| Price(0));
        }
        let (mut replaced, mut floors) = (Vec::new(), vec![None; draft.launches.len()]);
        for Move { origin, step, .. } in moves {
            if let Origin::Running { candidate, .. } = *origin
                && let Some(new) = (step.node as usize).checked_sub(problem.snapshot.nodes.len())
            {
                replaced.push(candidate);
                let dearest = needed.get(new).and_then(|offerings| offerings.last());
                floors[new] = dearest.into_iter().chain([&draft.launches[new]]).map(price).max();
            }
        }
        replaced.sort_unstable();
        replaced.dedup();
        Self { replaced_price: cost::of_nodes(cluster.nodes(&replaced)), replaced, floors }
    }

    /// Commitments may leave less of a saving to share out than list prices do.
    pub fn saving_at_most(self, saving: Price) -> Self {
        let most: Price = self.floors.iter().flatten().copied().chain([saving]).sum();
        Self { replaced_price: self.replaced_price.min(most), ..self }
    }

    /// The most that each new node may cost. The saving is shared out in proportion to price.
    pub fn ceilings(&self) -> Vec<Price> {
        let total: Price = self.floors.iter().flatten().copied().sum();
        let allowed = i128::from((self.replaced_price.0 - 1).max(total.0));
        let scaled = |floor: Price| Price((i128::from(floor.0) * allowed / i128::from(total.0.max(1))) as i64);
        self.floors.iter().map(|floor| floor.map_or(Price(i64::MAX), scaled)).collect()
    }

    /// Some nodes to keep, if the types that `minValues` needs could undo the saving. Karpenter keeps them too.
    pub fn nodes_to_keep<'s>(
        &self,
        cluster: &Cluster,
        problem: &Problem,
        draft: &Draft,
    ) -> Vec<(CandidateId, Cause<'s>)> {
        let launches = draft.launches.iter().zip(&self.floors);
        let worst: Price = launches.map(|(&at, floor)| floor.unwrap_or(cost::of_offering(problem, at))).sum();
        if worst == cost::of_launches(problem, &draft.launches)
            || worst < [self.replaced_price, cluster.pending_cost].into_iter().sum()
        {
            return Vec::new();
        }
        let optional: Vec<_> = self.replaced.iter().filter(|&&id| !cluster.candidates[id].is_drifted()).collect();
        optional[optional.len() / 2..].iter().map(|&&id| (id, Cause::MinValues)).collect()
    }
}
