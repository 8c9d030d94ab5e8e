//! Chooses which sets of nodes to try.

use std::collections::BTreeSet;
use std::time::Duration;

use ahash::AHashSet;
use podpack_encoder::TooLarge;
use podpack_model::Price;
use rayon::prelude::*;

use super::best_by_moves::BestByMoves;
use super::candidates::Candidate;
use super::cluster::{CandidateId, Cluster, Removal};
use super::stays::Cause;
use super::trial::{Repack, Trial};
use crate::tuning::repack::{
    BATCH, MOST_ENUMERATED, MOST_OPTIMIZER_GAIN, MOST_PODS_IN_BATCHES, NEIGHBOURS_EACH_WAY, REBOUGHT_SHARES,
    SEARCH_WORK, TRADE_OFF_WORK, WORK_OF_A_MOVE,
};

type Set = Vec<CandidateId>;

pub(super) struct Search<'a, 's> {
    cluster: &'a Cluster<'s>,
    pub quick: Trial<'a, 's>,
    pub found: BestByMoves,
    /// For each candidate, what stopped it when all were tried together.
    pub blocked: Vec<Option<Cause<'s>>>,
    /// The drifted nodes that can be replaced. Every set holds them.
    forced: Set,
    /// The trial of all nodes needed domain locks. In a large cluster, later ones start with them to save a round.
    with_domain_locks: bool,
    /// What the trial of all nodes took, which is about the most that any takes; `None` if it did not finish.
    pub longest_trial: Option<Duration>,
    /// What Karpenter's greedy would buy in place of all the candidates.
    pub greedy_cost: Option<Price>,
    pub greedy_bill: Option<Price>,
    tried: AHashSet<Set>,
    work_left: usize,
}

impl<'a, 's> Search<'a, 's> {
    pub fn new(quick: Trial<'a, 's>, unmoved: Repack) -> Self {
        let cluster = quick.cluster;
        Self {
            cluster,
            quick,
            found: BestByMoves::new(unmoved),
            blocked: vec![None; cluster.candidates.len()],
            forced: Vec::new(),
            with_domain_locks: false,
            longest_trial: None,
            greedy_cost: None,
            greedy_bill: None,
            tried: AHashSet::from([Vec::new()]),
            work_left: SEARCH_WORK,
        }
    }

    /// Removes the nodes that need no saving to go: the drifted ones, smallest first, and those with nothing to move.
    pub fn clear_what_must_go(&mut self) -> Result<(), TooLarge> {
        let candidates = &self.cluster.candidates;
        let mut drifted: Set = self.all().filter(|&id| candidates[id].is_drifted()).collect();
        drifted.sort_by_key(|&id| candidates[id].movable.len());
        // Where the limit on moves binds, a node that proves blocked leaves moves for the next one.
        while !self.quick.clock.is_up() {
            let set = self.extended(Vec::new(), &drifted, self.cluster.most_moves);
            if !self.tried.insert(set.clone()) {
                break;
            }
            let result = Trial { diagnoses: true, ..self.quick }.run(self.removal(set))?;
            self.found.enter(self.cluster, result.repack);
            drifted.retain(|id| result.blocked.iter().all(|blocked| blocked.0 != *id));
            result.blocked.into_iter().for_each(|(id, cause)| self.blocked[id] = Some(cause));
        }
        self.forced = self.found.best(self.cluster.most_moves).removal.nodes.clone();
        let idle: Set = self.all().filter(|&id| candidates[id].movable.is_empty()).collect();
        self.try_sets([self.extended(self.forced.clone(), &idle, self.cluster.most_moves)])
    }

    /// Tries every node at once, whatever the limit on moves, which shows which are blocked and what could be saved.
    pub fn try_every_node(&mut self) -> Result<(), TooLarge> {
        if self.quick.clock.is_up() {
            return Ok(());
        }
        let (started, everything) = (self.quick.clock.elapsed(), self.all().collect::<Set>());
        self.tried.insert(everything.clone());
        let result = Trial { diagnoses: true, ..self.quick }.run(self.removal(everything))?;
        let is_finished = result.repack.is_some() || !self.cluster.must_stop();
        self.longest_trial = is_finished.then(|| self.quick.clock.elapsed() - started);
        (self.greedy_cost, self.greedy_bill) = (result.greedy_cost, result.greedy_bill);
        self.with_domain_locks = result.repack.as_ref().is_some_and(|repack| repack.removal.with_domain_locks);
        result.blocked.into_iter().for_each(|(id, cause)| self.blocked[id] = Some(cause));
        self.found.enter(self.cluster, result.repack);
        Ok(())
    }

    /// Tries the best ranked nodes under several limits on moves, then all subsets of a few, then a local search.
    pub fn explore(&mut self) -> Result<(), TooLarge> {
        let all_moves = self.cluster.moves(&self.all().collect::<Set>());
        let most = self.cluster.most_moves.min(all_moves);
        self.try_sets(REBOUGHT_SHARES.map(|rebought| self.best_for_moves(rebought, most)))?;
        let halves = || (1..usize::BITS).map(|halvings| most >> halvings).take_while(|moves| *moves > 0);
        let fewer = [most - most / 8, most - most / 4].into_iter().chain(halves().take(5));
        self.try_within_work(fewer.map(|moves| self.best_for_moves(1.0, moves)).collect())?;

        // A node whose pods only fit on other nodes is blocked when all go at once, but may go with fewer.
        let blocked: Set = self.all().filter(|&id| self.blocked[id].is_some()).collect();
        let best = self.best_set();
        let grown = (1..6).map(|halvings| {
            self.extended(best.clone(), &blocked[..blocked.len() >> halvings], self.cluster.most_moves)
        });
        self.try_within_work(grown.collect())?;

        self.try_within_work(self.every_subset())?;
        if most < all_moves {
            // At a limit most gains are swaps, and single nodes would use up the work for those.
            self.descend(self.cluster.most_moves)?;
        }
        if most < all_moves || !self.cluster.charges.are_none() {
            self.flip_each_node()?;
        }
        self.descend(self.cluster.most_moves)
    }

    /// Tries each node into or out of the best set, in passes until one gains nothing. Whether a node is worth its moves
    /// depends on the idle room that the others leave, so many a gain is far from the edge of the ranking.
    fn flip_each_node(&mut self) -> Result<(), TooLarge> {
        let mut start = None;
        while start.replace(self.best_set()) != Some(self.best_set()) {
            for batch in self.by_promise_of_flip(&self.best_set()).chunks(BATCH) {
                if self.work_left == 0 || self.quick.clock.is_up() {
                    return Ok(());
                }
                let (base, most_moves) = (self.best_set(), self.cluster.most_moves);
                let is_within = |set: &Set| self.cluster.moves(set) <= most_moves;
                let singly = Vec::from_iter(batch.iter().map(|&id| flipped(&base, &[id])).filter(is_within));
                let better = self.try_for_better(singly)?;
                let gains = batch.iter().copied().filter(|&id| better.contains(&flipped(&base, &[id])));
                self.try_sets([flipped(&base, &gains.collect::<Set>())])?;
            }
        }
        Ok(())
    }

    /// The nodes that may join or leave the set, those first that are likeliest to gain by it.
    fn by_promise_of_flip(&self, set: &Set) -> Set {
        let (candidates, eviction) = (&self.cluster.candidates, self.cluster.charges.eviction);
        let is_in = |id: CandidateId| set.binary_search(&id).is_ok();
        let promise = |id: CandidateId| {
            let Candidate { movable, price, .. } = &candidates[id];
            let net = (candidates[id].waste() - eviction * movable.len() as f64) / price.dollars().max(1e-9);
            if is_in(id) { -net } else { net }
        };
        let may_gain = |&id: &CandidateId| is_in(id) || candidates[id].saving_per_move(0.0) > eviction;
        let mut order: Set = self.all().filter(|id| self.forced.binary_search(id).is_err()).filter(may_gain).collect();
        order.sort_by(|&a, &b| promise(b).total_cmp(&promise(a)));
        order
    }

    /// Looks for the best set within each of these numbers of moves.
    pub fn sample(&mut self, moves: &[usize]) -> Result<(), TooLarge> {
        for rebought in &REBOUGHT_SHARES[..2] {
            self.try_sets(moves.iter().map(|&moves| self.best_for_moves(*rebought, moves)).collect::<Vec<_>>())?;
        }
        for &moves in moves {
            self.work_left = TRADE_OFF_WORK.saturating_sub(BATCH * self.work_of(moves));
            self.descend(moves)?;
        }
        Ok(())
    }

    /// Tries the neighbours of the best set within these moves, for as long as there are new ones and work is left.
    fn descend(&mut self, most_moves: usize) -> Result<(), TooLarge> {
        while self.work_left > 0 && !self.quick.clock.is_up() {
            let neighbours = self.neighbours(&self.found.best(most_moves).removal.nodes);
            let is_open = |set: &Set| self.cluster.moves(set) <= most_moves && !self.tried.contains(set);
            let batch: Vec<Set> = neighbours.into_iter().filter(is_open).take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            self.try_sets(batch)?;
        }
        Ok(())
    }

    /// The sets to give the optimizer: the best so far, and the largest that the moves allow. Quick packings cost more
    /// than its own, which makes large sets look worse than they are. Of two of nearly one size, one is enough.
    pub fn to_optimize(&self) -> Vec<Removal> {
        let best = self.found.best(self.cluster.most_moves).removal.clone();
        let free: Set = self.all().filter(|&id| self.blocked[id].is_none()).collect();
        let mut largest = self.extended(self.forced.clone(), &free, usize::MAX);
        let is_limited = self.cluster.moves(&largest) > self.cluster.most_moves;
        if is_limited {
            largest = self.best_for_moves(1.0, self.cluster.most_moves);
        }
        let (cheapest, to_beat) = (&self.found.cheapest, self.found.best(self.cluster.most_moves).score.net);
        let hope = cheapest.score.net.dollars() - MOST_OPTIMIZER_GAIN * cheapest.launched.dollars();
        if !self.cluster.charges.are_none() && hope >= to_beat.dollars() {
            return Vec::from_iter((!best.nodes.is_empty()).then_some(best));
        }
        let are_close = 10 * self.cluster.moves(&best.nodes) >= 9 * self.cluster.moves(&largest);
        let mut to_optimize = match (are_close, is_limited) {
            (true, true) => vec![best],
            (true, false) if best.nodes.iter().all(|id| largest.binary_search(id).is_ok()) => {
                vec![self.removal(largest)]
            }
            _ => vec![self.removal(largest), best],
        };
        to_optimize.retain(|removal| !removal.nodes.is_empty());
        to_optimize
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = CandidateId> + use<> {
        0..self.cluster.candidates.len()
    }

    fn best_set(&self) -> Set {
        self.found.best(self.cluster.most_moves).removal.nodes.clone()
    }

    fn removal(&self, nodes: Set) -> Removal {
        Removal {
            nodes,
            with_domain_locks: self.with_domain_locks && self.cluster.running_pods > MOST_PODS_IN_BATCHES,
            with_optional_pods: false,
        }
    }

    /// The set with each node of `order` added in turn, if the limit on moves allows it.
    fn extended(&self, mut set: Set, order: &[CandidateId], most_moves: usize) -> Set {
        let (mut left, present) = (most_moves.saturating_sub(self.cluster.moves(&set)), set.len());
        for &id in order {
            let moves = self.cluster.candidates[id].movable.len();
            if moves <= left && set[..present].binary_search(&id).is_err() {
                left -= moves;
                set.push(id);
            }
        }
        set.sort_unstable();
        set
    }

    /// The nodes that promise the most saving for each move, within the limit on moves.
    fn best_for_moves(&self, rebought: f64, most_moves: usize) -> Set {
        let gain = |id: CandidateId| self.cluster.candidates[id].saving_per_move(rebought);
        let mut order: Set =
            self.all().filter(|&id| self.blocked[id].is_none() && gain(id) > self.cluster.charges.eviction).collect();
        order.sort_by(|&a, &b| gain(b).total_cmp(&gain(a)));
        self.extended(self.forced.clone(), &order, most_moves)
    }

    fn every_subset(&self) -> Vec<Set> {
        let optional: Set = self.all().filter(|id| self.forced.binary_search(id).is_err()).collect();
        if optional.len() > MOST_ENUMERATED {
            return Vec::new();
        }
        let subset = |bits: usize| {
            let chosen = optional.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1).map(|(_, &id)| id);
            self.extended(self.forced.clone(), &chosen.collect::<Set>(), usize::MAX)
        };
        self.by_waste((0..1 << optional.len()).map(subset).collect())
    }

    /// The sets with one node less, one more, or one for another.
    fn neighbours(&self, set: &Set) -> Vec<Set> {
        let leaving: Set = set.iter().rev().copied().filter(|id| self.forced.binary_search(id).is_err()).collect();
        let mut joining: Set = self.all().filter(|id| set.binary_search(id).is_err()).collect();
        joining.sort_by_key(|&id| self.blocked[id].is_some());
        let edge =
            |ids: &Set| ids.iter().copied().take(NEIGHBOURS_EACH_WAY).map(Some).chain([None]).collect::<Vec<_>>();
        let mut sets = Vec::new();
        for out in edge(&leaving) {
            let rest: Set = set.iter().copied().filter(|&id| Some(id) != out).collect();
            sets.extend(edge(&joining).iter().map(|id| self.extended(rest.clone(), id.as_slice(), usize::MAX)));
        }
        self.by_waste(sets)
    }

    /// The sets that are within the limit on moves, those whose nodes waste the most first.
    fn by_waste(&self, mut sets: Vec<Set>) -> Vec<Set> {
        sets.retain(|set| self.cluster.moves(set) <= self.cluster.most_moves);
        let waste =
            |&id: &CandidateId| if self.blocked[id].is_some() { 0.0 } else { self.cluster.candidates[id].waste() };
        sets.sort_by_cached_key(|set| Price::from_dollars(-set.iter().map(waste).sum::<f64>()));
        sets
    }

    fn work_of(&self, moves: usize) -> usize {
        self.cluster.targets
            + self.cluster.running_pods
            + (moves + self.cluster.snapshot.pending.len()) * WORK_OF_A_MOVE
    }

    fn try_within_work(&mut self, sets: Vec<Set>) -> Result<(), TooLarge> {
        for batch in sets.chunks(BATCH) {
            if self.work_left > 0 {
                self.try_sets(batch.to_vec())?;
            }
        }
        Ok(())
    }

    fn try_sets(&mut self, sets: impl IntoIterator<Item = Set>) -> Result<(), TooLarge> {
        self.try_for_better(sets).map(drop)
    }

    /// Gives those of the sets that beat what was the best before them.
    fn try_for_better(&mut self, sets: impl IntoIterator<Item = Set>) -> Result<Vec<Set>, TooLarge> {
        let (to_beat, mut better) = (self.found.best(self.cluster.most_moves).score, Vec::new());
        let sets: Vec<Set> = sets.into_iter().filter(|set| self.tried.insert(set.clone())).collect();
        for batch in sets.chunks(if self.cluster.running_pods > MOST_PODS_IN_BATCHES { 1 } else { BATCH }) {
            if self.quick.clock.is_up() {
                break;
            }
            let result: Vec<_> = batch.par_iter().map(|set| self.quick.run(self.removal(set.clone()))).collect();
            for (set, result) in batch.iter().zip(result) {
                let repack = result?.repack;
                better.extend(repack.iter().filter(|repack| repack.score < to_beat).map(|_| set.clone()));
                self.found.enter(self.cluster, repack);
                self.work_left = self.work_left.saturating_sub(self.work_of(self.cluster.moves(set)));
            }
        }
        Ok(better)
    }
}

/// The set without those of the nodes that it has, and with the others.
fn flipped(set: &Set, nodes: &[CandidateId]) -> Set {
    let [set, nodes] = [set, nodes].map(|ids| BTreeSet::from_iter(ids.iter().copied()));
    set.symmetric_difference(&nodes).copied().collect()
}
