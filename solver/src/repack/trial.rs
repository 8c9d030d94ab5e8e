//! One try at removing a set of nodes: pack their pods, order the moves, and keep the nodes that cannot be drained.

use std::cmp::Reverse;

use podpack_encoder::{ClassId, Problem, Table, Target, TooLarge};
use podpack_model::Price;

use super::assignment::{Assignment, EarlierPacking};
use super::cluster::{CandidateId, Cluster, Move, Origin, Removal, Vacated, first_pod_of};
use super::price_cap::PriceCap;
use super::stays::Cause;
use super::waves::{self, Schedule, Wave};
use super::{pool_rules, relaunches};
use crate::clock::Clock;
use crate::draft::Draft;
use crate::options::{Options, Strategy};
use crate::tuning::repack::{FRESH_PACKINGS, MOST_ROUNDS};
use crate::{cost, explain, solve, spot_share};

/// A valid repack. Its indices are those of the problem that its `removal` gives.
#[derive(Clone)]
pub(super) struct Repack {
    pub removal: Removal,
    pub launches: Vec<Target>,
    pub moves: Vec<Move>,
    pub waves: Vec<Wave>,
    pub loads: Table,
    pub score: Score,
    /// The list price of the new nodes.
    pub launched: Price,
    /// The change in the bill, which leaves out the overlays' penalties that the score counts.
    pub bill_change: Price,
}

/// Less is better, field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    pub drifted: Reverse<usize>,
    /// The change, with the charges for making it.
    pub net: Price,
    /// What the new nodes add to the cost, less what the removed ones take off.
    pub change: Price,
    /// Running pods only.
    pub moves: usize,
    /// In the units of the `karpenter.sh/disruption-cost` annotation.
    disruption: i64,
    removals: usize,
}

#[derive(Default)]
pub(super) struct TrialResult<'s> {
    pub repack: Option<Repack>,
    /// The nodes that were asked for and could not go.
    pub blocked: Vec<(CandidateId, Cause<'s>)>,
    /// What Karpenter's greedy would buy for the pods of all the nodes asked for, if it places them.
    pub greedy_cost: Option<Price>,
    /// The whole bill with those nodes.
    pub greedy_bill: Option<Price>,
}

#[derive(Clone, Copy)]
pub(super) struct Trial<'a, 's> {
    pub cluster: &'a Cluster<'s>,
    pub options: &'a Options,
    pub clock: Clock<'a>,
    /// Whether to find out why a pod has no place.
    pub diagnoses: bool,
}

impl<'s> Trial<'_, 's> {
    pub fn run(&self, removal: Removal) -> Result<TrialResult<'s>, TooLarge> {
        self.run_from(removal, None)
    }

    /// The first round packs the pods, starting from an `earlier` packing if there is one. Each later round tries
    /// again with domain locks, or with fewer nodes: without the blocked ones, or those that would only be relaunched.
    pub fn run_from(
        &self,
        mut removal: Removal,
        mut earlier: Option<EarlierPacking>,
    ) -> Result<TrialResult<'s>, TooLarge> {
        let (cluster, mut result) = (self.cluster, TrialResult::default());
        // A second run of the optimizer would take too long, so its packing is amended instead.
        let mut fresh_packings = if self.options.strategy == Strategy::Optimize { 0 } else { FRESH_PACKINGS };
        // The plan in which nothing moves is the one to fall back on, so its trial always finishes.
        let may_stop = !removal.nodes.is_empty();
        let must_stop = || may_stop && cluster.must_stop();
        for round in (0..MOST_ROUNDS).take_while(|_| !must_stop()) {
            let Vacated { problem, ref origins } = cluster.vacate(&removal)?;
            let amends = round > 0 && earlier.is_some();
            let start = earlier.take().and_then(|earlier| earlier.into_draft(&problem, origins));
            let assignment =
                match start.iter().filter(|_| amends).find_map(|draft| Assignment::reusing(&problem, draft)) {
                    Some(assignment) => assignment,
                    None if result.repack.is_some() || must_stop() => break,
                    None => {
                        let packed = solve::pack(&problem, self.options, self.clock, start, self.effort(&removal));
                        if round == 0 && packed.baseline.unplaced.iter().all(|left| *left == 0) {
                            (result.greedy_cost, result.greedy_bill) =
                                (Some(packed.baseline.bill), packed.baseline.whole_bill);
                        }
                        packed.best.into()
                    }
                };
            let draft = &assignment.draft;
            let mut schedule = waves::schedule(cluster, &problem, origins, &removal, &assignment);
            if must_stop() {
                break;
            }
            let serves_pending = schedule.serves_pending && self.keeps_preferences(&removal, &schedule.moves);
            let locks_may_help = !serves_pending || schedule.blocked.iter().any(|(_, cause)| cause.depends_on_order());
            if locks_may_help && !amends && !removal.with_domain_locks && cluster.has_domain_locks(&removal.nodes) {
                removal.with_domain_locks = true;
                continue;
            }
            if schedule.blocked.is_empty() && serves_pending {
                schedule.blocked = self.blocked_by_pools(&problem, &removal, draft, &schedule);
            }

            if schedule.blocked.is_empty() {
                if !serves_pending || spot_share::exceeded(&problem, draft).is_some() {
                    break;
                }
                let relaunched = match result.repack {
                    None => {
                        relaunches::keep(cluster, &problem, origins, &removal.nodes, &draft.launches, &schedule.moves)
                    }
                    Some(_) => None,
                };
                result.repack = Some(self.finish(&problem, &removal, draft, schedule));
                let Some((kept, steps)) = relaunched else { break };
                earlier = Some(EarlierPacking::new(&problem, origins, &draft.launches, steps));
                removal.nodes.retain(|id| kept.binary_search(id).is_err());
                continue;
            }
            if result.repack.is_some() {
                break;
            }

            let Schedule { mut blocked, mut moves, .. } = schedule;
            let is_blocked = |id: &CandidateId| blocked.binary_search_by_key(id, |entry| entry.0).is_ok();
            removal.nodes.retain(|id| !is_blocked(id));
            moves
                .retain(|placed| !matches!(&placed.origin, Origin::Running { candidate, .. } if is_blocked(candidate)));
            if serves_pending && (fresh_packings == 0 || self.clock.is_up()) {
                let steps = moves.into_iter().map(|placed| placed.step).collect();
                earlier = Some(EarlierPacking::new(&problem, origins, &draft.launches, steps));
            }
            fresh_packings = fresh_packings.saturating_sub(1);
            if self.diagnoses {
                self.diagnose(&problem, origins, draft, &mut blocked);
            }
            result.blocked.extend(blocked);
            if removal.nodes.is_empty() || (earlier.is_none() && self.clock.is_up()) {
                break;
            }
        }
        Ok(result)
    }

    /// The optimizer works out its own unit prices, unless it removes every node as the cluster's assume.
    fn effort(&self, removal: &Removal) -> solve::Effort<'_> {
        let is_quick = self.options.strategy != Strategy::Optimize;
        let are_near = is_quick || removal.nodes.len() == self.cluster.candidates.len();
        solve::Effort {
            unit_prices: self.cluster.unit_prices.as_ref().filter(|_| are_near),
            any_baseline: !self.diagnoses && !removal.nodes.is_empty(),
        }
    }

    /// The nodes to keep for a pool's least size, consolidation policy or `minValues`.
    fn blocked_by_pools(
        &self,
        problem: &Problem,
        removal: &Removal,
        draft: &Draft,
        schedule: &Schedule,
    ) -> Vec<(CandidateId, Cause<'s>)> {
        let Schedule { moves, loads, .. } = schedule;
        let blocked = pool_rules::nodes_to_keep(self.cluster, problem, &removal.nodes, &draft.launches, moves);
        if !blocked.is_empty() {
            return blocked;
        }
        PriceCap::new(self.cluster, problem, draft, loads, moves).nodes_to_keep(self.cluster, problem, draft)
    }

    /// Pending pods give up no more preferences than when nothing moves, unless that places more of them.
    fn keeps_preferences(&self, removal: &Removal, moves: &[Move]) -> bool {
        let required = moves.iter().filter(|placed| matches!(placed.origin, Origin::Required(_)));
        removal.with_optional_pods
            || required.map(|placed| placed.given_up.len()).sum::<usize>() <= self.cluster.pending_given_up
    }

    fn finish(&self, problem: &Problem, removal: &Removal, draft: &Draft, schedule: Schedule) -> Repack {
        let removed = || self.cluster.nodes(&removal.nodes);
        let listed = cost::bill(problem, &draft.launches).0 - cost::bill_of_nodes(removed()).0;
        let penalties = cost::of_launches(problem, &draft.launches).0 - cost::of_nodes(removed()).0 - listed;
        let whole_bills = cost::whole_bill(problem, &draft.launches).zip(self.cluster.whole_bill);
        let bill_change = Price(whole_bills.map_or(listed, |(after, before)| after.0 - before.0));
        let (charges, moves) = (self.cluster.charges, self.cluster.moves(&removal.nodes));
        let change = Price(bill_change.0 + penalties);
        let launched = cost::bill(problem, &draft.launches);
        let overlapping = if moves == 0 { 0.0 } else { (launched.0 - self.cluster.pending_cost.0).max(0) as f64 };
        let charged = Price::from_dollars(charges.eviction * moves as f64)
            .0
            .saturating_add((charges.overlap * overlapping) as i64);
        let is_drifted = |id: &&CandidateId| charges.are_none() && self.cluster.candidates[**id].is_drifted();
        let score = Score {
            drifted: Reverse(removal.nodes.iter().filter(is_drifted).count()),
            net: Price(change.0.saturating_add(charged)),
            change,
            moves,
            disruption: (removal.nodes.iter())
                .map(|&id| (self.cluster.candidates[id].disruption_cost() * f64::from(1 << 27)) as i64)
                .sum(),
            removals: removal.nodes.len(),
        };
        let Schedule { moves, waves, loads, .. } = schedule;
        Repack {
            removal: removal.clone(),
            launches: draft.launches.clone(),
            moves,
            waves,
            loads,
            score,
            launched,
            bill_change,
        }
    }

    /// Adds the reason to each cause that says only that a pod has no place.
    fn diagnose(&self, problem: &Problem, origins: &[Origin], draft: &Draft, blocked: &mut [(CandidateId, Cause<'s>)]) {
        let mut asked: Vec<(ClassId, &mut Option<_>)> = Vec::new();
        for (id, cause) in blocked {
            let Cause::NoPlace(pod, detail) = cause else { continue };
            let first = first_pod_of(origins, *id);
            let mut pods = problem.snapshot.pending[first..].iter().zip(&problem.census.pending[first..]);
            let found = pods.find(|(copy, _)| copy.id == pod.id);
            asked.extend(found.map(|(_, &class)| (class, detail)));
        }
        let mut classes: Vec<ClassId> = asked.iter().map(|entry| entry.0).collect();
        classes.sort_unstable();
        classes.dedup();
        let causes = explain::causes(problem, draft, &classes, &self.clock.deadline());
        for (class, detail) in asked {
            *detail = classes.binary_search(&class).ok().map(|at| causes[at].1.clone());
        }
    }
}
