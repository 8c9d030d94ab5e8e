//! Which relaxations a plan's lower bound is proven on.

use podpack_encoder::{Mask, MaskInterner, Problem, Region, SharedMask, Target, Test};
use podpack_model::Price;

use crate::clock::Clock;
use crate::draft::Draft;
use crate::lowering::{CatalogOptions, PodGroup, Relaxation, SmallProblem};
use crate::ranking::PlanScore;
use crate::rules::{Substitutes, Valid};
use crate::spot_share::SpotCap;
use crate::tuning::MOST_WEIGHT_CASES;

/// For each group, the targets that the weights hold it to, if they do.
type Confined = Vec<Option<SharedMask>>;

/// Bounds the plans that place the same pods as one plan does, and keep as many preferences.
pub(super) struct Bounder<'a> {
    problem: &'a Problem,
    cost: Price,
    groups: Vec<PodGroup>,
    /// Quotas are part of the relaxation, which tightens it and makes it larger.
    scarce: bool,
    /// The weights allow no pod on a lighter pool while a heavier one could take it.
    strict_weights: bool,
    /// No spot market holds more in any plan that is as cheap as that one.
    spot_cap: Option<SpotCap>,
}

impl<'a> Bounder<'a> {
    pub fn new(problem: &'a Problem, score: &PlanScore, scarce: bool, strict_weights: bool) -> Self {
        let spot_cap = SpotCap::implied_by(problem, score.cost);
        // A full spot market, too, may send a pod to a lighter pool.
        let strict_weights = strict_weights && score.weights_hold && spot_cap.is_none();
        let groups = PodGroup::of_classes(problem, &score.unplaced, score.given_up == 0);
        Self { problem, cost: score.cost, groups, scarce, strict_weights, spot_cap }
    }

    /// Bounds only the plans that keep, for each pod, the preferences that this one does.
    pub fn keeping_as(self, plan: &Valid) -> Self {
        Self { groups: PodGroup::of_draft(self.problem, plan), ..self }
    }

    /// Whether it is what [`Self::keeping_as`] would give for a later plan, or as good.
    pub fn holds_for(&self, score: &PlanScore, plan: &Valid) -> bool {
        (self.spot_cap.is_none() || score.cost <= self.cost) && self.groups == PodGroup::of_draft(self.problem, plan)
    }

    pub fn is_scarce(&self) -> bool {
        self.scarce
    }

    pub fn pods(&self) -> usize {
        self.groups.iter().map(|group| group.count as usize).sum()
    }

    /// Under strict weights, either the heaviest pools take every pod that they can, or one of their limits is all
    /// but used up. The bound is the least of those cases.
    pub fn by_flow(&self, work: u64, clock: Clock) -> Price {
        let Some((confined, cases)) = self.weight_cases().filter(|(_, cases)| cases.len() < MOST_WEIGHT_CASES) else {
            return self.relaxation(self.scarce, clock).flow_bound(None, work, clock);
        };
        let options = self.catalog_options(self.scarce);
        let confined = Relaxation::new(self.problem, &self.groups, options, clock, in_turn(confined));
        let within_limits = confined.flow_bound(None, work, clock.share(1.0 / (cases.len() + 1) as f64));
        let used_up = cases.into_iter().map(|used| self.relaxation(true, clock).flow_bound(Some(used), work, clock));
        used_up.fold(within_limits, Price::min)
    }

    pub fn by_columns(&self, work: u64, clock: Clock) -> Price {
        self.relaxation(self.scarce, clock).column_bound(work, clock)
    }

    /// A bound, and perhaps a draft that is cheaper than `to_beat`. `None` unless there are few kinds of pod.
    pub fn exactly(
        &self,
        scarce: bool,
        to_beat: Price,
        gap: f64,
        work: u64,
        clock: Clock,
    ) -> Option<(Price, Option<Draft>)> {
        SmallProblem::suits(&self.groups).then_some(())?;
        let confined = self.weight_cases().filter(|(_, cases)| cases.is_empty()).map(|(confined, _)| confined);
        let (options, confine) = (self.catalog_options(scarce), in_turn(confined.unwrap_or_default()));
        Some(SmallProblem::new(self.problem, &self.groups, options, clock, confine)?.solve(to_beat, gap, work, clock))
    }

    fn relaxation(&self, scarce: bool, clock: Clock) -> Relaxation {
        Relaxation::new(self.problem, &self.groups, self.catalog_options(scarce), clock, |_, targets| targets)
    }

    fn catalog_options(&self, scarce: bool) -> CatalogOptions<'_> {
        CatalogOptions { scarce, spot_cap: self.spot_cap.as_ref(), also: &[] }
    }

    fn heaviest_offerings(&self) -> Option<Mask> {
        let problem = self.problem;
        let weights = || (0..problem.offerings.list.len()).map(|offering| problem.weight_of(offering));
        let heaviest = weights().max().filter(|&most| self.strict_weights && weights().any(|weight| weight < most))?;
        let is_plain = |offering: Target| {
            problem.weight_of(offering) == heaviest && !Substitutes::has_min_values(problem, offering)
        };
        let all_plain = (0..problem.offerings.list.len()).all(|at| is_plain(at) || problem.weight_of(at) < heaviest);
        (all_plain && problem.topology.daemons.is_empty())
            .then(|| Mask::from_fn(problem.targets(), |target| problem.node_of(target).is_some() || is_plain(target)))
    }

    /// The targets of each group that the heaviest pools can take, wherever it may go. And for each limit that could
    /// refuse such a pod, what a plan must use of it first.
    fn weight_cases(&self) -> Option<(Confined, Vec<(usize, i64)>)> {
        let (problem, heaviest) = (self.problem, SharedMask::new(self.heaviest_offerings()?));
        let (quotas, mut masks) = (&problem.offerings.quotas, MaskInterner::default());
        let mut least_used = quotas.clone();
        let confine = |group: &PodGroup| {
            let class = &problem.classes[group.class as usize];
            // Another plan may keep more of its preferences, and need a lighter pool for that.
            let fits_alone = group.waived.is_empty()
                && class.shared_claims.is_empty()
                && class.all_rules().all(|rule| !matches!(rule.test, Test::Near { .. }));
            let targets = group.kept(problem).fold(class.allowed.clone(), |mask, kept| masks.and(&mask, &kept.targets));
            let usable = masks.and(&targets, &class.fits);
            let regions = class.regions.iter().filter(|region| region.targets.intersects(&usable));
            let in_region = |region: &Region| region.targets.shared_ones(&usable).find(|&at| heaviest.has(at));
            let cheapest = regions.map(in_region).collect::<Option<Vec<Target>>>().filter(|_| fits_alone)?;
            for (quota, taken) in cheapest.into_iter().flat_map(|offering| problem.offerings.charges(offering)) {
                least_used[quota] = least_used[quota].min(quotas[quota].saturating_sub(taken.max(1)));
            }
            Some(masks.and(&targets, &heaviest))
        };
        let confined = self.groups.iter().map(confine).collect();
        Some((confined, least_used.into_iter().enumerate().filter(|&(at, used)| used < quotas[at]).collect()))
    }
}

/// Gives each group in turn its own targets, if it has any.
fn in_turn(confined: Confined) -> impl FnMut(&PodGroup, SharedMask) -> SharedMask {
    let mut confined = confined.into_iter();
    move |_, targets| confined.next().flatten().unwrap_or(targets)
}
