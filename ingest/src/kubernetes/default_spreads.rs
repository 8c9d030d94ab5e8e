//! The topology spreads that a cluster gives to pods which state none.
//!
//! kube-scheduler has them in its configuration, and Karpenter v1.15 a copy in its `--scheduler-config`. As in
//! Karpenter, the soft ones that the scheduler has built in count only where they are written out.

use std::sync::Arc;

use ahash::HashMap;
use podpack_model::{LabelSelector, Labels, Owner, Spread, Text};

use super::index::PodIndex;
use super::ownership::TEMPLATE_HASH;
use super::pods::PodRecord;
use super::rules;
use super::template::{self, PodTemplate};
use super::workloads::Workload;
use crate::error::{Fallible, Place};
use crate::syntax::field::{Context, Document};
use crate::syntax::tape::ObjectLimit;
use crate::syntax::{Field, Object, json};

const FLAG: &str = "--scheduler-config";

#[derive(Default)]
pub struct DefaultSpreads {
    of_scheduler: Option<(Vec<Spread>, Place)>,
    of_karpenter: Option<(Vec<Spread>, Place)>,
    /// The namespace and selector of each Service.
    services: Vec<(Text, LabelSelector)>,
}

impl DefaultSpreads {
    pub fn read_service(&mut self, object: &Object) {
        // A Service bears on no plan without default spreads, so a malformed one is no error.
        if let Some(selector) = object.spec.get("selector").labels().ok().filter(|labels| !labels.is_empty()) {
            self.services.push((object.namespace(), LabelSelector(rules::each_label(&selector))));
        }
    }

    pub fn read_scheduler_configuration(&mut self, object: &Object) -> Fallible<()> {
        for profile in object.root.get("profiles").items()? {
            let is_default = matches!(profile.get("schedulerName").str()?, "" | "default-scheduler");
            for plugin in profile.get("pluginConfig").items()? {
                if is_default && plugin.get("name").str()? == "PodTopologySpread" {
                    let list = plugin.get("args").get("defaultConstraints");
                    set(&mut self.of_scheduler, constraints(list)?, object)?;
                }
            }
        }
        Ok(())
    }

    pub fn read_deployment(&mut self, object: &Object) -> Fallible<()> {
        karpenters_constraints(object.root, constraints)?.map_or(Ok(()), |all| set(&mut self.of_karpenter, all, object))
    }

    /// Gives them to the pods and to the templates of workloads. Each pod's owner must still be its direct one.
    ///
    /// `of_operators` are operators' pod sets, each with whether a ReplicaSet or StatefulSet would own its pods.
    pub fn apply(&self, pods: &mut [PodRecord], workloads: &mut [Workload], of_operators: Vec<(&mut Workload, bool)>) {
        let Some((defaults, _)) = self.of_scheduler.as_ref().or(self.of_karpenter.as_ref()) else { return };
        let has_set = |workload: &Workload| !workload.this.kind.ends_with("Job");
        let selectors: HashMap<(Text, Owner), LabelSelector> = (workloads.iter().filter(|workload| has_set(workload)))
            .filter_map(|set| Some(((set.namespace.clone(), Owner::clone(&set.this)), set.selector.clone()?)))
            .collect();

        let mut subjects = Vec::new();
        for pod in pods.iter_mut().filter(|pod| !pod.is_owned_by("DaemonSet")) {
            let of = |owner: Owner| selectors.get(&(pod.namespace().clone(), owner));
            let own = pod.owner.as_deref().and_then(|owner| {
                let deployment =
                    || Some(Owner { kind: "Deployment".into(), name: owner.name.rsplit_once('-')?.0.into() });
                of(owner.clone()).or_else(|| of(deployment().filter(|_| pod.is_owned_by("ReplicaSet"))?))
            });
            let (own, by_revision) = (own.cloned(), pod.is_owned_by("ReplicaSet"));
            subjects.push(Subject { template: &mut pod.template, labels: &pod.labels, own, by_revision });
        }
        let with_kinds = workloads.iter_mut().map(|workload| {
            let has_set = has_set(workload);
            (workload, has_set)
        });
        for (workload, has_set) in with_kinds.chain(of_operators) {
            let (own, by_revision) = (workload.selector.clone().filter(|_| has_set), workload.is("Deployment"));
            subjects.push(Subject { template: &mut workload.template, labels: &workload.labels, own, by_revision });
        }
        subjects.retain(|subject| subject.template.spreads.is_empty());
        self.add_services(&mut subjects);

        let mut changed = HashMap::default();
        for Subject { template, own, by_revision, .. } in subjects {
            let Some(selector) = own else { continue };
            // The original is kept, so that its address is not used again.
            let key = (Arc::as_ptr(template), selector.clone(), by_revision);
            let (_, with_spreads) = changed.entry(key).or_insert_with(|| {
                let match_keys = Vec::from_iter(by_revision.then(|| Text::from(TEMPLATE_HASH)));
                let own = |spread: &Spread| {
                    (Spread { selector: Some(selector.clone()), ..spread.clone() }, match_keys.clone())
                };
                let spreads = defaults.iter().map(own).collect();
                (template.clone(), Arc::new(PodTemplate { spreads, ..PodTemplate::clone(template) }))
            });
            *template = with_spreads.clone();
        }
    }

    /// Narrows each selector by those of the Services that select its pod.
    fn add_services(&self, subjects: &mut [Subject]) {
        let pods = subjects.iter().enumerate().map(|(at, it)| (at, &*it.template.spec.namespace, it.labels));
        let index = PodIndex::new(pods);
        let selected: Vec<_> =
            self.services.iter().map(|(namespace, it)| (it, index.selected(namespace, it))).collect();
        for (service, pods) in selected {
            for at in pods {
                let LabelSelector(all) = subjects[at].own.get_or_insert_default();
                all.extend_from_slice(&service.0);
                all.sort();
                all.dedup();
            }
        }
    }
}

/// A pod or template, with the selector of the pods among which it is spread.
struct Subject<'a> {
    template: &'a mut Arc<PodTemplate>,
    labels: &'a Labels,
    own: Option<LabelSelector>,
    /// A ReplicaSet selects only one revision of its Deployment.
    by_revision: bool,
}

fn set(held: &mut Option<(Vec<Spread>, Place)>, spreads: Vec<Spread>, object: &Object) -> Fallible<()> {
    match held.replace((spreads.clone(), object.place())) {
        Some((other, Place { source, .. })) if other != spreads => {
            Err(object.root.fail(format_args!("has other default topology spreads than {source}; keep one of the two")))
        }
        _ => Ok(()),
    }
}

fn constraints(list: Field) -> Fallible<Vec<Spread>> {
    list.list(|field| match field.get("labelSelector").is_set() {
        true => Err(field.get("labelSelector").fail("must not be set: it is worked out for each pod")),
        false => Ok(template::spread(field)?.0),
    })
}

/// Reads the list of default constraints, if this is Karpenter's Deployment and it has a `--scheduler-config`.
pub fn karpenters_constraints<T>(deployment: Field, read: impl Fn(Field) -> Fallible<T>) -> Fallible<Option<T>> {
    let metadata = deployment.get("metadata");
    let names = [metadata.get("name"), metadata.get("labels").get("app.kubernetes.io/name")];
    if !names.iter().any(|name| name.str().is_ok_and(|name| name.contains("karpenter"))) {
        return Ok(None);
    }
    let mut containers = deployment.get("spec").get("template").get("spec").get("containers").items()?;
    let Some((field, text)) = containers.find_map(scheduler_config) else { return Ok(None) };
    let (context, mut found) = (Context::default(), None);
    let parsed = json::read(&mut text.as_bytes(), ObjectLimit::MANIFEST, &mut |_, parsed, at| {
        let document = Document { parsed, context: &context };
        let list = Field::root(&document, at).get("podTopologySpread").get("defaultConstraints");
        list.optional(&read).map(|read| found = read)
    });
    parsed.map(|()| found).map_err(|fault| field.fail(fault))
}

/// The flag overrules the variable.
fn scheduler_config(container: Field<'_>) -> Option<(Field<'_>, &str)> {
    let args: Vec<Field> = ["command", "args"].iter().flat_map(|key| container.get(key).items()).flatten().collect();
    let of_flag = args.iter().enumerate().find_map(|(at, arg)| match arg.str().ok()?.strip_prefix(FLAG)? {
        "" => Some((*arg, args.get(at + 1)?.str().ok()?)),
        joined => Some((*arg, joined.strip_prefix('=')?)),
    });
    of_flag.or_else(|| {
        let mut variables = container.get("env").items().ok()?;
        let value = variables.find(|variable| variable.get("name").str() == Ok("SCHEDULER_CONFIG"))?.get("value");
        Some((value, value.str().ok()?))
    })
}
