//! Pod objects.

use std::sync::Arc;

use super::interning::Interner;
use super::storage::{self, Mount};
use super::template::PodTemplate;
use crate::error::{Fallible, Place};
use crate::syntax::{Field, Object, parse_duration};
use podpack_model::{InputError, Labels, Owner, Text};

pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

#[derive(Clone, PartialEq)]
pub struct PodRecord {
    pub id: Text,
    pub labels: Arc<Labels>,
    pub template: Arc<PodTemplate>,
    pub mounts: Box<[Mount]>,
    pub node: Option<Text>,
    pub nominated_for: Option<Text>,
    pub created: i64,
    pub uid: Option<Text>,
    /// Its direct owner.
    pub owner: Option<Arc<Owner>>,
    pub finished: bool,
    pub terminating: bool,
    pub unready: bool,
    pub disruption: DisruptionAnnotations,
    pub source: Text,
}

/// The annotations that bear on evicting a pod.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct DisruptionAnnotations {
    pub do_not_disrupt: bool,
    /// The older annotation, which Karpenter v1 does not read.
    pub do_not_evict: bool,
    /// Cluster Autoscaler's annotation, which counts on the nodes of a node group.
    pub unsafe_to_evict: bool,
    pub deletion_cost: i32,
}

impl PodRecord {
    pub fn namespace(&self) -> &Text {
        &self.template.spec.namespace
    }

    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner.as_ref().is_some_and(|owner| &*owner.kind == kind)
    }

    /// It fills one of its workload's replicas. A StatefulSet waits for a terminating pod; others replace it at once.
    pub fn is_live(&self) -> bool {
        !self.finished && (!self.terminating || self.node.is_none() || self.is_owned_by("StatefulSet"))
    }
}

pub fn read(object: &Object, interner: &mut Interner) -> Fallible<PodRecord> {
    object.root.check_spelling(&["metadata", "spec", "status"]);
    let uid = object.metadata.get("uid").str()?;
    if uid.is_empty() {
        check_metadata(object.metadata);
    }
    if !object.spec.is_set() {
        return Err(object.spec.absent());
    }
    let mut owner = object.owner()?;
    if owner.is_none() && object.annotation("kubernetes.io/config.mirror").is_set() {
        owner = Some(Owner { kind: "Node".into(), name: object.spec.get("nodeName").text()? });
    }
    let ready = object.condition("Ready")?.map(|ready| ready.get("status").str()).transpose()?;
    Ok(PodRecord {
        id: object.id()?,
        labels: interner.labels(object.metadata.get("labels"))?,
        template: interner.template(object.spec, object)?,
        mounts: storage::mounts(object.spec)?.into(),
        node: object.spec.get("nodeName").stated()?,
        nominated_for: object.status.get("nominatedNodeName").stated()?,
        created: object.created()?,
        uid: (!uid.is_empty()).then(|| uid.into()),
        owner: owner.map(|owner| interner.owner(owner)),
        finished: matches!(object.status.get("phase").str()?, "Succeeded" | "Failed"),
        terminating: object.is_deleting(),
        unready: ready.is_some_and(|status| status.eq_ignore_ascii_case("false")),
        disruption: disruption_annotations(object.metadata, object)?,
        source: object.source.clone(),
    })
}

pub fn check_metadata(metadata: Field) {
    metadata.check_spelling(&["namespace", "labels", "annotations", "ownerReferences"]);
}

pub fn disruption_annotations(metadata: Field, object: &Object) -> Fallible<DisruptionAnnotations> {
    let mut disruption = DisruptionAnnotations::default();
    for (key, value) in metadata.get("annotations").entries()? {
        match key {
            DO_NOT_DISRUPT => {
                disruption.do_not_disrupt = match parse_duration(value.str()?).filter(|period| period.is_positive()) {
                    Some(period) => {
                        let started = object.status.get("startTime").time()?;
                        started.is_none_or(|started| object.now.duration_since(started) < period)
                    }
                    None => value.str()? == "true",
                }
            }
            "karpenter.sh/do-not-evict" => disruption.do_not_evict = value.str()? == "true",
            "cluster-autoscaler.kubernetes.io/safe-to-evict" => disruption.unsafe_to_evict = value.str()? == "false",
            _ => {}
        }
    }
    // Karpenter reads the second only without the first, even where the first is malformed.
    let costs = ["karpenter.sh/disruption-cost", "controller.kubernetes.io/pod-deletion-cost"];
    let [own, of_replica_sets] = costs.map(|key| metadata.get("annotations").get(key));
    disruption.deletion_cost = own.or(of_replica_sets).str()?.parse().unwrap_or(0);
    Ok(disruption)
}

/// Sorts the pods by id, and keeps one of each that was given twice.
pub fn sort_distinct(pods: &mut Vec<PodRecord>) -> Fallible<()> {
    pods.sort_by(|a, b| a.id.cmp(&b.id));
    for pair in pods.windows(2).filter(|pair| pair[0].id == pair[1].id) {
        if pair[0] != (PodRecord { source: pair[0].source.clone(), ..pair[1].clone() }) {
            let place = Place { source: pair[1].source.clone(), object: format!("Pod {}", pair[1].id).into() };
            return Err(place.fail("", InputError::two_versions(&pair[0].source).message));
        }
    }
    pods.dedup_by(|a, b| a.id == b.id);
    Ok(())
}
