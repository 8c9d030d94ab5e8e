//! Which replicas each workload lacks, and what they would look like.

use std::fmt::Write;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::memory::MemoryLimit;
use super::pod_sets::{self, Counted, Lack, Sets};
use super::rollout::Rollout;
use super::what_if;
use crate::custom::Expansion;
use crate::error::Fallible;
use crate::kubernetes::kinds::Objects;
use crate::kubernetes::ownership::{self, TEMPLATE_HASH};
use crate::kubernetes::pods::PodRecord;
use crate::kubernetes::workloads::{Injection, Workload};
use crate::options::ReadOptions;
use crate::warnings::Warnings;
use podpack_model::{InputError, Owner, Text, WarningCode};

/// Labels by which a controller marks the pods of one revision.
const REVISION_LABELS: [&str; 2] = [TEMPLATE_HASH, "controller-revision-hash"];

/// A workload, and the ids of the pods that it would create.
pub struct MissingReplicas {
    pub workload: Workload,
    pub ids: Vec<Text>,
}

/// Also points each pod at the top of its chain of owners, and drops the pods that a what-if or a change leaves over.
pub fn missing(
    objects: &mut Objects,
    mut expansion: Expansion,
    options: &ReadOptions,
    rollout: &mut Rollout,
    warnings: &mut Warnings,
) -> Fallible<Vec<MissingReplicas>> {
    let mut workloads = std::mem::take(&mut objects.workloads);
    ownership::resolve(&mut objects.pods, &mut workloads);
    rollout.apply(objects, &mut workloads, warnings);
    if options.what_if.scale.is_some() {
        workloads.extend(implied_workloads(objects, &workloads, warnings));
    } else if options.replicas.is_some() {
        let implied = implied_workloads(objects, &workloads, &mut Warnings::default());
        workloads.extend(implied.into_iter().filter(|it| objects.autoscalers.scales(&it.namespace, &it.this)));
    }
    if options.replicas.is_some() {
        pod_sets::warn_of_unknown_bounds(&expansion, &workloads, &objects.pods, warnings);
    }
    let mut is_any_at_bound = false;
    workloads.sort_by_cached_key(naming_order);

    let pods = &objects.pods;
    let live = || pods.iter().enumerate().filter(|(_, pod)| !workloads.is_empty() && pod.is_live());
    let mut owned: HashMap<(&Text, &Owner), Vec<usize>> = HashMap::default();
    for (at, pod) in live() {
        pod.owner.iter().for_each(|owner| owned.entry((pod.namespace(), owner)).or_default().push(at));
    }

    let (mut surplus, has_sets) = (HashSet::default(), !expansion.resources.is_empty());
    let mut tally =
        Tally { objects, options, counted: Vec::new(), total: pods.len(), mounts: 0, memory: MemoryLimit::default() };
    let mut counted = Vec::new();
    for (step, workload) in workloads.into_iter().enumerate() {
        options.poll_deadline(step)?;
        if let Some(owner) = workload.owner.as_ref().filter(|_| has_sets) {
            expansion.owners.insert((workload.namespace.clone(), Owner::clone(&workload.this)), owner.clone());
        }
        let Some(stated) = workload.replicas.or(options.wake_idle_workloads.then_some(0)) else {
            counted.extend(has_sets.then(|| Counted::of_workload(&workload, 0, 0)));
            continue;
        };
        let (autoscalers, namespace) = (&objects.autoscalers, &workload.namespace);
        let at_bound =
            options.replicas.and_then(|bound| autoscalers.at_bound(namespace, &workload.this, stated, bound));
        is_any_at_bound |= at_bound.is_some();
        let replicas = at_bound.unwrap_or_else(|| autoscalers.replicas(namespace, &workload.this, stated));
        let replicas = replicas.max(options.wake_idle_workloads.into());
        let is_exact = at_bound.is_some() || rollout.is_comparing();
        let wanted = what_if::scaled(&options.what_if, replicas);
        let mut held = owned.get(&(&workload.namespace, &*workload.this)).cloned().unwrap_or_default();
        if workload.is("StatefulSet") {
            // A pod outside its range of ordinals is on its way out, and fills no replica.
            let first = u64::from(workload.first_ordinal);
            let range = first..first.saturating_add(wanted.max(replicas as usize) as u64);
            let is_outside = |at: &mut usize| workload.ordinal_of(&pods[*at].id).is_some_and(|it| !range.contains(&it));
            surplus.extend(held.extract_if(.., is_outside).filter(|_| is_exact));
        }
        held.sort_unstable_by_key(|&at| (pods[at].node.is_none(), pods[at].created, at));
        if wanted < replicas as usize || is_exact {
            surplus.extend(held.iter().skip(wanted).copied());
        }
        let lacking = wanted.saturating_sub(held.len());
        counted.extend(has_sets.then(|| Counted::of_workload(&workload, wanted, lacking)));
        tally.add(Lack { workload, wanted, lacking, records: held }, warnings)?;
    }
    if has_sets {
        let staying = pods.iter().enumerate().filter(|(at, pod)| pod.is_live() && !surplus.contains(at));
        counted.extend(staying.map(|(at, pod)| Counted::of_pod(pod, at)));
        let mut sets = Sets { objects, options, rollout, warnings, is_any_at_bound, surplus: &mut surplus };
        let lacks = sets.lacks(expansion, counted);
        is_any_at_bound = sets.is_any_at_bound;
        lacks.into_iter().try_for_each(|lack| tally.add(lack, warnings))?;
        tally.counted.sort_by_cached_key(|(workload, _)| naming_order(workload));
    }
    if options.replicas.is_some() && !is_any_at_bound {
        let message = "no workload has an autoscaler that acts on it, so --replicas changes nothing";
        warnings.add(WarningCode::OptionHasNoEffect, message);
    }
    let (counted, mut at) = (tally.counted, 0..);
    objects.pods.retain(|_| !at.next().is_some_and(|at| surplus.contains(&at)));
    name_replicas(counted, &objects.pods, options)
}

/// StatefulSets get their names first, since a replica's name decides which claims it has.
fn naming_order(workload: &Workload) -> (String, bool, Text) {
    (workload.id_prefix(), !workload.is("StatefulSet"), workload.this.kind.clone())
}

/// The workloads that lack replicas, held to the limits of the input.
struct Tally<'a> {
    objects: &'a Objects,
    options: &'a ReadOptions,
    counted: Vec<(Workload, usize)>,
    total: usize,
    mounts: usize,
    memory: MemoryLimit,
}

impl Tally<'_> {
    fn add(&mut self, Lack { mut workload, wanted, lacking, records }: Lack, warnings: &mut Warnings) -> Fallible<()> {
        self.total = self.total.saturating_add(lacking);
        self.mounts = self.mounts.saturating_add(lacking.saturating_mul(workload.mounts.len()));
        let Self { objects, options, total, mounts, .. } = *self;
        let excess = if total.max(mounts) > options.max_pods {
            Some(format!(
                "the limit of {} {}",
                options.max_pods,
                if total > options.max_pods { "pods" } else { "volumes" }
            ))
        } else {
            self.memory.shortfall(total, mounts).filter(|_| lacking > 0)
        };
        if let Some(limit) = excess {
            let message = format!("{wanted} replicas take the input over {limit}");
            let field = if workload.this.kind.ends_with("Job") { "spec.parallelism" } else { "spec.replicas" };
            return Err(workload.place.locate(InputError::over_limit(message).in_field(field)));
        }
        if lacking > 0 && workload.template.gated {
            let message = "has scheduling gates, so its pods are not planned";
            warnings.about(WarningCode::PodsNotPlanned, &workload.place, "", message);
        }
        if lacking == 0 || workload.template.gated {
            return Ok(());
        }
        if let Some(pod) = records.iter().map(|&at| &objects.pods[at]).max_by_key(|pod| (pod.created, &pod.id)) {
            copy_from(pod, &mut workload);
        } else if let Injection::By(mark) = injection(&workload, objects) {
            let message = format_args!(
                "{mark} injects containers that are not counted; add one of its running pods to the input"
            );
            warnings.about(WarningCode::UnseenPods, &workload.place, "", message);
        }
        self.counted.push((workload, lacking));
        Ok(())
    }
}

/// For scaling a dump that holds pods without their workloads: one for each such owner, modelled on one of its pods.
fn implied_workloads(objects: &Objects, given: &[Workload], warnings: &mut Warnings) -> Vec<Workload> {
    let given: HashSet<(&Text, &Owner)> = given.iter().map(|workload| (&workload.namespace, &*workload.this)).collect();
    let mut implied: HashMap<(&Text, &Owner), Workload> = HashMap::default();
    for pod in
        objects.pods.iter().filter(|pod| pod.is_live() && !pod.is_owned_by("DaemonSet") && !pod.is_owned_by("Node"))
    {
        let Some(owner) = &pod.owner else {
            warnings.add(WarningCode::OptionHasNoEffect, "pods that have no workload are not scaled");
            continue;
        };
        if !given.contains(&(pod.namespace(), &**owner)) {
            let workload = implied.entry((pod.namespace(), owner)).or_insert_with(|| Workload::modelled_on(pod, owner));
            workload.replicas = workload.replicas.map(|replicas| replicas + 1);
        }
    }
    implied.into_values().collect()
}

/// Copies from a live pod what admission added to it, such as injected sidecars.
fn copy_from(pod: &PodRecord, workload: &mut Workload) {
    let template = Arc::make_mut(&mut workload.template);
    template.containers = pod.template.containers.clone();
    template.containers.iter_mut().for_each(|container| container.allocated = None);
    if template.runtime_class == pod.template.runtime_class && template.overhead.is_empty() {
        template.overhead = pod.template.overhead.clone();
    }
    if template.priority_class == pod.template.priority_class {
        template.priority = template.priority.or(pod.template.priority);
    }
    for key in REVISION_LABELS {
        if let Some(revision) = pod.labels.get(key) {
            Arc::make_mut(&mut workload.labels).insert(key, revision.clone());
        }
    }
}

fn injection(workload: &Workload, objects: &Objects) -> Injection {
    match (workload.injection, objects.policies.labels_of(&workload.namespace)) {
        (Injection::Unstated, Some(labels)) => Injection::of(labels.iter().map(|(key, value)| (&**key, &**value))),
        (injection, _) => injection,
    }
}

/// `pods` and `counted` are in order of name.
fn name_replicas(
    counted: Vec<(Workload, usize)>,
    pods: &[PodRecord],
    options: &ReadOptions,
) -> Fallible<Vec<MissingReplicas>> {
    let (mut prefix, mut next) = (String::new(), 0);
    let named = |(workload, lacking): (Workload, usize)| {
        let own_prefix = workload.id_prefix();
        if own_prefix != prefix {
            (prefix, next) = (own_prefix, u64::from(workload.first_ordinal));
        }
        // A StatefulSet replaces a finished pod under the same name.
        let holds_name = |pod: &PodRecord| !pod.finished || &*workload.this.kind != "StatefulSet";
        let mut ids: Vec<Text> = Vec::with_capacity(lacking);
        let mut id = prefix.clone();
        while ids.len() < lacking {
            options.poll_deadline(ids.len())?;
            id.truncate(prefix.len());
            write!(id, "{next}").ok();
            next += 1;
            if !pods.binary_search_by(|pod| (*pod.id).cmp(&id)).is_ok_and(|at| holds_name(&pods[at])) {
                ids.push(id.as_str().into());
            }
        }
        // Numbers of one length are in order already, and the stable sort merges such runs in linear time.
        ids.sort();
        Ok(MissingReplicas { workload, ids })
    };
    counted.into_iter().map(named).collect()
}
