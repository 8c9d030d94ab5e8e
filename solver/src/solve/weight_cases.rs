//! What the pools' weights imply, as cases that between them cover every plan that respects the weights.
//!
//! A pod on a lighter pool is *excused* if no heavier pool can afford a node for it alone. So either the pods that the
//! heavy pools can take are all on them, or some limits are all but used up.

use std::collections::BTreeMap;

use ahash::AHashMap;
use podpack_encoder::{CPU, Mask, MaskInterner, Problem, SharedMask, Target, Test};

use crate::cost::gcd;
use crate::lowering::PodGroup;
use crate::rules::{Quotas, Substitutes};
use crate::tuning::MOST_WEIGHT_CASES;

#[derive(Clone, Default)]
pub(super) struct Case {
    /// For each group, the targets that it is held to, if it is.
    confined: Vec<Option<SharedMask>>,
    /// Quotas, and how much of each the plan uses at least.
    pub least_used: Vec<(usize, i64)>,
}

impl Case {
    /// Gives each group in turn its targets.
    pub fn confiner(&self) -> impl FnMut(&PodGroup, SharedMask) -> SharedMask {
        let mut confined = self.confined.iter();
        move |_, targets| confined.next().cloned().flatten().unwrap_or(targets)
    }
}

/// By quota, an amount of which less is left if some pod is excused.
type Needs = BTreeMap<usize, i64>;

pub(super) struct WeightCases<'a> {
    problem: &'a Problem,
    groups: &'a [PodGroup],
    /// Pods may ride along on a lighter node, as long as it holds one that is excused or that no heavy pool can take.
    has_allowance: bool,
    /// For each group, the targets that it may use, and the offerings that hold one of its pods in each of its regions.
    reach: Vec<(SharedMask, Option<Vec<SharedMask>>)>,
    masks: MaskInterner,
}

/// The least weight down to which these launches all but use up every pool.
pub(super) fn least_weight_used_up(problem: &Problem, launches: &[Target]) -> Option<i32> {
    let (left, pools) = (Quotas::after(problem, launches).0, &problem.snapshot.pools);
    let is_used_up = |(quota, taken): (usize, i64)| left[quota] < taken.max(problem.offerings.quotas[quota] / 4);
    let has_room =
        |offerings: &Mask| offerings.first().is_some_and(|at| !problem.offerings.charges(at).any(is_used_up));
    let open = pools.iter().zip(&problem.of_pool).filter(|(_, offerings)| has_room(offerings));
    let floor = open.map(|(pool, _)| pool.weight).max().or(pools.iter().map(|pool| pool.weight).min())?;
    pools.iter().map(|pool| pool.weight).filter(|weight| *weight > floor).min()
}

impl<'a> WeightCases<'a> {
    /// One case that says nothing, where the weights imply too little. `used_up` says which pools to look at.
    pub fn list(problem: &'a Problem, groups: &'a [PodGroup], has_allowance: bool, used_up: Option<i32>) -> Vec<Case> {
        let weights = || problem.of_pool.iter().filter_map(|offerings| Some(problem.weight_of(offerings.first()?)));
        if weights().min() == weights().max() || !problem.topology.daemons.is_empty() {
            return vec![Case::default()];
        }
        let mut masks = MaskInterner::default();
        let reach = |group: &PodGroup| {
            let class = &problem.classes[group.class as usize];
            let targets = group.kept(problem).fold(class.allowed.clone(), |mask, kept| masks.and(&mask, &kept.targets));
            // Another plan may keep more of its preferences, and need a lighter pool for that.
            let fits_alone = group.waived.is_empty()
                && class.shared_claims.is_empty()
                && class.all_rules().all(|rule| !matches!(rule.test, Test::Near { .. }));
            let usable = masks.and(&targets, &class.fits);
            let regions = class.regions.iter().map(|region| masks.and(&usable, &region.targets));
            (targets, fits_alone.then(|| regions.filter(|offerings| !offerings.is_empty()).collect()))
        };
        let reach = groups.iter().map(reach).collect();
        let mut cases = Self { problem, groups, has_allowance, reach, masks };
        let of_several = used_up.and_then(|weight| cases.with_every_limit_used(weight));
        of_several.or_else(|| cases.with_some_limit_used(weights().max()?)).unwrap_or_else(|| vec![Case::default()])
    }

    /// The existing nodes, and the offerings of at least this weight. `None` if `minValues` could excuse a pod.
    fn heavy(&self, weight: i32) -> Option<Mask> {
        let problem = self.problem;
        let heavy =
            Mask::from_fn(problem.targets(), |at| problem.node_of(at).is_some() || problem.weight_of(at) >= weight);
        let is_plain = |at: Target| problem.node_of(at).is_some() || !Substitutes::has_min_values(problem, at);
        let are_plain = heavy.ones().all(is_plain);
        are_plain.then_some(heavy)
    }

    /// The case in which no pod of the `held` groups is excused.
    fn confining(&mut self, heavy: &Mask, held: &[bool]) -> Case {
        let mut open = heavy.clone();
        if self.has_allowance {
            let free = self.reach.iter().zip(self.groups).zip(held).filter(|(_, held)| !**held);
            free.for_each(|(((targets, _), group), _)| {
                open.or(&targets.intersection(&self.problem.classes[group.class as usize].fits))
            });
        }
        let open = self.masks.intern(open);
        let confined = self.reach.iter().zip(held).map(|(reach, held)| held.then(|| self.masks.and(&reach.0, &open)));
        Case { confined: confined.collect(), least_used: Vec::new() }
    }

    /// What a plan uses of a quota if it leaves less than `need`. Every use is a multiple of the charges' divisor.
    fn least_used(&self, needs: Needs) -> Vec<(usize, i64)> {
        let offerings = &self.problem.offerings;
        let mut steps = vec![0; offerings.quotas.len()];
        let charges = (0..offerings.list.len()).flat_map(|offering| offerings.charges(offering));
        charges.for_each(|(quota, taken)| steps[quota] = gcd(steps[quota], taken));
        let least = |(quota, need): (usize, i64)| {
            let (all, step) = (offerings.quotas[quota].max(0), steps[quota].max(1));
            let most_otherwise = all.checked_sub(need).filter(|used| *used >= 0);
            (quota, most_otherwise.map_or(0, |used| (used / step * step).saturating_add(step).min(all)))
        };
        needs.into_iter().map(least).collect()
    }

    /// For the pods that some pool of this weight can take wherever they go. Any one limit may be what excuses them.
    fn with_some_limit_used(&mut self, weight: i32) -> Option<Vec<Case>> {
        let (heavy, mut needs) = (self.heavy(weight)?, Needs::new());
        let is_held = |(_, regions): &(SharedMask, Option<Vec<SharedMask>>)| {
            let cheapest = |regions: &Vec<SharedMask>| regions.iter().map(|it| it.shared_ones(&heavy).next()).collect();
            let cheapest: Option<Vec<Target>> = regions.as_ref().and_then(cheapest);
            for (quota, taken) in cheapest.iter().flatten().flat_map(|&at| self.problem.offerings.charges(at)) {
                needs.entry(quota).and_modify(|need| *need = taken.max(*need)).or_insert(taken);
            }
            cheapest.is_some()
        };
        let held: Vec<bool> = self.reach.iter().map(is_held).collect();
        (needs.len() < MOST_WEIGHT_CASES).then_some(())?;
        let used_up = self.least_used(needs).into_iter().map(|used| Case { least_used: vec![used], ..Case::default() });
        Some(used_up.chain([self.confining(&heavy, &held)]).collect())
    }

    /// For the pods that each of several pools, of at least this weight and with one limit, can take wherever they go.
    /// Excusing one uses all those limits up, the more so the smaller it is, so there is a case for each size.
    fn with_every_limit_used(&mut self, weight: i32) -> Option<Vec<Case>> {
        let (problem, heavy) = (self.problem, self.heavy(weight)?);
        let mut known = AHashMap::<&SharedMask, Needs>::new();
        let mut needs: Vec<Needs> = Vec::new();
        for (_, regions) in &self.reach {
            let of_regions = regions.iter().flatten().map(|offerings| {
                known.entry(offerings).or_insert_with(|| smallest_charges(problem, offerings, &heavy)).clone()
            });
            let in_both =
                |a: Needs, b: Needs| a.into_iter().filter_map(|(at, it)| Some((at, it.max(*b.get(&at)?)))).collect();
            needs.push(of_regions.reduce(in_both).unwrap_or_default());
        }
        let cpu = |group: &PodGroup| problem.requests_of(group.class)[CPU].saturating_mul(group.count.into());
        let mut demands = BTreeMap::<Vec<usize>, i64>::new();
        for (needs, group) in needs.iter().zip(self.groups).filter(|(needs, _)| needs.len() > 1) {
            let demand = demands.entry(needs.keys().copied().collect()).or_default();
            *demand = demand.saturating_add(cpu(group));
        }
        let (quotas, _) = demands.into_iter().max_by_key(|(_, demand)| *demand)?;
        let size = |needs: &Needs| quotas.iter().try_fold(0, |most: i64, quota| Some(most.max(*needs.get(quota)?)));
        let sizes: Vec<Option<i64>> = needs.iter().map(size).collect();
        let mut levels: Vec<i64> = sizes.iter().flatten().copied().collect();
        levels.sort_unstable();
        levels.dedup();
        // With an allowance, a small pod may ride along with a larger one, so sizes tell nothing.
        levels.truncate(if self.has_allowance { 0 } else { MOST_WEIGHT_CASES - 2 });
        levels.push(i64::MAX);
        let (mut cases, mut held) = (Vec::new(), vec![false; sizes.len()]);
        for level in levels {
            let joining: Vec<usize> =
                (0..sizes.len()).filter(|&at| !held[at] && sizes[at].is_some_and(|size| size <= level)).collect();
            let need = |&quota: &usize| Some((quota, joining.iter().map(|&group| needs[group][&quota]).max()?));
            if let Some(needs) = quotas.iter().map(need).collect::<Option<Needs>>() {
                cases.push(Case { least_used: self.least_used(needs), ..self.confining(&heavy, &held) });
            }
            joining.into_iter().for_each(|group| held[group] = true);
        }
        cases.push(self.confining(&heavy, &held));
        Some(cases)
    }
}

/// For each quota, the least that one of these heavy offerings takes of it, among those that draw on no other.
fn smallest_charges(problem: &Problem, offerings: &Mask, heavy: &Mask) -> Needs {
    let mut needs = Needs::new();
    for mut charges in offerings.shared_ones(heavy).map(|offering| problem.offerings.charges(offering)) {
        if let (Some((quota, taken)), None) = (charges.next(), charges.next()) {
            needs.entry(quota).and_modify(|need| *need = taken.min(*need)).or_insert(taken);
        }
    }
    needs
}
