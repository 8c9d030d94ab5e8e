//! Which relaxations a plan's lower bound is proven on.

use podpack_encoder::Problem;
use podpack_model::Price;
use rayon::prelude::*;

use super::weight_cases::{Case, WeightCases, least_weight_used_up};
use crate::clock::Clock;
use crate::draft::Draft;
use crate::lowering::{CatalogOptions, PodGroup, Relaxation, SmallProblem};
use crate::ranking::PlanScore;
use crate::rules::Valid;
use crate::spot_share::SpotCap;

/// Bounds the plans that place the same pods as one plan does, and keep as many preferences.
pub(super) struct Bounder<'a> {
    problem: &'a Problem,
    cost: Price,
    groups: Vec<PodGroup>,
    /// Quotas are part of the relaxation, which tightens it and makes it larger.
    scarce: bool,
    /// It bounds only the plans that respect the weights.
    with_weights: bool,
    /// The weights allow no pod on a lighter pool while a heavier one could take it.
    strict_weights: bool,
    /// The plan uses up the pools down to this weight, so a cheaper one is likely to have to.
    used_up: Option<i32>,
    /// No spot market holds more in any plan that is as cheap as that one.
    spot_cap: Option<SpotCap>,
}

impl<'a> Bounder<'a> {
    pub fn new(problem: &'a Problem, score: &PlanScore, scarce: bool, strict_weights: bool) -> Self {
        let spot_cap = SpotCap::implied_by(problem, score.cost);
        // A full spot market, too, may send a pod to a lighter pool.
        let with_weights = score.weights_hold && spot_cap.is_none();
        let groups = PodGroup::of_classes(problem, &score.unplaced, score.given_up == 0);
        Self { problem, cost: score.cost, groups, scarce, with_weights, strict_weights, used_up: None, spot_cap }
    }

    /// Bounds only the plans that keep, for each pod, the preferences that this one does.
    pub fn keeping_as(self, plan: &Valid) -> Self {
        let used_up = least_weight_used_up(self.problem, &plan.draft.launches);
        Self { groups: PodGroup::of_draft(self.problem, plan), used_up, ..self }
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

    /// The least of the bounds of the cases that the weights leave.
    pub fn by_flow(&self, work: u64, clock: Clock) -> Price {
        let bound = |case: Case| {
            let options = self.catalog_options(self.scarce || !case.least_used.is_empty());
            let relaxation = Relaxation::new(self.problem, &self.groups, options, clock, case.confiner());
            relaxation.flow_bound(case.least_used.iter().copied(), work, clock)
        };
        // A case that gets no time would leave no bound at all.
        let cases = self.cases();
        let in_any_case = (clock.remaining().is_some() && cases.len() > 2).then(|| bound(Case::default()));
        cases.into_par_iter().with_max_len(1).map(bound).min().max(in_any_case).unwrap_or_default()
    }

    pub fn by_columns(&self, proven: Price, work: u64, clock: Clock) -> Price {
        self.in_every_case(clock).column_bound(proven, work, clock)
    }

    pub fn by_branching(&self, goal: f64, work: u64, clock: Clock) -> Price {
        self.in_every_case(clock).branching_bound(goal, work, clock)
    }

    fn in_every_case(&self, clock: Clock) -> Relaxation {
        let (options, case) = (self.catalog_options(self.scarce), self.only_case());
        Relaxation::new(self.problem, &self.groups, options, clock, case.confiner())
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
        let (options, case) = (self.catalog_options(scarce), self.only_case());
        let small = SmallProblem::new(self.problem, &self.groups, options, clock, case.confiner())?;
        Some(small.solve(to_beat, gap, work, clock))
    }

    fn catalog_options(&self, scarce: bool) -> CatalogOptions<'_> {
        CatalogOptions { scarce, spot_cap: self.spot_cap.as_ref(), also: &[] }
    }

    fn cases(&self) -> Vec<Case> {
        match self.with_weights {
            true => WeightCases::list(self.problem, &self.groups, !self.strict_weights, self.used_up),
            false => vec![Case::default()],
        }
    }

    /// What holds in every case.
    fn only_case(&self) -> Case {
        <[Case; 1]>::try_from(self.cases()).map(|[case]| case).unwrap_or_default()
    }
}
