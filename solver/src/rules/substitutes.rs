//! The offerings that could be launched in a new node's place, and whether they meet its pool's `minValues`.

use ahash::AHashMap;
use podpack_encoder::{ClassId, Mask, Problem, Target};

use super::quotas::Quotas;

/// The masks of this many families are kept, since each may take a bit for a million offerings.
const MOST_FAMILIES: usize = 64;

pub(crate) struct Substitutes<'p> {
    problem: &'p Problem,
    families: AHashMap<u32, Mask>,
}

impl<'p> Substitutes<'p> {
    pub fn new(problem: &'p Problem) -> Self {
        Self { problem, families: AHashMap::new() }
    }

    /// The offerings that differ from this one only in type and are within its pool's limits. They also run the same
    /// daemons, as far as any rule between pods counts those.
    pub fn of_empty_node(&mut self, offering: Target) -> Mask {
        let (problem, family) = (self.problem, self.problem.offerings.list[offering].family);
        let members = || {
            let quotas = Quotas::after(problem, &[]);
            let of_pool = problem.of_pool[problem.offerings.list[offering].pool as usize].ones();
            let of_family = of_pool.filter(|&at| problem.offerings.list[at].family == family);
            Mask::of(problem.targets(), of_family.filter(|&at| quotas.afford(problem, at)))
        };
        if self.families.len() > MOST_FAMILIES {
            self.families.clear();
        }
        let mut substitutes = self.families.entry(family).or_insert_with(members).clone();
        Self::keep_same_daemons(problem, &mut substitutes, offering);
        substitutes
    }

    pub fn keep_same_daemons(problem: &Problem, substitutes: &mut Mask, offering: Target) {
        for (_, runs) in &problem.topology.daemons {
            if runs.has(offering) { substitutes.and(runs) } else { substitutes.and_not(runs) }
        }
    }

    /// Keeps the substitutes that allow a pod of this class, and lie in the same domains for it as `offering`.
    pub fn keep_for_class(problem: &Problem, substitutes: &mut Mask, class: ClassId, offering: Target) {
        let class = &problem.classes[class as usize];
        substitutes.and(&class.allowed);
        if class.regions.len() > 1 {
            class
                .regions
                .iter()
                .filter(|region| region.targets.has(offering))
                .for_each(|region| substitutes.and(&region.targets));
        }
    }

    pub fn has_min_values(problem: &Problem, offering: Target) -> bool {
        !problem.offerings.min_values[problem.offerings.list[offering].pool as usize].is_empty()
    }

    /// Whether a limit on its pool could keep a node of this offering from having enough alternatives.
    pub fn needs_headroom(problem: &Problem, offering: Target) -> bool {
        Self::has_min_values(problem, offering) && problem.offerings.charges(offering).next().is_some()
    }

    /// Whether these substitutes of `offering` list as many values as its pool demands.
    pub fn meet_min_values(
        problem: &Problem,
        substitutes: impl Iterator<Item = Target> + Clone,
        offering: Target,
    ) -> bool {
        Self::cover_min_values(problem, substitutes, offering, |_| {})
    }

    /// Like [`Self::meet_min_values`], and passes each substitute that brings a value still needed to `take`.
    pub fn cover_min_values(
        problem: &Problem,
        substitutes: impl Iterator<Item = Target> + Clone,
        offering: Target,
        mut take: impl FnMut(Target),
    ) -> bool {
        problem.offerings.min_values[problem.offerings.list[offering].pool as usize].iter().all(|demand| {
            let mut seen = Vec::new();
            substitutes.clone().any(|substitute| {
                for value in demand.values.of(problem.offerings.list[substitute].instance_type as usize) {
                    if !seen.contains(value) {
                        seen.push(*value);
                        take(substitute);
                    }
                }
                seen.len() >= demand.needed
            })
        })
    }

    /// The cheapest candidate that passes `wanted`, that the quotas afford, and whose affordable substitutes among the
    /// candidates meet its pool's `minValues`.
    pub fn cheapest_flexible(
        &mut self,
        candidates: &Mask,
        quotas: &Quotas,
        mut wanted: impl FnMut(Target) -> bool,
    ) -> Option<Target> {
        let problem = self.problem;
        let mut too_narrow = Vec::new();
        candidates.ones().take_while(|&target| problem.node_of(target).is_none()).find(|&offering| {
            let family = problem.offerings.list[offering].family;
            if too_narrow.contains(&family) || !quotas.afford(problem, offering) || !wanted(offering) {
                return false;
            }
            let flexible = !Self::has_min_values(problem, offering) || {
                let substitutes = self.of_empty_node(offering);
                let affordable =
                    substitutes.shared_ones(candidates).filter(|&substitute| quotas.afford(problem, substitute));
                Self::meet_min_values(problem, affordable, offering)
            };
            too_narrow.extend((!flexible).then_some(family));
            flexible
        })
    }
}
