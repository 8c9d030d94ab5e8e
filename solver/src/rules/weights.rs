//! Pool weights. A *violation* is a pod on a new node although a pool of greater weight could still take it.

use std::cell::LazyCell;

use ahash::AHashMap;
use podpack_encoder::{CPU, Mask, Problem, Target};

use super::quotas::Quotas;
use super::replay::Valid;
use super::substitutes::Substitutes;
use super::tallies::Tallies;
use crate::draft::{NodeId, Step};

#[derive(Default)]
pub(crate) struct WeightViolations {
    /// The step of each violation, with where its pod could go.
    pub(super) steps: Vec<(usize, HeavierOfferings)>,
    pub cpu: i64,
    /// The new nodes all of whose pods are violations.
    pub needless: Vec<NodeId>,
}

/// The offerings of heavier pools that could hold a pod alone.
#[derive(Clone)]
pub(super) struct HeavierOfferings {
    /// All of these count for `minValues`.
    pub allowed: Mask,
    /// The targets that keep the node preferences that it keeps now.
    pub preferred: Mask,
}

impl HeavierOfferings {
    pub fn cheapest(&self, substitutes: &mut Substitutes, quotas: &Quotas) -> Option<Target> {
        substitutes.cheapest_flexible(&self.allowed, quotas, |offering| self.preferred.has(offering))
    }
}

impl WeightViolations {
    pub fn find(problem: &Problem, valid: &Valid) -> Self {
        let draft = &valid.draft;
        let mut violations = Self::default();
        let quotas = Quotas::after(problem, &draft.launches);
        let heaviest = problem.snapshot.pools.iter().map(|pool| pool.weight).max().unwrap_or(0);
        let mut heavier = AHashMap::new();
        let affordable = LazyCell::new(|| quotas.affordable(problem));
        for weight in draft.launches.iter().map(|&offering| problem.weight_of(offering)).filter(|w| *w < heaviest) {
            heavier.entry(weight).or_insert_with(|| {
                let (mut offerings, pools) = (Mask::none(problem.targets()), problem.snapshot.pools.iter());
                pools.zip(&problem.of_pool).filter(|(pool, _)| pool.weight > weight).for_each(|it| offerings.or(it.1));
                offerings.intersection(&affordable)
            });
        }
        heavier.retain(|_, offerings| !offerings.is_empty());
        if heavier.is_empty() {
            return violations;
        }
        let (mut tallies, mut substitutes) = (Tallies::new(problem), Substitutes::new(problem));
        let mut needless: Vec<bool> = vec![false; problem.snapshot.nodes.len()];
        needless.extend(draft.launches.iter().map(|&offering| tallies.launch(offering)).map(|_| true));
        for (index, &Step { class, node }) in draft.steps.iter().enumerate() {
            let target = draft.target(problem, node);
            let outweighs = |&pool: &u32| problem.snapshot.pools[pool as usize].weight > problem.weight_of(target);
            let may_move =
                problem.node_of(target).is_none() && problem.classes[class as usize].pools.iter().any(outweighs);
            let heavier = may_move.then(|| heavier.get(&problem.weight_of(target))).flatten();
            let offerings = heavier.map(|heavier| heavier_offerings(problem, valid, index, heavier, &tallies));
            match offerings.filter(|offerings| offerings.cheapest(&mut substitutes, &quotas).is_some()) {
                Some(offerings) => {
                    violations.cpu += problem.requests_of(class)[CPU];
                    violations.steps.push((index, offerings));
                }
                None => needless[node as usize] = false,
            }
            tallies.count(class, Some(node), target, 1);
        }
        violations.needless = (0..).zip(needless).filter(|(_, needless)| *needless).map(|(node, _)| node).collect();
        violations
    }

    pub fn within(&self, allowed_cpu: i64) -> bool {
        self.needless.is_empty() && self.cpu <= allowed_cpu
    }
}

fn heavier_offerings(
    problem: &Problem,
    valid: &Valid,
    step: usize,
    heavier: &Mask,
    tallies: &Tallies,
) -> HeavierOfferings {
    let class = &problem.classes[valid.draft.steps[step].class as usize];
    let mut offerings = heavier.intersection(&class.allowed);
    offerings.and(&class.fits);
    let kept =
        || class.preferences.iter().enumerate().filter(|(at, _)| valid.given_up_at(step).all(|lost| lost != *at));
    let mut preferred = heavier.clone();
    kept().for_each(|(_, preference)| preferred.and(&preference.targets));
    let passes = |offering: Target| {
        let mut soft = kept().filter_map(|(_, preference)| preference.rule.as_ref());
        tallies.admits(&class.rules, None, offering) && soft.all(|rule| tallies.holds(rule, None, offering))
    };
    if problem.topology.daemons.is_empty() {
        class
            .regions
            .iter()
            .filter(|region| !passes(region.sample))
            .for_each(|region| offerings.and_not(&region.targets));
    } else {
        offerings.retain(passes);
    }
    HeavierOfferings { allowed: offerings, preferred }
}
