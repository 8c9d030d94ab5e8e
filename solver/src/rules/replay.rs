//! Replays a draft, and keeps what passes.

use podpack_encoder::{Mask, Problem, Table};
use podpack_reference::Passes;

use super::quotas::Quotas;
use super::substitutes::Substitutes;
use super::tallies::Tallies;
use crate::draft::{Draft, Step};

/// A draft in which every step passes every hard rule.
#[derive(Clone)]
pub(crate) struct Valid {
    pub draft: Draft,
    /// Each preference given up, as a step and an index into its class's preferences, in ascending order.
    pub given_up: Vec<(u32, u32)>,
    /// What the draft's pods take of each node.
    pub loads: Table,
    /// How many steps had to be taken out.
    pub rejected: usize,
}

impl Valid {
    pub fn given_up_at(&self, step: usize) -> impl Iterator<Item = usize> + Clone {
        let start = self.given_up.partition_point(|entry| (entry.0 as usize) < step);
        self.given_up[start..].iter().take_while(move |entry| entry.0 as usize == step).map(|entry| entry.1 as usize)
    }
}

/// The answer of Karpenter's greedy. `None` if it launches a node that the full rules do not offer.
pub(crate) fn reference_draft(passes: &Passes) -> Option<Draft> {
    Some(Draft {
        launches: passes.launches.iter().map(|launch| launch.targets.first().copied()).collect::<Option<_>>()?,
        steps: passes.bindings.iter().map(|binding| Step { class: binding.class, node: binding.host }).collect(),
    })
}

pub(crate) fn replay(problem: &Problem, draft: Draft) -> Valid {
    replay_with_retries(problem, draft, 0)
}

/// The steps that fail are tried again after the others, so many times.
pub(crate) fn replay_with_retries(problem: &Problem, mut draft: Draft, retries: usize) -> Valid {
    let asked = draft.steps.len();
    // Taking out a step may empty a node. Earlier steps may have relied on its daemons or its domain, so replay again.
    loop {
        draft.drop_empty_nodes(problem);
        let before = draft.steps.len();
        let (given_up, loads) = keep_passing_steps(problem, &mut draft, retries);
        if draft.steps.len() == before {
            return Valid { draft, given_up, loads, rejected: asked - before };
        }
    }
}

fn keep_passing_steps(problem: &Problem, draft: &mut Draft, retries: usize) -> (Vec<(u32, u32)>, Table) {
    let (existing, asked) = (problem.snapshot.nodes.len(), draft.steps.len());
    let mut tallies = Tallies::new(problem);
    let mut quotas = Quotas::after(problem, &[]);
    let mut substitutes = Substitutes::new(problem);
    let mut launched = vec![true; existing];
    let mut substitutes_left: Vec<Option<Mask>> = vec![None; existing];
    for &offering in &draft.launches {
        tallies.launch(offering);
        let affordable = quotas.afford(problem, offering);
        quotas.charge(problem, offering, affordable.into());
        launched.push(affordable);
        substitutes_left
            .push(Substitutes::has_min_values(problem, offering).then(|| substitutes.of_empty_node(offering)));
    }
    let mut loads = Table::zeroed(launched.len(), problem.dimensions.count());
    let mut load = vec![0; problem.dimensions.count()];
    let mut given_up = Vec::new();
    let mut waiting = std::mem::take(&mut draft.steps);
    let mut take = |step @ Step { class: id, node }| {
        let (class, target) = (&problem.classes[id as usize], draft.target(problem, node));
        tallies.load_with(id, Some(node), loads.row(node as usize), &mut load);
        let passes = launched[node as usize]
            && class.allowed.has(target)
            && load.iter().zip(problem.room.row(target)).all(|(taken, room)| taken <= room)
            && tallies.admits(&class.rules, Some(node), target);
        if !passes {
            return false;
        }
        if let Some(held) = &mut substitutes_left[node as usize] {
            let mut narrowed = held.clone();
            Substitutes::keep_for_class(problem, &mut narrowed, id, target);
            problem.fit.narrow(&mut narrowed, &load);
            if !Substitutes::meet_min_values(problem, narrowed.ones(), target) {
                return false;
            }
            *held = narrowed;
        }
        for (index, preference) in (0..).zip(&class.preferences) {
            if !tallies.keeps(preference, node, target) {
                given_up.push((draft.steps.len() as u32, index));
            }
        }
        loads.row_mut(node as usize).copy_from_slice(&load);
        tallies.count(id, Some(node), target, 1);
        draft.steps.push(step);
        true
    };
    (0..=retries).for_each(|_| waiting.retain(|&step| !take(step)));
    if draft.steps.len() == asked {
        make_headroom(problem, draft, quotas, &substitutes_left[existing..]);
    }
    (given_up, loads)
}

/// Drops a pool's last nodes until its limits leave each remaining node enough substitutes to meet `minValues`.
fn make_headroom(problem: &Problem, draft: &mut Draft, mut quotas: Quotas, substitutes: &[Option<Mask>]) {
    let pool_of = |new: usize| problem.offerings.list[draft.launches[new]].pool;
    let mut dropped = vec![false; draft.launches.len()];
    for (new, (&offering, substitutes)) in draft.launches.iter().zip(substitutes).enumerate() {
        let Some(substitutes) = substitutes.as_ref().filter(|_| Substitutes::needs_headroom(problem, offering)) else {
            continue;
        };
        let mut last_first = (new..draft.launches.len()).rev().filter(|&other| pool_of(other) == pool_of(new));
        let is_flexible = |quotas: &Quotas| {
            let affordable =
                substitutes.ones().filter(|&substitute| quotas.afford_instead(problem, offering, substitute));
            Substitutes::meet_min_values(problem, affordable, offering)
        };
        while !dropped[new]
            && !is_flexible(&quotas)
            && let Some(last) = last_first.find(|&other| !dropped[other])
        {
            dropped[last] = true;
            quotas.charge(problem, draft.launches[last], -1);
        }
    }
    let existing = problem.snapshot.nodes.len();
    draft.steps.retain(|step| (step.node as usize).checked_sub(existing).is_none_or(|new| !dropped[new]));
}
