//! Holds the best valid plan so far, judged against the baseline that every plan must match.

use podpack_encoder::Problem;
use podpack_model::Price;
use podpack_reference::Passes;

use super::score::PlanScore;
use super::spot_repair::meet_spot_share;
use crate::draft::Draft;
use crate::options::Options;
use crate::rules::{
    QueueOrder, Valid, WeightViolations, complete, extend, place_the_rest, reference_draft, repair_weights, replay,
};
use crate::spot_share;

#[derive(Clone)]
pub(crate) struct Incumbent<'p> {
    problem: &'p Problem,
    /// The score of the greedy's plan.
    pub baseline: PlanScore,
    pub best: Valid,
    pub score: PlanScore,
    /// Proven for the pods that the best plan places.
    pub lower_bound: Option<Price>,
    /// The same, for the plans that keep for each pod the preferences that it keeps.
    pub same_preferences_bound: Option<Price>,
}

impl<'p> Incumbent<'p> {
    pub fn from_reference(problem: &'p Problem, options: &Options) -> Self {
        Self::from_greedy(problem, reference_draft(&Passes::run(problem, options.rounds)))
    }

    /// Starts from Karpenter's greedy, or where that breaks a rule, from the same greedy under the rules in full.
    pub fn from_greedy(problem: &'p Problem, reference: Option<Draft>) -> Self {
        let valid = reference
            .map(|draft| replay(problem, draft))
            .filter(|valid| valid.rejected == 0)
            .unwrap_or_else(|| strict_greedy(problem, QueueOrder::LargestFirst));
        let valid = meet_spot_share(problem, valid);
        let violations = WeightViolations::find(problem, &valid);
        let baseline = PlanScore::of(problem, &valid, &violations, violations.cpu);
        let mut incumbent = Self {
            problem,
            score: baseline.clone(),
            baseline,
            best: valid,
            lower_bound: None,
            same_preferences_bound: None,
        };
        if !violations.within(violations.cpu) {
            incumbent.offer(incumbent.best.clone());
        }
        incumbent
    }

    /// Returns whether it is the best so far.
    pub fn offer(&mut self, valid: Valid) -> bool {
        self.offer_up_to(valid, Price(0))
    }

    /// Like [`Self::offer`], but it does not lose by its cost if that is within `ceiling` and the baseline's.
    pub fn offer_up_to(&mut self, valid: Valid, ceiling: Price) -> bool {
        let valid = meet_spot_share(self.problem, valid);
        let within_share = self.problem.settings.max_spot_share.map(|_| valid.clone());
        let (mut valid, mut violations) = repair_weights(self.problem, valid, self.baseline.violating_cpu);
        // The share is a hard rule, so it outranks the weights.
        if let Some(before) = within_share.filter(|_| spot_share::exceeded(self.problem, &valid.draft).is_some()) {
            (violations, valid) = (WeightViolations::find(self.problem, &before), before);
        }
        let score = PlanScore::of(self.problem, &valid, &violations, self.baseline.violating_cpu);
        let is_excused = score.cost <= ceiling.min(self.baseline.cost);
        let excused = is_excused.then(|| PlanScore { cost: score.cost.min(self.score.cost), ..score.clone() });
        let leads = excused.as_ref().unwrap_or(&score).rank(self.problem, &self.baseline)
            >= self.score.rank(self.problem, &self.baseline);
        if leads {
            (self.best, self.score) = (valid, score);
        }
        leads
    }

    /// Where room is short, gives it to the pods of highest priority. Returns whether that made a better plan.
    pub fn favour_priority(&mut self) -> bool {
        let problem = self.problem;
        let left_out = (0..)
            .zip(&self.score.unplaced)
            .filter(|&(class, left)| *left > 0 && !problem.classes[class as usize].allowed.is_empty());
        let Some(highest) = left_out.map(|(class, _)| problem.priority_of(class)).max() else { return false };
        let before = self.score.rank(problem, &self.baseline);
        self.offer(place_the_rest(problem, self.best.clone()));
        if self.best.draft.steps.iter().any(|step| problem.priority_of(step.class) < highest) {
            self.offer(strict_greedy(problem, QueueOrder::PriorityFirst));
        }
        self.score.rank(problem, &self.baseline) > before
    }
}

fn strict_greedy(problem: &Problem, order: QueueOrder) -> Valid {
    let empty = replay(problem, Draft::default());
    complete(problem, extend(problem, &empty, empty.draft.unplaced(problem), order).unwrap_or_default())
}
