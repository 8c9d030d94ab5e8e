//! Which guides are packed, and in what order.

use podpack_encoder::Problem;
use podpack_model::Price;

use super::bound::{BillBounder, is_its_own_bound};
use super::guide::Guide;
use super::retype::retype;
use super::supplies::Supplies;
use super::unit_prices::UnitPrices;
use crate::clock::Clock;
use crate::draft::Draft;
use crate::lowering::{CatalogOptions, PodGroup, Relaxation};
use crate::options::{Options, Strategy};
use crate::ranking::{Incumbent, PlanScore};
use crate::rules::{Valid, complete};
use crate::solve::earlier::Amendments;
use crate::solve::exhaustive::search_exhaustively;
use crate::solve::strategy;
use crate::tuning::commitments::{BOUND_TIME, FEW_PODS, GUESSED_UNIT_PRICE, TOKEN_UNIT_PRICE, UNIT_PRICE_TIME};
use crate::tuning::{EXHAUSTIVE_TIME, FIRST_PACKING_GRACE};

/// What a caller that packs many like problems can spare each of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effort<'a> {
    /// Those of a like problem.
    pub unit_prices: Option<&'a UnitPrices>,
    /// The baseline may be any valid plan, and need not be the greedy's.
    pub any_baseline: bool,
}

/// Like [`strategy::pack`], by the bill if there are commitments. It then proves no bound.
pub(crate) fn pack<'p>(
    problem: &'p Problem,
    options: &Options,
    clock: Clock,
    earlier: Option<Draft>,
    effort: Effort,
) -> Incumbent<'p> {
    match is_plain(problem, options) {
        true => strategy::pack(problem, options, clock, earlier),
        false => Search { problem, options, earlier, supplies: Supplies::new(problem) }.run(effort, clock).incumbent,
    }
}

/// With commitments, the lower bounds are on the whole bill.
pub(crate) fn pack_and_bound<'p>(problem: &'p Problem, options: &Options, clock: Clock) -> Incumbent<'p> {
    if is_plain(problem, options) {
        return strategy::pack(problem, options, clock, None);
    }
    let search = Search { problem, options, earlier: None, supplies: Supplies::new(problem) };
    let Found { mut incumbent, unit_prices, is_best } = search.run(Effort::default(), clock.share(1.0 - BOUND_TIME));
    if options.strategy == Strategy::Optimize && !options.needs_no_bound && problem.is_exact() {
        let (ledger, unit_prices) = (&search.supplies.ledger, unit_prices.as_ref());
        let bounder = BillBounder { problem, ledger, incumbent: &incumbent, unit_prices, is_best };
        let same = || (incumbent.score.given_up > 0).then(|| bounder.prove(true, clock)).flatten();
        let (as_many, same) = rayon::join(|| bounder.prove(false, clock), same);
        (incumbent.lower_bound, incumbent.same_preferences_bound) = (as_many, as_many.max(same));
    }
    incumbent
}

fn is_plain(problem: &Problem, options: &Options) -> bool {
    problem.snapshot.commitments.is_empty() || options.strategy == Strategy::Reference
}

struct Search<'p, 'o> {
    problem: &'p Problem,
    options: &'o Options,
    earlier: Option<Draft>,
    supplies: Supplies<'p>,
}

struct Found<'p> {
    incumbent: Incumbent<'p>,
    unit_prices: Option<UnitPrices>,
    /// The exhaustive search saw every plan.
    is_best: bool,
}

impl<'p> Search<'p, '_> {
    fn run(&self, effort: Effort, clock: Clock) -> Found<'p> {
        let problem = self.problem;
        let amend = |plan| Amendments::of(problem, plan, self.options, clock.more(FIRST_PACKING_GRACE));
        let amendments = self.options.earlier.as_deref().and_then(amend);
        let guide = self.guide(effort.unit_prices);
        let first = self.pack_guide(&guide, Strategy::Fast, None, clock);
        let mut incumbent = match effort.any_baseline {
            true => Incumbent::from_greedy(problem, Some(first.clone())),
            false => Incumbent::from_reference(problem, self.options),
        };
        self.earlier.iter().cloned().chain([first]).for_each(|draft| self.offer(&mut incumbent, draft));
        let mut try_quickly =
            |guide: &Guide| self.offer(&mut incumbent, self.pack_guide(guide, Strategy::Fast, None, clock));
        if guide.has_twins() && (self.is_small() || effort.unit_prices.is_none()) && !clock.is_up() {
            try_quickly(&Guide::at_list_prices(problem));
        }
        if self.is_small() && effort.unit_prices.is_some() && !clock.is_up() {
            try_quickly(&self.guide(None));
        }
        let mut found = Found { incumbent, unit_prices: effort.unit_prices.cloned(), is_best: false };
        if self.options.strategy == Strategy::Optimize && !clock.is_up() {
            self.optimize(&mut found, clock);
        }
        if let Some(mut amendments) = amendments {
            amendments.move_a_few(problem, self.options, clock);
            let least = found.incumbent.score.cost;
            amendments.with_changed(|valid| self.retyped(valid)).prefer(&mut found.incumbent);
            found.is_best &= found.incumbent.score.cost == least;
        }
        found
    }

    fn optimize(&self, found: &mut Found, clock: Clock) {
        let (problem, ledger, incumbent) = (self.problem, &self.supplies.ledger, &mut found.incumbent);
        found.is_best = !self.options.skip_exhaustive_search
            && search_exhaustively(problem, incumbent, clock.share(EXHAUSTIVE_TIME));
        let PlanScore { unplaced, given_up, cost, .. } = &incumbent.score;
        let is_free = *cost == ledger.bill(&ledger.running, Price(0));
        let is_flawless = is_free && incumbent.score.is_complete();
        if is_flawless || found.is_best && (self.options.needs_no_bound || is_its_own_bound(problem, &incumbent.score))
        {
            return;
        }
        if found.unit_prices.is_none() {
            let (clock, options) =
                (clock.share(UNIT_PRICE_TIME), CatalogOptions { scarce: true, ..Default::default() });
            let groups = PodGroup::of_classes(problem, unplaced, *given_up == 0);
            let relax = |guide: &Problem| Relaxation::new(guide, &groups, options, clock, |_, targets| targets);
            found.unit_prices = UnitPrices::estimate(problem, ledger, &ledger.running, clock, relax);
        }
        if found.is_best || clock.is_up() {
            return;
        }
        let gap = self.options.gap.map(|gap| gap * self.share_of_a_gap(&incumbent.score, found.unit_prices.as_ref()));
        let token = self.is_small().then(|| self.supplies.at_share(TOKEN_UNIT_PRICE)).filter(Guide::has_twins);
        if let Some(token) = token {
            self.offer(incumbent, self.pack_guide(&token, Strategy::Optimize, gap, clock.share(0.5)));
        }
        self.offer(incumbent, self.pack_guide(&self.guide(found.unit_prices.as_ref()), Strategy::Optimize, gap, clock));
    }

    fn is_small(&self) -> bool {
        self.problem.snapshot.pending.len() <= FEW_PODS
    }

    fn guide(&self, unit_prices: Option<&UnitPrices>) -> Guide {
        unit_prices
            .map_or_else(|| self.supplies.at_share(GUESSED_UNIT_PRICE), |prices| self.supplies.at_unit_prices(prices))
    }

    /// A guide's nodes may cost more than the whole bill, and the same gap in dollars is then a smaller share.
    fn share_of_a_gap(&self, score: &PlanScore, unit_prices: Option<&UnitPrices>) -> f64 {
        let offset = unit_prices.map_or(0.0, |prices| prices.offset(&self.supplies.ledger).dollars().min(0.0));
        score.cost.dollars() / (score.cost.dollars() - offset).max(f64::MIN_POSITIVE)
    }

    fn pack_guide(&self, guide: &Guide, strategy: Strategy, gap: Option<f64>, clock: Clock) -> Draft {
        let options = Options { strategy, gap, earlier: None, needs_no_bound: true, ..self.options.clone() };
        let earlier = self.earlier.clone().map(|draft| guide.lower(self.problem, draft));
        guide.lift(self.problem, strategy::pack(&guide.problem, &options, clock, earlier).best.draft)
    }

    fn retyped(&self, valid: &Valid) -> Option<Valid> {
        retype(self.problem, &self.supplies.ledger, valid).map(|draft| complete(self.problem, draft))
    }

    fn offer(&self, incumbent: &mut Incumbent, draft: Draft) {
        let valid = complete(self.problem, draft);
        let retyped = self.retyped(&valid);
        [valid].into_iter().chain(retyped).for_each(|valid| _ = incumbent.offer(valid));
    }
}
