//! The pods of both sides of a change, as one list.

use std::collections::BTreeMap;

use ahash::AHashMap;
use podpack_model::{Pod, Snapshot, Text, WorkloadCost};

use crate::nodes::workload_pods;

pub(super) const BEFORE: usize = 0;
pub(super) const AFTER: usize = 1;

pub(super) struct Load {
    /// A pod that the change leaves alone is here once.
    pub pods: Vec<Pod>,
    /// For each pod, the index of its workload and whether it exists before and after.
    pub members: Vec<(usize, [bool; 2])>,
    /// With their numbers of pods, and no cost yet.
    pub workloads: Vec<WorkloadCost>,
    /// For each workload, whether any of its pods is added, removed or replaced.
    pub is_changed: Vec<bool>,
}

/// The `namespace/name` and the kind of a pod's workload.
pub(super) fn workload_of(pod: &Pod) -> (Text, Text) {
    match &pod.owner {
        Some(owner) => (format!("{}/{}", pod.spec.namespace, owner.name).into(), owner.kind.clone()),
        None => (pod.id.clone(), "Pod".into()),
    }
}

/// Whether one can stand in the other's place.
pub(super) fn is_same_pod(one: &Pod, other: &Pod) -> bool {
    (&one.spec, &one.volumes, &one.owner, &one.refusal) == (&other.spec, &other.volumes, &other.owner, &other.refusal)
}

impl Load {
    pub fn new(before: &Snapshot, after: &Snapshot) -> Self {
        let mut pods: Vec<(Pod, [bool; 2])> = workload_pods(before).map(|pod| (pod.clone(), [true, false])).collect();
        let by_id: AHashMap<&Text, usize> = workload_pods(before).zip(0..).map(|(pod, at)| (&pod.id, at)).collect();
        for pod in workload_pods(after) {
            match by_id.get(&pod.id).filter(|&&at| is_same_pod(&pods[at].0, pod)) {
                Some(&at) => pods[at].1[AFTER] = true,
                None => {
                    // A replacement must not seem to share its claims with the pod that it replaces.
                    let mut pod = pod.clone();
                    pod.volumes.iter_mut().for_each(|volume| volume.claim = format!("{}+", volume.claim).into());
                    pods.push((pod, [false, true]));
                }
            }
        }

        let mut load = Self { pods: Vec::new(), members: Vec::new(), workloads: Vec::new(), is_changed: Vec::new() };
        let mut numbers = BTreeMap::new();
        for (pod, sides) in pods {
            let at = *numbers.entry(workload_of(&pod)).or_insert_with_key(|(name, kind)| {
                let mut workload = WorkloadCost::default();
                (workload.name, workload.kind) = (name.clone(), kind.clone());
                load.workloads.push(workload);
                load.is_changed.push(false);
                load.workloads.len() - 1
            });
            load.workloads[at].pods_before += usize::from(sides[BEFORE]);
            load.workloads[at].pods_after += usize::from(sides[AFTER]);
            load.is_changed[at] |= sides[BEFORE] != sides[AFTER];
            load.members.push((at, sides));
            // A pod that Karpenter would refuse today still has a size, and so a price.
            load.pods.push(Pod { refusal: None, leaving: None, nominated: false, ..pod });
        }
        load
    }
}
