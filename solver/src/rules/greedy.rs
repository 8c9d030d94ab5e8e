//! Karpenter's greedy under every rule: largest pod first, onto an existing node, else the new node with the fewest
//! pods, else a further one. It is the baseline where the reference breaks a rule, and it completes other drafts.

use std::cmp::Reverse;

use podpack_encoder::{CPU, ClassId, MEMORY, Mask, PreferenceKind, Problem, Rule, Table, Target, Test};

use super::node_queue::{NodeQueue, Place};
use super::quotas::{Quotas, extra_charges};
use super::replay::Valid;
use super::substitutes::Substitutes;
use super::tallies::Tallies;
use crate::draft::{Draft, NodeId, Step};
use crate::tuning::{FIRST_QUEUE_BATCH, QUEUE_BATCH};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum QueueOrder {
    LargestFirst,
    PriorityFirst,
}

/// Adds as many as fit of the `wanted` pods of each class to the end of a draft; `None` if none does.
pub(crate) fn extend(problem: &Problem, start: &Valid, mut wanted: Vec<u32>, order: QueueOrder) -> Option<Draft> {
    let has_targets =
        |&class: &ClassId| wanted[class as usize] > 0 && !problem.classes[class as usize].allowed.is_empty();
    let mut queue: Vec<ClassId> = (0..wanted.len() as ClassId).filter(has_targets).collect();
    if queue.is_empty() {
        return None;
    }
    queue.sort_by_key(|&class| {
        let priority = if order == QueueOrder::PriorityFirst { problem.priority_of(class) } else { 0 };
        Reverse((priority, problem.requests_of(class)[CPU], problem.requests_of(class)[MEMORY]))
    });
    let mut greedy = Greedy::resume(problem, start);
    loop {
        let before = greedy.draft.steps.len();
        queue.retain(|&class| {
            wanted[class as usize] -= greedy.place_class(class, wanted[class as usize]);
            // Room only shrinks, so a class that fails now can succeed later only through a rule between pods.
            wanted[class as usize] > 0 && !problem.classes[class as usize].rules.is_empty()
        });
        if greedy.draft.steps.len() == before {
            return (before > start.draft.steps.len()).then_some(greedy.draft);
        }
    }
}

/// What a pod needs of its node once some of its preferences are given up.
struct Demand {
    class: ClassId,
    targets: Mask,
    /// Heaviest first, and then by name descending.
    pools: Vec<usize>,
    host_rules: Vec<Rule>,
    wide_rules: Vec<Rule>,
    /// Its rules are all upper limits, so binding more pods cannot turn a failure into a success.
    stays_failed: bool,
    failed: bool,
}

enum Attempt {
    Placed,
    Short { axis: usize, free: i64 },
    OtherPool(usize),
    Never,
    NotNow,
}

struct Greedy<'p> {
    problem: &'p Problem,
    draft: Draft,
    tallies: Tallies<'p>,
    quotas: Quotas,
    /// How much of each quota stays free, so that any one node can launch as a type that its `minValues` counts on.
    headroom: Vec<i64>,
    substitutes: Substitutes<'p>,
    loads: Table,
    /// For each new node, the offerings that it may still become.
    choices: Vec<Mask>,
    queue: NodeQueue,
    /// The regions that the pod's rules allow now, emptiest first.
    regions: Vec<(u32, usize)>,
    load: Vec<i64>,
    most: Vec<i64>,
    candidates: Mask,
}

/// Existing nodes rank ahead of new ones, which rank by their number of pods.
const FIRST_NEW_RANK: u32 = 2;

impl<'p> Greedy<'p> {
    fn resume(problem: &'p Problem, start: &Valid) -> Self {
        let (draft, nodes, width) = (start.draft.clone(), &problem.snapshot.nodes, problem.dimensions.count());
        let (mut tallies, mut substitutes) = (Tallies::new(problem), Substitutes::new(problem));
        let mut choices: Vec<Mask> =
            draft.launches.iter().map(|&offering| substitutes.of_empty_node(offering)).collect();
        let starting = |node: &podpack_model::Node| u32::from(node.stage != podpack_model::NodeStage::Initialized);
        let mut ranks: Vec<u32> = nodes.iter().map(starting).collect();
        for &offering in &draft.launches {
            tallies.launch(offering);
            ranks.push(FIRST_NEW_RANK);
        }
        for (index, &Step { class, node }) in draft.steps.iter().enumerate() {
            let target = draft.target(problem, node);
            tallies.count(class, Some(node), target, 1);
            if let Some(choices) = (node as usize).checked_sub(nodes.len()).map(|new| &mut choices[new]) {
                ranks[node as usize] += 1;
                Substitutes::keep_for_class(problem, choices, class, target);
                let preferences = problem.classes[class as usize].preferences.iter().enumerate();
                let kept = preferences.filter(|(at, _)| start.given_up_at(index).all(|lost| lost != *at));
                kept.for_each(|(_, preference)| choices.and(&preference.targets));
            }
        }
        let mut queue = NodeQueue::new(width, problem.snapshot.pools.len());
        (0..).zip(ranks).for_each(|(node, rank)| queue.insert((rank, node)));
        let mut greedy = Self {
            problem,
            headroom: vec![0; problem.offerings.quotas.len()],
            quotas: Quotas::after(problem, &draft.launches),
            draft,
            tallies,
            substitutes,
            loads: start.loads.clone(),
            choices,
            queue,
            regions: Vec::new(),
            load: vec![0; width],
            most: vec![0; width],
            candidates: Mask::none(problem.targets()),
        };
        (0..greedy.choices.len()).for_each(|new| greedy.hold_headroom(new));
        greedy
    }

    fn hold_headroom(&mut self, new: usize) {
        let (problem, offering) = (self.problem, self.draft.launches[new]);
        if Substitutes::needs_headroom(problem, offering) {
            let mut substitutes = self.substitutes.of_empty_node(offering).intersection(&self.choices[new]);
            problem.fit.narrow(&mut substitutes, self.loads.row(problem.snapshot.nodes.len() + new));
            let affordable =
                substitutes.ones().filter(|&substitute| self.quotas.afford_instead(problem, offering, substitute));
            Substitutes::cover_min_values(problem, affordable, offering, |substitute| {
                for (quota, extra) in extra_charges(problem, offering, substitute) {
                    self.headroom[quota] = self.headroom[quota].max(extra);
                }
            });
        }
    }

    fn place_class(&mut self, class: ClassId, wanted: u32) -> u32 {
        let levels = self.problem.classes[class as usize].preferences.len() + 1;
        let mut demands: Vec<Demand> = Vec::new();
        let mut queued_for = None;
        let mut place_one = || {
            (0..levels).any(|level| {
                if demands.len() == level {
                    demands.push(self.demand(class, level));
                }
                let demand = &mut demands[level];
                if demand.failed || !self.find_regions(demand) {
                    return false;
                }
                if queued_for.replace(level) != Some(level) {
                    self.queue.begin(self.problem.requests_of(class), &demand.pools);
                }
                let placed = self.place_on_open_node(demand) || self.place_on_new_node(demand);
                demand.failed = !placed && demand.stays_failed;
                placed
            })
        };
        (0..wanted).take_while(|_| place_one()).count() as u32
    }

    /// The pod with its first `level` preferences given up. As in Karpenter, only the heaviest remaining node term is
    /// asked.
    fn demand(&self, id: ClassId, level: usize) -> Demand {
        let class = &self.problem.classes[id as usize];
        let mut targets = Mask::clone(&class.allowed);
        let mut rules = class.rules.clone();
        let mut has_node_term = false;
        for preference in &class.preferences[level..] {
            if preference.kind != PreferenceKind::NodeAffinity || !std::mem::replace(&mut has_node_term, true) {
                targets.and(&preference.targets);
                rules.extend(preference.rule.clone());
            }
        }
        let stays_failed = rules.iter().all(|rule| matches!(rule.test, Test::AtMost { .. }));
        let on_host = |rule: &Rule| self.problem.topology.layout_of(rule.tally).is_none();
        let (host_rules, wide_rules) = rules.into_iter().partition(on_host);
        let mut pools: Vec<usize> = class.pools.iter().rev().map(|&pool| pool as usize).collect();
        pools.sort_by_key(|&pool| Reverse(self.problem.snapshot.pools[pool].weight));
        Demand { class: id, failed: targets.is_empty(), targets, pools, host_rules, wide_rules, stays_failed }
    }

    fn find_regions(&mut self, demand: &Demand) -> bool {
        self.regions.clear();
        for (index, region) in self.problem.classes[demand.class as usize].regions.iter().enumerate() {
            let holds = |rule: &Rule| self.tallies.holds(rule, None, region.sample);
            if demand.wide_rules.iter().all(holds) && region.targets.intersects(&demand.targets) {
                let count = demand.wide_rules.iter().map(|rule| self.tallies.at(rule.tally, None, region.sample)).sum();
                self.regions.push((count, index));
            }
        }
        self.regions.sort_unstable();
        !self.regions.is_empty()
    }

    fn place_on_open_node(&mut self, demand: &Demand) -> bool {
        let mut places = self.queue.after(None, FIRST_QUEUE_BATCH);
        while let Some(&last) = places.last() {
            for place in places {
                match self.attempt(demand, place) {
                    Attempt::Placed => return true,
                    Attempt::Short { axis, free } => self.queue.park(place, axis, free),
                    Attempt::OtherPool(pool) => self.queue.set_aside(place, pool),
                    Attempt::Never => self.queue.bar(place),
                    Attempt::NotNow => {}
                }
            }
            places = self.queue.after(Some(last), QUEUE_BATCH);
        }
        false
    }

    fn attempt(&mut self, demand: &Demand, place @ (rank, node): Place) -> Attempt {
        let (problem, target) = (self.problem, self.draft.target(self.problem, node));
        let pool = problem.offerings.list.get(target).map(|offering| offering.pool as usize);
        if let Some(pool) = pool.filter(|&pool| !problem.classes[demand.class as usize].may_use_pool(pool)) {
            return Attempt::OtherPool(pool);
        }
        if let Some(broken) = demand.host_rules.iter().find(|rule| !self.tallies.holds(rule, Some(node), target)) {
            return if matches!(broken.test, Test::AtMost { .. }) { Attempt::Never } else { Attempt::NotNow };
        }
        self.tallies.load_with(demand.class, Some(node), self.loads.row(node as usize), &mut self.load);
        let regions = &problem.classes[demand.class as usize].regions;
        let Some(new) = (node as usize).checked_sub(problem.snapshot.nodes.len()) else {
            self.most.copy_from_slice(problem.room.row(target));
            return match self.shortage(demand, node) {
                Some(short) => short,
                None if !demand.targets.has(target) => Attempt::Never,
                None if !self.regions.iter().any(|&(_, region)| regions[region].targets.has(target)) => Attempt::NotNow,
                None => self.bind(demand, node),
            };
        };
        let mut reachable = false;
        for at in 0..self.regions.len() {
            let region = &regions[self.regions[at].1].targets;
            if !region.intersects(&self.choices[new]) {
                continue;
            }
            reachable = true;
            self.candidates.copy_from(&self.choices[new]);
            self.candidates.and(region);
            self.quotas.charge(problem, target, -1);
            let chosen = self.choose_offering(demand, |_, _| true);
            self.quotas.charge(problem, chosen.unwrap_or(target), 1);
            if let Some(offering) = chosen {
                self.draft.launches[new] = offering;
                self.choices[new].copy_from(&self.candidates);
                self.queue.remove(place);
                self.queue.insert((rank + 1, node));
                return self.bind(demand, node);
            }
        }
        if !reachable && !demand.stays_failed {
            return Attempt::NotNow;
        }
        problem.fit.most(&self.choices[new], &mut self.most);
        self.shortage(demand, node).unwrap_or(Attempt::Never)
    }

    fn shortage(&self, demand: &Demand, node: NodeId) -> Option<Attempt> {
        let axis = self.load.iter().zip(&self.most).position(|(taken, most)| taken > most)?;
        let free = self.most[axis] - self.loads.row(node as usize)[axis];
        Some(if free < self.problem.requests_of(demand.class)[axis] {
            Attempt::Short { axis, free }
        } else {
            Attempt::Never
        })
    }

    /// Narrows the candidates to those that take the load, and picks the cheapest that can be launched.
    fn choose_offering(&mut self, demand: &Demand, wanted: impl Fn(&Tallies, Target) -> bool) -> Option<Target> {
        self.candidates.and(&demand.targets);
        self.problem.fit.narrow(&mut self.candidates, &self.load);
        let leaves_headroom = |offering| {
            let mut charges = self.problem.offerings.charges(offering);
            charges.all(|(quota, amount)| amount.saturating_add(self.headroom[quota]) <= self.quotas.0[quota])
        };
        let launchable = |offering| leaves_headroom(offering) && wanted(&self.tallies, offering);
        self.substitutes.cheapest_flexible(&self.candidates, &self.quotas, launchable)
    }

    fn place_on_new_node(&mut self, demand: &Demand) -> bool {
        let problem = self.problem;
        self.most.fill(0);
        self.tallies.load_with(demand.class, None, &self.most, &mut self.load);
        let passes_host_rules =
            |tallies: &Tallies, offering| demand.host_rules.iter().all(|rule| tallies.holds(rule, None, offering));
        if problem.topology.daemons.is_empty() && !passes_host_rules(&self.tallies, 0) {
            return false;
        }
        let regions = self.regions.len();
        for (pool, at) in demand.pools.iter().flat_map(|&pool| (0..regions).map(move |at| (pool, at))) {
            if problem.offerings.is_exhausted(pool, &self.quotas.0) {
                continue;
            }
            self.candidates.copy_from(&problem.of_pool[pool]);
            self.candidates.and(&problem.classes[demand.class as usize].regions[self.regions[at].1].targets);
            if let Some(offering) = self.choose_offering(demand, passes_host_rules) {
                Substitutes::keep_same_daemons(problem, &mut self.candidates, offering);
                let node = self.tallies.launch(offering);
                self.quotas.charge(problem, offering, 1);
                self.draft.launches.push(offering);
                self.choices.push(self.candidates.clone());
                self.loads.push(&self.load);
                self.queue.insert((FIRST_NEW_RANK + 1, node));
                self.bind(demand, node);
                return true;
            }
        }
        false
    }

    fn bind(&mut self, demand: &Demand, node: NodeId) -> Attempt {
        self.loads.row_mut(node as usize).copy_from_slice(&self.load);
        self.tallies.count(demand.class, Some(node), self.draft.target(self.problem, node), 1);
        self.draft.steps.push(Step { class: demand.class, node });
        (node as usize)
            .checked_sub(self.problem.snapshot.nodes.len())
            .into_iter()
            .for_each(|new| self.hold_headroom(new));
        Attempt::Placed
    }
}
