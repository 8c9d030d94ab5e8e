//! Passes one after another, with each claim launched as its cheapest offering in between.

use ahash::AHashSet;
use podpack_encoder::{ClassId, Mask, Problem, Table, Target};
use podpack_model::MinValuesPolicy;
use smallvec::SmallVec;

use crate::budget::{ClaimWithPod, LaunchBudget};
use crate::cluster::{Cluster, HostId};
use crate::hosts::Claim;
use crate::pass::{Binding, Decision, Pass};
use crate::queue::{Queue, Run};
use crate::shapes::{ShapeId, ShapeTable};

/// A claim lists at most this many types.
const MOST_TYPES: usize = 600;

/// A claim that has become a node.
pub struct Launch {
    pub(crate) claim: Claim,
    pub(crate) shape: ShapeId,
    pub(crate) row: usize,
    instance_type: usize,
    /// The offerings of the problem that it could be, which differ in their open labels. It is the first.
    pub targets: SmallVec<[Target; 1]>,
    /// The class of each pod that later passes added.
    later_pods: Vec<ClassId>,
}

/// The result of all passes. Hosts are the snapshot's nodes followed by the launches.
pub struct Passes<'p> {
    pub(crate) table: ShapeTable<'p>,
    /// The snapshot's pending pods, in the order of the queue.
    pub pods: Vec<u32>,
    pub launches: Vec<Launch>,
    pub bindings: Vec<Binding>,
    /// What each claim held when it was launched.
    loads: Table,
    nothing: Vec<i64>,
}

impl<'p> Passes<'p> {
    /// Runs at most `rounds` passes. It takes no deadline, since its result is the plan that a stopped solve returns.
    pub fn run(problem: &'p Problem, rounds: Option<u32>) -> Self {
        let (Queue { pods, mut runs }, width) = (Queue::new(problem), problem.dimensions.count());
        let mut table = ShapeTable::new(problem);
        let (mut cluster, mut budget) = (Cluster::new(&mut table), LaunchBudget::new(&table));
        let (loads, nothing) = (Table::zeroed(0, width), vec![0; width]);
        let mut passes = Self { table, pods, launches: Vec::new(), bindings: Vec::new(), loads, nothing };
        let rounds = if passes.table.has_usable_pool() { rounds.unwrap_or(u32::MAX) } else { 0 };
        for round in 1..=rounds {
            let decision = Pass::new(&mut passes.table, &cluster, &budget, &runs, round == 1).run(runs);
            let (launched, bound) = (passes.launches.len(), passes.bindings.len());
            for node in 0..cluster.shapes.len() {
                cluster.loads.row_mut(node).copy_from_slice(decision.loads.row(node));
            }
            runs = passes.launch(decision, cluster.shapes.len());
            if runs.is_empty() || passes.bindings.len() == bound || round == rounds {
                break;
            }
            for (at, launch) in passes.launches.iter().enumerate().skip(launched) {
                let Launch { claim: Claim { template, .. }, shape, row, instance_type, ref targets, .. } = *launch;
                let reserved = passes.table.templates[template].reserved.iter().find(|entry| entry.0 == row);
                budget.launch(&passes.table, template, instance_type, reserved.map(|entry| entry.1));
                cluster.launch(&mut passes.table, shape, passes.loads.row(at), row, targets.first().copied());
            }
            passes.bindings[bound..].iter().for_each(|binding| cluster.bind(binding.class, binding.host));
        }
        passes
    }

    /// The other types of a launch's claim, cheapest first, less those that would not take the pods of later passes.
    pub(crate) fn alternatives(&self, at: usize, substitutes: impl FnOnce(Target) -> Mask) -> Vec<usize> {
        let (Launch { claim, shape, instance_type, targets, later_pods, .. }, problem) =
            (&self.launches[at], self.table.problem);
        let mut load = self.loads.row(at).to_vec();
        for &class in later_pods {
            load.iter_mut().zip(problem.requests_of(class)).for_each(|(load, amount)| *load += amount);
        }
        let mut types = self.listed_types(claim, *shape, &load);
        types.retain(|other| other != instance_type);
        if let Some(&offering) = targets.first().filter(|_| !later_pods.is_empty()) {
            let mut suiting = substitutes(offering);
            later_pods.iter().for_each(|&class| suiting.and(&problem.classes[class as usize].allowed));
            let suiting: AHashSet<u32> =
                suiting.ones().map(|peer| problem.offerings.list[peer].instance_type).collect();
            types.retain(|&other| suiting.contains(&(other as u32)));
        }
        types
    }

    fn listed_types(&self, claim: &Claim, shape: ShapeId, load: &[i64]) -> Vec<usize> {
        let mut unlisted = self.table.types(shape).clone();
        let is_new = |&instance_type: &usize| {
            unlisted.has(instance_type) && {
                unlisted.remove(instance_type);
                true
            }
        };
        self.rows(claim, shape, load).map(|(_, instance_type)| instance_type).filter(is_new).take(MOST_TYPES).collect()
    }

    /// What a claim can launch as, cheapest first, each with its type. One that holds reservations keeps to them.
    fn rows<'a>(&'a self, claim: &'a Claim, shape: ShapeId, load: &'a [i64]) -> impl Iterator<Item = (usize, usize)> {
        let with_pod = ClaimWithPod { template: claim.template, shape, load, need: &self.nothing };
        let (reserved, held) = (&self.table.templates[claim.template].reserved, &claim.allotment.held);
        let is_held =
            |row| reserved.binary_search_by_key(&row, |it| it.0).is_ok_and(|at| held.contains(&reserved[at].1));
        let mut rows = self.table.rows(shape, load).filter(move |&(row, _)| held.is_empty() || is_held(row));
        // A type's offerings are mostly adjacent, and whether it fits is the same for all of them.
        let mut last = None;
        std::iter::from_fn(move || {
            rows.find(|row| last.replace(row.1) != Some(row.1) && with_pod.fits(&self.table, row.1))
        })
    }

    /// Karpenter cuts the list of types to `MOST_TYPES`, and drops the claim if that breaks its `minValues`.
    fn survives_truncation(&self, claim: &Claim, shape: ShapeId, load: &[i64]) -> bool {
        let min_values = &claim.allotment.min_values;
        if min_values.is_empty() || self.table.problem.settings.min_values == MinValuesPolicy::BestEffort {
            return true;
        }
        let types = self.listed_types(claim, shape, load);
        let reached =
            |minimum, needed| self.table.distinct_values(claim.template, minimum, types.iter().copied(), needed);
        types.len() < MOST_TYPES || min_values.iter().enumerate().all(|(at, &needed)| reached(at, needed) == needed)
    }

    /// Launches the claims of a pass that started with so many nodes, and returns the pods that are left.
    fn launch(&mut self, decision: Decision, nodes: usize) -> Vec<Run> {
        let Decision { shapes, loads, claims, mut bindings, mut left } = decision;
        let (problem, existing) = (self.table.problem, self.table.problem.snapshot.nodes.len());
        let mut renumbered = Vec::with_capacity(claims.len());
        for (host, claim) in (nodes..).zip(claims) {
            let (shape, load) = (shapes[host], loads.row(host));
            let cheapest = self.rows(&claim, shape, load).next();
            let cheapest = cheapest.filter(|_| self.survives_truncation(&claim, shape, load));
            renumbered.push(cheapest.map(|_| existing + self.launches.len()));
            if let Some((row, instance_type)) = cheapest {
                let targets = self.table.launchable(shape, row);
                self.launches.push(Launch { claim, shape, row, instance_type, targets, later_pods: Vec::new() });
                self.loads.push(load);
            }
        }
        bindings.retain_mut(|Binding { place, class, host }| {
            let Some(claim) = (*host as usize).checked_sub(nodes) else {
                if let Some(launch) = (*host as usize).checked_sub(existing) {
                    self.launches[launch].later_pods.push(*class);
                }
                return true;
            };
            let Some(node) = renumbered[claim] else {
                left.push(Run { class: *class, places: *place as usize..*place as usize + 1 });
                return false;
            };
            *host = node as HostId;
            let (targets, allowed) =
                (&mut self.launches[node - existing].targets, &problem.classes[*class as usize].allowed);
            if targets.len() > 1 && targets.iter().any(|&target| allowed.has(target)) {
                targets.retain(|target| allowed.has(*target));
            }
            true
        });
        if self.bindings.is_empty() {
            self.bindings = bindings
        } else {
            self.bindings.append(&mut bindings)
        }
        left.sort_by_key(|run| run.places.start);
        left
    }
}
