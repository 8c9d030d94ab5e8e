//! How many pods each set of a custom resource lacks, given what its operator has made already.

use std::sync::Arc;

use ahash::{HashMap, HashSet};
use podpack_model::{Labels, Owner, Text, WarningCode};

use super::rollout::Rollout;
use super::what_if;
use crate::custom::{Expanded, Expansion, Maker, Maximum, PodSet};
use crate::kubernetes::index::PodIndex;
use crate::kubernetes::kinds::Objects;
use crate::kubernetes::pods::PodRecord;
use crate::kubernetes::workloads::Workload;
use crate::options::{ReadOptions, Replicas};
use crate::warnings::Warnings;

const LONGEST_CHAIN: usize = 8;
/// The owners of pods that may scale, each with a part of the names of the kinds that hold their bounds.
const AUTOSCALED: [(&str, &str); 5] = [
    ("RayCluster", "Ray"),
    ("Revision", "Service"),
    ("Rollout", "Rollout"),
    ("ScaledJob", "ScaledJob"),
    ("SparkApplication", "SparkApplication"),
];

/// Pods that are counted without the custom resources: a live pod, or the missing replicas of a workload or set.
pub struct Counted {
    pub namespace: Text,
    pub labels: Arc<Labels>,
    pub owner: Option<Arc<Owner>>,
    pub pods: usize,
    /// For a Job, how many pods it wants now.
    pub of_job: Option<usize>,
    /// For a live pod, its index.
    pub record: Option<usize>,
}

pub struct Lack {
    pub workload: Workload,
    pub wanted: usize,
    pub lacking: usize,
    /// The live pods that its selector finds.
    pub records: Vec<usize>,
}

impl Counted {
    pub fn of_pod(pod: &PodRecord, record: usize) -> Self {
        let (namespace, labels, owner) = (pod.namespace().clone(), pod.labels.clone(), pod.owner.clone());
        Self { namespace, labels, owner, pods: 1, of_job: None, record: Some(record) }
    }

    pub fn of_workload(workload: &Workload, wanted: usize, lacking: usize) -> Self {
        Self {
            namespace: workload.namespace.clone(),
            labels: workload.labels.clone(),
            owner: Some(workload.this.clone()),
            pods: lacking,
            of_job: workload.is("Job").then_some(wanted),
            record: None,
        }
    }
}

/// What decides how many pods a set should have.
pub struct Sets<'a> {
    pub objects: &'a Objects,
    pub options: &'a ReadOptions,
    pub rollout: &'a mut Rollout,
    pub warnings: &'a mut Warnings,
    pub is_any_at_bound: bool,
    /// The live pods that a bound or a change leaves over.
    pub surplus: &'a mut HashSet<usize>,
}

impl Sets<'_> {
    /// The expansion's `owners` must have those of the workloads too.
    pub fn lacks(&mut self, Expansion { mut resources, owners }: Expansion, mut counted: Vec<Counted>) -> Vec<Lack> {
        let chain = |namespace: &Text, first: Option<&Owner>| -> Vec<(Text, Owner)> {
            let first = first.map(|owner| (namespace.clone(), owner.clone()));
            let above = |below: &(Text, Owner)| Some((below.0.clone(), owners.get(below)?.clone()));
            std::iter::successors(first, above).take(LONGEST_CHAIN).collect()
        };
        let mut descendants: HashMap<(Text, Owner), Vec<usize>> =
            resources.iter().map(|it| ((it.namespace.clone(), it.this.clone()), Vec::new())).collect();
        let note = |descendants: &mut HashMap<(Text, Owner), Vec<usize>>, at: usize, pods: &Counted| {
            for owner in chain(&pods.namespace, pods.owner.as_deref()) {
                descendants.get_mut(&owner).into_iter().for_each(|all| all.push(at));
            }
        };
        counted.iter().enumerate().for_each(|(at, pods)| note(&mut descendants, at, pods));

        // A resource that another has made, such as a RayJob's RayCluster, goes first and counts towards its owner.
        resources.sort_by_cached_key(|it| std::cmp::Reverse(chain(&it.namespace, Some(&it.this)).len()));
        let index = PodIndex::new(counted.iter().enumerate().map(|(at, pods)| (at, &*pods.namespace, &*pods.labels)));
        let selected = |Workload { namespace, selector, .. }: &Workload| -> Vec<usize> {
            selector.iter().flat_map(|selector| index.selected(namespace, selector)).collect()
        };
        let by_labels: Vec<Vec<Vec<usize>>> =
            resources.iter().map(|it| it.sets.iter().map(|set| selected(&set.workload)).collect()).collect();

        let mut all = Vec::new();
        for (Expanded { namespace, this, sets, stored, .. }, mut found) in resources.into_iter().zip(by_labels) {
            let own = descendants.get(&(namespace, this)).cloned().unwrap_or_default();
            let mut claimed = HashSet::default();
            for (set, found) in sets.iter().zip(&mut found) {
                let selector = set.workload.selector.as_ref();
                found.extend(
                    own.iter().filter(|&&at| selector.map_or(sets.len() == 1, |it| it.selects(&counted[at].labels))),
                );
                found.retain(|&at| claimed.insert(at));
            }
            // Pods that it owns and that no set's labels find are still its pods.
            let mut unassigned: usize =
                own.iter().filter(|at| !claimed.contains(*at)).map(|&at| counted[at].pods).sum();
            for (set, found) in sets.into_iter().zip(found) {
                let mut lack = self.lack(set, &Vec::from_iter(found.iter().map(|&at| &counted[at])), stored);
                let spared = lack.lacking.min(unassigned);
                (unassigned, lack.lacking) = (unassigned - spared, lack.lacking - spared);
                counted.push(Counted::of_workload(&lack.workload, lack.wanted, lack.lacking));
                note(&mut descendants, counted.len() - 1, &counted[counted.len() - 1]);
                all.push(lack);
            }
        }
        all
    }

    fn lack(&mut self, mut set: PodSet, found: &[&Counted], stored: bool) -> Lack {
        let (pods, autoscalers, options) = (&self.objects.pods, &self.objects.autoscalers, self.options);
        let mut held: usize = found.iter().map(|counted| filled(counted, &set)).sum();
        let at_bound = options.replicas.and_then(|bound| self.at_bound(&set, bound, held));
        self.is_any_at_bound |= at_bound.is_some();
        let Workload { namespace, this, place, .. } = &set.workload;
        let replicas = at_bound.unwrap_or_else(|| autoscalers.replicas(namespace, this, set.replicas));
        if replicas == 0 && set.max_replicas.is_some() && !stored && options.replicas.is_none() {
            let message = "starts with no replicas, so it gets no room; --replicas max plans its peak";
            self.warnings.about(WarningCode::PodsNotPlanned, place, "", set.about(message));
        }
        let replicas = replicas.max(options.wake_idle_workloads.into());
        let mut wanted = what_if::scaled(&options.what_if, replicas).saturating_mul(set.size as usize);
        if at_bound.is_none() && (set.max_replicas.is_some() || autoscalers.scales(namespace, this)) {
            // The load needs those that run.
            wanted = wanted.max(held);
        }

        let mut records: Vec<usize> = found.iter().filter_map(|counted| counted.record).collect();
        records.sort_unstable_by_key(|&at| (pods[at].node.is_none(), pods[at].created, at));
        let newest = records.iter().map(|&at| &pods[at]).max_by_key(|pod| (pod.created, &pod.id));
        let kept = match newest.is_some_and(|newest| self.rollout.replaces(&mut set.workload, newest)) {
            true => 0,
            false if at_bound.is_some() || self.rollout.is_comparing() => wanted.min(records.len()),
            false => records.len(),
        };
        held -= records.len() - kept;
        self.surplus.extend(records.drain(kept..));
        Lack { workload: set.workload, wanted, lacking: wanted.saturating_sub(held), records }
    }

    /// Its replicas at a bound of an autoscaler, or else of its operator's own autoscaling.
    fn at_bound(&mut self, set: &PodSet, bound: Replicas, held: usize) -> Option<u32> {
        let Workload { namespace, this, place, .. } = &set.workload;
        self.objects.autoscalers.at_bound(namespace, this, set.replicas, bound).or_else(|| {
            match (bound, set.max_replicas) {
                (Replicas::Min, most) => set.min_replicas.or(most.map(|_| set.replicas)),
                (Replicas::Max, None) => None,
                (Replicas::Max, Some(Maximum::Stated(most))) => Some(most),
                (Replicas::Max, Some(Maximum::Unlimited)) => {
                    let message =
                        set.about("has no maximum, so --replicas max plans only the replicas that it has, or one");
                    self.warnings.about(WarningCode::OptionHasNoEffect, place, "", message);
                    Some(set.replicas.max(held.div_ceil(set.size.max(1) as usize) as u32).max(1))
                }
            }
        })
    }
}

/// A dump holds the pods of a custom resource, but only the resource itself says how far they scale.
pub fn warn_of_unknown_bounds(
    expansion: &Expansion,
    workloads: &[Workload],
    pods: &[PodRecord],
    warnings: &mut Warnings,
) {
    let owners =
        workloads.iter().flat_map(|workload| &workload.owner).chain(pods.iter().flat_map(|pod| pod.owner.as_deref()));
    let kinds: HashSet<&str> = owners.map(|owner| &*owner.kind).collect();
    for (owner, resource) in AUTOSCALED.iter().filter(|(owner, _)| kinds.contains(owner)) {
        if expansion.resources.iter().all(|given| !given.this.kind.contains(resource)) {
            let message = format_args!("--replicas passes over the pods of each {owner}; add those resources with -f");
            warnings.add(WarningCode::OptionHasNoEffect, message);
        }
    }
}

/// How many of a set's pods these stand for. A Job that needs fewer pods than it began with has finished the rest.
fn filled(counted: &Counted, set: &PodSet) -> usize {
    let finished =
        counted.of_job.filter(|_| set.maker == Maker::Job).map(|now| (set.size as usize).saturating_sub(now));
    counted.pods.saturating_add(finished.unwrap_or(0))
}
