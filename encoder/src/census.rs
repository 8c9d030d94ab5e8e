//! Sorts every pod, pending, bound or daemon, into classes that no rule can tell apart.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use podpack_model::{LabelSelector, Labels, Pod, PodSpec, Refusal, Snapshot, Volume, VolumeTopology};

pub type ClassId = u32;

/// What the pods of a class have in common.
#[derive(Clone, Debug)]
pub struct Identity<'s> {
    pub spec: &'s PodSpec,
    /// One member's. The others agree on every key that some selector reads.
    pub labels: &'s Labels,
    /// One member's. The others have the same shared claims, and claims of their own with the same rules.
    pub volumes: &'s [Volume],
    pub refusal: Option<&'s Refusal>,
    pub terminating: bool,
    /// Its pending pods, as rising indices into the snapshot's list.
    pub pods: Vec<u32>,
}

pub struct Census<'s> {
    /// Classes with pending pods come first.
    pub identities: Vec<Identity<'s>>,
    /// How many classes have pending pods.
    pub pending_classes: usize,
    /// The class of each pending pod.
    pub pending: Vec<ClassId>,
    /// For each node, the class of each of its pods.
    pub bound: Vec<Vec<ClassId>>,
    pub daemons: Vec<ClassId>,
    /// The claims that more than one pod uses.
    pub shared_claims: AHashSet<&'s str>,
    pub(crate) selector_keys: AHashSet<&'s str>,
}

impl<'s> Census<'s> {
    pub(crate) fn take(snapshot: &'s Snapshot) -> Self {
        let every_pod = || snapshot.pending.iter().chain(snapshot.nodes.iter().flat_map(|node| &node.pods));
        let mut specs = ByValue::default();
        let mut selector_keys = AHashSet::new();
        for spec in every_pod().map(|pod| &pod.spec).chain(snapshot.daemons.iter().map(|daemon| &daemon.spec)) {
            specs.id(spec, |spec| {
                let conditions = selectors(spec).flat_map(|selector| &selector.0);
                selector_keys.extend(conditions.map(|condition| &*condition.key));
                spec
            });
        }
        let mut sorter = Sorter {
            specs,
            labels: ByValue::default(),
            topologies: ByValue::default(),
            classes: AHashMap::new(),
            identities: Vec::new(),
            shared_claims: shared_claims(every_pod()),
            selector_keys,
        };
        let pending: Vec<ClassId> = snapshot.pending.iter().map(|pod| sorter.class_of_pod(pod, true)).collect();
        for (pod, &class) in (0..).zip(&pending) {
            sorter.identities[class as usize].pods.push(pod);
        }
        let pending_classes = sorter.identities.len();
        let residents = |pods: &'s [Pod], sorter: &mut Sorter<'s>| -> Vec<ClassId> {
            pods.iter().map(|pod| sorter.class_of_pod(pod, false)).collect()
        };
        let bound = snapshot.nodes.iter().map(|node| residents(&node.pods, &mut sorter)).collect();
        let daemons =
            snapshot.daemons.iter().map(|daemon| sorter.class_of(&daemon.spec, &daemon.labels, &[], None, false));
        let daemons = daemons.collect();
        let Sorter { identities, shared_claims, selector_keys, .. } = sorter;
        Self { identities, pending_classes, pending, bound, daemons, shared_claims, selector_keys }
    }
}

fn selectors(spec: &PodSpec) -> impl Iterator<Item = &LabelSelector> {
    let preferred = spec.preferred_affinity.iter().chain(&spec.preferred_anti_affinity).map(|each| &each.term);
    let terms = spec.affinity.iter().chain(&spec.anti_affinity).chain(preferred);
    terms.map(|term| &term.selector).chain(spec.spreads.iter().map(|spread| &spread.selector)).flatten()
}

fn shared_claims<'s>(pods: impl Iterator<Item = &'s Pod>) -> AHashSet<&'s str> {
    let mut seen = AHashSet::new();
    pods.flat_map(|pod| &pod.volumes).map(|volume| &*volume.claim).filter(|claim| !seen.insert(*claim)).collect()
}

/// Numbers values by a key, working the key out once for each allocation.
struct ByValue<K> {
    last: (usize, u32),
    by_address: AHashMap<usize, u32>,
    by_key: AHashMap<K, u32>,
}

impl<K> Default for ByValue<K> {
    fn default() -> Self {
        Self { last: (0, 0), by_address: AHashMap::new(), by_key: AHashMap::new() }
    }
}

impl<K: std::hash::Hash + Eq> ByValue<K> {
    fn id<'s, T>(&mut self, value: &'s Arc<T>, key: impl FnOnce(&'s T) -> K) -> u32 {
        let address = Arc::as_ptr(value).addr();
        if self.last.0 != address {
            let next = self.by_key.len() as u32;
            let id = self.by_address.entry(address).or_insert_with(|| *self.by_key.entry(key(value)).or_insert(next));
            self.last = (address, *id);
        }
        self.last.1
    }
}

#[derive(PartialEq, Eq, Hash)]
struct ClassKey<'s> {
    spec: u32,
    labels: u32,
    /// The topology, the driver and, if it is shared, the claim.
    volumes: Vec<(u32, Option<&'s str>, Option<&'s str>)>,
    refusal: Option<&'s Refusal>,
    terminating: bool,
}

struct Sorter<'s> {
    specs: ByValue<&'s PodSpec>,
    labels: ByValue<Vec<(&'s str, &'s str)>>,
    topologies: ByValue<&'s VolumeTopology>,
    classes: AHashMap<ClassKey<'s>, ClassId>,
    identities: Vec<Identity<'s>>,
    shared_claims: AHashSet<&'s str>,
    selector_keys: AHashSet<&'s str>,
}

impl<'s> Sorter<'s> {
    /// A pending pod that is terminating stands for its replacement, which is not.
    fn class_of_pod(&mut self, pod: &'s Pod, pending: bool) -> ClassId {
        self.class_of(&pod.spec, &pod.labels, &pod.volumes, pod.refusal.as_deref(), pod.terminating && !pending)
    }

    fn class_of(
        &mut self,
        spec: &'s Arc<PodSpec>,
        labels: &'s Arc<Labels>,
        volumes: &'s [Volume],
        refusal: Option<&'s Refusal>,
        terminating: bool,
    ) -> ClassId {
        let selected_labels = |labels: &'s Labels| {
            let pairs = labels.iter().map(|(key, value)| (&**key, &**value));
            pairs.filter(|(key, _)| self.selector_keys.contains(key)).collect()
        };
        let volume_key = |volume: &'s Volume| {
            let topology = self.topologies.id(&volume.topology, |topology| topology);
            (topology, volume.driver.as_deref(), self.shared_claims.get(&*volume.claim).copied())
        };
        let key = ClassKey {
            spec: self.specs.id(spec, |spec| spec),
            labels: self.labels.id(labels, selected_labels),
            volumes: volumes.iter().map(volume_key).collect(),
            refusal,
            terminating,
        };
        *self.classes.entry(key).or_insert_with(|| {
            self.identities.push(Identity { spec, labels, volumes, refusal, terminating, pods: Vec::new() });
            self.identities.len() as ClassId - 1
        })
    }
}
