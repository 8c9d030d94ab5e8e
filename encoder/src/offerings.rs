//! Every distinct new node that the pools can launch, and the limits on launching them.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use podpack_model::{MinValuesPolicy, Pool, Price, Settings, SharedVec, Text, keys};

use crate::expansion::{Expansion, RowFilters};
use crate::open_labels::{LabelReads, pool_allows};
use crate::{CatalogCache, CatalogIndex, Mask, Row, SharedMask, TooLarge, TypeValues};

/// An index into the offerings followed by the snapshot's nodes.
pub type Target = usize;

const MOST_OFFERINGS: usize = 1 << 22;

/// A type of a pool in one zone and capacity type, with a value for each open label that some rule reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Offering {
    /// With any penalty of an overlay.
    pub price: Price,
    pub pool: u32,
    pub instance_type: u32,
    /// Its index among the type's offerings.
    pub listed: u32,
    /// Offerings with the same number share their pool, zone, capacity type and open labels.
    pub family: u32,
    /// Its index among the rows of its pool's catalog.
    pub row: u32,
    pub(crate) variant: u32,
    /// A quota besides its pool's limits, such as a reservation, and what one node takes of it.
    pub(crate) own_quota: Option<(u32, i64)>,
}

/// A pool's `minValues`: the types that could hold each node's pods must have `needed` values of a key between them.
#[derive(Clone)]
pub struct MinValues {
    pub values: Arc<TypeValues>,
    pub needed: usize,
}

/// One of a pool's limits: its quota, and what a node of each type takes of it.
#[derive(Clone)]
struct Limit {
    quota: usize,
    by_type: Arc<[i64]>,
    least: i64,
}

#[derive(Clone, Default)]
pub struct Offerings {
    /// Cheapest first, so the first bit of a mask is its cheapest offering.
    pub list: SharedVec<Offering>,
    /// What is left of each pool limit, and then of each reservation.
    pub quotas: Vec<i64>,
    /// By pool.
    pub catalogs: Vec<Arc<CatalogIndex>>,
    /// By pool; empty under the best-effort policy.
    pub min_values: Vec<Vec<MinValues>>,
    /// No combination of open labels was left out.
    pub complete: bool,
    pub(crate) expansions: Vec<Arc<Expansion>>,
    limits: Vec<Vec<Limit>>,
}

impl Offerings {
    /// Shares the list of `earlier` if it would come out the same.
    pub(crate) fn expand(
        pools: &[Pool],
        settings: &Settings,
        reads: &LabelReads,
        cache: &CatalogCache,
        earlier: Option<&Self>,
    ) -> Result<Self, TooLarge> {
        let (mut offerings, mut row_filters) = (Self::default(), RowFilters::new());
        for pool in pools {
            let seen = offerings.catalogs.iter().find(|index| Arc::ptr_eq(&index.catalog, &pool.catalog)).cloned();
            let index = seen.or_else(|| cache.get(&pool.catalog));
            let index = index.unwrap_or_else(|| Arc::new(CatalogIndex::new(pool.catalog.clone())));
            offerings.add_limits(pool, &index, settings);
            offerings.expansions.push(Arc::new(Expansion::of(pool, &index, reads, &mut row_filters)));
            offerings.catalogs.push(index);
        }
        offerings.complete = offerings.expansions.iter().all(|expansion| expansion.is_complete);
        match earlier.filter(|earlier| earlier.expands_like(&offerings)) {
            Some(earlier) => {
                offerings.list = earlier.list.clone();
                offerings.quotas.extend(&earlier.quotas[offerings.quotas.len()..]);
            }
            None => {
                offerings.list = offerings.sorted_list()?.into();
                offerings.add_reservations();
            }
        }
        Ok(offerings)
    }

    fn expands_like(&self, other: &Self) -> bool {
        self.expansions == other.expansions
            && self.catalogs.iter().zip(&other.catalogs).all(|(a, b)| Arc::ptr_eq(a, b))
            && self.limits.iter().map(Vec::len).eq(other.limits.iter().map(Vec::len))
    }

    fn add_limits(&mut self, pool: &Pool, index: &CatalogIndex, settings: &Settings) {
        let strict = pool.requirements.iter().filter(|_| settings.min_values == MinValuesPolicy::Strict);
        let min_values = strict.filter_map(|requirement| {
            let needed = requirement.min_values? as usize;
            Some(MinValues { values: index.type_values(&requirement.key), needed })
        });
        self.min_values.push(min_values.collect());
        let limits = pool.limits.iter().map(|(resource, limit)| {
            self.quotas.push(limit.saturating_sub(pool.usage.get(resource)));
            let one_each = || pool.catalog.types.iter().map(|_| 1).collect();
            let by_type = if **resource == *keys::NODES { one_each() } else { index.capacity(resource) };
            Limit { quota: self.quotas.len() - 1, least: by_type.iter().copied().min().unwrap_or(0), by_type }
        });
        self.limits.push(limits.collect());
    }

    /// Sorts by counting, since a million offerings have a few thousand prices. Ties go by pool, variant and row.
    fn sorted_list(&self) -> Result<Vec<Offering>, TooLarge> {
        let (mut variants, mut total, mut families) = (Vec::new(), 0, 0);
        for (pool, (expansion, index)) in (0..).zip(self.expansions.iter().zip(&self.catalogs)) {
            let [zones, capacity_types] =
                [keys::ZONE, keys::CAPACITY_TYPE].map(|key| index.row_values(key).unwrap_or_default());
            for (variant, choices) in (0..).zip(&expansion.variants) {
                let rows = expansion.rows_taking(index, choices);
                total += rows.count();
                if total > MOST_OFFERINGS {
                    return Err(TooLarge { what: "combinations of pool, offering and label", limit: MOST_OFFERINGS });
                }
                variants.push((pool, variant, rows, families, [zones.clone(), capacity_types.clone()]));
                families += (zones.texts.len() * capacity_types.texts.len()) as u32;
            }
        }
        let mut ranks = AHashMap::<*const CatalogIndex, Vec<usize>>::new();
        let distinct = || {
            self.catalogs.iter().filter({
                let mut seen = AHashSet::new();
                move |index| seen.insert(Arc::as_ptr(index))
            })
        };
        let mut prices: Vec<Price> = distinct().flat_map(|index| index.rows.iter().map(|row| row.price)).collect();
        prices.sort();
        prices.dedup();
        for index in distinct() {
            let mut rank = 0;
            let rank_of = |row: &Row| {
                rank += prices[rank..].iter().take_while(|price| **price < row.price).count();
                rank
            };
            ranks.insert(Arc::as_ptr(index), index.rows.iter().map(rank_of).collect());
        }
        let ranks_of = |pool: u32| &ranks[&Arc::as_ptr(&self.catalogs[pool as usize])];
        let mut next = vec![0; prices.len()];
        for (pool, _, rows, ..) in &variants {
            let ranks = ranks_of(*pool);
            rows.ones().for_each(|row| next[ranks[row]] += 1);
        }
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut list = vec![Offering::default(); total];
        for (pool, variant, rows, first_family, [zones, capacity_types]) in variants {
            let (index, ranks) = (&self.catalogs[pool as usize], ranks_of(pool));
            for row in rows.ones() {
                let Row { price, instance_type, offering: listed, .. } = index.rows[row];
                let family =
                    first_family + zones.of(row)[0] * capacity_types.texts.len() as u32 + capacity_types.of(row)[0];
                list[next[ranks[row]]] =
                    Offering { price, pool, instance_type, listed, family, row: row as u32, variant, own_quota: None };
                next[ranks[row]] += 1;
            }
        }
        Ok(list)
    }

    /// The offerings of each pool, as masks over so many targets.
    pub(crate) fn by_pool(&self, targets: usize) -> SharedVec<SharedMask> {
        let mut masks = vec![Mask::none(targets); self.catalogs.len()];
        self.list.iter().enumerate().for_each(|(target, offering)| masks[offering.pool as usize].insert(target));
        masks.into_iter().map(SharedMask::new).collect()
    }

    /// The label key on which a pool's own requirements rule out its whole catalog, if they do.
    pub fn emptied_by(&self, pool: usize) -> Option<&Text> {
        self.expansions[pool].emptied_by.as_ref()
    }

    /// The values that a pool's nodes may choose for a key, if it is open.
    pub fn open_values(&self, pool: usize, key: &str) -> impl Iterator<Item = &Text> {
        let open = self.expansions[pool].open.iter().find(|open| *open.key == *key);
        open.into_iter().flat_map(|open| &open.choices).flatten().flatten()
    }

    /// A reservation has one count across pools: the least that any of them reports.
    fn add_reservations(&mut self) {
        let mut known = AHashMap::new();
        for offering in self.list.iter_mut() {
            let index = &self.catalogs[offering.pool as usize];
            if index.rows[offering.row as usize].reserved {
                let listed = &index.catalog.types[offering.instance_type as usize].offerings[offering.listed as usize];
                let quota = *known.entry(&listed.reservation_id).or_insert_with(|| {
                    self.quotas.push(i64::MAX);
                    self.quotas.len() - 1
                });
                self.quotas[quota] = self.quotas[quota].min(listed.reservation_capacity.into());
                offering.own_quota = Some((quota as u32, 1));
            }
        }
    }

    /// Holds the spot CPU of each type in each zone to this many millicores, or to one node if that is more.
    pub fn cap_spot_markets(&mut self, most_cpu: i64) {
        let mut markets = AHashMap::new();
        for offering in self.list.iter_mut() {
            let described = &self.catalogs[offering.pool as usize].catalog.types[offering.instance_type as usize];
            let listed = &described.offerings[offering.listed as usize];
            if *listed.capacity_type == *keys::SPOT {
                let cpu = described.capacity.get(keys::CPU);
                let quota = *markets.entry((&described.name, &listed.zone)).or_insert_with(|| {
                    self.quotas.push(most_cpu.max(cpu));
                    self.quotas.len() - 1
                });
                offering.own_quota = Some((quota as u32, cpu));
            }
        }
    }

    /// The quotas that one node of this offering draws on, and by how much.
    #[inline]
    pub fn charges(&self, offering: Target) -> impl Iterator<Item = (usize, i64)> {
        let offering = &self.list[offering];
        let limits = self.limits[offering.pool as usize].iter();
        let limits = limits.map(|limit| (limit.quota, limit.by_type[offering.instance_type as usize]));
        limits.chain(offering.own_quota.map(|(quota, amount)| (quota as usize, amount)))
    }

    /// Whether these quotas leave too little of one of a pool's limits for any type at all.
    pub fn is_exhausted(&self, pool: usize, quotas: &[i64]) -> bool {
        self.limits[pool].iter().any(|limit| limit.least > quotas[limit.quota])
    }

    pub fn instance_type(&self, offering: Target) -> &podpack_model::InstanceType {
        let offering = &self.list[offering];
        &self.catalogs[offering.pool as usize].catalog.types[offering.instance_type as usize]
    }

    pub fn listed(&self, offering: Target) -> &podpack_model::Offering {
        &self.instance_type(offering).offerings[self.list[offering].listed as usize]
    }

    /// Each open label that some rule reads, with the values that a node of this offering may take for it.
    pub fn open_labels(&self, offering: Target) -> impl Iterator<Item = (&str, &[Option<Text>])> {
        let offering = &self.list[offering];
        let pool = &self.expansions[offering.pool as usize];
        let chosen = pool.open.iter().zip(&pool.variants[offering.variant as usize]);
        chosen.map(|(open, &choice)| (&*open.key, &open.choices[choice as usize][..]))
    }

    /// The value that a node of this offering takes for each label that its type and pool leave open.
    pub fn chosen_labels(&self, pool: &Pool, target: Target) -> BTreeMap<Text, Text> {
        let offering = &self.list[target];
        let described = self.instance_type(target);
        let mut labels = BTreeMap::new();
        for (key, values) in described.labels.iter().filter(|(_, values)| values.len() > 1) {
            let first = values.iter().find(|value| pool_allows(pool, key, Some(value)));
            labels.extend(first.map(|value| (key.clone(), value.clone())));
        }
        let own = &self.expansions[offering.pool as usize];
        for (open, &choice) in own.open.iter().zip(&own.variants[offering.variant as usize]) {
            let listed = described.labels.get(&open.key);
            let mut values = open.choices[choice as usize].iter();
            let value =
                values.find(|value| listed.is_none_or(|all| value.as_ref().is_some_and(|one| all.contains(one))));
            if let Some(Some(value)) = value.filter(|_| listed.is_none_or(|all| all.len() > 1)) {
                labels.insert(open.key.clone(), value.clone());
            }
        }
        labels
    }
}
