//! Whether a pod's tolerations and node selectors could let it use a pool or a node. A yes may be wrong, a no never.

use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{Catalog, Effect, Labels, Operator, PodSpec, Pool, Requirement, Snapshot, keys};

use crate::{accepts, tolerates};

/// An index into the snapshot's pools followed by its nodes.
pub(super) type Host = usize;

pub(super) struct Reach<'s> {
    snapshot: &'s Snapshot,
    /// Whether a catalog gives some of its nodes a key.
    carried: AHashMap<(*const Catalog, &'s str), bool>,
    by_label: AHashMap<&'s str, HostsByValue<'s>>,
}

/// The pools that fix each value of a key. All other hosts are under `None`.
type HostsByValue<'s> = AHashMap<Option<&'s str>, Vec<Host>>;

impl<'s> Reach<'s> {
    pub fn new(snapshot: &'s Snapshot) -> Self {
        Self { snapshot, carried: AHashMap::new(), by_label: AHashMap::new() }
    }

    /// The hosts that are worth testing with [`Self::is_selected`]. With a pool for each team, that is one of thousands.
    pub fn candidates(&mut self, spec: &'s PodSpec) -> Vec<Host> {
        let Snapshot { pools, nodes, .. } = self.snapshot;
        let mut fewest = None::<Vec<&[Host]>>;
        let listings =
            || spec.node_selector.iter().filter(|it| it.operator == Operator::In && *it.key != *keys::HOSTNAME);
        for key in listings().map(|listing| keys::canonical(&listing.key)) {
            self.by_label.entry(key).or_insert_with(|| {
                let mut hosts = HostsByValue::new();
                for host in 0..pools.len() + nodes.len() {
                    let fixed = pools.get(host).and_then(|pool| pool.labels.get(key));
                    hosts.entry(fixed.map(|value| &**value)).or_default().push(host);
                }
                hosts
            });
        }
        for listing in listings() {
            let values = listing.values.iter().map(|value| Some(&**value)).chain([None]);
            let by_value = &self.by_label[keys::canonical(&listing.key)];
            let lists: Vec<&[Host]> = values.filter_map(|value| Some(&by_value.get(&value)?[..])).collect();
            let count = |lists: &Vec<&[Host]>| lists.iter().map(|hosts| hosts.len()).sum::<usize>();
            fewest = fewest.into_iter().chain([lists]).min_by_key(count);
        }
        fewest.map_or_else(|| (0..pools.len() + nodes.len()).collect(), |lists| lists.concat())
    }

    pub fn is_tolerated(&self, spec: &PodSpec, host: Host) -> bool {
        let Snapshot { pools, nodes, .. } = self.snapshot;
        let taints = pools.get(host).map_or_else(|| &nodes[host - pools.len()].taints, |pool| &pool.taints);
        taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || tolerates(&spec.tolerations, taint))
    }

    pub fn is_selected(&mut self, spec: &'s PodSpec, host: Host) -> bool {
        let Snapshot { pools, nodes, .. } = self.snapshot;
        let mut meets_all = |requirements: &'s [Requirement]| {
            requirements.iter().all(|requirement| match pools.get(host) {
                Some(pool) => self.pool_may_meet(pool, requirement),
                None => node_may_meet(&nodes[host - pools.len()].labels, requirement),
            })
        };
        meets_all(&spec.node_selector)
            && (spec.required_terms.is_empty() || spec.required_terms.iter().any(|term| meets_all(&term.labels)))
    }

    fn pool_may_meet(&mut self, pool: &'s Pool, requirement: &'s Requirement) -> bool {
        let key = keys::canonical(&requirement.key);
        if key == keys::HOSTNAME {
            return true;
        }
        if let Some(fixed) = pool.labels.get(key) {
            return accepts(requirement, Some(fixed));
        }
        let mut own = pool.requirements.iter().filter(|own| *own.key == *key);
        if let Some(listing) = own.clone().find(|own| own.operator == Operator::In) {
            return accepts(requirement, None) || listing.values.iter().any(|value| accepts(requirement, Some(value)));
        }
        let is_carried = || carries(&pool.catalog, key);
        own.next().is_some()
            || accepts(requirement, None)
            || *self.carried.entry((Arc::as_ptr(&pool.catalog), key)).or_insert_with(is_carried)
    }
}

fn carries(catalog: &Catalog, key: &str) -> bool {
    keys::WELL_KNOWN.contains(&key)
        || catalog.well_known.contains(key)
        || catalog.reservation_key.as_deref() == Some(key)
        || catalog.types.iter().any(|described| described.labels.contains_key(key))
        || catalog.offerings().any(|(_, offering)| offering.labels.get(key).is_some())
}

/// Kubernetes reads a node's labels literally, and Karpenter under any spelling of the key.
fn node_may_meet(labels: &Labels, requirement: &Requirement) -> bool {
    let current = keys::canonical(&requirement.key);
    let aliases = keys::ALIASES.iter().filter(|alias| alias.1 == current).map(|alias| alias.0);
    accepts(requirement, labels.get(&requirement.key).map(|value| &**value))
        || aliases.chain([current]).filter_map(|key| labels.get(key)).any(|value| accepts(requirement, Some(value)))
}
