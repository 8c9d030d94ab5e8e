//! Like pods of one custom resource, such as the workers of one group.

use std::sync::Arc;

use jiff::Timestamp;
use podpack_model::{LabelSelector, Owner, WarningCode};

use super::resources::Resource;
use crate::error::Fallible;
use crate::kubernetes::kinds::Objects;
use crate::kubernetes::rules;
use crate::kubernetes::workloads::{self, Workload};
use crate::syntax::{Field, Object};

pub struct PodSet {
    /// Its `selector` finds the pods that the operator has made already.
    pub workload: Workload,
    pub replicas: u32,
    pub min_replicas: Option<u32>,
    pub max_replicas: Option<Maximum>,
    /// The pods in one replica.
    pub size: u32,
    pub maker: Maker,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Maximum {
    Stated(u32),
    Unlimited,
}

/// What the operator has create the pods.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Maker {
    #[default]
    Itself,
    /// A ReplicaSet or StatefulSet, whose pods get the cluster's default spreads.
    Set,
    /// One Job for each replica, which is not made again once it has ended.
    Job,
}

impl PodSet {
    /// Reads what a mapping has rendered. `None` if it refers to a workload that is not in the input.
    pub(super) fn read(set: Field, of: &Resource, objects: &mut Objects, now: Timestamp) -> Fallible<Option<Self>> {
        let reference = set.get("workloadRef");
        let workload = match reference.get("name").is_set() {
            true => referenced(reference, of, objects)?,
            false => Some(own(set, of, objects, now)?),
        };
        let Some(mut workload) = workload else { return Ok(None) };

        let labels = set.get("labels").labels()?;
        Arc::make_mut(&mut workload.labels).extend(&labels);
        let selector = rules::selector(set.get("selector"))?.unwrap_or(LabelSelector(rules::each_label(&labels)));
        workload.selector = Some(selector).filter(|selector| !selector.0.is_empty());
        workload.pod_name = set.get("name").stated()?;
        let max_replicas = set.get("maxReplicas").optional(|most| match most.str()? {
            "unlimited" => Ok(Maximum::Unlimited),
            _ => Ok(Maximum::Stated(most.integer()?.unwrap_or(0))),
        })?;
        let makers =
            [("Deployment", Maker::Set), ("ReplicaSet", Maker::Set), ("StatefulSet", Maker::Set), ("Job", Maker::Job)];
        Ok(Some(Self {
            workload,
            replicas: set.get("replicas").integer()?.unwrap_or(1),
            min_replicas: set.get("minReplicas").integer()?,
            max_replicas,
            size: set.get("size").integer()?.unwrap_or(1),
            maker: set.get("madeBy").choice(&makers)?.unwrap_or_default(),
        }))
    }

    /// A message about it, which follows the name of its resource.
    pub fn about(&self, message: &str) -> String {
        self.workload.pod_name.as_ref().map_or(message.into(), |name| format!("pod set {name}: {message}"))
    }
}

/// A set has a StatefulSet's `template` and `volumeClaimTemplates`, so it is read as the spec of a workload.
fn own(set: Field, of: &Resource, objects: &mut Objects, now: Timestamp) -> Fallible<Workload> {
    let absent = set.get("metadata");
    let object = Object {
        root: absent,
        metadata: absent,
        spec: set,
        status: absent,
        group: &of.group,
        version: "",
        kind: &of.this.kind,
        name: &of.this.name,
        namespace: Some(&of.namespace),
        source: &of.place.source,
        now,
    };
    workloads::read(&object, &mut objects.interner)
}

fn referenced(reference: Field, of: &Resource, objects: &mut Objects) -> Fallible<Option<Workload>> {
    let target = Owner { kind: reference.get("kind").required()?, name: reference.get("name").required()? };
    let mut all = objects.workloads.iter_mut();
    let Some(found) = all.find(|workload| workload.namespace == of.namespace && *workload.this == target) else {
        let message = format_args!("{} {} is not in the input, so the pods are not planned", target.kind, target.name);
        reference.warn(WarningCode::UnseenPods, message);
        return Ok(None);
    };
    if reference.get("scaledDown").is_true()? {
        found.replicas = None;
    }
    Ok(Some(Workload { place: of.place.clone(), this: Arc::new(of.this.clone()), owner: None, ..found.clone() }))
}
