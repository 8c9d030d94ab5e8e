//! Which pools, nodes and classes must be planned together.

use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{LabelSelector, PodSpec, PodTerm, Snapshot, Text, keys};

use super::reach::{Host, Reach};
use crate::open_labels::pool_allows;
use crate::{Census, ClassId, SelectorIndex};

/// The most pairs of a way to select nodes and a pool or node that are tested. With more, nothing is split.
const MOST_PAIRS: usize = 1 << 26;

/// Disjoint sets of the hosts followed by the classes.
pub(super) struct Ties {
    parents: Vec<usize>,
    hosts: usize,
}

impl Ties {
    /// `None` where everything is tied, or might be.
    pub fn find(snapshot: &Snapshot, census: &Census) -> Option<Self> {
        let hosts = snapshot.pools.len() + snapshot.nodes.len();
        let mut ties = Self { parents: (0..hosts + census.identities.len()).collect(), hosts };
        ties.tie_classes_to_hosts(snapshot, census)?;
        let is_counted = ties.tie_classes_to_each_other(census);
        // A daemon that a rule counts comes with the new nodes of every part.
        if census.daemons.iter().any(|&class| is_counted[class as usize]) {
            return None;
        }
        for (host, (node, bound)) in (snapshot.pools.len()..).zip(snapshot.nodes.iter().zip(&census.bound)) {
            let counted = bound.iter().filter(|&&class| is_counted[class as usize]);
            counted.map(|&class| hosts + class as usize).chain(node.pool).for_each(|other| ties.tie(host, other));
        }
        for (pod, &class) in snapshot.pending.iter().zip(&census.pending) {
            if let Some(node) = pod.leaving {
                ties.tie(hosts + class as usize, snapshot.pools.len() + node as usize);
            }
        }
        ties.tie_pools_by_reservations(snapshot);
        Some(ties)
    }

    pub fn set_of_host(&mut self, mut at: Host) -> usize {
        while self.parents[at] != at {
            self.parents[at] = self.parents[self.parents[at]];
            at = self.parents[at];
        }
        at
    }

    pub fn set_of_class(&mut self, class: ClassId) -> usize {
        self.set_of_host(self.hosts + class as usize)
    }

    /// A set is named by its least member, so by a host if it has one.
    fn tie(&mut self, a: usize, b: usize) {
        let (a, b) = (self.set_of_host(a), self.set_of_host(b));
        self.parents[a.max(b)] = a.min(b);
    }

    /// A pod depends on the hosts that it may use, and on those whose nodes would be domains of its spreads.
    fn tie_classes_to_hosts(&mut self, snapshot: &Snapshot, census: &Census) -> Option<()> {
        let (mut reach, mut first_alike) = (Reach::new(snapshot), AHashMap::new());
        for (class, identity) in (self.hosts..).zip(&census.identities[..census.pending_classes]) {
            let spec: &PodSpec = &identity.spec;
            let wide = spec.spreads.iter().filter(|spread| *spread.topology_key != *keys::HOSTNAME);
            let selects = wide.clone().all(|spread| spread.honor_affinity);
            let tolerates = wide.clone().all(|spread| spread.honor_taints);
            let key = (&spec.node_selector, &spec.required_terms, &spec.tolerations, selects, tolerates);
            let first = *first_alike.entry(key).or_insert(class);
            if first != class {
                self.tie(first, class);
                continue;
            }
            (first_alike.len() * self.hosts <= MOST_PAIRS).then_some(())?;
            for host in 0..self.hosts {
                if (!tolerates || reach.is_tolerated(spec, host)) && (!selects || reach.is_selected(spec, host)) {
                    self.tie(class, host);
                }
            }
        }
        Some(())
    }

    /// Returns, by class, whether its bound pods matter to pods on other nodes.
    fn tie_classes_to_each_other(&mut self, census: &Census) -> Vec<bool> {
        let (selectors, mut is_counted) = (SelectorIndex::new(census), vec![false; census.identities.len()]);
        let mut first_selected = AHashMap::<(Option<&[Text]>, &LabelSelector), Option<ClassId>>::new();
        let mut first_user = AHashMap::new();
        for (class, identity) in census.identities.iter().enumerate() {
            let (spec, is_pending) = (&*identity.spec, class < census.pending_classes);
            let repelling = spec.anti_affinity.iter().filter(|term| is_wide(term));
            is_counted[class] |= repelling.clone().next().is_some();
            let preferred = spec.preferred_anti_affinity.iter().map(|each| &each.term).filter(|term| is_wide(term));
            // Even on hosts, an affinity depends on whether any pod matches it anywhere.
            let attracting = spec.affinity.iter().chain(spec.preferred_affinity.iter().map(|each| &each.term));
            let terms = repelling.chain(preferred.chain(attracting).filter(|_| is_pending));
            let spreads = spec.spreads.iter().filter(|spread| is_pending && *spread.topology_key != *keys::HOSTNAME);
            let selections = terms
                .map(|term| (term.namespaces.as_deref(), &term.selector))
                .chain(spreads.map(|spread| (Some(std::slice::from_ref(&spec.namespace)), &spread.selector)));
            for (namespaces, selector) in selections {
                let Some(selector) = selector else { continue };
                let first = *first_selected.entry((namespaces, selector)).or_insert_with(|| {
                    let members = selectors.select(&census.identities, namespaces, selector);
                    for &member in &members {
                        is_counted[member as usize] = true;
                        self.tie(self.hosts + members[0] as usize, self.hosts + member as usize);
                    }
                    members.first().copied()
                });
                first.into_iter().for_each(|first| self.tie(self.hosts + class, self.hosts + first as usize));
            }
            for volume in identity.volumes.iter().filter(|volume| census.shared_claims.contains(&*volume.claim)) {
                is_counted[class] = true;
                self.tie(self.hosts + class, self.hosts + *first_user.entry(&volume.claim).or_insert(class));
            }
        }
        is_counted
    }

    fn tie_pools_by_reservations(&mut self, snapshot: &Snapshot) {
        let (mut of_catalog, mut first_pool) = (AHashMap::new(), AHashMap::new());
        for (at, pool) in snapshot.pools.iter().enumerate() {
            let reserved = of_catalog.entry(Arc::as_ptr(&pool.catalog)).or_insert_with(|| {
                let offerings = pool.catalog.offerings().map(|(_, offering)| offering);
                offerings.filter(|offering| offering.reservation_id.is_some()).collect::<Vec<_>>()
            });
            for offering in reserved.iter().copied() {
                if pool_allows(pool, keys::CAPACITY_TYPE, Some(&offering.capacity_type)) {
                    self.tie(at, *first_pool.entry(&offering.reservation_id).or_insert(at));
                }
            }
        }
    }
}

fn is_wide(term: &PodTerm) -> bool {
    *term.topology_key != *keys::HOSTNAME
}
