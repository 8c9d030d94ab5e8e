//! A few kinds of pod as a packing that is solved exactly, zones and all, and its solution as a draft.

use podpack_encoder::{Problem, SharedMask, Target, Test};
use podpack_model::Price;
use podpack_packing::{Bin, Catalog, EXACT_MOST_COPIES, EXACT_MOST_ITEMS, Question, solve_exactly};

use super::catalog::CatalogOptions;
use super::domain_rows::{side_rows, wide_rules};
use super::groups::PodGroup;
use super::relaxation::Relaxation;
use crate::clock::Clock;
use crate::cost;
use crate::draft::{Draft, NodeId, Step};
use crate::rules::Tallies;

pub(crate) struct SmallProblem<'a> {
    problem: &'a Problem,
    groups: &'a [PodGroup],
    relaxation: Relaxation,
}

impl<'a> SmallProblem<'a> {
    /// A quick test, for before the groups are known.
    pub fn may_suit(problem: &Problem) -> bool {
        problem.classes.len() <= EXACT_MOST_ITEMS && problem.snapshot.pending.len() as u64 <= EXACT_MOST_COPIES
    }

    pub fn suits(groups: &[PodGroup]) -> bool {
        let pods: u64 = groups.iter().map(|group| u64::from(group.count)).sum();
        groups.len() <= EXACT_MOST_ITEMS && pods <= EXACT_MOST_COPIES
    }

    /// `None` once the clock is up. `confine` is as in [`Relaxation::new`].
    pub fn new(
        problem: &'a Problem,
        groups: &'a [PodGroup],
        options: CatalogOptions,
        clock: Clock,
        confine: impl FnMut(&PodGroup, SharedMask) -> SharedMask,
    ) -> Option<Self> {
        let layouts = wide_rules(problem, groups).into_iter().map(|(_, layout)| layout);
        let relaxation = Relaxation::keeping_domains(problem, groups, layouts, options, clock, confine);
        (!clock.is_up()).then_some(Self { problem, groups, relaxation })
    }

    /// A bound, and a draft that costs less than `to_beat` if it finds one. The draft may break the rarer rules.
    pub fn solve(&self, to_beat: Price, gap: f64, work: u64, clock: Clock) -> (Price, Option<Draft>) {
        let packing = self.relaxation.packing();
        let prices = || packing.catalog.types.iter().map(|bin_type| bin_type.price);
        let answer = solve_exactly(Question {
            packing: &packing,
            side: &side_rows(self.problem, self.groups, packing.catalog),
            to_beat: to_beat.dollars(),
            price_step: cost::round_up(Price(2).dollars(), prices()).dollars(),
            gap,
            work,
            stop: clock.stop(),
        });
        let bound = cost::round_up(answer.bound, prices()).max(Price::from_dollars(answer.bound)).min(to_beat);
        (bound, answer.bins.map(|bins| self.draft(packing.catalog, &bins)))
    }

    fn draft(&self, catalog: &Catalog, bins: &[Bin]) -> Draft {
        let (problem, mut draft) = (self.problem, Draft::default());
        let mut tallies = Tallies::new(problem);
        let mut waiting: Vec<(&PodGroup, NodeId, Target)> = Vec::new();
        for bin in bins {
            let target = catalog.type_of(bin).id;
            let node = problem.node_of(target).map_or_else(|| tallies.launch(target), |node| node as NodeId);
            draft.launches.extend(problem.node_of(target).is_none().then_some(target));
            for &(item, copies) in &bin.contents {
                waiting.extend(std::iter::repeat_n((&self.groups[item as usize], node, target), copies as usize));
            }
        }
        // Pods that test a count go before pods that only add to it, each as soon as its rules let it.
        let is_free =
            |group: &PodGroup| group.rules(problem).all(|it| matches!(it.test, Test::AtMost { mutual: true, .. }));
        waiting.sort_by_key(|(group, ..)| is_free(group));
        while !waiting.is_empty() {
            let passes = |&(group, node, target): &(&PodGroup, NodeId, Target)| {
                tallies.admits(&problem.classes[group.class as usize].rules, Some(node), target)
                    && group.kept(problem).all(|preference| tallies.keeps(preference, node, target))
            };
            let (group, node, target) = waiting.remove(waiting.iter().position(passes).unwrap_or(0));
            tallies.count(group.class, Some(node), target, 1);
            draft.steps.push(Step { class: group.class, node });
        }
        draft
    }
}
