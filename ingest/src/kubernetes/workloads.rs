//! Objects that make pods.

use std::sync::Arc;

use super::fields::pods::CLAIM_SPEC;
use super::interning::Interner;
use super::pods::{self, DisruptionAnnotations, PodRecord};
use super::rules;
use super::storage::{self, Mount};
use super::template::PodTemplate;
use crate::error::{Fallible, Place};
use crate::syntax::{Field, Object};
use podpack_model::{LabelSelector, Labels, Owner, Text, keys};

const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// The labels that differ between the replicas of one workload.
pub const NUMBERING_LABELS: [&str; 3] = [POD_NAME, POD_INDEX, COMPLETION_INDEX];

#[derive(Clone)]
pub struct Workload {
    pub place: Place,
    pub namespace: Text,
    /// Its own kind and name.
    pub this: Arc<Owner>,
    pub owner: Option<Owner>,
    /// What its pods are named after, if that is not its own name.
    pub pod_name: Option<Text>,
    /// How many pods its controller wants now; `None` if it makes none whatever an autoscaler says.
    pub replicas: Option<u32>,
    pub first_ordinal: u32,
    /// It is an Indexed Job, whose pods are numbered like a StatefulSet's.
    pub indexed: bool,
    /// The labels of the object itself, by which a Deployment adopts a ReplicaSet.
    pub own_labels: Labels,
    pub selector: Option<LabelSelector>,
    pub labels: Arc<Labels>,
    pub template: Arc<PodTemplate>,
    pub mounts: Vec<Mount>,
    /// The node that its template names.
    pub node: Option<Text>,
    pub disruption: DisruptionAnnotations,
    pub injection: Injection,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Injection {
    #[default]
    Unstated,
    Refused,
    By(&'static str),
}

impl Injection {
    pub fn of<'a>(labels_and_annotations: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut injection = Self::Unstated;
        for (key, value) in labels_and_annotations {
            match keys::INJECTORS.iter().find(|known| **known == key) {
                Some(_) if matches!(value, "false" | "disabled") && injection == Self::Unstated => {
                    injection = Self::Refused
                }
                Some(known) if !matches!(value, "false" | "disabled") => injection = Self::By(known),
                _ => {}
            }
        }
        injection
    }
}

pub fn read(object: &Object, interner: &mut Interner) -> Fallible<Workload> {
    let spec = if object.kind == "CronJob" { object.spec.get("jobTemplate").get("spec") } else { object.spec };
    let mut workload = read_template(object, spec, interner)?;
    if matches!(object.kind, "Job" | "CronJob") {
        workload.replicas = job_pods(object, spec)?;
    } else {
        workload.replicas = Some(spec.get("replicas").integer()?.unwrap_or(1));
    }
    if object.kind == "Job" {
        let names = ["job-name", "batch.kubernetes.io/job-name"].map(|key| (key, workload.this.name.clone()));
        Arc::make_mut(&mut workload.labels).extend(&names.into_iter().collect());
    }
    workload.indexed = spec.get("completionMode").str()? == "Indexed";
    workload.replicas = workload.replicas.filter(|_| !object.is_deleting());
    workload.first_ordinal = spec.get("ordinals").get("start").integer()?.unwrap_or(0);
    for claim in spec.get("volumeClaimTemplates").items()? {
        claim.get("spec").audit(CLAIM_SPEC);
        let name = claim.get("metadata").get("name").required()?;
        workload.mounts.push(Mount::PerReplica(name, storage::claim_spec(claim)?.into()));
    }
    Ok(workload)
}

/// The parts that every workload has. `spec` holds the selector and the template.
pub fn read_template(object: &Object, spec: Field, interner: &mut Interner) -> Fallible<Workload> {
    const READ: [&str; 7] =
        ["replicas", "selector", "template", "volumeClaimTemplates", "parallelism", "completions", "suspend"];
    object.root.check_spelling(&["metadata", "spec"]);
    spec.check_spelling(&READ);
    let (metadata, pod) = (spec.get("template").get("metadata"), spec.get("template").get("spec"));
    spec.get("template").expect_only(&["metadata", "spec"]);
    pods::check_metadata(object.metadata);
    pods::check_metadata(metadata);
    if !pod.is_set() {
        return Err(pod.absent());
    }
    let labels = interner.labels(metadata.get("labels"))?;
    let selector = match object.kind {
        "ReplicationController" => {
            spec.get("selector").optional(|map| Ok(LabelSelector(rules::each_label(&map.labels()?))))?
        }
        _ => rules::selector(spec.get("selector"))?,
    };
    let implied = || (!object.kind.ends_with("Job")).then(|| LabelSelector(rules::each_label(&labels)));
    let labels_and_annotations = metadata.get("labels").entries()?.chain(metadata.get("annotations").entries()?);
    Ok(Workload {
        place: object.place(),
        namespace: object.namespace(),
        this: Arc::new(Owner { kind: spec.intern(object.kind), name: object.name()? }),
        owner: object.owner()?,
        pod_name: None,
        replicas: None,
        first_ordinal: 0,
        indexed: false,
        own_labels: object.metadata.get("labels").labels()?,
        selector: selector.or_else(implied).filter(|selector| !selector.0.is_empty()),
        template: interner.template(pod, object)?,
        mounts: storage::mounts(pod)?,
        node: pod.get("nodeName").stated()?,
        disruption: pods::disruption_annotations(metadata, object)?,
        injection: Injection::of(labels_and_annotations.map(|(key, value)| (key, value.str().unwrap_or_default()))),
        labels,
    })
}

/// How many pods a Job, or one run of a CronJob, has at once.
fn job_pods(object: &Object, spec: Field) -> Fallible<Option<u32>> {
    let suspended = object.spec.get("suspend").is_true()? || spec.get("suspend").is_true()?;
    let mut ended = object.kind == "CronJob" && object.is_stored()?;
    for condition in ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"] {
        ended |= object.holds(condition)? == Some(true);
    }
    let succeeded: u32 = object.status.get("succeeded").integer()?.unwrap_or(0);
    let left = match spec.get("completions").integer::<u32>()? {
        Some(completions) => completions.saturating_sub(succeeded),
        // Without a number to reach, the first success ends the job.
        None if succeeded > 0 => 0,
        None => u32::MAX,
    };
    let parallelism: u32 = spec.get("parallelism").integer()?.unwrap_or(1);
    Ok((!suspended && !ended).then_some(parallelism.min(left)))
}

impl Workload {
    pub fn is(&self, kind: &str) -> bool {
        &*self.this.kind == kind
    }

    /// What the ids of its replicas start with.
    pub fn id_prefix(&self) -> String {
        format!("{}/{}-", self.namespace, self.pod_name.as_ref().unwrap_or(&self.this.name))
    }

    /// The number in a pod's id, if the id has the form `NAMESPACE/NAME-NUMBER`.
    pub fn ordinal_of(&self, id: &str) -> Option<u64> {
        let number = id.split_once('/')?.1.strip_prefix(&*self.this.name)?.strip_prefix('-')?;
        number.parse().ok()
    }

    /// The labels of one replica, with those by which its controller numbers it. `None` if it is not numbered.
    pub fn numbered_labels(&self, id: &str) -> Option<Labels> {
        let (name, number) = (id.split_once('/')?.1, id.rsplit_once('-')?.1);
        let own: &[(&str, &str)] = match &*self.this.kind {
            "StatefulSet" => &[(POD_NAME, name), (POD_INDEX, number)],
            _ if self.indexed => &[(COMPLETION_INDEX, number)],
            _ => return None,
        };
        let mut labels = Labels::clone(&self.labels);
        own.iter().for_each(|&(key, value)| labels.insert(key, value));
        Some(labels)
    }

    /// A workload of no replicas yet whose pods are like this one, less its volumes.
    pub fn modelled_on(pod: &PodRecord, owner: &Arc<Owner>) -> Self {
        let object = format!("{} {}/{}", owner.kind, pod.namespace(), owner.name).into();
        Self {
            place: Place { source: pod.source.clone(), object },
            namespace: pod.namespace().clone(),
            this: owner.clone(),
            owner: None,
            pod_name: None,
            replicas: Some(0),
            first_ordinal: 0,
            indexed: false,
            own_labels: Labels::default(),
            selector: None,
            labels: pod.labels.clone(),
            template: pod.template.clone(),
            mounts: Vec::new(),
            node: None,
            disruption: pod.disruption,
            injection: Injection::Unstated,
        }
    }
}
