//! The steps of a repack, and how the time is shared between them.

use podpack_encoder::TooLarge;
use podpack_model::{Node, Plan, Price, TradeOff};

use super::assignment::EarlierPacking;
use super::bound::{Bound, Least};
use super::cluster::{Cluster, Removal, Vacated};
use super::search::Search;
use super::stays::Cause;
use super::trial::{Repack, Trial};
use super::{bound, earlier, warnings, write};
use crate::clock::Clock;
use crate::cost;
use crate::names::name_as_before;
use crate::options::{Options, Strategy};
use crate::tuning::repack::{
    BOUND_TIME, MOST_SAVING_FORGONE, PENDING_PODS_TIME, SEARCH_TIME, SEARCH_TIME_WITHOUT_OPTIMIZER, SECOND_SET_GAP,
};

pub(super) struct Run<'o> {
    pub options: &'o Options,
    pub clock: Clock<'o>,
    /// The whole bill, or without commitments that of the nodes.
    pub current: Price,
    pub least_saving: Price,
}

impl Run<'_> {
    /// Adds the candidates that are kept to `stays`. `None` where the pending pods need a plain solve.
    pub fn plan<'s>(
        &self,
        mut cluster: Cluster<'s>,
        stays: &mut Vec<(&'s Node, Cause<'s>)>,
    ) -> Result<Option<Plan>, TooLarge> {
        let only_pending = Removal { with_optional_pods: true, ..Removal::default() };
        let Some(unmoved) = self.thorough_trial(&cluster, only_pending, self.clock.share(PENDING_PODS_TIME))? else {
            stays.extend(cluster.candidates.iter().map(|candidate| (candidate.node, Cause::PendingPods)));
            return Ok(None);
        };
        let unmoved_plan = write::plan(&cluster, &unmoved, &self.clock.deadline())?;
        cluster.require_as_much_as(&unmoved.moves, unmoved.score.change);

        let optimizes = self.options.strategy == Strategy::Optimize;
        let Bound { least, unit_prices } =
            if optimizes { bound::prove(&cluster, self.clock.share(BOUND_TIME))? } else { Bound::default() };
        cluster.weigh_commitments(unit_prices);
        let strategy = if optimizes { Strategy::Fast } else { self.options.strategy };
        let options = self.inner_options(strategy, self.clock);
        let quick = Trial { cluster: &cluster, options: &options, clock: Clock::start(&options), diagnoses: false };
        let mut search = Search::new(quick, unmoved);
        let fixed = cost::bill_of_nodes(stays.iter().map(|stay| stay.0));
        let whole_cluster = |cost: Price| [fixed, cost].into_iter().sum::<Price>().dollars();
        let lower_bound = least.map(|least| match least {
            Least::Cost(cost) => whole_cluster(Price::from_dollars(cost::least_bill(cluster.snapshot, cost))),
            Least::WholeBill(bill) => bill.dollars(),
        });
        let earlier = self.options.earlier.as_deref();
        let amended = earlier.map(|plan| earlier::amend(quick, self.options, plan)).transpose()?.flatten();
        search.found.enter(&cluster, amended.clone());
        let near_enough = lower_bound.map(|bound| bound * (1.0 + self.trusted_gap()));
        let is_settled = amended.as_ref().zip(near_enough).is_some_and(|(it, enough)| self.bill_after(it) <= enough);
        self.improve(&cluster, &mut search, optimizes && !is_settled, least)?;

        let best = search.found.choose(cluster.most_moves, self.least_saving);
        let chosen = amended
            .as_ref()
            .filter(|amended| self.is_within_margin(amended, best, &search.found.unmoved))
            .unwrap_or(best);
        let with_more_pods = self.with_optional_pods(quick, chosen)?;
        let repack = with_more_pods.as_ref().unwrap_or(chosen);
        let mut plan = if repack.removal.nodes.is_empty() {
            unmoved_plan
        } else if repack.removal.with_optional_pods {
            write::plan(&cluster, repack, &self.clock.deadline())?
        } else {
            let mut plan = write::plan(&cluster, repack, &self.clock.deadline())?;
            plan.unschedulable = unmoved_plan.unschedulable;
            plan
        };
        plan.summary.trade_offs = self.trade_offs(&search, repack.score.moves);
        if let Some(earlier) = earlier {
            name_as_before(cluster.snapshot, &mut plan, earlier);
        }
        plan.summary.resulting_reference_hourly_cost = search.greedy_cost.map(whole_cluster);
        plan.summary.resulting_lower_bound = lower_bound;
        plan.summary.resulting_reference_hourly_bill = search.greedy_bill.map(Price::dollars);
        if search.greedy_cost.is_none() {
            plan.warnings.push(warnings::no_reference(search.longest_trial.is_some()));
        }
        stays.extend(causes(&cluster, &search, repack));
        Ok(Some(plan))
    }

    fn bill_after(&self, repack: &Repack) -> f64 {
        Price(self.current.0 + repack.bill_change.0).dollars()
    }

    fn trusted_gap(&self) -> f64 {
        let summary = self.options.earlier.as_deref().map(|plan| &plan.summary);
        let earlier = summary.and_then(|it| Some((it.paid_before_and_after()?.1, it.resulting_lower_bound)));
        earlier.map_or(0.0, |(cost, bound)| self.options.trusted_gap(cost, bound))
    }

    /// An earlier repack stands if the best one saves too little more.
    fn is_within_margin(&self, amended: &Repack, best: &Repack, unmoved: &Repack) -> bool {
        let excess = Price(amended.score.net.0 - best.score.net.0).dollars();
        let saving = Price(unmoved.score.net.0 - best.score.net.0).dollars();
        amended.score.drifted <= best.score.drifted
            && (best.score.moves > 0 || amended.score.moves == 0)
            && (self.options.charges.are_none() || excess <= saving * MOST_SAVING_FORGONE)
            && excess <= self.bill_after(best) * self.options.margin()
    }

    fn improve(
        &self,
        cluster: &Cluster,
        search: &mut Search,
        optimizes: bool,
        least: Option<Least>,
    ) -> Result<(), TooLarge> {
        let report = |step, done, search: &Search| {
            let change = search.found.best(cluster.most_moves).bill_change;
            self.clock.report(step, done, Some(Price(self.current.0 + change.0)));
        };
        report("choosing nodes", 0.05, search);
        search.clear_what_must_go()?;
        search.try_every_node()?;
        let (whole, one_trial) = (search.quick.clock, search.longest_trial.unwrap_or_default());
        search.quick.clock =
            whole.less(one_trial).share(if optimizes { SEARCH_TIME } else { SEARCH_TIME_WITHOUT_OPTIMIZER });
        search.explore()?;
        search.quick.clock = whole.less(one_trial * 2).share(if optimizes { SEARCH_TIME } else { 1.0 });
        let chosen_moves = |search: &Search| search.found.choose(cluster.most_moves, self.least_saving).score.moves;
        search.sample(&parts_of(chosen_moves(search)))?;
        if !optimizes {
            return Ok(());
        }

        // Ordering the moves, sampling again and writing the plan each take up to a trial's time.
        let (to_optimize, clock) = (search.to_optimize(), self.clock.less(one_trial * 3));
        let count = to_optimize.len();
        for (done, removal) in to_optimize.into_iter().enumerate() {
            report("optimizing", 0.3 + 0.65 * done as f64 / count as f64, search);
            let share = clock.share(1.0 / (count - done) as f64);
            let bill = self.bill_after(search.found.best(cluster.most_moves));
            let is_near_enough =
                matches!(least, Some(Least::WholeBill(least)) if bill <= least.dollars() * (1.0 + SECOND_SET_GAP));
            if !(done > 0 && is_near_enough || share.less(one_trial).is_up()) {
                search.found.enter(cluster, self.thorough_trial(cluster, removal, share)?);
            }
        }
        search.quick.clock = whole.less(one_trial * 2);
        search.sample(&parts_of(chosen_moves(search)))
    }

    fn thorough_trial(&self, cluster: &Cluster, removal: Removal, clock: Clock) -> Result<Option<Repack>, TooLarge> {
        let earlier = self.options.earlier.clone().filter(|_| removal.nodes.is_empty());
        let options = Options { earlier, ..self.inner_options(self.options.strategy, clock) };
        Ok(Trial { cluster, options: &options, clock: Clock::start(&options), diagnoses: false }.run(removal)?.repack)
    }

    /// Without progress reports, since those of one packing among many would mean nothing to a listener.
    fn inner_options(&self, strategy: Strategy, clock: Clock) -> Options {
        Options {
            strategy,
            deadline: clock.deadline(),
            on_progress: None,
            earlier: None,
            needs_no_bound: true,
            ..self.options.clone()
        }
    }

    /// The same repack with more pending pods placed, if its removals free enough of a pool's limit for them.
    fn with_optional_pods(&self, quick: Trial, chosen: &Repack) -> Result<Option<Repack>, TooLarge> {
        if chosen.removal.nodes.is_empty() || !quick.cluster.is_required.contains(&false) || self.clock.is_up() {
            return Ok(None);
        }
        let placed = |repack: &Repack| repack.moves.len() - repack.score.moves;
        let Vacated { problem, origins } = quick.cluster.vacate(&chosen.removal)?;
        let steps = chosen.moves.iter().map(|placed| placed.step).collect();
        let earlier = EarlierPacking::new(&problem, &origins, &chosen.launches, steps);
        let found =
            quick.run_from(Removal { with_optional_pods: true, ..chosen.removal.clone() }, Some(earlier))?.repack;
        Ok(found.filter(|found| placed(found) > placed(chosen) && found.score.drifted == chosen.score.drifted))
    }

    fn trade_offs(&self, search: &Search, moves: usize) -> Vec<TradeOff> {
        let trade_off = |moves: usize| {
            let (unmoved, repack) = (&search.found.unmoved, search.found.choose(moves, self.least_saving));
            let mut trade = TradeOff::default();
            (trade.moves, trade.hourly_saving) = (moves, Price(unmoved.bill_change.0 - repack.bill_change.0).dollars());
            trade
        };
        parts_of(moves).into_iter().map(trade_off).collect()
    }
}

/// A tenth, a quarter and a half of the moves, rounded up, without repeats.
fn parts_of(moves: usize) -> Vec<usize> {
    let mut parts: Vec<usize> =
        [10, 4, 2].iter().map(|part| moves.div_ceil(*part)).filter(|part| *part < moves).collect();
    parts.dedup();
    parts
}

/// Why each candidate that the repack keeps stays.
fn causes<'s>(cluster: &Cluster<'s>, search: &Search<'_, 's>, repack: &Repack) -> Vec<(&'s Node, Cause<'s>)> {
    let mut arrivals = vec![Vec::new(); cluster.snapshot.nodes.len()];
    for placed in &repack.moves {
        if let Some(pods) = arrivals.get_mut(placed.step.node as usize) {
            pods.push(cluster.pod(placed.origin));
        }
    }
    let (allowed, unlimited) = (search.found.best(cluster.most_moves), search.found.best(usize::MAX));
    let removes = |repack: &Repack, id| repack.removal.nodes.binary_search(&id).is_ok();
    let is_charged = !cluster.charges.are_none();
    let kept = cluster.candidates.iter().enumerate().filter(|(id, _)| !removes(repack, *id));
    kept.map(|(id, candidate)| {
        let cause = match &search.blocked[id] {
            _ if removes(allowed, id) && !repack.removal.with_optional_pods => Cause::SmallSaving,
            _ if removes(unlimited, id) && unlimited.score.moves > cluster.most_moves => Cause::MoveLimit,
            _ if is_charged && removes(&search.found.cheapest, id) => Cause::EvictionPrice,
            Some(cause) => cause.clone(),
            None if search.longest_trial.is_none() => Cause::OutOfTime,
            None if candidate.is_drifted() && is_charged => Cause::EvictionPrice,
            None if candidate.is_drifted() => Cause::PendingPods,
            None if candidate.is_paid_for() => Cause::Covered,
            None => Cause::WorthItsPrice(std::mem::take(&mut arrivals[candidate.index])),
        };
        (candidate.node, cause)
    })
    .collect()
}
