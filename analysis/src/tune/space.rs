//! The ways to narrow one pool: fewer families, and caps on a node's CPU and memory.

use std::collections::{BTreeMap, BTreeSet};

use podpack_encoder::{CPU, MEMORY, Mask, Problem, Target};
use podpack_model::{InstanceType, Operator, Pool, Requirement, Text, keys};

use super::needs::{Need, needs};

/// What the providers' labels for these end with. They give memory in MiB.
const FAMILY_KEYS: [&str; 2] = ["/instance-family", "/sku-family"];
const CPU_KEYS: [&str; 2] = ["/instance-cpu", "/sku-cpu"];
const MEMORY_KEYS: [&str; 2] = ["/instance-memory", "/sku-memory"];

/// The first candidates keep the families that cost at most this much more than the cheapest of their shape.
const PREMIUMS: [f64; 3] = [1.03, 1.2, f64::INFINITY];
/// And cap memory at this many GiB for each core of the cap on CPU, or not at all.
const GIB_A_CORE: [i64; 3] = [2, 4, 8];
/// Later ones add or drop one of this many families, the cheapest first.
const FAMILIES_TRIED: usize = 24;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Narrowing {
    families: Mask,
    /// In cores.
    most_cpu: i64,
    /// In MiB.
    most_memory: i64,
}

/// A type that the pool can launch.
struct Type {
    /// Its index in the catalog.
    at: usize,
    family: usize,
    cpu: i64,
    memory: i64,
}

pub(super) struct Space<'p> {
    pool: &'p Pool,
    types: Vec<Type>,
    /// Each with its premium, the lowest first.
    families: Vec<(Text, f64)>,
    /// The labels of family, CPU and memory. Without all three, a narrowing is written as a list of types.
    keys: Option<[&'p Text; 3]>,
    needs: Vec<Need>,
}

impl<'p> Space<'p> {
    pub fn new(problem: &'p Problem, index: usize) -> Self {
        let pool = &problem.snapshot.pools[index];
        // Offerings are in order of price, so each type is met first at its cheapest.
        let mut cheapest = BTreeMap::new();
        for target in problem.of_pool[index].ones() {
            cheapest.entry(problem.offerings.list[target].instance_type as usize).or_insert(target);
        }
        let described = || cheapest.keys().map(|&at| &pool.catalog.types[at]);
        let key = |endings: [&str; 2], is_valid: fn(&str) -> bool| {
            let named = described().next()?.labels.keys().filter(|key| endings.iter().any(|end| key.ends_with(end)));
            named.into_iter().find(|key| described().all(|it| matches!(it.label(key), [value] if is_valid(value))))
        };
        let is_number = |value: &str| value.parse::<i64>().is_ok();
        let (family_key, cpu_key, memory_key) =
            (key(FAMILY_KEYS, |_| true), key(CPU_KEYS, is_number), key(MEMORY_KEYS, is_number));
        let family_of = |it: &InstanceType| family_key.map_or(&it.name, |key| &it.label(key)[0]).clone();
        let number = |it: &InstanceType, key: Option<&Text>| it.label(key?)[0].parse().ok();

        let mut premiums = BTreeMap::<Text, Vec<f64>>::new();
        for (it, premium) in described().zip(self::premiums(problem, &Vec::from_iter(cheapest.values().copied()))) {
            premiums.entry(family_of(it)).or_default().push(premium);
        }
        let mut families: Vec<(Text, f64)> = premiums.into_iter().map(|(name, all)| (name, median(all))).collect();
        families.sort_by(|a, b| a.1.total_cmp(&b.1));
        let numbers: BTreeMap<&Text, usize> = families.iter().map(|(name, _)| name).zip(0..).collect();
        let types = cheapest.keys().zip(described()).map(|(&at, it)| Type {
            at,
            family: numbers[&family_of(it)],
            cpu: number(it, cpu_key).unwrap_or(it.capacity.get(keys::CPU) / 1000),
            memory: number(it, memory_key).unwrap_or(it.capacity.get(keys::MEMORY) >> 20),
        });
        let types: Vec<Type> = types.collect();
        let mut by_catalog = vec![0; pool.catalog.types.len()];
        types.iter().for_each(|it| by_catalog[it.at] = it.family);
        let keys = family_key.zip(cpu_key).zip(memory_key).map(|((family, cpu), memory)| [family, cpu, memory]);
        Self { pool, needs: needs(problem, index, &by_catalog), types, families, keys }
    }

    /// The pool as it is.
    pub fn whole(&self) -> Narrowing {
        Narrowing { families: Mask::all(self.families.len()), most_cpu: i64::MAX, most_memory: i64::MAX }
    }

    pub fn size(&self) -> usize {
        self.types.len()
    }

    /// The types of the catalog that a narrowing keeps.
    pub fn kept(&self, narrowing: &Narrowing) -> Mask {
        Mask::of(self.pool.catalog.types.len(), self.types_of(narrowing).map(|it| it.at))
    }

    fn types_of(&self, narrowing: &Narrowing) -> impl Iterator<Item = &Type> {
        self.types.iter().filter(|it| narrowing.families.has(it.family) && narrowing.is_under_caps(it))
    }

    /// A coarse grid over the whole space.
    pub fn grid(&self) -> Vec<Narrowing> {
        let mut all = Vec::new();
        for most_cpu in BTreeSet::from_iter(self.types.iter().map(|it| it.cpu)).into_iter().rev() {
            let memory_caps = GIB_A_CORE.map(|gib| most_cpu.saturating_mul(gib << 10));
            for most_memory in [i64::MAX].into_iter().chain(memory_caps) {
                all.extend(PREMIUMS.iter().rev().map(|&most| {
                    let families = Mask::from_fn(self.families.len(), |family| self.families[family].1 <= most);
                    Narrowing { families, most_cpu, most_memory }
                }));
            }
        }
        self.made_safe(all)
    }

    /// Those with one cap a step up or down, or one family more or less.
    pub fn neighbours(&self, narrowing: &Narrowing) -> Vec<Narrowing> {
        let steps = |amount: fn(&Type) -> i64| {
            let top = self.types_of(narrowing).map(amount).max().unwrap_or(0);
            let amounts = || self.types.iter().filter(|it| narrowing.families.has(it.family)).map(amount);
            [amounts().filter(|it| *it < top).max(), amounts().filter(|it| *it > top).min(), Some(i64::MAX)]
        };
        let mut all = vec![Narrowing { families: self.whole().families, ..narrowing.clone() }];
        all.extend(
            steps(|it| it.cpu).into_iter().flatten().map(|most_cpu| Narrowing { most_cpu, ..narrowing.clone() }),
        );
        let memory_caps = steps(|it| it.memory).into_iter().flatten();
        all.extend(memory_caps.map(|most_memory| Narrowing { most_memory, ..narrowing.clone() }));
        for family in 0..self.families.len().min(FAMILIES_TRIED) {
            let families = Mask::from_fn(self.families.len(), |it| narrowing.families.has(it) != (it == family));
            all.push(Narrowing { families, ..narrowing.clone() });
        }
        self.made_safe(all)
    }

    /// Those that can be made to meet every need, without repeats.
    fn made_safe(&self, candidates: Vec<Narrowing>) -> Vec<Narrowing> {
        let mut seen = ahash::AHashSet::new();
        let safe = candidates.into_iter().filter_map(|candidate| self.with_needed_families(candidate));
        safe.filter(|narrowing| seen.insert(self.kept(narrowing))).collect()
    }

    /// Adds the cheapest families that help, until every need is met. `None` if the caps rule that out.
    fn with_needed_families(&self, mut narrowing: Narrowing) -> Option<Narrowing> {
        let mut kept = self.kept(&narrowing);
        for need in &self.needs {
            let mut absent = 0..self.families.len();
            while let shortfall @ 1.. = need.shortfall(&kept) {
                let family = absent.find(|&family| !narrowing.families.has(family))?;
                let mut wider = narrowing.clone();
                wider.families.insert(family);
                let more = self.kept(&wider);
                if need.shortfall(&more) < shortfall {
                    (narrowing, kept) = (wider, more);
                }
            }
        }
        Some(narrowing).filter(|_| !kept.is_empty())
    }

    /// The fewest requirements that, beside the pool's own, keep just the narrowing's types.
    pub fn requirements(&self, narrowing: &Narrowing) -> Vec<Requirement> {
        let kept: Vec<&Type> = self.types_of(narrowing).collect();
        let Some([family_key, cpu_key, memory_key]) = self.keys else {
            let names = kept.iter().map(|it| self.pool.catalog.types[it.at].name.clone());
            return Vec::from_iter((kept.len() < self.size()).then(|| Requirement::one_of(keys::INSTANCE_TYPE, names)));
        };
        let at_most = |key: &Text, most| Requirement {
            key: key.clone(),
            operator: Operator::AtMost(most),
            values: Vec::new(),
            min_values: None,
        };
        let tight = Narrowing {
            families: Mask::of(self.families.len(), kept.iter().map(|it| it.family)),
            most_cpu: kept.iter().map(|it| it.cpu).max().unwrap_or(0),
            most_memory: kept.iter().map(|it| it.memory).max().unwrap_or(0),
        };
        let (mut rules, whole) = (Vec::new(), self.whole());
        let mut written = tight.clone();
        let mut is_needed = |loosen: &dyn Fn(&mut Narrowing)| {
            let mut looser = written.clone();
            loosen(&mut looser);
            let is_needed = self.types_of(&looser).count() > kept.len();
            if !is_needed {
                written = looser;
            }
            is_needed
        };
        if is_needed(&|it| it.families = whole.families.clone()) {
            rules.push(Requirement::one_of(
                family_key.clone(),
                tight.families.ones().map(|at| self.families[at].0.clone()),
            ));
        }
        rules.extend(is_needed(&|it| it.most_memory = i64::MAX).then(|| at_most(memory_key, tight.most_memory)));
        rules.extend(is_needed(&|it| it.most_cpu = i64::MAX).then(|| at_most(cpu_key, tight.most_cpu)));
        rules.sort();
        rules
    }
}

impl Narrowing {
    fn is_under_caps(&self, it: &Type) -> bool {
        it.cpu <= self.most_cpu && it.memory <= self.most_memory
    }
}

/// For each offering, its price over that of the cheapest one of its architecture that is about as large.
fn premiums(problem: &Problem, offerings: &[Target]) -> Vec<f64> {
    /// Types of one nominal size differ a little in what they leave for pods.
    const ABOUT: f64 = 0.9;
    let resources = problem.dimensions.resources.iter().enumerate();
    let axes: Vec<usize> =
        resources.filter(|(at, name)| [CPU, MEMORY].contains(at) || name.contains('/')).map(|it| it.0).collect();
    let describe = |&offering: &Target| {
        let room: Vec<f64> = axes.iter().map(|&axis| problem.room.row(offering)[axis] as f64).collect();
        let arch = problem.offerings.instance_type(offering).label(keys::ARCH);
        (problem.offerings.list[offering].price.dollars(), arch, room)
    };
    let mut by_price: Vec<_> = offerings.iter().map(describe).collect();
    by_price.sort_by(|a, b| a.0.total_cmp(&b.0));
    let premium = |(price, arch, room): (f64, &[Text], Vec<f64>)| {
        let is_as_large = |other: &[f64]| other.iter().zip(&room).all(|(other, own)| *other >= own * ABOUT);
        let cheapest = by_price.iter().find(|other| other.0 > 0.0 && is_as_large(&other.2) && other.1 == arch);
        cheapest.map_or(1.0, |cheapest| price / cheapest.0)
    };
    offerings.iter().map(describe).map(premium).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
