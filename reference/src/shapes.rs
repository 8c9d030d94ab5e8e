//! The shapes of hosts, and how a pod's demands turn one into another.

use std::sync::Arc;

use ahash::AHashMap;
use podpack_encoder::{CPU, MEMORY, Mask, Problem, SharedMask, Target, tolerates};
use podpack_model::{Effect, Taint, Toleration};
use smallvec::SmallVec;

use crate::catalog_view::{CatalogSubset, CatalogView};
use crate::interner::Interner;
use crate::requirements::{KeyId, ListId, NOTHING, Requirements};
pub use crate::template::ShapeId;
use crate::template::{Template, UsablePool};
use crate::value_set::ValueId;

pub type DemandId = u32;
pub type Shapes = SmallVec<[ShapeId; 2]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    /// `None` for a node that exists, whose subset is empty.
    pub template: Option<usize>,
    pub taints: u32,
    pub requirements: ListId,
    /// The types and rows that meet the requirements, whether or not the pods fit.
    pub subset: CatalogSubset,
}

/// What a pod asks of a shape.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Demand {
    pub tolerations: u32,
    pub requirements: ListId,
    /// The alternatives that its volumes leave, in order.
    pub volumes: SmallVec<[ListId; 2]>,
    /// The daemons that hold one of its host ports.
    pub port_clashes: SmallVec<[u32; 2]>,
}

/// Whether `room` is enough for a load and a further need.
#[inline]
pub fn holds(room: &[i64], load: &[i64], need: &[i64]) -> bool {
    room.iter().zip(load).zip(need).all(|((room, load), need)| room.saturating_sub(*load) >= *need)
}

/// The Pareto frontier of some types' room. A load fits one of the types exactly if it fits one of these, and of 600
/// types only a handful are on it.
pub struct Frontier {
    rooms: Vec<i64>,
    /// The most of each resource.
    pub most: Vec<i64>,
}

impl Frontier {
    fn of<'a>(rooms: impl Iterator<Item = &'a [i64]>, width: usize) -> Self {
        let covers = |a: &[i64], b: &[i64]| a.iter().zip(b).all(|(a, b)| a >= b);
        let mut kept: Vec<&[i64]> = Vec::new();
        for room in rooms {
            if !kept.iter().any(|other| covers(other, room)) {
                kept.retain(|other| !covers(room, other));
                kept.push(room);
            }
        }
        let most = (0..width).map(|axis| kept.iter().map(|room| room[axis]).max().unwrap_or(-1));
        Self { most: most.collect(), rooms: kept.concat() }
    }

    #[inline]
    pub fn rooms(&self) -> impl Iterator<Item = &[i64]> {
        self.rooms.chunks_exact(self.most.len())
    }

    #[inline]
    pub fn holds(&self, load: &[i64], need: &[i64]) -> bool {
        holds(&self.most, load, need)
            && (self.rooms.len() == self.most.len() || self.rooms().any(|room| holds(room, load, need)))
    }
}

/// Every shape met so far, with the pools' templates.
pub struct ShapeTable<'p> {
    pub problem: &'p Problem,
    /// In the order in which pools are tried. A pool that no type meets has none.
    pub templates: Vec<Template>,
    /// How many nodes each reservation can launch.
    pub reservations: Vec<u32>,
    pub usable: Vec<UsablePool<'p>>,
    pub catalogs: Vec<CatalogView<'p>>,
    pub lists: Requirements<'p>,
    pub taints: Interner<&'p [Taint]>,
    /// Each with whether every `PreferNoSchedule` taint is tolerated too.
    pub tolerations: Interner<(&'p [Toleration], bool)>,
    pub demands: Interner<Demand>,
    pub shapes: Interner<Shape>,
    /// For each daemon, the first of its required terms that has not been discarded.
    pub daemon_terms: Vec<usize>,
    pub launchable: AHashMap<(ShapeId, usize), SmallVec<[Target; 1]>>,
    frontiers: Vec<Arc<Frontier>>,
    frontier_of_types: AHashMap<Option<(usize, SharedMask)>, Arc<Frontier>>,
    admitted: AHashMap<(ShapeId, DemandId), Shapes>,
    narrowed: AHashMap<(ShapeId, ListId), Option<ShapeId>>,
    pinned: AHashMap<(ShapeId, KeyId, ValueId), Option<ShapeId>>,
}

impl<'p> ShapeTable<'p> {
    pub fn without_pools(problem: &'p Problem) -> Self {
        Self {
            problem,
            templates: Vec::new(),
            reservations: Vec::new(),
            usable: Vec::new(),
            catalogs: Vec::new(),
            lists: Requirements::new(),
            taints: Interner::default(),
            tolerations: Interner::default(),
            demands: Interner::default(),
            shapes: Interner::default(),
            daemon_terms: vec![0; problem.snapshot.daemons.len()],
            launchable: AHashMap::new(),
            frontiers: Vec::new(),
            frontier_of_types: AHashMap::new(),
            admitted: AHashMap::new(),
            narrowed: AHashMap::new(),
            pinned: AHashMap::new(),
        }
    }

    pub fn has_usable_pool(&self) -> bool {
        !self.usable.is_empty()
    }

    /// `None` for the shape of a node that exists.
    #[inline]
    pub fn template_of(&self, shape: ShapeId) -> Option<usize> {
        self.shapes[shape].template
    }

    /// For a node that exists this is a single room of zero, as its load is the negative of what it has free.
    #[inline]
    pub fn frontier(&self, shape: ShapeId) -> &Frontier {
        &self.frontiers[shape as usize]
    }

    pub fn types(&self, shape: ShapeId) -> &Mask {
        &self.shapes[shape].subset.types
    }

    /// The available offerings that meet a claim's requirements, cheapest first, each with its type. It skips most of
    /// those that are too small for the load.
    pub fn rows(&self, shape: ShapeId, load: &[i64]) -> impl Iterator<Item = (usize, usize)> {
        let Shape { template, subset, .. } = &self.shapes[shape];
        let template = template.map(|template| &self.templates[template]);
        let is_too_small = |most: &[i64; 2]| most[0] < load[CPU] || most[1] < load[MEMORY];
        let first = template.map_or(0, |template| template.most_room.partition_point(is_too_small));
        let view = template.map(|template| &self.catalogs[template.catalog]);
        let typed = subset.rows.ones_from_word(first).filter_map(move |row| Some((row, view?.type_of(row))));
        typed.filter(|&(_, instance_type)| subset.types.has(instance_type))
    }

    /// The type of a row, if the row meets the claim's requirements.
    pub fn type_offered(&self, shape: ShapeId, row: usize) -> Option<usize> {
        let Shape { template, subset, .. } = &self.shapes[shape];
        let instance_type = self.catalogs[self.templates[(*template)?].catalog].type_of(row);
        (subset.rows.has(row) && subset.types.has(instance_type)).then_some(instance_type)
    }

    /// How many distinct values these types list for the key of one `minValues` of a template, up to `enough`.
    pub fn distinct_values(
        &self,
        template: usize,
        minimum: usize,
        types: impl Iterator<Item = usize>,
        enough: u32,
    ) -> u32 {
        let Some(column) = &self.templates[template].min_value_columns[minimum] else { return 0 };
        let mut seen = SmallVec::<[ValueId; 64]>::new();
        for value in types.flat_map(|instance_type| column.of_type(instance_type)) {
            if seen.len() >= enough as usize {
                break;
            } else if !seen.contains(&value) {
                seen.push(value);
            }
        }
        seen.len() as u32
    }

    /// What a shape becomes with a pod on it, before rules between pods: one shape for each volume alternative that it
    /// accepts.
    pub fn admit(&mut self, shape: ShapeId, demand: DemandId) -> Shapes {
        if let Some(known) = self.admitted.get(&(shape, demand)) {
            return known.clone();
        }
        // Not cached: with a tainted pool for each team, nearly every pair ends here.
        if !self.tolerates(self.demands[demand].tolerations, self.shapes[shape].taints) {
            return Shapes::new();
        }
        let Demand { requirements, volumes, port_clashes, .. } = self.demands[demand].clone();
        let mut admitted = Some(shape);
        if let Some(template) = self.template_of(shape).filter(|_| !port_clashes.is_empty()) {
            let mut types = self.types(shape).clone();
            port_clashes.iter().for_each(|&daemon| types.and_not(&self.templates[template].daemons[daemon as usize]));
            admitted = self.with_types(shape, types);
        }
        let shapes: Shapes = match admitted.and_then(|shape| self.narrow(shape, requirements)) {
            Some(shape) => volumes.iter().filter_map(|&volume| self.narrow(shape, volume)).collect(),
            None => Shapes::new(),
        };
        self.admitted.insert((shape, demand), shapes.clone());
        shapes
    }

    /// The shape of a claim that keeps only these types.
    pub fn with_types(&mut self, shape: ShapeId, types: Mask) -> Option<ShapeId> {
        let mut next = self.shapes[shape].clone();
        next.subset.types = self.catalogs[self.templates[next.template?].catalog].masks.intern(types);
        (!next.subset.types.is_empty()).then(|| self.intern(next))
    }

    /// A claim for which these rows are no longer available.
    pub fn without_rows(&mut self, shape: ShapeId, gone: &[usize]) -> Option<ShapeId> {
        let mut next = self.shapes[shape].clone();
        let view = &mut self.catalogs[self.templates[next.template?].catalog];
        let mut rows = Mask::clone(&next.subset.rows);
        gone.iter().for_each(|&row| rows.remove(row));
        next.subset.rows = view.masks.intern(rows);
        next.subset = view.offered(next.subset);
        (!next.subset.types.is_empty()).then(|| self.intern(next))
    }

    /// Narrows a shape to these values of a key.
    #[inline]
    pub fn pin(&mut self, shape: ShapeId, key: KeyId, values: &[ValueId]) -> Option<ShapeId> {
        let single = (values.len() == 1).then(|| (shape, key, values[0]));
        if let Some(known) = single.and_then(|single| self.pinned.get(&single)) {
            return *known;
        }
        let asked = self.lists.one_of(key, values);
        let pinned = self.narrow(shape, asked);
        self.pinned.extend(single.map(|single| (single, pinned)));
        pinned
    }

    fn narrow(&mut self, shape: ShapeId, asked: ListId) -> Option<ShapeId> {
        if asked == NOTHING {
            return Some(shape);
        }
        if let Some(known) = self.narrowed.get(&(shape, asked)) {
            return *known;
        }
        let narrowed = self.merged(self.shapes[shape].clone(), asked).map(|next| self.intern(next));
        self.narrowed.insert((shape, asked), narrowed);
        narrowed
    }

    fn merged(&mut self, shape: Shape, asked: ListId) -> Option<Shape> {
        let view = shape.template.map(|template| &mut self.catalogs[self.templates[template].catalog]);
        let may_gain = |key: &str| view.as_ref().is_some_and(|view| view.is_well_known(key));
        if !self.lists.accepts(shape.requirements, asked, may_gain) {
            return None;
        }
        let requirements = self.lists.merge(shape.requirements, asked);
        let Some(view) = view else { return Some(Shape { requirements, ..shape }) };
        let mut changed = self.lists.entries(requirements);
        changed.retain(|(key, set)| self.lists.set_id(shape.requirements, *key) != Some(*set));
        let subset = view.narrow(shape.subset, changed, &mut self.lists);
        (!subset.types.is_empty()).then_some(Shape { requirements, subset, ..shape })
    }

    pub fn intern(&mut self, shape: Shape) -> ShapeId {
        let id = self.shapes.id(shape);
        if id as usize == self.frontiers.len() {
            let (Shape { template, subset, .. }, width) = (&self.shapes[id], self.problem.dimensions.count());
            let types = template.map(|template| (template, subset.types.clone()));
            let frontier = self.frontier_of_types.entry(types).or_insert_with(|| {
                Arc::new(match *template {
                    Some(at) => Frontier::of(subset.types.ones().map(|each| self.templates[at].room.row(each)), width),
                    None => Frontier::of(std::iter::once(&*vec![0; width]), width),
                })
            });
            self.frontiers.push(frontier.clone());
        }
        id
    }

    pub fn tolerates(&self, tolerations: u32, taints: u32) -> bool {
        let (tolerations, soft_too) = self.tolerations[tolerations];
        let excused = |taint: &Taint| soft_too && taint.effect == Effect::PreferNoSchedule;
        self.taints[taints].iter().all(|taint| excused(taint) || tolerates(tolerations, taint))
    }
}
