//! The lower bounds that are proven so far, and the plan that they are about.

use podpack_encoder::Problem;
use podpack_model::Price;

use super::bound::Bounder;
use crate::clock::Clock;
use crate::options::Options;
use crate::ranking::Incumbent;
use crate::rules::complete;
use crate::tuning::{EXACT_TIME, EXACT_WORK, LEAST_BOUND_WORK, TIMED_EXACT_WORK, default_work, exact_work};

pub(super) struct Proof<'a> {
    problem: &'a Problem,
    options: &'a Options,
    /// Over the plans that keep, for each pod, the preferences that the plan keeps.
    same: Bounder<'a>,
    bound: Price,
    /// Over the plans that keep as many preferences, if the plan gives some up.
    as_many: Option<(Bounder<'a>, Price)>,
    has_flow_bound: bool,
    /// The exhaustive search has seen every plan.
    is_best: bool,
}

impl<'a> Proof<'a> {
    /// Nothing is proven yet. With `scarce`, quotas are part of the relaxations.
    pub fn about(
        problem: &'a Problem,
        incumbent: &Incumbent,
        options: &'a Options,
        scarce: bool,
        is_best: bool,
    ) -> Self {
        let strict_weights = !is_best && incumbent.baseline.violating_cpu == 0;
        let bounder = || Bounder::new(problem, &incumbent.score, scarce, strict_weights);
        let as_many = (incumbent.score.given_up > 0 && !options.needs_no_bound).then(|| (bounder(), Price(0)));
        let same = bounder().keeping_as(&incumbent.best);
        Self { problem, options, same, bound: Price(0), as_many, has_flow_bound: false, is_best }
    }

    pub fn bound(&self) -> Price {
        self.bound.max(self.as_many.as_ref().map_or(Price(0), |as_many| as_many.1))
    }

    pub fn is_within(&self, cost: Price, gap: f64) -> bool {
        // The bound of an LP gives up a little for rounding errors.
        cost.dollars() <= self.bound().dollars() * (1.0 + gap + 2e-6)
    }

    /// Whether it is about the incumbent as that is now.
    pub fn holds_for(&self, incumbent: &Incumbent) -> bool {
        self.same.holds_for(&incumbent.score, &incumbent.best)
    }

    pub fn raise(&mut self, bound: Price) {
        self.bound = self.bound.max(bound);
    }

    pub fn raise_by_flow(&mut self, clock: Clock) {
        if self.has_flow_bound || clock.is_up() {
            return;
        }
        let work = LEAST_BOUND_WORK + default_work(self.same.pods());
        let loose = || self.as_many.as_ref().map(|(bounder, _)| bounder.by_flow(work, clock));
        let (bound, loose) = rayon::join(|| self.same.by_flow(work, clock), loose);
        self.raise(bound);
        self.as_many.iter_mut().zip(loose).for_each(|((_, known), loose)| *known = loose.max(*known));
        self.has_flow_bound = true;
    }

    pub fn by_columns(&self, work: u64, clock: Clock) -> Price {
        self.same.by_columns(self.bound(), work, clock)
    }

    /// Tries to prove that no plan costs less than `goal` dollars.
    pub fn by_branching(&self, goal: f64, work: u64, clock: Clock) -> Price {
        self.same.by_branching(goal, work, clock)
    }

    /// Where there are few kinds of pod, looks for the optimum and for both bounds.
    pub fn solve_if_small(&mut self, incumbent: &mut Incumbent, clock: Clock) {
        let (gap, clock) = (self.options.gap.unwrap_or(0.0), clock.share(EXACT_TIME));
        let work = match clock.remaining() {
            Some(_) => TIMED_EXACT_WORK,
            None => (exact_work(self.same.pods()) as f64 * clock.effort()) as u64,
        };
        self.look_for_optimum(incumbent, work, clock);
        if let Some((bounder, known)) = &mut self.as_many {
            let found = bounder.exactly(bounder.is_scarce(), incumbent.score.cost, gap, work / 4, clock);
            *known = found.map_or(*known, |(bound, _)| bound.max(*known));
        }
    }

    /// Offers the incumbent what the exact methods find with this much work.
    pub fn look_for_optimum(&mut self, incumbent: &mut Incumbent, work: u64, clock: Clock) {
        let (problem, gap) = (self.problem, self.options.gap.unwrap_or(0.0));
        // Quotas make it far larger, so they join it only once they have spoilt a solution.
        for scarce in [false, true].into_iter().filter(|scarce| *scarce >= self.same.is_scarce()) {
            let Some((bound, draft)) = self.same.exactly(scarce, incumbent.score.cost, gap, work, clock) else {
                return;
            };
            self.bound = self.bound.max(bound);
            let Some(draft) = draft else { break };
            incumbent.offer(complete(problem, draft));
            if self.is_within(incumbent.score.cost, gap) || problem.offerings.quotas.is_empty() {
                break;
            }
        }
    }

    /// Gives the incumbent its bounds, which are proven anew if it is no longer the plan that they were about.
    pub fn conclude(mut self, incumbent: &mut Incumbent, clock: Clock) {
        if self.options.needs_no_bound || !self.problem.is_exact() {
            return;
        }
        if !self.holds_for(incumbent) {
            self = Self::about(self.problem, incumbent, self.options, self.same.is_scarce(), self.is_best);
            let work = (EXACT_WORK as f64 * clock.effort()) as u64 / 4;
            let exactly = || self.same.exactly(self.same.is_scarce(), incumbent.score.cost, 0.0, work, clock);
            self.bound = (!self.options.skip_exact_methods).then(exactly).flatten().map_or(Price(0), |found| found.0);
        }
        let lacks_one = self.as_many.as_ref().is_some_and(|as_many| as_many.1 == Price(0));
        if lacks_one || !self.is_within(incumbent.score.cost, self.options.gap.unwrap_or(0.0)) {
            self.raise_by_flow(clock);
        }
        // A bound of zero is what an LP that was stopped gives, too.
        let proven =
            |bound: Price| (bound > Price(0) || incumbent.score.cost == bound || !clock.is_up()).then_some(bound);
        let bounds = (proven(self.bound()), proven(self.as_many.as_ref().map_or(self.bound, |as_many| as_many.1)));
        (incumbent.same_preferences_bound, incumbent.lower_bound) = bounds;
    }
}
