//! A catalog turned into columns, which are built when first asked for and then kept.

use std::sync::{Arc, Mutex, PoisonError};

use ahash::{AHashMap, AHashSet};
use podpack_model::{Catalog, InstanceType, Offering, Pool, Price, Resources, Text, keys};
use rayon::prelude::*;
use smallvec::SmallVec;

/// Most keys have no more values than this, whose addresses are quicker to compare than a text is to hash.
const FEW_VALUES: usize = 8;

/// Catalogs whose index outlives one solve.
#[derive(Default)]
pub struct CatalogCache(Mutex<Vec<Arc<CatalogIndex>>>);

impl CatalogCache {
    /// Keeps the index of this catalog for every later solve whose pools have the same `Arc`.
    pub fn prepare(&self, catalog: &Arc<Catalog>) {
        self.index_of(catalog);
    }

    /// Indexes the pools' catalogs, with the columns that any encoding of them reads, across cores.
    pub fn prepare_for(&self, pools: &[Pool]) {
        let mut wanted = AHashMap::new();
        for pool in pools {
            let required = pool.requirements.iter().map(|requirement| &*requirement.key);
            for key in required.chain([keys::ZONE, keys::CAPACITY_TYPE]) {
                wanted.entry((Arc::as_ptr(&pool.catalog), key)).or_insert_with(|| (self.index_of(&pool.catalog), key));
            }
        }
        Vec::from_iter(wanted.into_values()).into_par_iter().with_max_len(1).for_each(|(index, key)| {
            index.row_values(key);
            index.type_values(key);
        });
    }

    /// A cache that starts with the same indexes, and can take more without keeping them alive in this one.
    pub fn fork(&self) -> Self {
        Self::holding(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn index_of(&self, catalog: &Arc<Catalog>) -> Arc<CatalogIndex> {
        self.get(catalog).unwrap_or_else(|| {
            let index = Arc::new(CatalogIndex::new(catalog.clone()));
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(index.clone());
            index
        })
    }

    pub(crate) fn holding(indexes: &[Arc<CatalogIndex>]) -> Self {
        Self(Mutex::new(indexes.to_vec()))
    }

    pub(crate) fn get(&self, catalog: &Arc<Catalog>) -> Option<Arc<CatalogIndex>> {
        let prepared = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        prepared.iter().find(|index| Arc::ptr_eq(&index.catalog, catalog)).cloned()
    }
}

/// The values of one label key, as codes, for each type or each offering.
#[derive(Debug, Default)]
pub struct TypeValues {
    /// The text of each code.
    pub texts: Vec<Text>,
    starts: Vec<u32>,
    codes: Vec<u32>,
    /// Some entry has several values, of which a node takes one.
    pub(crate) has_choice: bool,
}

impl TypeValues {
    fn collect<'a, V: IntoIterator<Item = &'a Text>>(entries: impl Iterator<Item = V>) -> Self {
        let mut column = Self { starts: vec![0], ..Self::default() };
        let mut known = AHashMap::new();
        for values in entries {
            let start = column.codes.len();
            for value in values {
                let among_first = column.texts.iter().take(FEW_VALUES).position(|text| Arc::ptr_eq(text, value));
                let code = among_first.unwrap_or_else(|| {
                    *known.entry(&**value).or_insert_with(|| {
                        column.texts.push(value.clone());
                        column.texts.len() - 1
                    })
                }) as u32;
                column.add(start, code);
            }
            column.close(start);
        }
        column
    }

    /// An entry for each group of these entries, with the codes in the order in which they then appear.
    fn select<G: IntoIterator<Item = usize>>(&self, groups: impl Iterator<Item = G>) -> Self {
        let mut column = Self { starts: vec![0], ..Self::default() };
        let mut renumbered = vec![None; self.texts.len()];
        for group in groups {
            let codes = group.into_iter().flat_map(|entry| self.of(entry));
            let start = column.codes.len();
            for &code in codes {
                let code = *renumbered[code as usize].get_or_insert_with(|| {
                    column.texts.push(self.texts[code as usize].clone());
                    column.texts.len() as u32 - 1
                });
                column.add(start, code);
            }
            column.close(start);
        }
        column
    }

    /// Adds a value to the entry whose codes begin at `start`, unless it has it.
    fn add(&mut self, start: usize, code: u32) {
        if !self.codes[start..].contains(&code) {
            self.codes.push(code);
        }
    }

    fn close(&mut self, start: usize) {
        self.has_choice |= self.codes.len() > start + 1;
        self.starts.push(self.codes.len() as u32);
    }

    #[inline]
    pub fn of(&self, entry: usize) -> &[u32] {
        &self.codes[self.starts[entry] as usize..self.starts[entry + 1] as usize]
    }
}

/// An available offering of a catalog, whatever the pool.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// With any penalty of an overlay.
    pub price: Price,
    pub instance_type: u32,
    pub offering: u32,
    pub reserved: bool,
}

type Memo<T> = Mutex<AHashMap<Text, Arc<T>>>;

pub struct CatalogIndex {
    pub catalog: Arc<Catalog>,
    /// Cheapest first.
    pub rows: Vec<Row>,
    offering_keys: AHashSet<Text>,
    /// For each type, the place of its first offering among all.
    first_offerings: Vec<usize>,
    offering_values: Memo<TypeValues>,
    type_values: Memo<TypeValues>,
    row_values: Memo<TypeValues>,
    capacity: Memo<[i64]>,
    allocatable: Memo<[i64]>,
    volume_limits: Memo<[i64]>,
}

impl CatalogIndex {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        let mut rows = Vec::new();
        let mut offering_keys: AHashSet<Text> = [keys::ZONE, keys::CAPACITY_TYPE].map(Text::from).into();
        offering_keys.extend(catalog.reservation_key.clone());
        for (instance_type, described) in (0..).zip(&catalog.types) {
            for (offering, offered) in (0..).zip(&described.offerings).filter(|(_, offered)| offered.available) {
                let reserved = offered.reservation_id.is_some();
                rows.push(Row { price: offered.ranking_price(), instance_type, offering, reserved });
                offering_keys.extend(offered.labels.iter().map(|(key, _)| key.clone()));
            }
        }
        rows.sort_by_key(|row| row.price);
        let counts = catalog.types.iter().map(|described| described.offerings.len());
        Self {
            first_offerings: counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect(),
            catalog,
            rows,
            offering_keys,
            offering_values: Memo::default(),
            type_values: Memo::default(),
            row_values: Memo::default(),
            capacity: Memo::default(),
            allocatable: Memo::default(),
            volume_limits: Memo::default(),
        }
    }

    /// For each type, the values that its nodes can have. For an offering's key, those of its available offerings.
    pub fn type_values(&self, key: &str) -> Arc<TypeValues> {
        let types = self.catalog.types.iter();
        let build = || match key {
            keys::INSTANCE_TYPE => TypeValues::collect(types.map(|described| [&described.name])),
            _ if self.offering_keys.contains(key) => {
                let available = |(described, &first): (&'_ InstanceType, _)| -> SmallVec<[usize; 16]> {
                    (first..).zip(&described.offerings).filter(|(_, it)| it.available).map(|(at, _)| at).collect()
                };
                self.offering_values(key).select(types.zip(&self.first_offerings).map(available))
            }
            _ => TypeValues::collect(types.map(|described| described.labels.get(key).into_iter().flatten())),
        };
        remember(&self.type_values, key, || Arc::new(build()), |column| !column.texts.is_empty())
    }

    /// For each row, its value of a key that offerings carry; `None` for any other key.
    pub fn row_values(&self, key: &str) -> Option<Arc<TypeValues>> {
        let build = || {
            let place = |row: &Row| [self.first_offerings[row.instance_type as usize] + row.offering as usize];
            Arc::new(self.offering_values(key).select(self.rows.iter().map(place)))
        };
        self.offering_keys.contains(key).then(|| remember(&self.row_values, key, build, |_| true))
    }

    /// For each offering, in the catalog's own order, in which it lies in memory.
    fn offering_values(&self, key: &str) -> Arc<TypeValues> {
        let values =
            self.catalog.offerings().map(|(described, offering)| self.offering_value(described, offering, key));
        remember(&self.offering_values, key, || Arc::new(TypeValues::collect(values)), |_| true)
    }

    fn offering_value<'a>(&self, described: &'a InstanceType, offering: &'a Offering, key: &str) -> Option<&'a Text> {
        match key {
            keys::ZONE => Some(&offering.zone),
            keys::CAPACITY_TYPE => Some(&offering.capacity_type),
            _ if self.catalog.reservation_key.as_deref() == Some(key) => offering.reservation_id.as_ref(),
            _ => offering.labels.get(key).or_else(|| described.labels.get(key).filter(|all| all.len() == 1)?.first()),
        }
    }

    pub fn capacity(&self, resource: &str) -> Arc<[i64]> {
        self.amounts(&self.capacity, resource, 0, |described| &described.capacity)
    }

    pub fn allocatable(&self, resource: &str) -> Arc<[i64]> {
        self.amounts(&self.allocatable, resource, 0, |described| &described.allocatable)
    }

    pub(crate) fn volume_limits(&self, driver: &str, unlimited: i64) -> Arc<[i64]> {
        self.amounts(&self.volume_limits, driver, unlimited, |described| &described.volume_limits)
    }

    fn amounts(&self, memo: &Memo<[i64]>, name: &str, absent: i64, of: fn(&InstanceType) -> &Resources) -> Arc<[i64]> {
        let build =
            || self.catalog.types.iter().map(|described| of(described).stated(name).unwrap_or(absent)).collect();
        remember(memo, name, build, |column| column.iter().any(|amount| *amount != absent))
    }
}

/// Only columns that the catalog has are kept, so that requests naming made-up keys cannot grow a service's memory.
fn remember<T: ?Sized>(memo: &Memo<T>, key: &str, build: impl FnOnce() -> Arc<T>, keep: impl Fn(&T) -> bool) -> Arc<T> {
    if let Some(known) = memo.lock().unwrap_or_else(PoisonError::into_inner).get(key) {
        return known.clone();
    }
    let column = build();
    if keep(&column) {
        memo.lock().unwrap_or_else(PoisonError::into_inner).insert(key.into(), column.clone());
    }
    column
}
