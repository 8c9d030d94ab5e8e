//! The lower bounds on the bill of a solve: the usual ones, on the problem at some unit prices.

use podpack_encoder::Problem;
use podpack_model::Price;

use super::unit_prices::UnitPrices;
use crate::clock::Clock;
use crate::ledger::Ledger;
use crate::ranking::{Incumbent, PlanScore};
use crate::solve::bound::Bounder;
use crate::tuning::commitments::{LEAST_UNIT_PRICE, UNUSED_SHARE};
use crate::tuning::{COLUMN_BOUND_GAP, EXACT_WORK, LEAST_BOUND_WORK, default_work};

pub(super) struct BillBounder<'a> {
    pub problem: &'a Problem,
    pub ledger: &'a Ledger<'a>,
    pub incumbent: &'a Incumbent<'a>,
    pub unit_prices: Option<&'a UnitPrices>,
    /// The exhaustive search saw every plan.
    pub is_best: bool,
}

impl BillBounder<'_> {
    /// Over the plans that keep as many preferences as the incumbent, or with `same_preferences` the very same.
    pub fn prove(&self, same_preferences: bool, clock: Clock) -> Option<Price> {
        let (problem, ledger, score) = (self.problem, self.ledger, &self.incumbent.score);
        let bill = score.whole_bill?;
        // No new node lowers the bill.
        let as_it_is = ledger.bill(&ledger.running, Price(0));
        if bill == as_it_is || self.is_best && is_its_own_bound(problem, score) {
            return Some(bill);
        }
        let Some(prices) = self.unit_prices else { return Some(as_it_is) };
        let bound = self.at(prices, same_preferences, clock)?.max(as_it_is);
        let is_loose = !has_one_weight(problem) && bill.dollars() > bound.dollars() * COLUMN_BOUND_GAP;
        let lowered = is_loose.then(|| self.without_the_unused(prices)).filter(|lowered| lowered.0 != prices.0);
        lowered.and_then(|lowered| self.at(&lowered, same_preferences, clock)).max(Some(bound))
    }

    /// The LP knows nothing of the weights, which may keep every plan from a commitment that it would use.
    fn without_the_unused(&self, prices: &UnitPrices) -> UnitPrices {
        let ledger = self.ledger;
        let left = ledger.apply(&ledger.basket(self.incumbent.best.draft.launches.iter().copied()), |_| {});
        let is_unused = left.into_iter().zip(ledger.sizes()).map(|(left, size)| left > size * UNUSED_SHARE);
        let lowered = |(price, is_unused): (&f64, bool)| price * if is_unused { LEAST_UNIT_PRICE } else { 1.0 };
        UnitPrices(prices.0.iter().zip(is_unused).map(lowered).collect())
    }

    fn at(&self, prices: &UnitPrices, same_preferences: bool, clock: Clock) -> Option<Price> {
        let (problem, ledger, incumbent) = (self.problem, self.ledger, self.incumbent);
        let repriced = (!clock.is_up()).then(|| prices.reprice(problem, ledger))??;
        let fixed = prices.offset(ledger).0 + prices.paid_by(problem, ledger, 0..problem.snapshot.nodes.len()).0;
        // What the new nodes of any plan that is as cheap pay at most.
        let score = PlanScore { cost: Price(incumbent.score.cost.0 - fixed), ..incumbent.score.clone() };
        let scarce = !problem.offerings.quotas.is_empty();
        let strict_weights = !self.is_best && incumbent.baseline.violating_cpu == 0;
        let mut bounder = Bounder::new(&repriced, &score, scarce, strict_weights);
        if same_preferences {
            bounder = bounder.keeping_as(&incumbent.best);
        }
        let work = default_work(incumbent.best.draft.steps.len());
        let is_loose =
            |paid: Price| incumbent.score.cost.dollars() > Price(fixed + paid.0).dollars() * COLUMN_BOUND_GAP;
        let mut paid = bounder.by_flow(LEAST_BOUND_WORK + work, clock);
        paid = paid.max(bounder.exactly(scarce, score.cost, 0.0, EXACT_WORK / 4, clock).map_or(paid, |found| found.0));
        if is_loose(paid) {
            paid = paid.max(bounder.by_columns(paid, work, clock));
        }
        // A bound of zero is what an LP that was stopped gives, too.
        (paid > Price(0) || !clock.is_up()).then_some(Price(fixed + paid.0))
    }
}

fn has_one_weight(problem: &Problem) -> bool {
    problem.snapshot.pools.windows(2).all(|pair| pair[0].weight == pair[1].weight)
}

/// The best plan also has the least bill, unless weights, preferences or the penalties of overlays outrank that.
pub(super) fn is_its_own_bound(problem: &Problem, score: &PlanScore) -> bool {
    has_one_weight(problem) && score.given_up == 0 && problem.snapshot.least_billed_share() == 1.0
}
