//! Every offering in a pool's catalog, available or not, and which of them a pod's rules leave.
//!
//! The encoding knows only that a pod has no offering. Narrowing the catalog one rule at a time finds the rule.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ahash::AHashMap;
use podpack_encoder::{Identity, Mask, Problem, Table, accepts, tolerates};
use podpack_model::{Effect, HostPort, NodeTerm, Offering, Operator, PodSpec, Pool, Requirement, Taint, Text, keys};

use super::obstacle::{Obstacle, Unmet};

pub struct Shelf<'p> {
    problem: &'p Problem<'p>,
    at: usize,
    pool: &'p Pool,
    /// Masks range over these: each offering with its type.
    entries: Vec<(usize, &'p Offering)>,
    offering_keys: BTreeSet<&'p str>,
    /// Those that meet the pool's own requirements.
    own: Mask,
    /// The key of the pool's requirement that left none.
    emptied_by: Option<&'p str>,
    available: Mask,
    /// For each daemon, the entries that keep room for it.
    daemons: Vec<Mask>,
    /// By type.
    room: Table,
    meeting: AHashMap<(&'p str, Vec<&'p Requirement>), Mask>,
    types: AHashMap<Mask, Rc<Types>>,
}

struct Types {
    all: Vec<usize>,
    /// For each axis, the type with the most room.
    roomiest: Vec<usize>,
}

impl<'p> Shelf<'p> {
    pub fn new(problem: &'p Problem<'p>, at: usize) -> Self {
        let pool = &problem.snapshot.pools[at];
        let types = pool.catalog.types.iter().enumerate();
        let entries: Vec<_> = types.flat_map(|(at, it)| it.offerings.iter().map(move |each| (at, each))).collect();
        let labelled = entries.iter().flat_map(|entry| entry.1.labels.iter()).map(|(key, _)| &**key);
        let fixed = [keys::ZONE, keys::CAPACITY_TYPE].into_iter().chain(pool.catalog.reservation_key.as_deref());
        let mut shelf = Self {
            problem,
            at,
            pool,
            offering_keys: labelled.chain(fixed).collect(),
            own: Mask::all(entries.len()),
            emptied_by: None,
            available: Mask::from_fn(entries.len(), |entry| entries[entry].1.available),
            entries,
            daemons: Vec::new(),
            room: Table::zeroed(pool.catalog.types.len(), problem.dimensions.count()),
            meeting: AHashMap::new(),
            types: AHashMap::new(),
        };
        for key in pool.requirements.iter().map(|each| &each.key).chain(pool.labels.iter().map(|label| label.0)) {
            let had_some = !shelf.own.is_empty();
            shelf.own.and(&shelf.matching(key, &[]));
            if had_some && shelf.own.is_empty() {
                shelf.emptied_by = Some(key);
            }
        }
        shelf.measure();
        shelf
    }

    fn measure(&mut self) {
        let (problem, index) = (self.problem, &self.problem.offerings.catalogs[self.at]);
        let columns: Vec<_> = problem.dimensions.resources.iter().map(|name| index.allocatable(name)).collect();
        for (at, described) in self.pool.catalog.types.iter().enumerate() {
            let attachments = problem.dimensions.drivers.iter().map(|it| described.volume_limits.stated(it));
            let amounts = columns.iter().map(|column| column[at]).chain(attachments.map(|it| it.unwrap_or(i64::MAX)));
            self.room.row_mut(at).iter_mut().zip(amounts).for_each(|(free, amount)| *free = amount);
        }
        for (daemon, &class) in problem.snapshot.daemons.iter().zip(&problem.census.daemons) {
            let runs = self.selected(&daemon.spec).ok().filter(|_| untolerated(&daemon.spec, self.pool).is_none());
            let types = self.types_of(&runs.unwrap_or_else(|| Mask::none(self.entries.len())));
            for &at in &types.all {
                let requests = self.room.row_mut(at).iter_mut().zip(problem.requests_of(class));
                requests.for_each(|(free, amount)| *free = free.saturating_sub(*amount));
            }
            self.daemons.push(self.entries_of(&types.all));
        }
    }

    /// The first of the pod's own rules that leaves no available offering, taints aside.
    pub fn obstacle(&mut self, identity: &Identity<'p>, need: &[i64]) -> Option<Obstacle<'p>> {
        self.narrow(identity, need).err()
    }

    fn narrow(&mut self, identity: &Identity<'p>, need: &[i64]) -> Result<(), Obstacle<'p>> {
        let (spec, ensure) =
            (identity.spec, |left: &Mask, obstacle| if left.is_empty() { Err(obstacle) } else { Ok(()) });
        ensure(&self.own, Obstacle::NoTypes(self.emptied_by))?;
        let mut left = self.selected(spec)?;
        for volume in identity.volumes {
            let stated = Some(&volume.topology.terms).filter(|terms| !terms.is_empty());
            for terms in stated.into_iter().chain(&volume.topology.kubernetes_only) {
                left = self.any_term(&left, &[], terms).map_err(|_| Obstacle::Volume(volume))?;
            }
        }
        let terms = spec.affinity.iter().chain(&spec.anti_affinity).map(|term| &term.topology_key);
        for key in terms.chain(spec.spreads.iter().filter(|it| it.required).map(|it| &it.topology_key)) {
            left.and(self.meeting(keys::canonical(key), vec![exists()]));
            ensure(&left, Obstacle::Keyless(key))?;
        }
        for (daemon, runs) in self.problem.snapshot.daemons.iter().zip(&self.daemons) {
            if let Some(port) =
                spec.host_ports.iter().find(|port| daemon.spec.host_ports.iter().any(|it| clash(it, port)))
            {
                left.and_not(runs);
                ensure(&left, Obstacle::Port { port, daemon: &daemon.id })?;
            }
        }
        let fitting = self.fitting(&left, need)?;
        left.and(&self.entries_of(&fitting));
        let example = &self.pool.catalog.types[fitting[0]].name;
        ensure(&left.intersection(&self.available), Obstacle::SoldOut { types: fitting.len(), example })
    }

    /// The types among these entries, of which there must be some, that have room for a pod.
    fn fitting(&mut self, entries: &Mask, need: &[i64]) -> Result<Vec<usize>, Obstacle<'p>> {
        let types = self.types_of(entries);
        let short = |axis: usize, at: usize, jointly| {
            let (most, instance_type) = (self.room.row(at)[axis], &self.pool.catalog.types[at].name);
            (most < need[axis]).then_some(Obstacle::Size { axis, need: need[axis], most, instance_type, jointly })
        };
        let outright = types.roomiest.iter().enumerate().filter_map(|(axis, &at)| short(axis, at, false));
        outright.min_by_key(Obstacle::nearness).map_or(Ok(()), Err)?;
        let mut left = types.all.clone();
        for (axis, amount) in need.iter().enumerate() {
            let roomiest = left.iter().copied().max_by_key(|&at| self.room.row(at)[axis]);
            roomiest.and_then(|at| short(axis, at, true)).map_or(Ok(()), Err)?;
            left.retain(|&at| self.room.row(at)[axis] >= *amount);
        }
        Ok(left)
    }

    fn types_of(&mut self, entries: &Mask) -> Rc<Types> {
        if !self.types.contains_key(entries) {
            let mut all: Vec<usize> = entries.ones().map(|entry| self.entries[entry].0).collect();
            all.dedup();
            let roomiest = |axis: usize| all.iter().rev().copied().max_by_key(|&at| self.room.row(at)[axis]);
            let roomiest = (0..self.problem.dimensions.count()).filter_map(roomiest).collect();
            let types = Rc::new(Types { all, roomiest });
            // Rooms are still changing while the daemons are being served.
            if self.daemons.len() < self.problem.snapshot.daemons.len() {
                return types;
            }
            self.types.insert(entries.clone(), types);
        }
        self.types[entries].clone()
    }

    fn entries_of(&self, types: &[usize]) -> Mask {
        let mut wanted = Mask::none(self.pool.catalog.types.len());
        types.iter().for_each(|&at| wanted.insert(at));
        Mask::from_fn(self.entries.len(), |entry| wanted.has(self.entries[entry].0))
    }

    fn selected(&mut self, spec: &'p PodSpec) -> Result<Mask, Obstacle<'p>> {
        let own = self.own.clone();
        if spec.required_terms.is_empty() {
            self.all_of(own, spec.node_selector.iter())
        } else {
            self.any_term(&own, &spec.node_selector, &spec.required_terms)
        }
    }

    /// Fails with the obstacle of the term that gets furthest.
    fn any_term(
        &mut self,
        within: &Mask,
        selector: &'p [Requirement],
        terms: &'p [NodeTerm],
    ) -> Result<Mask, Obstacle<'p>> {
        let (mut union, mut nearest) = (Mask::none(self.entries.len()), Obstacle::NoTerm);
        let names_a_node = |term: &NodeTerm| term.fields.iter().any(|field| !accepts(field, Some("")));
        for term in terms.iter().filter(|term| **term != NodeTerm::default() && !names_a_node(term)) {
            match self.all_of(within.clone(), selector.iter().chain(&term.labels)) {
                Ok(met) => union.or(&met),
                Err(obstacle) if obstacle.nearness() > nearest.nearness() => nearest = obstacle,
                Err(_) => {}
            }
        }
        if union.is_empty() { Err(nearest) } else { Ok(union) }
    }

    fn all_of(&mut self, mut left: Mask, asked: impl Iterator<Item = &'p Requirement>) -> Result<Mask, Obstacle<'p>> {
        let mut by_key = BTreeMap::<&str, Vec<_>>::new();
        asked.for_each(|each| by_key.entry(keys::canonical(&each.key)).or_default().push(each));
        let (mut met, mut unmet) = (0, None::<Unmet>);
        for (key, asked) in by_key {
            let meeting = self.meeting(key, asked.clone()).clone();
            let jointly = meeting.intersects(&self.own);
            if left.intersects(&meeting) {
                left.and(&meeting);
                met += 1;
            } else if unmet.as_ref().is_none_or(|earlier| earlier.jointly && !jointly) {
                let has_key = self.meeting(key, vec![exists()]).clone().intersects(&self.own);
                unmet = Some(Unmet { asked, jointly, has_key, met });
            }
        }
        unmet.map_or(Ok(left), |unmet| Err(Obstacle::Label(Unmet { met, ..unmet })))
    }

    fn meeting(&mut self, key: &'p str, asked: Vec<&'p Requirement>) -> &Mask {
        let question = (key, asked);
        if !self.meeting.contains_key(&question) {
            self.meeting.insert(question.clone(), self.matching(key, &question.1));
        }
        &self.meeting[&question]
    }

    /// The entries that can have a value of the key, or lack it, as both the pool and these requirements allow.
    fn matching(&self, key: &str, asked: &[&Requirement]) -> Mask {
        let stated = self.pool.requirements.iter().filter(|each| *each.key == *key);
        let all: Vec<&Requirement> = stated.chain(asked.iter().copied()).collect();
        let fixed = self.pool.labels.get(key).map(|value| &**value);
        let allows = |value| fixed.is_none_or(|fixed| value == Some(fixed)) && all.iter().all(|it| accepts(it, value));
        if self.offering_keys.contains(key) {
            return Mask::from_fn(self.entries.len(), |entry| allows(self.offered(key, entry).map(|it| &**it)));
        }
        let is_well_known = keys::WELL_KNOWN.contains(&key) || self.pool.catalog.well_known.contains(key);
        let carried = (is_well_known && key != keys::NODE_POOL)
            .then(|| self.problem.offerings.catalogs[self.at].type_values(key))
            .filter(|it| !it.texts.is_empty() || self.pool.catalog.types.iter().any(|it| it.labels.contains_key(key)));
        if let Some(column) = &carried {
            let (verdicts, may_lack): (Vec<_>, _) =
                (column.texts.iter().map(|it| allows(Some(it))).collect(), allows(None));
            return Mask::from_fn(self.entries.len(), |entry| match column.of(self.entries[entry].0) {
                [] => may_lack,
                codes => codes.iter().any(|&code| verdicts[code as usize]),
            });
        }
        let edge = |each: &&Requirement| match each.operator {
            Operator::AtLeast(edge) | Operator::AtMost(edge) => Some(edge.to_string()),
            _ => None,
        };
        let edges: Vec<String> = all.iter().filter_map(edge).collect();
        let listed = all.iter().flat_map(|each| &each.values).map(|value| &**value);
        let mut free_choices = listed.chain(edges.iter().map(String::as_str)).chain([""]).map(Some).chain([None]);
        let possible = match fixed {
            Some(_) => allows(fixed),
            None if key == keys::HOSTNAME => allows(Some("")),
            None if is_well_known || all.len() > asked.len() => free_choices.any(allows),
            None => allows(None),
        };
        if possible { Mask::all(self.entries.len()) } else { Mask::none(self.entries.len()) }
    }

    fn offered(&self, key: &str, entry: usize) -> Option<&'p Text> {
        let (at, offering) = self.entries[entry];
        match key {
            keys::ZONE => Some(&offering.zone),
            keys::CAPACITY_TYPE => Some(&offering.capacity_type),
            _ if self.pool.catalog.reservation_key.as_deref() == Some(key) => offering.reservation_id.as_ref(),
            _ => offering.labels.get(key).or_else(|| self.pool.catalog.types[at].labels.get(key)?.first()),
        }
    }

    /// The values of a key that the pool spells or its catalog lists; with `launched`, only those that it allows.
    pub fn values(&self, key: &str, launched: bool) -> BTreeSet<&'p str> {
        let stated = self.pool.requirements.iter().filter(|each| *each.key == *key);
        let listed = stated.clone().filter(|each| each.operator == Operator::In).flat_map(|each| &each.values);
        let mut values = BTreeSet::new();
        for entry in (0..self.entries.len()).filter(|&entry| !launched || self.own.has(entry)) {
            let described = &self.pool.catalog.types[self.entries[entry].0];
            match key {
                _ if self.offering_keys.contains(key) => values.extend(self.offered(key, entry)),
                keys::INSTANCE_TYPE => values.extend([&described.name]),
                _ => values.extend(described.labels.get(key).into_iter().flatten()),
            }
        }
        if values.is_empty() || !launched {
            values.extend(listed.chain(self.pool.labels.get(key)));
        }
        let allowed = |value: &&Text| {
            self.pool.labels.get(key).is_none_or(|fixed| fixed == *value)
                && stated.clone().all(|it| accepts(it, Some(value)))
        };
        values.into_iter().filter(|value| !launched || allowed(value)).map(|value| &**value).collect()
    }
}

pub fn untolerated<'p>(spec: &PodSpec, pool: &'p Pool) -> Option<&'p Taint> {
    pool.taints.iter().find(|taint| taint.effect != Effect::PreferNoSchedule && !tolerates(&spec.tolerations, taint))
}

fn clash(a: &HostPort, b: &HostPort) -> bool {
    (a.port, &a.protocol) == (b.port, &b.protocol) && (a.ip.is_none() || b.ip.is_none() || a.ip == b.ip)
}

fn exists() -> &'static Requirement {
    static EXISTS: std::sync::LazyLock<Requirement> = std::sync::LazyLock::new(|| Requirement {
        key: Text::default(),
        operator: Operator::Exists,
        values: Vec::new(),
        min_values: None,
    });
    &EXISTS
}
