//! Sorts every pod, pending, bound or daemon, into classes that no rule can tell apart.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use podpack_model::{Labels, Node, Pod, PodSpec, Refusal, Snapshot, Text, Volume, VolumeTopology};

use crate::restriction::Restriction;

pub type ClassId = u32;

/// By the id of a pending pod.
pub(crate) type Restrictions = AHashMap<Text, Vec<Restriction>>;

/// What the pods of a class have in common.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub spec: Arc<PodSpec>,
    /// The first member's. The others agree on every key that some selector reads.
    pub labels: Arc<Labels>,
    /// The first member's. The others have the same shared claims, and claims of their own with the same rules.
    pub volumes: Box<[Volume]>,
    pub restrictions: Vec<Restriction>,
    pub refusal: Option<Arc<Refusal>>,
    pub terminating: bool,
    /// Its pending pods, as ascending indices into the snapshot's list.
    pub pods: Vec<u32>,
}

/// The classes, and the class of every pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Census {
    /// By class. Classes with pending pods come first.
    pub identities: Vec<Identity>,
    /// How many classes have pending pods.
    pub pending_classes: usize,
    /// The class of each pending pod.
    pub pending: Vec<ClassId>,
    /// For each node, the class of each of its pods.
    pub bound: Vec<Vec<ClassId>>,
    pub daemons: Vec<ClassId>,
    /// The volume claims that more than one pod uses.
    pub shared_claims: AHashSet<Text>,
    /// The pod labels that some selector reads.
    pub(crate) selector_keys: AHashSet<Text>,
}

impl Census {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self::take(snapshot, &Restrictions::new(), None)
    }

    /// `earlier` is the census of these nodes before an edit. Where a node's pods are unchanged, one pod of each earlier
    /// class is classified, and the rest follow it.
    pub(crate) fn take(snapshot: &Snapshot, restrictions: &Restrictions, earlier: Option<(&[Node], &Self)>) -> Self {
        let earlier_classes = |node: usize| {
            let (nodes, census) = earlier?;
            nodes.get(node)?.pods.is_shared_with(&snapshot.nodes[node].pods).then(|| &census.bound[node][..])
        };
        let earlier_count = earlier.map_or(0, |(_, census)| census.identities.len());

        let (mut specs, mut selector_keys, mut seen) =
            (ByValue::default(), AHashSet::new(), vec![false; earlier_count]);
        let mut read = |spec| {
            specs.id(spec, |spec| {
                selector_keys.extend(keys_selected_by(spec).cloned());
                spec
            });
        };
        snapshot
            .pending
            .iter()
            .map(|pod| &pod.spec)
            .chain(snapshot.daemons.iter().map(|it| &it.spec))
            .for_each(&mut read);
        for (at, node) in snapshot.nodes.iter().enumerate() {
            let known = earlier_classes(at);
            let is_first =
                |pod: &usize| known.is_none_or(|known| !std::mem::replace(&mut seen[known[*pod] as usize], true));
            (0..node.pods.len()).filter(is_first).for_each(|pod| read(&node.pods[pod].spec));
        }
        let shared_claims = shared_claims(snapshot.pending.iter().chain(snapshot.nodes.iter().flat_map(|it| &it.pods)));
        // A newly selected label or a newly shared claim may tell the members of an earlier class apart.
        let classes_hold = earlier.is_some_and(|(_, census)| {
            selector_keys.is_subset(&census.selector_keys) && shared_claims.is_subset(&census.shared_claims)
        });

        let mut classifier = Classifier {
            specs,
            labels: ByValue::default(),
            topologies: ByValue::default(),
            classes: AHashMap::new(),
            identities: Vec::new(),
            shared_claims: &shared_claims,
            selector_keys: &selector_keys,
        };
        // A pending pod that is terminating stands for its replacement, which is not.
        let restrictions_of = |pod: &Pod| restrictions.get(&pod.id).map_or(&[][..], Vec::as_slice);
        let pending: Vec<ClassId> =
            snapshot.pending.iter().map(|pod| classifier.class_of_pod(pod, restrictions_of(pod), false)).collect();
        for (pod, &class) in (0..).zip(&pending) {
            classifier.identities[class as usize].pods.push(pod);
        }
        let pending_classes = classifier.identities.len();
        let mut renumbered = vec![None; earlier_count];
        let mut bound = Vec::with_capacity(snapshot.nodes.len());
        for (at, node) in snapshot.nodes.iter().enumerate() {
            let mut classify = |pod| classifier.class_of_pod(pod, &[], pod.terminating);
            bound.push(match earlier_classes(at).filter(|_| classes_hold) {
                Some(known) => {
                    let pods = node.pods.iter().zip(known);
                    pods.map(|(pod, &was)| *renumbered[was as usize].get_or_insert_with(|| classify(pod))).collect()
                }
                None => node.pods.iter().map(classify).collect(),
            });
        }
        let daemons =
            snapshot.daemons.iter().map(|it| classifier.class_of(&it.spec, &it.labels, &[], &[], &None, false));
        let (daemons, identities) = (daemons.collect(), classifier.identities);
        Self { identities, pending_classes, pending, bound, daemons, shared_claims, selector_keys }
    }

    /// The classes whose rules decide where a pod goes: those with pending pods, and the daemons.
    pub fn to_be_placed(&self) -> impl Iterator<Item = &Identity> {
        let daemons = self.daemons.iter().map(|&class| &self.identities[class as usize]);
        self.identities[..self.pending_classes].iter().chain(daemons)
    }

    /// The topology keys of those classes, and of the anti-affinity of any pod, which repels both ways. May repeat.
    pub fn topology_keys(&self) -> impl Iterator<Item = &Text> {
        let specs = || self.to_be_placed().map(|identity| &*identity.spec);
        let repelling = self.identities.iter().flat_map(|identity| &identity.spec.anti_affinity);
        let of_terms = specs().flat_map(PodSpec::pod_terms).chain(repelling).map(|term| &term.topology_key);
        of_terms.chain(specs().flat_map(|spec| &spec.spreads).map(|spread| &spread.topology_key))
    }
}

fn keys_selected_by(spec: &PodSpec) -> impl Iterator<Item = &Text> {
    spec.pod_selectors().flat_map(|selector| &selector.0).map(|condition| &condition.key)
}

fn shared_claims<'s>(pods: impl Iterator<Item = &'s Pod>) -> AHashSet<Text> {
    let mut seen = AHashSet::new();
    pods.flat_map(|pod| &pod.volumes)
        .map(|volume| &volume.claim)
        .filter(|claim| !seen.insert(*claim))
        .cloned()
        .collect()
}

/// Numbers values by a key. Replicas share one allocation, so the key is worked out once for each address.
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
    restrictions: &'s [Restriction],
    refusal: Option<&'s Refusal>,
    terminating: bool,
}

struct Classifier<'s> {
    specs: ByValue<&'s PodSpec>,
    labels: ByValue<Vec<(&'s Text, &'s Text)>>,
    topologies: ByValue<&'s VolumeTopology>,
    classes: AHashMap<ClassKey<'s>, ClassId>,
    identities: Vec<Identity>,
    shared_claims: &'s AHashSet<Text>,
    selector_keys: &'s AHashSet<Text>,
}

impl<'s> Classifier<'s> {
    fn class_of_pod(&mut self, pod: &'s Pod, restrictions: &'s [Restriction], terminating: bool) -> ClassId {
        self.class_of(&pod.spec, &pod.labels, &pod.volumes, restrictions, &pod.refusal, terminating)
    }

    fn class_of(
        &mut self,
        spec: &'s Arc<PodSpec>,
        labels: &'s Arc<Labels>,
        volumes: &'s [Volume],
        restrictions: &'s [Restriction],
        refusal: &'s Option<Arc<Refusal>>,
        terminating: bool,
    ) -> ClassId {
        let selected =
            |labels: &'s Labels| labels.iter().filter(|(key, _)| self.selector_keys.contains(*key)).collect();
        let volume_key = |volume: &'s Volume| {
            let topology = self.topologies.id(&volume.topology, |topology| topology);
            (topology, volume.driver.as_deref(), self.shared_claims.contains(&volume.claim).then_some(&*volume.claim))
        };
        let key = ClassKey {
            spec: self.specs.id(spec, |spec| spec),
            labels: self.labels.id(labels, selected),
            volumes: volumes.iter().map(volume_key).collect(),
            restrictions,
            refusal: refusal.as_deref(),
            terminating,
        };
        *self.classes.entry(key).or_insert_with(|| {
            self.identities.push(Identity {
                spec: spec.clone(),
                labels: labels.clone(),
                volumes: volumes.into(),
                restrictions: restrictions.to_vec(),
                refusal: refusal.clone(),
                terminating,
                pods: Vec::new(),
            });
            self.identities.len() as ClassId - 1
        })
    }
}
