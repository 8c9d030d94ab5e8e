//! Turns each usable pool into the template of its claims.

use std::cmp::Reverse;

use ahash::AHashMap;
use podpack_encoder::{CPU, MEMORY, Mask, Problem, Table, UNLIMITED};
use podpack_model::{Pool, Text, keys};

use crate::catalog_view::{CatalogSubset, CatalogView};
use crate::requirements::{ListId, UNNAMED};
use crate::shapes::{Shape, ShapeTable};
use crate::template::{Limit, Template, UsablePool};

impl<'p> ShapeTable<'p> {
    pub fn new(problem: &'p Problem) -> Self {
        let mut table = Self::without_pools(problem);
        table.add_templates();
        table
    }

    fn add_templates(&mut self) {
        let pools = &self.problem.snapshot.pools;
        let mut order: Vec<usize> = (0..pools.len()).filter(|&pool| pools[pool].closed.is_none()).collect();
        order.sort_by_key(|&pool| Reverse((pools[pool].weight, &pools[pool].name)));
        let mut reservations = AHashMap::new();
        for pool in order {
            self.add_template(pool, &mut reservations);
        }
        for (_, offering) in self.catalogs.iter().flat_map(|catalog| &catalog.sold_out) {
            if let Some(&known) = offering.reservation_id.as_ref().and_then(|id| reservations.get(id)) {
                self.reservations[known] = self.reservations[known].min(offering.reservation_capacity);
            }
        }
    }

    fn add_template(&mut self, at: usize, reservations: &mut AHashMap<&'p Text, usize>) {
        let (pool, index) = (&self.problem.snapshot.pools[at], &*self.problem.offerings.catalogs[at]);
        let catalog = self.catalogs.iter().position(|view| std::ptr::eq(view.index, index)).unwrap_or_else(|| {
            self.catalogs.push(CatalogView::new(index));
            self.catalogs.len() - 1
        });
        let (stated, requirements) = self.pool_requirements(pool);
        let taints = self.taints.id(&pool.taints);
        self.usable.push(UsablePool { pool, catalog, taints, stated });

        let view = &mut self.catalogs[catalog];
        let everything = view.everything();
        let CatalogSubset { types, rows } = view.narrow(everything, self.lists.entries(requirements), &mut self.lists);
        let mut own_rows = Mask::clone(&rows);
        own_rows.retain(|row| types.has(view.type_of(row)));
        let mut reserved = Vec::new();
        for row in (0..index.rows.len()).filter(|&row| index.rows[row].reserved) {
            let offering = view.offering(row);
            let Some(id) = &offering.reservation_id else { continue };
            let known = *reservations.entry(id).or_insert_with(|| {
                self.reservations.push(u32::MAX);
                self.reservations.len() - 1
            });
            self.reservations[known] = self.reservations[known].min(offering.reservation_capacity);
            reserved.extend(own_rows.has(row).then_some((row, known)));
        }
        if types.is_empty() {
            return;
        }
        let subset = CatalogSubset { types, rows: view.masks.intern(own_rows) };
        let minimums = pool.requirements.iter().filter_map(|each| Some((each.min_values?, &*each.key)));
        let (min_values, min_value_columns) =
            minimums.map(|(needed, key)| (needed, view.column(self.lists.keys.id(key), &mut self.lists))).unzip();
        let left = |resource: &str, limit: i64| limit.saturating_sub(pool.usage.get(resource));
        let limits = pool.limits.iter().filter(|(resource, _)| ***resource != *keys::NODES);
        let limits = limits.map(|(name, limit)| Limit { left: left(name, limit), capacity: index.capacity(name) });
        let daemons = self.daemon_types(catalog, taints, requirements, &subset.types);
        let room = self.room(catalog, &subset.types, &daemons);
        let most_room = index.rows.chunks(64).scan([0; 2], |most: &mut [i64; 2], rows| {
            for free in rows.iter().map(|row| room.row(row.instance_type as usize)) {
                *most = [most[0].max(free[CPU]), most[1].max(free[MEMORY])];
            }
            Some(*most)
        });
        self.templates.push(Template {
            pool: at,
            empty_shape: 0,
            most_room: most_room.collect(),
            room,
            limits: limits.collect(),
            nodes_left: pool.limits.stated(keys::NODES).map_or(i64::MAX, |limit| left(keys::NODES, limit)),
            min_values,
            reserved,
            min_value_columns,
            catalog,
            daemons,
        });
        let template = self.templates.len() - 1;
        self.templates[template].empty_shape =
            self.intern(Shape { template: Some(template), taints, requirements, subset });
    }

    /// The pool's own requirements and labels; and the same with the labels that Karpenter adds to every claim.
    fn pool_requirements(&mut self, pool: &'p Pool) -> (ListId, ListId) {
        let labels = |added: bool| {
            let all = pool.labels.iter().map(|(key, value)| (&**key, value));
            all.filter(move |(key, _)| matches!(*key, keys::NODE_POOL | keys::REGISTERED | keys::INITIALIZED) == added)
        };
        let (required, fixed) = (self.lists.parse(&pool.requirements), self.lists.of_labels(labels(false)));
        let stated = self.lists.merge(required, fixed);
        let unnamed = Text::from(UNNAMED);
        let added = self.lists.of_labels(labels(true).chain([(keys::HOSTNAME, &unnamed)]));
        (stated, self.lists.merge(stated, added))
    }

    /// For each daemon, the types that it runs on. As in Karpenter, once a daemon's first required term fails on one
    /// type, it is never tried again on any type, pool or node.
    fn daemon_types(&mut self, catalog: usize, taints: u32, claim: ListId, types: &Mask) -> Vec<Mask> {
        let daemons = &self.problem.snapshot.daemons;
        let types_of = |daemon: usize| {
            let spec = &daemons[daemon].spec;
            let mut runs = Mask::none(self.catalogs[catalog].type_count());
            let tolerations = self.tolerations.id((&spec.tolerations, true));
            if !self.tolerates(tolerations, taints) {
                return runs;
            }
            let (view, mut undecided) = (&mut self.catalogs[catalog], types.clone());
            loop {
                let term = spec.required_terms.get(self.daemon_terms[daemon]);
                let asked = self.lists.parse(spec.node_selector.iter().chain(term.into_iter().flat_map(|t| &t.labels)));
                let mut matching = view.listing_any(&self.lists.entries(asked), &mut self.lists);
                matching.and(&undecided);
                if !self.lists.accepts(claim, asked, |key| view.is_well_known(key)) {
                    matching = Mask::none(view.type_count());
                }
                let is_last = self.daemon_terms[daemon] + 1 >= spec.required_terms.len();
                let Some(failed) = (!is_last).then(|| undecided.ones().find(|&at| !matching.has(at))).flatten() else {
                    runs.or(&matching);
                    return runs;
                };
                matching.retain(|instance_type| instance_type < failed);
                runs.or(&matching);
                undecided.and_not(&matching);
                self.daemon_terms[daemon] += 1;
            }
        };
        (0..daemons.len()).map(types_of).collect()
    }

    fn room(&self, catalog: usize, types: &Mask, daemons: &[Mask]) -> Table {
        let (view, dimensions) = (&self.catalogs[catalog], &self.problem.dimensions);
        let mut room = Table::zeroed(view.type_count(), dimensions.count());
        let mut everywhere = vec![0i64; dimensions.count()];
        for (runs, &class) in daemons.iter().zip(&self.problem.census.daemons) {
            let take = |free: &mut [i64]| {
                let requests = self.problem.requests_of(class);
                free.iter_mut().zip(requests).for_each(|(free, amount)| *free = free.saturating_sub(*amount));
            };
            if runs == types { take(&mut everywhere) } else { runs.ones().for_each(|at| take(room.row_mut(at))) }
        }
        let columns: Vec<_> = dimensions.resources.iter().map(|name| view.index.allocatable(name)).collect();
        for at in types.ones() {
            // Karpenter does not know how many volumes a node can attach until it has launched it.
            let allocatable = columns.iter().map(|column| column[at]).chain(std::iter::repeat(UNLIMITED));
            for ((free, overhead), allocatable) in room.row_mut(at).iter_mut().zip(&everywhere).zip(allocatable) {
                *free = free.saturating_add(*overhead).saturating_add(allocatable);
            }
        }
        room
    }
}
