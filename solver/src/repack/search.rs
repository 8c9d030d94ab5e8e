//! Chooses which sets of nodes to try.

use std::time::Duration;

use ahash::AHashSet;
use podpack_encoder::TooLarge;
use podpack_model::Price;
use rayon::prelude::*;

use super::cluster::{CandidateId, Cluster, Removal};
use super::frontier::Frontier;
use super::stays::Cause;
use super::trial::{Repack, Trial};

/// The work of all quick trials together, in units of about one offering or one bound pod to encode.
const WORK: usize = 600_000;
/// The work spent on improving one of the trade-offs.
const WORK_OF_A_SAMPLE: usize = WORK / 8;
/// What a pod to pack adds to the work of a trial.
const WORK_OF_A_MOVE: usize = 20;
/// The trials that run side by side. It is fixed so that the plan does not depend on the number of threads.
const BATCH: usize = 4;
/// Past this many pods, trials run one at a time, which bounds the memory and the overrun of a deadline.
const MOST_PODS_IN_BATCHES: usize = 20_000;
/// The most nodes whose every subset may be tried.
const MOST_ENUMERATED: usize = 8;
/// How many nodes at either edge of a set are tried in and out of it.
const EDGE: usize = 16;
/// Guesses at the share of the moved pods' value that idle room does not absorb; see `Candidate::gain`.
const BOUGHT: [f64; 3] = [1.0, 0.7, 0.0];

type Set = Vec<CandidateId>;

pub(super) struct Search<'a, 's> {
    cluster: &'a Cluster<'s>,
    pub quick: Trial<'a, 's>,
    pub frontier: Frontier,
    /// For each candidate, what stopped it when all were tried together.
    pub held: Vec<Option<Cause<'s>>>,
    /// The drifted nodes that can be replaced. Every set holds them.
    forced: Set,
    /// The trial of all nodes needed tethers, so later ones start with them.
    tethered: bool,
    /// What the trial of all nodes took, which is about the most that any takes.
    pub longest_trial: Option<Duration>,
    /// What Karpenter's greedy would buy in place of all the candidates.
    pub greedy_cost: Option<Price>,
    tried: AHashSet<Set>,
    pods: usize,
    work_left: usize,
}

impl<'a, 's> Search<'a, 's> {
    pub fn new(quick: Trial<'a, 's>, unmoved: Repack) -> Self {
        let cluster = quick.cluster;
        Self {
            cluster,
            quick,
            frontier: Frontier::new(unmoved),
            held: vec![None; cluster.candidates.len()],
            forced: Vec::new(),
            tethered: false,
            longest_trial: None,
            greedy_cost: None,
            tried: AHashSet::from([Vec::new()]),
            pods: cluster.snapshot.nodes.iter().map(|node| node.pods.len()).sum(),
            work_left: WORK,
        }
    }

    /// Removes the nodes that need no saving to go: the drifted ones, smallest first, and those with nothing to move.
    pub fn clear_what_must_go(&mut self) -> Result<(), TooLarge> {
        let candidates = &self.cluster.candidates;
        let mut drifted: Set = self.all().filter(|&id| candidates[id].is_drifted()).collect();
        drifted.sort_by_key(|&id| candidates[id].movers.len());
        // One that cannot go frees its moves for the next.
        while !self.quick.clock.is_up() {
            let set = self.filled(Vec::new(), &drifted, self.cluster.most_moves);
            if !self.tried.insert(set.clone()) {
                break;
            }
            let findings = Trial { diagnoses: true, ..self.quick }.run(self.removal(set))?;
            self.frontier.enter(self.cluster, findings.repack);
            drifted.retain(|id| findings.held.iter().all(|held| held.0 != *id));
            findings.held.into_iter().for_each(|(id, cause)| self.held[id] = Some(cause));
        }
        self.forced = self.frontier.best(self.cluster.most_moves).removal.nodes.clone();
        let idle: Set = self.all().filter(|&id| candidates[id].movers.is_empty()).collect();
        self.try_sets([self.filled(self.forced.clone(), &idle, self.cluster.most_moves)])
    }

    /// Tries every node at once, whatever the limit on moves, which shows what is in the way and what could be saved.
    pub fn survey(&mut self) -> Result<(), TooLarge> {
        if self.quick.clock.is_up() {
            return Ok(());
        }
        let (started, everything) = (self.quick.clock.elapsed(), self.all().collect::<Set>());
        self.tried.insert(everything.clone());
        let findings = Trial { diagnoses: true, ..self.quick }.run(self.removal(everything))?;
        self.longest_trial = Some(self.quick.clock.elapsed() - started);
        self.greedy_cost = findings.greedy_cost;
        self.tethered = findings.repack.as_ref().is_some_and(|repack| repack.removal.tethered);
        findings.held.into_iter().for_each(|(id, cause)| self.held[id] = Some(cause));
        self.frontier.enter(self.cluster, findings.repack);
        Ok(())
    }

    pub fn explore(&mut self) -> Result<(), TooLarge> {
        let most = self.cluster.most_moves.min(self.cluster.moves(&self.all().collect::<Set>()));
        self.try_sets(BOUGHT.map(|bought| self.most_gainful(bought, most)))?;
        let halves = || (1..usize::BITS).map(|halvings| most >> halvings).take_while(|moves| *moves > 0);
        let fewer = [most - most / 8, most - most / 4].into_iter().chain(halves().take(5));
        self.try_within_work(fewer.map(|moves| self.most_gainful(1.0, moves)).collect())?;

        // A node whose pods only fit on other nodes is held when all go at once, but may go with fewer.
        let held: Set = self.all().filter(|&id| self.held[id].is_some()).collect();
        let best = self.best_set();
        let grown =
            (1..6).map(|halvings| self.filled(best.clone(), &held[..held.len() >> halvings], self.cluster.most_moves));
        self.try_within_work(grown.collect())?;

        self.try_within_work(self.every_subset())?;
        self.descend(self.cluster.most_moves)
    }

    /// Finds out what each of these numbers of moves buys.
    pub fn sample(&mut self, moves: &[usize]) -> Result<(), TooLarge> {
        for bought in &BOUGHT[..2] {
            self.try_sets(moves.iter().map(|&moves| self.most_gainful(*bought, moves)).collect::<Vec<_>>())?;
        }
        for &moves in moves {
            self.work_left = WORK_OF_A_SAMPLE.saturating_sub(BATCH * self.work_of(moves));
            self.descend(moves)?;
        }
        Ok(())
    }

    /// Tries the neighbours of the best set within these moves, for as long as there are new ones and work is left.
    fn descend(&mut self, most_moves: usize) -> Result<(), TooLarge> {
        while self.work_left > 0 && !self.quick.clock.is_up() {
            let neighbours = self.neighbours(&self.frontier.best(most_moves).removal.nodes);
            let is_open = |set: &Set| self.cluster.moves(set) <= most_moves && !self.tried.contains(set);
            let batch: Vec<Set> = neighbours.into_iter().filter(is_open).take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            self.try_sets(batch)?;
        }
        Ok(())
    }

    /// The sets worth the optimizer's time. Quick packings are dearer than its own, and so favour small sets: the
    /// largest set that the moves allow gets its chance beside the best so far. Of two that are nearly the same size,
    /// one is enough.
    pub fn finalists(&self) -> Vec<Removal> {
        let best = self.frontier.best(self.cluster.most_moves).removal.clone();
        let free: Set = self.all().filter(|&id| self.held[id].is_none()).collect();
        let mut largest = self.filled(self.forced.clone(), &free, usize::MAX);
        let is_limited = self.cluster.moves(&largest) > self.cluster.most_moves;
        if is_limited {
            largest = self.most_gainful(1.0, self.cluster.most_moves);
        }
        let are_close = 10 * self.cluster.moves(&best.nodes) >= 9 * self.cluster.moves(&largest);
        let mut finalists = match (are_close, is_limited) {
            (true, true) => vec![best],
            (true, false) if best.nodes.iter().all(|id| largest.binary_search(id).is_ok()) => {
                vec![self.removal(largest)]
            }
            _ => vec![self.removal(largest), best],
        };
        finalists.retain(|removal| !removal.nodes.is_empty());
        finalists
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = CandidateId> + use<> {
        0..self.cluster.candidates.len()
    }

    fn best_set(&self) -> Set {
        self.frontier.best(self.cluster.most_moves).removal.nodes.clone()
    }

    fn removal(&self, nodes: Set) -> Removal {
        Removal { nodes, tethered: self.tethered && self.pods > MOST_PODS_IN_BATCHES, with_leftovers: false }
    }

    /// Adds, in turn, each node that the moves allow.
    fn filled(&self, mut set: Set, order: &[CandidateId], most_moves: usize) -> Set {
        let (mut left, present) = (most_moves.saturating_sub(self.cluster.moves(&set)), set.len());
        for &id in order {
            let moves = self.cluster.candidates[id].movers.len();
            if moves <= left && set[..present].binary_search(&id).is_err() {
                left -= moves;
                set.push(id);
            }
        }
        set.sort_unstable();
        set
    }

    fn most_gainful(&self, bought: f64, most_moves: usize) -> Set {
        let gain = |id: CandidateId| self.cluster.candidates[id].gain(bought);
        let mut order: Set = self.all().filter(|&id| self.held[id].is_none() && gain(id) > 0.0).collect();
        order.sort_by(|&a, &b| gain(b).total_cmp(&gain(a)));
        self.filled(self.forced.clone(), &order, most_moves)
    }

    fn every_subset(&self) -> Vec<Set> {
        let optional: Set = self.all().filter(|id| self.forced.binary_search(id).is_err()).collect();
        if optional.len() > MOST_ENUMERATED {
            return Vec::new();
        }
        let subset = |bits: usize| {
            let chosen = optional.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1).map(|(_, &id)| id);
            self.filled(self.forced.clone(), &chosen.collect::<Set>(), usize::MAX)
        };
        self.by_waste((0..1 << optional.len()).map(subset).collect())
    }

    /// The sets with one node less, one more, or one for another.
    fn neighbours(&self, set: &Set) -> Vec<Set> {
        let leaving: Set = set.iter().rev().copied().filter(|id| self.forced.binary_search(id).is_err()).collect();
        let mut joining: Set = self.all().filter(|id| set.binary_search(id).is_err()).collect();
        joining.sort_by_key(|&id| self.held[id].is_some());
        let edge = |ids: &Set| ids.iter().copied().take(EDGE).map(Some).chain([None]).collect::<Vec<_>>();
        let mut sets = Vec::new();
        for out in edge(&leaving) {
            let rest: Set = set.iter().copied().filter(|&id| Some(id) != out).collect();
            sets.extend(edge(&joining).iter().map(|id| self.filled(rest.clone(), id.as_slice(), usize::MAX)));
        }
        self.by_waste(sets)
    }

    /// Those that the moves allow, the most promising first.
    fn by_waste(&self, mut sets: Vec<Set>) -> Vec<Set> {
        sets.retain(|set| self.cluster.moves(set) <= self.cluster.most_moves);
        let waste = |&id: &CandidateId| if self.held[id].is_some() { 0.0 } else { self.cluster.candidates[id].waste() };
        sets.sort_by_cached_key(|set| Price::from_dollars(-set.iter().map(waste).sum::<f64>()));
        sets
    }

    fn work_of(&self, moves: usize) -> usize {
        self.cluster.targets + self.pods + (moves + self.cluster.snapshot.pending.len()) * WORK_OF_A_MOVE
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
        let sets: Vec<Set> = sets.into_iter().filter(|set| self.tried.insert(set.clone())).collect();
        for batch in sets.chunks(if self.pods > MOST_PODS_IN_BATCHES { 1 } else { BATCH }) {
            if self.quick.clock.is_up() {
                break;
            }
            let findings: Vec<_> = batch.par_iter().map(|set| self.quick.run(self.removal(set.clone()))).collect();
            for (set, findings) in batch.iter().zip(findings) {
                self.frontier.enter(self.cluster, findings?.repack);
                self.work_left = self.work_left.saturating_sub(self.work_of(self.cluster.moves(set)));
            }
        }
        Ok(())
    }
}
