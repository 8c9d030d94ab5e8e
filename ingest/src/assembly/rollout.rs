//! What the controllers would do about a change: replace the pods of an old template, and end those of a deleted
//! workload.

use std::sync::Arc;

use ahash::{HashMap, HashSet};

use crate::kubernetes::kinds::Objects;
use crate::kubernetes::pods::PodRecord;
use crate::kubernetes::storage::Mount;
use crate::kubernetes::template::{Container, PodTemplate, Role};
use crate::kubernetes::workloads::{Injection, Workload};
use crate::warnings::Warnings;
use podpack_model::{Owner, Text, WarningCode};

type Name = (Text, Arc<Owner>);

/// Which side of a change is being assembled.
#[derive(Default)]
pub enum Rollout {
    /// There is no change.
    #[default]
    None,
    Before(HashMap<Name, Revision>),
    After(HashMap<Name, Revision>),
}

/// A workload as the base has it.
pub struct Revision {
    template: Arc<PodTemplate>,
    mounts: Vec<Mount>,
    node: Option<Text>,
    replicas: Option<u32>,
}

impl Rollout {
    pub fn before() -> Self {
        Self::Before(HashMap::default())
    }

    pub fn after(self) -> Self {
        match self {
            Self::Before(revisions) => Self::After(revisions),
            other => other,
        }
    }

    /// Both sides of a change leave out the pods that a workload has beyond its replicas.
    pub fn is_comparing(&self) -> bool {
        !matches!(self, Self::None)
    }

    /// Whether the change replaces the pods of an operator's pod set, of which this is the newest.
    pub fn replaces(&mut self, set: &mut Workload, newest: &PodRecord) -> bool {
        let name =
            (set.namespace.clone(), Arc::new(Owner { kind: set.this.kind.clone(), name: set.id_prefix().into() }));
        match self {
            Self::After(revisions) if !revisions.get(&name).is_some_and(|old| old.makes_the_same_pods(set)) => {
                keep_what_admission_added(set, revisions.get(&name).map(|old| &*old.template), &newest.template);
                return true;
            }
            Self::Before(revisions) => drop(revisions.insert(name, Revision::of(set))),
            _ => {}
        }
        false
    }

    /// Call it once each pod's owner is the top of its chain, and `workloads` are those tops.
    pub fn apply(&mut self, objects: &mut Objects, workloads: &mut Vec<Workload>, warnings: &mut Warnings) {
        match self {
            Self::None => {}
            Self::Before(revisions) => {
                revisions.extend(workloads.iter().chain(&objects.daemon_sets).map(|w| (name_of(w), Revision::of(w))))
            }
            Self::After(revisions) => {
                warn_of_other_namespaces(revisions, workloads, warnings);
                roll_out(revisions, objects, workloads);
            }
        }
    }
}

fn name_of(workload: &Workload) -> Name {
    (workload.namespace.clone(), workload.this.clone())
}

fn owner_of(pod: &PodRecord) -> Option<Name> {
    Some((pod.namespace().clone(), pod.owner.clone()?))
}

/// A manifest that leaves its namespace to `kubectl -n` would be priced as a second workload.
fn warn_of_other_namespaces(revisions: &HashMap<Name, Revision>, workloads: &[Workload], warnings: &mut Warnings) {
    let in_base: HashSet<&Arc<Owner>> = revisions.keys().map(|(_, owner)| owner).collect();
    let is_new =
        |workload: &&Workload| &*workload.namespace == "default" && !revisions.contains_key(&name_of(workload));
    for workload in workloads.iter().filter(is_new).filter(|workload| in_base.contains(&workload.this)) {
        let message =
            "is priced as new, but the base has that name in another namespace; if it is meant, give --namespace";
        warnings.about(WarningCode::MissingObject, &workload.place, "", message);
    }
}

fn roll_out(revisions: &HashMap<Name, Revision>, objects: &mut Objects, workloads: &mut Vec<Workload>) {
    let present: HashSet<Name> = workloads.iter().chain(&objects.daemon_sets).map(name_of).collect();
    let mut ended: HashSet<Name> = revisions.keys().filter(|name| !present.contains(*name)).cloned().collect();
    // The ReplicaSets of a deleted Deployment go with it.
    workloads.retain(|workload| {
        let owner = workload.owner.clone().map(|owner| (workload.namespace.clone(), Arc::new(owner)));
        let is_orphan = owner.is_some_and(|owner| revisions.contains_key(&owner) && !present.contains(&owner));
        ended.extend(is_orphan.then(|| name_of(workload)));
        !is_orphan
    });

    let mut live: HashMap<Name, Vec<&PodRecord>> = HashMap::default();
    for pod in objects.pods.iter().filter(|pod| pod.is_live()) {
        owner_of(pod).into_iter().for_each(|owner| live.entry(owner).or_default().push(pod));
    }
    for workload in workloads.iter_mut().chain(&mut objects.daemon_sets) {
        let name = name_of(workload);
        let (revision, pods) = (revisions.get(&name), live.get(&name).map_or(&[][..], Vec::as_slice));
        let Some(newest) = pods.iter().max_by_key(|pod| (pod.created, &pod.id)) else { continue };
        if objects.autoscalers.scales(&workload.namespace, &workload.this) {
            // Its autoscaler would bring back the replicas that the load needs.
            let running = revision.and_then(|revision| revision.replicas).unwrap_or(pods.len() as u32);
            workload.replicas = workload.replicas.map(|stated| if stated == 0 { 0 } else { stated.max(running) });
        }
        if revision.is_some_and(|revision| revision.makes_the_same_pods(workload)) {
            let is_suspended = workload.replicas.is_none() && revision.is_some_and(|it| it.replicas.is_some());
            ended.extend(is_suspended.then_some(name));
        } else {
            keep_what_admission_added(workload, revision.map(|revision| &*revision.template), &newest.template);
            ended.insert(name);
        }
    }
    objects.pods.retain(|pod| owner_of(pod).is_none_or(|owner| !ended.contains(&owner)));
}

impl Revision {
    fn of(workload: &Workload) -> Self {
        let (template, mounts, node) = (workload.template.clone(), workload.mounts.clone(), workload.node.clone());
        Self { template, mounts, node, replicas: workload.replicas }
    }

    /// A new image replaces the pods too, but with pods that take the same room.
    fn makes_the_same_pods(&self, workload: &Workload) -> bool {
        let without_images = |template: &PodTemplate| {
            let mut template = template.clone();
            template.containers.iter_mut().for_each(|container| container.image = Text::default());
            template
        };
        (&self.mounts, &self.node) == (&workload.mounts, &workload.node)
            && without_images(&self.template) == without_images(&workload.template)
    }
}

/// Gives a new template what a running pod has beyond the `old` one: injected containers, and the requests that an
/// autoscaler or a default set where the change leaves them alone.
fn keep_what_admission_added(workload: &mut Workload, old: Option<&PodTemplate>, running: &PodTemplate) {
    let template = Arc::make_mut(&mut workload.template);
    let (mut containers, mut written) = (Vec::new(), std::mem::take(&mut template.containers));
    for live in &running.containers {
        let was = old.and_then(|old| old.containers.iter().find(|container| container.name == live.name));
        match written.iter().position(|container| container.name == live.name) {
            Some(at) if was.is_some_and(|was| was.resources == written[at].resources) => {
                written[at].resources = live.resources.clone();
            }
            None if was.is_none() => containers.push(Container { allocated: None, ..live.clone() }),
            _ => {}
        }
    }
    // Injected init containers come first, and the order of the others means nothing.
    containers.append(&mut written);
    containers.sort_by_key(|container| container.role == Role::Main);
    template.containers = containers;
    if template.runtime_class == running.runtime_class && template.overhead.is_empty() {
        template.overhead = running.overhead.clone();
    }
    if template.priority_class == running.priority_class {
        template.priority = template.priority.or(running.priority);
    }
    // Whatever is injected has been counted.
    workload.injection = Injection::Refused;
}
