//! How plans rank, by the promises that podpack makes about them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use podpack_encoder::Problem;
use podpack_model::Price;

use crate::cost;
use crate::rules::{Valid, WeightViolations};

/// What a plan is judged on.
#[derive(Clone)]
pub(crate) struct PlanScore {
    pub unplaced: Vec<u32>,
    /// The pods placed of each priority, highest first.
    pub placed: Vec<usize>,
    pub given_up: usize,
    /// Between plans that give up as many preferences, this keeps each pod's heavier node terms.
    pub passed_over: usize,
    /// The millicores of pods on new nodes that a heavier pool could still take.
    pub violating_cpu: i64,
    pub cost: Price,
    /// Of the new nodes, at list prices.
    pub bill: Price,
    pub whole_bill: Option<Price>,
    /// No new node has only pods that a heavier pool could take.
    pub needs_every_node: bool,
    pub weights_hold: bool,
}

/// Greater is better.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    places_what_the_baseline_does: bool,
    placed: Vec<usize>,
    keeps_as_many_preferences: bool,
    needs_every_node: bool,
    weights_hold: bool,
    costs_no_more: bool,
    given_up: Reverse<(usize, usize)>,
    cost: Reverse<Price>,
}

impl PlanScore {
    pub fn of(problem: &Problem, valid: &Valid, violations: &WeightViolations, allowed_cpu: i64) -> Self {
        let unplaced = valid.draft.unplaced(problem);
        let mut placed = BTreeMap::<i32, usize>::new();
        for (class, &left) in (0..).zip(&unplaced) {
            *placed.entry(problem.priority_of(class)).or_default() += problem.size_of(class) - left as usize;
        }
        let passed_over = |lost: &[(u32, u32)]| {
            let class = &problem.classes[valid.draft.steps[lost[0].0 as usize].class as usize];
            class.node_terms_passed_over(|at, _| lost.iter().all(|entry| entry.1 as usize != at))
        };
        let whole_bill = cost::whole_bill(problem, &valid.draft.launches);
        Self {
            passed_over: valid.given_up.chunk_by(|a, b| a.0 == b.0).map(passed_over).sum(),
            unplaced,
            placed: placed.into_values().rev().collect(),
            given_up: valid.given_up.len(),
            violating_cpu: violations.cpu,
            cost: cost::of_plan(problem, &valid.draft.launches, whole_bill),
            whole_bill,
            bill: cost::bill(problem, &valid.draft.launches),
            needs_every_node: violations.needless.is_empty(),
            weights_hold: violations.within(allowed_cpu),
        }
    }

    /// It places every pod and keeps every preference and weight, so only a cheaper plan can outrank it.
    pub fn is_complete(&self) -> bool {
        self.given_up == 0 && self.weights_hold && self.unplaced.iter().all(|left| *left == 0)
    }

    pub fn rank(&self, problem: &Problem, baseline: &Self) -> Rank {
        let highest_with_more_left = |more: &Self, fewer: &Self| {
            let classes = (0..).zip(more.unplaced.iter().zip(&fewer.unplaced));
            classes.filter(|(_, (more, fewer))| more > fewer).map(|(class, _)| problem.priority_of(class)).max()
        };
        let (lost, won) = (highest_with_more_left(self, baseline), highest_with_more_left(baseline, self));
        let same_pods = self.placed == baseline.placed;
        Rank {
            places_what_the_baseline_does: lost.is_none() || won > lost,
            placed: self.placed.clone(),
            keeps_as_many_preferences: !same_pods || self.given_up <= baseline.given_up,
            needs_every_node: self.needs_every_node,
            weights_hold: self.weights_hold,
            costs_no_more: !same_pods || self.cost <= baseline.cost,
            given_up: Reverse((self.given_up, self.passed_over)),
            cost: Reverse(self.cost),
        }
    }
}
