//! A pod's rules about nodes (labels, taints, volumes) as masks, each worked out once.

use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{Effect, NodeTerm, PodSpec, Requirement, Snapshot, Taint, Toleration, VolumeTopology};

use crate::columns::{Column, NODE_NAME};
use crate::{Mask, MaskInterner, Offerings, SharedMask, tolerates};

/// The targets whose taints a pod tolerates.
#[derive(Clone)]
pub(crate) struct Tolerated {
    pub required: SharedMask,
    /// Those with no `PreferNoSchedule` taint that it lacks a toleration for.
    pub preferred: SharedMask,
}

pub(crate) struct NodeRules<'s, 'o> {
    snapshot: &'s Snapshot,
    offerings: &'o Offerings<'s>,
    pub masks: MaskInterner,
    pub all: SharedMask,
    pub targets: usize,
    /// Each distinct list of taints, with the targets that have it.
    tainted: Vec<(&'s [Taint], Mask)>,
    columns: AHashMap<&'s str, Arc<Column>>,
    requirements: AHashMap<(&'s str, &'s Requirement), SharedMask>,
    alternatives: AHashMap<&'s [NodeTerm], SharedMask>,
    tolerations: AHashMap<&'s [Toleration], Tolerated>,
}

impl<'s, 'o> NodeRules<'s, 'o> {
    pub fn new(snapshot: &'s Snapshot, offerings: &'o Offerings<'s>, of_pool: &[Mask]) -> Self {
        let targets = offerings.list.len() + snapshot.nodes.len();
        let mut tainted = AHashMap::<&[Taint], Mask>::new();
        for (pool, members) in snapshot.pools.iter().zip(of_pool).filter(|(pool, _)| !pool.taints.is_empty()) {
            tainted.entry(&pool.taints).or_insert_with(|| Mask::none(targets)).or(members);
        }
        for (target, node) in (offerings.list.len()..).zip(&snapshot.nodes).filter(|(_, node)| !node.taints.is_empty())
        {
            tainted.entry(&node.taints).or_insert_with(|| Mask::none(targets)).insert(target);
        }
        let mut masks = MaskInterner::default();
        Self {
            snapshot,
            offerings,
            all: masks.intern(Mask::all(targets)),
            masks,
            targets,
            tainted: tainted.into_iter().collect(),
            columns: AHashMap::new(),
            requirements: AHashMap::new(),
            alternatives: AHashMap::new(),
            tolerations: AHashMap::new(),
        }
    }

    pub fn column(&mut self, key: &'s str) -> Arc<Column> {
        self.columns.entry(key).or_insert_with(|| Arc::new(Column::read(key, self.snapshot, self.offerings))).clone()
    }

    /// The targets that meet the pod's node selector and one of its required terms.
    pub fn selected(&mut self, spec: &'s PodSpec) -> SharedMask {
        let terms = self.any_term(&spec.required_terms);
        self.narrowed(terms, spec.node_selector.iter().map(|requirement| (&*requirement.key, requirement)))
    }

    /// The targets from which a volume can be attached.
    pub fn reaching(&mut self, topology: &'s VolumeTopology) -> SharedMask {
        topology.kubernetes_only.iter().fold(self.any_term(&topology.terms), |mask, terms| {
            let also =
                if terms.is_empty() { self.masks.intern(Mask::none(self.targets)) } else { self.any_term(terms) };
            self.masks.and(&mask, &also)
        })
    }

    /// A term without conditions matches no node.
    pub fn term(&mut self, term: &'s NodeTerm) -> SharedMask {
        if term.labels.is_empty() && term.fields.is_empty() {
            return self.masks.intern(Mask::none(self.targets));
        }
        let labels = term.labels.iter().map(|requirement| (&*requirement.key, requirement));
        self.narrowed(self.all.clone(), labels.chain(term.fields.iter().map(|requirement| (NODE_NAME, requirement))))
    }

    fn any_term(&mut self, terms: &'s [NodeTerm]) -> SharedMask {
        if terms.is_empty() {
            return self.all.clone();
        }
        if !self.alternatives.contains_key(terms) {
            let mut union = Mask::none(self.targets);
            terms.iter().for_each(|term| union.or(&self.term(term)));
            self.alternatives.insert(terms, self.masks.intern(union));
        }
        self.alternatives[terms].clone()
    }

    fn narrowed(&mut self, mask: SharedMask, by: impl Iterator<Item = (&'s str, &'s Requirement)>) -> SharedMask {
        by.fold(mask, |mask, (key, requirement)| {
            if !self.requirements.contains_key(&(key, requirement)) {
                let meeting = self.column(key).meeting(requirement);
                self.requirements.insert((key, requirement), self.masks.intern(meeting));
            }
            self.masks.and(&mask, &self.requirements[&(key, requirement)])
        })
    }

    pub fn tolerated(&mut self, tolerations: &'s [Toleration]) -> Tolerated {
        let tolerated = self.tolerations.entry(tolerations).or_insert_with(|| {
            let [required, preferred] = [false, true].map(|soft| {
                let mut mask = Mask::all(self.targets);
                for (taints, targets) in &self.tainted {
                    let mut of_kind = taints.iter().filter(|taint| (taint.effect == Effect::PreferNoSchedule) == soft);
                    if of_kind.any(|taint| !tolerates(tolerations, taint)) {
                        mask.and_not(targets);
                    }
                }
                self.masks.intern(mask)
            });
            Tolerated { required, preferred }
        });
        tolerated.clone()
    }
}
