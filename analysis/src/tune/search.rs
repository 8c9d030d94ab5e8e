//! The search for the settings of one part's pools under which Karpenter's first answer is cheapest.

use ahash::AHashMap;
use podpack_model::{Deadline, Pool, Snapshot};
use rayon::prelude::*;

use super::karpenter::{Karpenter, Outcome};
use super::space::{Narrowing, Space};

/// The grid is tried on this share of the loads, and only its best on the rest.
const SCREENING_DIVISOR: usize = 3;
const SCREENED: usize = 16;
const MOST_STEPS: usize = 3;
/// A pool that kept none of its types would have to be this much cheaper than one that keeps them all.
const PRICE_OF_NARROWING: f64 = 0.01;
/// And a changed weight must save this share.
const PRICE_OF_REWEIGHTING: f64 = 0.005;
const MOST_WEIGHT: i32 = 100;

/// By pool of the part.
pub(super) type Setting = Vec<PoolSetting>;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct PoolSetting {
    pub narrowing: Option<Narrowing>,
    /// Its weight is one higher, which puts it before the pools that had the same.
    pub is_raised: bool,
}

/// By pool of the part; `None` for one that is left as it is.
pub(super) struct Spaces<'p>(pub Vec<Option<Space<'p>>>);

impl Spaces<'_> {
    pub fn apply<'a>(&self, setting: &Setting, pools: impl IntoIterator<Item = &'a mut Pool>) {
        for ((pool, space), setting) in pools.into_iter().zip(&self.0).zip(setting) {
            pool.weight += i32::from(setting.is_raised);
            if let Some((space, narrowing)) = space.as_ref().zip(setting.narrowing.as_ref()) {
                pool.requirements.extend(space.requirements(narrowing));
            }
        }
    }

    pub fn load_under(&self, setting: &Setting, load: &Snapshot) -> Snapshot {
        let mut load = load.clone();
        self.apply(setting, &mut load.pools);
        load
    }

    /// What a setting's cost is multiplied by, so that of two that cost about the same, the lesser change wins.
    pub fn handicap(&self, setting: &Setting) -> f64 {
        let of_pool = |(space, setting): (&Option<Space>, &PoolSetting)| {
            let narrowed = space.as_ref().zip(setting.narrowing.as_ref());
            let dropped = narrowed.map_or(0.0, |(space, it)| 1.0 - space.kept(it).count() as f64 / space.size() as f64);
            dropped * PRICE_OF_NARROWING + f64::from(setting.is_raised) * PRICE_OF_REWEIGHTING
        };
        1.0 + self.0.iter().zip(setting).map(of_pool).sum::<f64>()
    }
}

pub(super) struct Search<'a> {
    pub karpenter: &'a Karpenter<'a>,
    pub spaces: &'a Spaces<'a>,
    /// Each with its outcome under the pools as they are.
    pub loads: Vec<(Snapshot, Outcome)>,
    /// By pool of the part, whether one more weight keeps the order of all pools that differ in weight.
    pub may_raise: Vec<bool>,
    pub deadline: &'a Deadline,
}

impl Search<'_> {
    /// The settings that beat the pools as they are, the best first. Pools are taken one at a time, in this order.
    pub fn run(&self, order: &[usize]) -> Vec<Setting> {
        let mut best: Setting = vec![PoolSetting::default(); self.spaces.0.len()];
        let mut scores = AHashMap::from_iter([(best.clone(), (1.0, 0))]);
        for &pool in order {
            let Some(space) = &self.spaces.0[pool] else { continue };
            let with = |best: &Setting, narrowing| {
                let mut setting = best.clone();
                setting[pool].narrowing = Some(narrowing);
                setting
            };
            let grid = space.grid().into_iter().map(|narrowing| with(&best, narrowing)).collect();
            let mut screened = self.score(grid, self.loads.len().div_ceil(SCREENING_DIVISOR));
            screened.sort_by(|a, b| a.1.total_cmp(&b.1));
            self.improve(&mut best, screened.into_iter().take(SCREENED).map(|it| it.0).collect(), &mut scores);

            for _ in 0..MOST_STEPS {
                let current = best[pool].narrowing.clone().unwrap_or_else(|| space.whole());
                let mut near: Vec<Setting> = space.neighbours(&current).into_iter().map(|it| with(&best, it)).collect();
                if self.may_raise[pool] {
                    near.push(best.clone());
                    near.last_mut().into_iter().for_each(|setting| setting[pool].is_raised ^= true);
                }
                if !self.improve(&mut best, near, &mut scores) {
                    break;
                }
            }
        }
        let mut better: Vec<_> = scores.into_iter().filter(|(_, (score, _))| *score < 1.0).collect();
        better.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        better.into_iter().map(|(setting, _)| setting).collect()
    }

    /// Takes the best of the candidates if it beats `best`. `scores` has each one's score and when it was tried.
    fn improve(
        &self,
        best: &mut Setting,
        mut candidates: Vec<Setting>,
        scores: &mut AHashMap<Setting, (f64, usize)>,
    ) -> bool {
        candidates.retain(|candidate| !scores.contains_key(candidate));
        let mut is_better = false;
        for (candidate, score) in self.score(candidates, self.loads.len()) {
            scores.insert(candidate.clone(), (score, scores.len()));
            if score < scores[best].0 {
                (*best, is_better) = (candidate, true);
            }
        }
        is_better
    }

    /// Each setting's cost on the first `loads`, over that of the pools as they are. One that leaves out a pod is dropped.
    fn score(&self, settings: Vec<Setting>, loads: usize) -> Vec<(Setting, f64)> {
        let score = |setting: Setting| {
            let (mut cost, mut untuned) = (0.0, 0.0);
            for (load, baseline) in &self.loads[..loads] {
                let load = (!self.deadline.has_passed()).then(|| self.spaces.load_under(&setting, load))?;
                cost += self.karpenter.first_answer(&load).filter(|it| it.placed >= baseline.placed)?.cost;
                untuned += baseline.cost;
            }
            let score = cost / untuned * self.spaces.handicap(&setting);
            score.is_finite().then_some((setting, score))
        };
        settings.into_par_iter().filter_map(score).collect()
    }
}

/// Whether a pool ties in weight with another of its part, and one more would not tie it with a heavier one. So an
/// order that the user gave is kept.
pub(super) fn may_raise(pool: &Pool, part: &[&Pool], all: &[Pool]) -> bool {
    let is_tied = part.iter().any(|other| other.name != pool.name && other.weight == pool.weight);
    is_tied && pool.weight < MOST_WEIGHT && all.iter().all(|other| other.weight != pool.weight + 1)
}
