//! Sorts every pod, pending, bound or daemon, into classes that no rule can tell apart.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use podpack_model::{Labels, Node, Pod, PodSpec, Refusal, Snapshot, Text, Volume, VolumeTopology};
use rayon::prelude::*;

use crate::by_value::{ByValue, Hashed};
use crate::restriction::Restriction;

pub type ClassId = u32;

/// Work on fewer classes is not worth handing to another thread.
pub(crate) const CLASSES_A_TASK: usize = 256;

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

        let mut seen = vec![false; earlier_count];
        let mut listed = Vec::from_iter(snapshot.pending.iter().map(|pod| &pod.spec));
        listed.extend(snapshot.daemons.iter().map(|it| &it.spec));
        for (at, node) in snapshot.nodes.iter().enumerate() {
            let known = earlier_classes(at);
            let is_first =
                |pod: &usize| known.is_none_or(|known| !std::mem::replace(&mut seen[known[*pod] as usize], true));
            listed.extend((0..node.pods.len()).filter(is_first).map(|pod| &node.pods[pod].spec));
        }
        let ((specs, selector_keys), shared_claims) = rayon::join(
            || number_specs(listed),
            || shared_claims(snapshot.pending.iter().chain(snapshot.nodes.iter().flat_map(|it| &it.pods))),
        );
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
            last_plain: None,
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

/// Also gives the label keys that their selectors read.
fn number_specs(mut specs: Vec<&Arc<PodSpec>>) -> (ByValue<Hashed<'_, PodSpec>>, AHashSet<Text>) {
    let mut addresses = AHashSet::new();
    specs.dedup_by_key(|spec| Arc::as_ptr(spec));
    specs.retain(|spec| addresses.insert(Arc::as_ptr(spec)));
    let hashed: Vec<_> = specs.par_iter().with_min_len(CLASSES_A_TASK).map(|&spec| Hashed::new(&**spec)).collect();
    let (mut numbers, mut keys) = (ByValue::default(), AHashSet::new());
    for (spec, hashed) in specs.into_iter().zip(hashed) {
        numbers.id(spec, |_| hashed);
        keys.extend(spec.pod_selectors().flat_map(|selector| &selector.0).map(|condition| &condition.key));
    }
    (numbers, keys.into_iter().cloned().collect())
}

fn shared_claims<'s>(pods: impl Iterator<Item = &'s Pod>) -> AHashSet<Text> {
    let mut seen = AHashSet::new();
    pods.flat_map(|pod| &pod.volumes)
        .map(|volume| &volume.claim)
        .filter(|claim| !seen.insert(*claim))
        .cloned()
        .collect()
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
    specs: ByValue<Hashed<'s, PodSpec>>,
    labels: ByValue<Vec<(&'s Text, &'s Text)>>,
    topologies: ByValue<&'s VolumeTopology>,
    classes: AHashMap<ClassKey<'s>, ClassId>,
    identities: Vec<Identity>,
    /// The last class that was found for a spec and labels alone. Replicas come in runs.
    last_plain: Option<((*const PodSpec, *const Labels), ClassId)>,
    shared_claims: &'s AHashSet<Text>,
    selector_keys: &'s AHashSet<Text>,
}

impl<'s> Classifier<'s> {
    fn class_of_pod(&mut self, pod: &'s Pod, restrictions: &'s [Restriction], terminating: bool) -> ClassId {
        let is_plain = pod.volumes.is_empty() && restrictions.is_empty() && pod.refusal.is_none() && !terminating;
        let addresses = is_plain.then_some((Arc::as_ptr(&pod.spec), Arc::as_ptr(&pod.labels)));
        if let Some((_, class)) = self.last_plain.filter(|last| Some(last.0) == addresses) {
            return class;
        }
        let class = self.class_of(&pod.spec, &pod.labels, &pod.volumes, restrictions, &pod.refusal, terminating);
        self.last_plain = addresses.zip(Some(class));
        class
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
            spec: self.specs.id(spec, Hashed::new),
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
