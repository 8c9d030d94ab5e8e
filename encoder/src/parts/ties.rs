//! Which pools, nodes and classes must be planned together.

use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{LabelSelector, PodSpec, PodTerm, Snapshot, Text, keys};

use super::reach::{Host, Reach};
use crate::open_labels::pool_allows;
use crate::{Census, ClassId, DisjointSets, SelectorIndex};

/// The most pairs of a way to select nodes and a pool or node that are tested. With more, nothing is split.
const MOST_PAIRS: usize = 1 << 26;

/// Disjoint sets of the hosts followed by the classes.
pub(super) struct Ties {
    sets: DisjointSets,
    hosts: usize,
}

impl Ties {
    /// `None` where everything is tied, or might be, or so much that there is nothing to gain.
    pub fn find(snapshot: &Snapshot, census: &Census) -> Option<Self> {
        let hosts = snapshot.pools.len() + snapshot.nodes.len();
        let mut ties = Self { sets: DisjointSets::new(hosts + census.identities.len()), hosts };
        ties.tie_classes_to_hosts(snapshot, census)?;
        // This often settles it, and the rules between pods take far longer to follow.
        if ties.is_mostly_one_set(snapshot, census) {
            return None;
        }
        let is_counted = ties.tie_classes_to_each_other(census);
        // A daemon that a rule counts comes with the new nodes of every part.
        if census.daemons.iter().any(|&class| is_counted[class as usize]) {
            return None;
        }
        for (host, (node, bound)) in (snapshot.pools.len()..).zip(snapshot.nodes.iter().zip(&census.bound)) {
            let counted = bound.iter().filter(|&&class| is_counted[class as usize]);
            counted
                .map(|&class| hosts + class as usize)
                .chain(node.pool)
                .for_each(|other| ties.sets.unite(host, other));
        }
        for (pod, &class) in snapshot.pending.iter().zip(&census.pending) {
            if let Some(node) = pod.leaving {
                ties.sets.unite(hosts + class as usize, snapshot.pools.len() + node as usize);
            }
        }
        ties.tie_pools_by_reservations(snapshot);
        (!ties.is_mostly_one_set(snapshot, census)).then_some(ties)
    }

    /// Whether one set has all the pending pods and at least half of the pools.
    fn is_mostly_one_set(&mut self, snapshot: &Snapshot, census: &Census) -> bool {
        let (first, pools) = (self.set_of_class(0), snapshot.pools.len());
        (1..census.pending_classes as ClassId).all(|class| self.set_of_class(class) == first)
            && 2 * (0..pools).filter(|&pool| self.set_of_host(pool) == first).count() >= pools
    }

    /// A set is named by a host if it has one.
    pub fn set_of_host(&mut self, host: Host) -> usize {
        self.sets.find(host)
    }

    pub fn set_of_class(&mut self, class: ClassId) -> usize {
        self.sets.find(self.hosts + class as usize)
    }

    /// A pod depends on the hosts that it may use, and on those whose nodes would be domains of its spreads.
    fn tie_classes_to_hosts(&mut self, snapshot: &Snapshot, census: &Census) -> Option<()> {
        let (mut reach, mut first_alike, mut pairs_left) = (Reach::new(snapshot), AHashMap::new(), MOST_PAIRS);
        for (class, identity) in (self.hosts..).zip(&census.identities[..census.pending_classes]) {
            let spec: &PodSpec = &identity.spec;
            let wide = spec.spreads.iter().filter(|spread| *spread.topology_key != *keys::HOSTNAME);
            let selects = wide.clone().all(|spread| spread.honor_affinity);
            let tolerates = wide.clone().all(|spread| spread.honor_taints);
            let key = (&spec.node_selector, &spec.required_terms, &spec.tolerations, selects, tolerates);
            let first = *first_alike.entry(key).or_insert(class);
            if first != class {
                self.sets.unite(first, class);
                continue;
            }
            let hosts = if selects { reach.candidates(spec) } else { (0..self.hosts).collect() };
            pairs_left = pairs_left.checked_sub(hosts.len())?;
            for host in hosts {
                if (!tolerates || reach.is_tolerated(spec, host)) && (!selects || reach.is_selected(spec, host)) {
                    self.sets.unite(class, host);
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
                        self.sets.unite(self.hosts + members[0] as usize, self.hosts + member as usize);
                    }
                    members.first().copied()
                });
                first.into_iter().for_each(|first| self.sets.unite(self.hosts + class, self.hosts + first as usize));
            }
            for volume in identity.volumes.iter().filter(|volume| census.shared_claims.contains(&*volume.claim)) {
                is_counted[class] = true;
                self.sets.unite(self.hosts + class, self.hosts + *first_user.entry(&volume.claim).or_insert(class));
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
                    self.sets.unite(at, *first_pool.entry(&offering.reservation_id).or_insert(at));
                }
            }
        }
    }
}

fn is_wide(term: &PodTerm) -> bool {
    *term.topology_key != *keys::HOSTNAME
}
