//! Builds the snapshot's pods, and sorts them into bound, pending and left out.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::replicas::MissingReplicas;
use crate::error::Fallible;
use crate::kubernetes::admission::{Admission, Webhooks};
use crate::kubernetes::budgets::PodBudgetRecord;
use crate::kubernetes::interning::intern;
use crate::kubernetes::kinds::Objects;
use crate::kubernetes::nodes::Member;
use crate::kubernetes::pods::{DisruptionAnnotations, PodRecord};
use crate::kubernetes::storage::{Mount, PodState};
use crate::kubernetes::template::PodTemplate;
use crate::kubernetes::workloads::NUMBERING_LABELS;
use crate::options::ReadOptions;
use crate::providers::pools_and_nodes::PodRules;
use crate::syntax::id;
use crate::warnings::Warnings;
use podpack_model::{
    Daemon, Effect, Labels, Pod, PodSpec, Reason, Refusal, Snapshot, Text, TolerationOperator, WarningCode,
};

/// Makes the snapshot's pods and daemons.
pub struct PodBuilder<'a> {
    objects: &'a mut Objects,
    admission: Admission<'a>,
    rules: &'a PodRules,
    warnings: &'a mut Warnings,
    spec_faults: HashMap<*const PodSpec, Option<Arc<Refusal>>>,
    refusals: HashSet<Arc<Refusal>>,
}

/// What a Pod object and a workload's replica have in common.
struct PodSource<'a> {
    id: Text,
    labels: &'a Arc<Labels>,
    template: &'a Arc<PodTemplate>,
    mounts: &'a [Mount],
    disruption: DisruptionAnnotations,
    stored: bool,
    state: PodState,
}

/// The pods so far: on their nodes, pending, or counted as left out.
struct Sorted<'a> {
    members: &'a mut [Member],
    by_name: HashMap<Text, usize>,
    pending: Vec<Pod>,
    left_out: BTreeMap<LeftOut, usize>,
}

impl Sorted<'_> {
    fn leave_out(&mut self, why: LeftOut, count: usize) {
        *self.left_out.entry(why).or_default() += count;
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum LeftOut {
    UnknownNode,
    Gated,
    RunsOn(&'static str),
}

impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownNode => write!(out, "bound to or nominated for nodes that are not in the input are left out"),
            Self::Gated => write!(out, "with scheduling gates are not planned"),
            Self::RunsOn(service) => write!(out, "that run on {service} need no node, and are not priced"),
        }
    }
}

impl<'a> PodBuilder<'a> {
    pub fn new(
        objects: &'a mut Objects,
        missing: &[MissingReplicas],
        rules: &'a PodRules,
        warnings: &'a mut Warnings,
    ) -> Self {
        let of_workloads =
            missing.iter().map(|missing| &missing.workload).chain(&objects.daemon_sets).map(|w| &w.namespace);
        let namespaces = objects.pods.iter().map(PodRecord::namespace).chain(of_workloads);
        let admission = Admission::new(std::mem::take(&mut objects.policies), rules, namespaces);
        let (spec_faults, refusals) = Default::default();
        Self { objects, admission, rules, warnings, spec_faults, refusals }
    }

    /// One daemon for each DaemonSet, modelled on its newest pod or else on its template.
    pub fn daemons(&mut self) -> Vec<Daemon> {
        let mut newest: HashMap<(&Text, &Text), &PodRecord> = HashMap::default();
        for pod in self.objects.pods.iter().filter(|pod| pod.is_owned_by("DaemonSet")) {
            let Some(owner) = &pod.owner else { continue };
            let held = newest.entry((pod.namespace(), &owner.name)).or_insert(pod);
            *held = if pod.created > held.created { pod } else { held };
        }
        let mut daemons = Vec::new();
        for set in &self.objects.daemon_sets {
            let pod = newest.remove(&(&set.namespace, &set.this.name));
            let (template, labels) = pod.map_or((&set.template, &set.labels), |pod| (&pod.template, &pod.labels));
            let stored = pod.is_some_and(|pod| pod.uid.is_some() || pod.node.is_some());
            let mut spec = self.admission.spec(template, labels, stored, self.warnings);
            // The controller ties each of its pods to one node by name.
            let tied = spec.required_terms.iter().any(|term| !term.fields.is_empty());
            if pod.is_some() && (tied || !set.template.spec.required_terms.is_empty()) {
                Arc::make_mut(&mut spec).required_terms = set.template.spec.required_terms.clone();
            }
            daemons.push(Daemon { id: id(&set.namespace, &set.this.name), labels: labels.clone(), spec });
        }
        if let Some((namespace, name)) = newest.keys().min() {
            self.warnings.add(WarningCode::MissingObject, format_args!(
                "the input holds pods of DaemonSets but not {} of those DaemonSets, such as {namespace}/{name}, so new nodes keep no room for them",
                newest.len()
            ));
        }
        daemons.sort_by(|a, b| a.id.cmp(&b.id));
        daemons
    }

    /// Lists the bound pods on their nodes, and the pending ones in the snapshot.
    pub fn place(
        mut self,
        missing: Vec<MissingReplicas>,
        members: &mut [Member],
        snapshot: &mut Snapshot,
        options: &ReadOptions,
    ) -> Fallible<()> {
        let own_names = members.iter().enumerate().map(|(at, member)| (member.node.name.clone(), at));
        let node_names = members.iter().enumerate().filter_map(|(at, member)| Some((member.node_name.clone()?, at)));
        let by_name = own_names.chain(node_names).collect();
        let replicas: usize = missing.iter().map(|missing| missing.ids.len()).sum();
        let pending = Vec::with_capacity(self.objects.pods.iter().filter(|pod| pod.node.is_none()).count() + replicas);
        let mut sorted = Sorted { members, by_name, pending, left_out: BTreeMap::new() };

        let numbered = self.reads_numbering_labels(&missing);
        for (step, record) in std::mem::take(&mut self.objects.pods).into_iter().enumerate() {
            options.poll_deadline(step)?;
            if !record.finished {
                self.place_pod(&record, &mut sorted);
            }
        }
        for replicas in missing {
            let (is_cron_job, before) = (replicas.workload.is("CronJob"), sorted.pending.len());
            self.place_replicas(replicas, numbered, &mut sorted, options)?;
            let added = sorted.pending.len() - before;
            snapshot.from_templates += added;
            snapshot.cron_job_pods += if is_cron_job { added } else { 0 };
        }

        let Sorted { members, mut pending, left_out, .. } = sorted;
        for (why, count) in left_out {
            self.warnings.add(WarningCode::PodsNotPlanned, format_args!("pods {why}: {count}"));
        }
        if !pending.is_sorted_by(|a, b| a.id <= b.id) {
            pending.sort_by(|a, b| a.id.cmp(&b.id));
        }
        members.iter_mut().for_each(|member| member.node.pods.sort_by(|a, b| a.id.cmp(&b.id)));
        snapshot.pending = pending.into();
        Ok(())
    }

    fn place_pod(&mut self, record: &PodRecord, sorted: &mut Sorted) {
        let belongs_to_node = record.is_owned_by("DaemonSet") || record.is_owned_by("Node");
        let Some(name) = record.node.as_ref().or(record.nominated_for.as_ref()) else {
            if record.template.gated {
                sorted.leave_out(LeftOut::Gated, 1);
            } else if !belongs_to_node {
                match self.rules.runs_elsewhere(record.namespace(), &record.labels, record.uid.is_some()) {
                    Some(service) => sorted.leave_out(LeftOut::RunsOn(service), 1),
                    None => sorted.pending.push(self.pod_of(record, PodState::Pending)),
                }
            }
            return;
        };
        let Some(&at) = sorted.by_name.get(name) else { return sorted.leave_out(LeftOut::UnknownNode, 1) };
        let (member, mut pod) = (&mut sorted.members[at], self.pod_of(record, PodState::Bound));
        if record.node.is_none() {
            member.node.nominated = true;
            return member.node.pods.push(Pod { nominated: true, unready: true, ..pod });
        }
        pod.do_not_disrupt |= member.in_group && record.disruption.unsafe_to_evict;
        if member.node.deleting && !member.unusable && !belongs_to_node && record.is_live() && self.may_leave(&pod) {
            sorted.pending.push(Pod { leaving: Some(at as u32), ..pod });
        } else {
            member.node.pods.push(pod);
        }
    }

    /// `numbered` gives each replica of a StatefulSet or Indexed Job labels of its own.
    fn place_replicas(
        &mut self,
        replicas: MissingReplicas,
        numbered: bool,
        sorted: &mut Sorted,
        options: &ReadOptions,
    ) -> Fallible<()> {
        let MissingReplicas { workload, ids } = replicas;
        let list = match &workload.node {
            Some(name) => {
                sorted.by_name.get(name).map(|&at| &mut *sorted.members[at].node.pods).ok_or(LeftOut::UnknownNode)
            }
            None => match self.rules.runs_elsewhere(&workload.namespace, &workload.labels, false) {
                Some(service) => Err(LeftOut::RunsOn(service)),
                None => Ok(&mut sorted.pending),
            },
        };
        let list = match list {
            Ok(list) => list,
            Err(why) => {
                sorted.leave_out(why, ids.len());
                return Ok(());
            }
        };
        let (template, mounts, disruption) = (&workload.template, &workload.mounts[..], workload.disruption);
        for (step, id) in ids.into_iter().enumerate() {
            options.poll_deadline(step)?;
            let own_labels = numbered.then(|| workload.numbered_labels(&id)).flatten().map(Arc::new);
            let labels = own_labels.as_ref().unwrap_or(&workload.labels);
            let source =
                PodSource { id, labels, template, mounts, disruption, stored: false, state: PodState::Template };
            list.push(Pod { owner: Some(workload.this.clone()), ..self.pod(source) });
        }
        Ok(())
    }

    /// Replicas share one set of labels, unless a selector reads those that number them.
    fn reads_numbering_labels(&self, missing: &[MissingReplicas]) -> bool {
        let workloads = missing.iter().map(|missing| &missing.workload);
        let of_workloads = workloads.clone().chain(&self.objects.daemon_sets).map(|workload| &workload.template);
        let mut templates = of_workloads.chain(self.objects.pods.iter().map(|pod| &pod.template));
        let budgets = self.objects.pod_budgets.iter().flat_map(|record| &record.budget.selector);
        workloads.clone().any(|workload| workload.is("StatefulSet") || workload.indexed)
            && (templates.any(|template| template.reads_any(&NUMBERING_LABELS))
                || budgets.flat_map(|selector| &selector.0).any(|rule| NUMBERING_LABELS.contains(&&*rule.key)))
    }

    pub fn pod_of(&mut self, record: &PodRecord, state: PodState) -> Pod {
        let PodRecord { labels, template, mounts, .. } = record;
        let stored = record.uid.is_some() || record.node.is_some();
        Pod {
            created: record.created,
            uid: record.uid.clone(),
            owner: record.owner.clone(),
            terminating: record.terminating,
            unready: record.unready,
            ..self.pod(PodSource {
                id: record.id.clone(),
                labels,
                template,
                mounts,
                disruption: record.disruption,
                stored,
                state,
            })
        }
    }

    fn pod(&mut self, source: PodSource) -> Pod {
        let PodSource { id, labels, template, mounts, disruption, stored, state } = source;
        let spec = self.admission.spec(template, labels, stored, self.warnings);
        let (volumes, volume_fault) = self.objects.storage.volumes_of(&id, mounts, state, self.warnings);
        let mut refuse = |reason, message| intern(&mut self.refusals, Refusal { reason, message });
        let mut refusal = None;
        if state != PodState::Bound {
            let fault = || self.rules.restrictions.pod_fault(&spec).map(|fault| refuse(Reason::InvalidPod, fault));
            refusal = self.spec_faults.entry(Arc::as_ptr(&spec)).or_insert_with(fault).clone();
        }
        refusal = refusal.or_else(|| volume_fault.map(|fault| refuse(Reason::InvalidPod, fault)));
        Pod {
            id,
            labels: labels.clone(),
            spec,
            volumes,
            created: 0,
            uid: None,
            owner: None,
            refusal,
            leaving: None,
            nominated: false,
            terminating: false,
            unready: false,
            do_not_disrupt: disruption.do_not_disrupt || disruption.do_not_evict && self.rules.reads_old_names,
            deletion_cost: disruption.deletion_cost,
        }
    }

    /// Whether the drain of a deleting node will ever evict the pod.
    fn may_leave(&self, pod: &Pod) -> bool {
        if pod.terminating {
            return true;
        }
        let stays_through_drain = pod.spec.tolerations.iter().any(|toleration| {
            matches!(&*toleration.key, "" | "karpenter.sh/disrupted")
                && toleration.effect.is_none_or(|effect| effect == Effect::NoSchedule)
                && (toleration.operator == TolerationOperator::Exists || toleration.value.is_empty())
        });
        let covers = |record: &&PodBudgetRecord| {
            record.budget.namespace == pod.spec.namespace
                && record.budget.selector.as_ref().is_some_and(|selector| selector.selects(&pod.labels))
        };
        let mut budgets = self.objects.pod_budgets.iter().filter(covers);
        let blocked = match (budgets.next(), budgets.next()) {
            (Some(only), None) => only.blocks_for_good() && !(only.budget.always_allow_unready && pod.unready),
            (first, _) => first.is_some(),
        };
        !pod.do_not_disrupt && (stays_through_drain || !blocked)
    }
}
