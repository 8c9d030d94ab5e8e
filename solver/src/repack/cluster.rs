//! The running cluster, and the problem to solve when some of its nodes are removed.

use podpack_encoder::{CatalogCache, Edit, Problem, Restriction, TooLarge};
use podpack_model::{Deadline, Node, NodeStage, Pod, Price, Snapshot, keys};
use smallvec::SmallVec;

use super::candidates::{Candidate, must_move};
use super::{domain_locks, pod_costs};
use crate::draft::Step;
use crate::ledger::Ledger;
use crate::options::{Charges, Options};
use crate::solve::UnitPrices;
use crate::tuning::repack::MOST_PODS_PAST_DEADLINE;

/// An index into [`Cluster::candidates`].
pub(super) type CandidateId = usize;

pub(super) struct Cluster<'s> {
    pub snapshot: &'s Snapshot,
    /// In the order of draining: empty and drifted nodes, then by falling waste for their disruption cost.
    pub candidates: Vec<Candidate<'s>>,
    pub most_moves: usize,
    pub charges: Charges,
    /// For each pending pod, whether it has a place when nothing moves. Every repack is then required to place it.
    pub is_required: Vec<bool>,
    /// The most preferences that those pods may give up.
    pub pending_given_up: usize,
    /// What their new nodes cost when nothing moves.
    pub pending_cost: Price,
    /// How many offerings and nodes there are, which sets the work of one trial.
    pub targets: usize,
    pub running_pods: usize,
    /// With commitments, the whole bill before the repack, and their unit prices once every node may go.
    pub whole_bill: Option<Price>,
    pub unit_prices: Option<UnitPrices>,
    /// That of the whole repack. A trial's own clock may run out sooner.
    deadline: Deadline,
    /// Keeps consolidated pods off the nodes that are starting or within their `consolidateAfter`.
    off_unsettled_nodes: Option<Restriction>,
    /// Keeps the pods of other nodes off spot, where the share of spot is held.
    off_spot: Option<Restriction>,
    /// The snapshot as it is, of which each trial's problem is an edit.
    unmoved: Problem,
}

/// The nodes that one trial tries to remove, and on what terms.
#[derive(Clone, Default)]
pub(super) struct Removal {
    /// Rising.
    pub nodes: Vec<CandidateId>,
    /// Pods that have a domain lock keep to it.
    pub with_domain_locks: bool,
    /// The pending pods that have no place when nothing moves take part too.
    pub with_optional_pods: bool,
}

/// Where a pod of a [`Vacated`] problem comes from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// `position` is among the candidate's movable pods.
    Running { candidate: CandidateId, position: usize },
    /// A pending pod of the snapshot, by index, that must be placed.
    Required(usize),
    /// One that need not be.
    Optional(usize),
}

/// Indices into a class's preferences.
pub(super) type GivenUp = SmallVec<[u32; 2]>;

/// One placement, of a running or a pending pod.
#[derive(Clone)]
pub(super) struct Move {
    pub origin: Origin,
    pub step: Step,
    pub given_up: GivenUp,
}

/// The problem with some nodes cordoned and no longer counted against pool limits, and their pods pending.
///
/// The nodes keep their indices and daemons, since Kubernetes counts their domains until they are gone.
pub(super) struct Vacated {
    pub problem: Problem,
    /// For each pending pod; rising.
    pub origins: Vec<Origin>,
}

impl<'s> Cluster<'s> {
    pub fn new(
        snapshot: &'s Snapshot,
        options: &Options,
        cache: &CatalogCache,
        candidates: Vec<Candidate<'s>>,
        most_moves: usize,
        whole_bill: Option<Price>,
    ) -> Result<Self, TooLarge> {
        let is_required = vec![false; snapshot.pending.len()];
        let mut cluster = Self {
            snapshot,
            candidates,
            most_moves,
            charges: options.charges,
            is_required,
            pending_given_up: usize::MAX,
            pending_cost: Price(0),
            targets: 0,
            running_pods: snapshot.nodes.iter().map(|node| node.pods.len()).sum(),
            deadline: options.deadline.clone(),
            whole_bill,
            unit_prices: None,
            off_unsettled_nodes: None,
            off_spot: options.settings.keep_spot_share.then(|| off_spot(snapshot)),
            unmoved: Problem::encode(snapshot, &options.settings, cache)?,
        };

        if cluster.must_stop() {
            return Ok(cluster);
        }
        let everything = Removal { nodes: (0..cluster.candidates.len()).collect(), ..Removal::default() };
        let Vacated { problem, origins } = cluster.vacate(&everything)?;
        cluster.targets = problem.targets();
        let of_class = pod_costs::estimate(&problem, || cluster.must_stop());
        for (&origin, &class) in origins.iter().zip(&problem.census.pending) {
            if let Origin::Running { candidate, .. } = origin {
                cluster.candidates[candidate].pod_cost += of_class[class as usize];
            }
        }
        domain_locks::attach(&problem, &mut cluster.candidates);
        // Nodes are drained in this order.
        let worth = |candidate: &Candidate| candidate.waste() / candidate.disruption_cost().max(1e-9);
        cluster.candidates.sort_by(|a, b| b.goes_anyway().cmp(&a.goes_anyway()).then(worth(b).total_cmp(&worth(a))));
        cluster.off_unsettled_nodes = off_unsettled_nodes(snapshot);
        Ok(cluster)
    }

    /// Has the search pass over the nodes whose removal saves little, both now and at these prices.
    pub fn weigh_commitments(&mut self, unit_prices: Option<UnitPrices>) {
        if self.whole_bill.is_none() {
            return;
        }
        let ledger = Ledger::of_nodes(self.snapshot);
        let (covered, mut lost) = (ledger.covered(&ledger.running), vec![None; ledger.usages.len()]);
        for candidate in &mut self.candidates {
            let target = candidate.index;
            let now = *lost[ledger.id(target)].get_or_insert_with(|| {
                let mut without = ledger.running.clone();
                ledger.change(&mut without, target, -1.0);
                covered - ledger.covered(&without)
            });
            let later = unit_prices.as_ref().map(|prices| prices.relief(ledger.usage(target)).dollars());
            candidate.covered = later.map_or(now, |later| later.min(now));
        }
        self.unit_prices = unit_prices;
    }

    /// Whether to drop the work in hand. What was found before it is still valid.
    pub fn must_stop(&self) -> bool {
        self.running_pods > MOST_PODS_PAST_DEADLINE && self.deadline.has_passed()
    }

    /// Requires every repack to place the pending pods that these moves do, and to keep as many of their preferences.
    pub fn require_as_much_as(&mut self, unmoved: &[Move], cost: Price) {
        self.pending_cost = cost;
        for placed in unmoved {
            if let Origin::Optional(index) = placed.origin {
                self.is_required[index] = true;
            }
        }
        self.pending_given_up = unmoved.iter().map(|placed| placed.given_up.len()).sum();
    }

    pub fn pod(&self, origin: Origin) -> &'s Pod {
        match origin {
            Origin::Running { candidate, position } => self.candidates[candidate].movable[position].pod,
            Origin::Required(index) | Origin::Optional(index) => &self.snapshot.pending[index],
        }
    }

    pub fn nodes(&self, ids: &[CandidateId]) -> impl Iterator<Item = &'s Node> {
        ids.iter().map(|&id| self.candidates[id].node)
    }

    pub fn moves(&self, nodes: &[CandidateId]) -> usize {
        nodes.iter().map(|&id| self.candidates[id].movable.len()).sum()
    }

    pub fn has_domain_locks(&self, nodes: &[CandidateId]) -> bool {
        nodes.iter().flat_map(|&id| &self.candidates[id].movable).any(|movable_pod| movable_pod.domain_lock.is_some())
    }

    pub fn vacate(&self, removal: &Removal) -> Result<Vacated, TooLarge> {
        self.edited(removal, |edit, node| edit.vacate_node(node, must_move).start)
    }

    /// Every pod that may move is pending, and its node still takes pods.
    pub fn with_every_pod_unbound(&self) -> Result<Vacated, TooLarge> {
        let everything = Removal { nodes: (0..self.candidates.len()).collect(), ..Removal::default() };
        self.edited(&everything, |edit, node| edit.unbind_pods(node, must_move).start)
    }

    /// `empty` makes the pods of a node pending, and returns the index of the first.
    fn edited(&self, removal: &Removal, empty: impl Fn(&mut Edit, usize) -> usize) -> Result<Vacated, TooLarge> {
        let (mut edit, mut origins) = (self.unmoved.edit(), Vec::new());
        edit.retain_pending(|_, _| false);
        for &id in &removal.nodes {
            let candidate = &self.candidates[id];
            let first = empty(&mut edit, candidate.index);
            for (at, movable_pod) in candidate.movable.iter().enumerate() {
                let off_unsettled_nodes = self.off_unsettled_nodes.iter().filter(|_| !candidate.is_drifted());
                let domain_lock = movable_pod.domain_lock.iter().filter(|_| removal.with_domain_locks);
                off_unsettled_nodes
                    .chain(self.off_spot.iter().filter(|_| !candidate.node.spot))
                    .chain(domain_lock)
                    .for_each(|restriction| edit.restrict_pod(first + at, restriction));
                origins.push(Origin::Running { candidate: id, position: at });
            }
        }
        let pending =
            |required: bool| (0..self.is_required.len()).filter(move |&index| self.is_required[index] == required);
        let optional = pending(false).filter(|_| removal.with_optional_pods).map(Origin::Optional);
        for origin in pending(true).map(Origin::Required).chain(optional) {
            edit.add_pending(self.pod(origin).clone());
            origins.push(origin);
        }
        Ok(Vacated { problem: edit.finish()?, origins })
    }
}

fn off_unsettled_nodes(snapshot: &Snapshot) -> Option<Restriction> {
    let unsettled = snapshot.nodes.iter().filter(|node| node.settling || node.stage != NodeStage::Initialized);
    let mut names = unsettled.map(|node| node.name.clone()).peekable();
    names.peek().is_some().then(|| Restriction::off_nodes(names))
}

fn off_spot(snapshot: &Snapshot) -> Restriction {
    let unlabelled = snapshot.nodes.iter().filter(|node| node.spot && node.labels.get(keys::CAPACITY_TYPE).is_none());
    Restriction::off_spot(unlabelled.map(|node| node.name.clone()).collect())
}

/// The index, among rising `origins`, of a candidate's first pod. Its others follow.
pub(super) fn first_pod_of(origins: &[Origin], candidate: CandidateId) -> usize {
    origins.partition_point(|&origin| origin < Origin::Running { candidate, position: 0 })
}
