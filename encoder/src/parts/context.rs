//! Pools that a part lists although none of its pods can use them.
//!
//! Karpenter's greedy takes a spread's domains from every pool, and places nothing at all if no pool can launch a
//! node. With these pools it does in a part what it does in the whole.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{Operator, PodSpec, Snapshot, Text, keys};

use super::reach::Reach;
use crate::expansion::{Expansion, RowFilters};
use crate::open_labels::{LabelReads, pool_allows};
use crate::{CatalogCache, CatalogIndex, Mask};

/// The most pools that are added for one topology key, or to say why pods that match no pool have no place.
const MOST_ADDED: usize = 16;

pub(super) struct Context<'s> {
    snapshot: &'s Snapshot,
    cache: &'s CatalogCache,
    filters: RowFilters<'s>,
    /// For the pools looked at so far, the catalog's index and the rows that the pool allows.
    rows: AHashMap<usize, (Arc<CatalogIndex>, Mask)>,
    /// For each topology key, pools that have all its values between them.
    covering: AHashMap<&'s str, Vec<(usize, BTreeSet<Text>)>>,
}

impl<'s> Context<'s> {
    pub fn new(snapshot: &'s Snapshot, cache: &'s CatalogCache) -> Self {
        Self { snapshot, cache, filters: RowFilters::new(), rows: AHashMap::new(), covering: AHashMap::new() }
    }

    /// Adds to the `pools` of a part whose pods have these specs, and leaves them in ascending order.
    pub fn add_to(&mut self, pools: &mut Vec<usize>, specs: &[&'s PodSpec]) {
        let (all, had_none) = (0..self.snapshot.pools.len(), pools.is_empty());
        let spreads = specs.iter().flat_map(|spec| &spec.spreads);
        let keys: BTreeSet<&str> = spreads.map(|spread| keys::canonical(&spread.topology_key)).collect();
        for key in keys.into_iter().filter(|key| *key != keys::HOSTNAME) {
            let own: BTreeSet<Text> = pools.iter().flat_map(|&pool| self.values(pool, key)).collect();
            pools.extend(self.covering(key).iter().filter(|entry| !entry.1.is_subset(&own)).map(|entry| entry.0));
        }
        if had_none {
            let mut reach = Reach::new(self.snapshot);
            let is_tainted = |pool: usize| !self.snapshot.pools[pool].taints.is_empty();
            for &spec in specs.iter().take(MOST_ADDED) {
                let is_near =
                    |&at: &usize| reach.is_selected(spec, at) || is_tainted(at) && reach.is_tolerated(spec, at);
                pools.extend(all.clone().find(is_near));
            }
        }
        if pools.iter().all(|&pool| self.rows(pool).1.is_empty()) {
            pools.extend(all.into_iter().find(|&pool| !self.rows(pool).1.is_empty()));
        }
        pools.sort_unstable();
        pools.dedup();
    }

    fn covering(&mut self, key: &'s str) -> &[(usize, BTreeSet<Text>)] {
        if !self.covering.contains_key(key) {
            let mut seen = BTreeSet::new();
            let of_pools = (0..self.snapshot.pools.len()).map(|pool| (pool, self.values(pool, key)));
            let adding = of_pools.filter(|(_, values)| {
                let before = seen.len();
                seen.extend(values.iter().cloned());
                seen.len() > before
            });
            let covering = adding.take(MOST_ADDED).collect();
            self.covering.insert(key, covering);
        }
        &self.covering[key]
    }

    /// The values that a pool's nodes can have for a key.
    fn values(&mut self, at: usize, key: &str) -> BTreeSet<Text> {
        let pool = &self.snapshot.pools[at];
        let (index, rows) = self.rows(at);
        let of_types = index.type_values(key);
        let types = rows.ones().map(|row| index.rows[row].instance_type as usize);
        let codes = Mask::of(of_types.texts.len(), types.flat_map(|it| of_types.of(it)).map(|&code| code as usize));
        let listings = pool.requirements.iter().filter(|own| *own.key == *key && own.operator == Operator::In);
        let stated = listings.flat_map(|listing| &listing.values).chain(pool.labels.get(key));
        let values = codes.ones().map(|code| &of_types.texts[code]).chain(stated.filter(|_| !rows.is_empty()));
        values.filter(|value| pool_allows(pool, key, Some(value))).cloned().collect()
    }

    fn rows(&mut self, at: usize) -> &(Arc<CatalogIndex>, Mask) {
        self.rows.entry(at).or_insert_with(|| {
            let pool = &self.snapshot.pools[at];
            let index = self.cache.index_of(&pool.catalog);
            let rows = Expansion::of(pool, &index, &LabelReads::default(), &mut self.filters).rows_taking(&index, &[]);
            (index, rows)
        })
    }
}
