//! Exhaustive search for a handful of pods: every grouping, every node for each group, and every order of binding.

use podpack_encoder::{ClassId, Mask, Problem, Target};
use podpack_model::Price;

use crate::clock::Clock;
use crate::cost;
use crate::draft::{Draft, NodeId, Step};
use crate::ledger::Ledger;
use crate::ranking::Incumbent;
use crate::rules::{Quotas, Substitutes, Tallies, replay};
use crate::spot_share::{self, SpotMarkets};
use crate::tuning::commitments::{EXHAUSTIVE_CANDIDATES, STEPS_A_BILL};
use crate::tuning::{EXHAUSTIVE_PODS, EXHAUSTIVE_SPOT_MARKETS, EXHAUSTIVE_STEPS};

/// A set of the pods, as bits.
type Group = usize;

/// Returns whether it saw every plan, and so proved the incumbent to be the best there is.
pub(super) fn search_exhaustively(problem: &Problem, incumbent: &mut Incumbent, clock: Clock) -> bool {
    let placeable =
        (0..problem.classes.len() as ClassId).filter(|&class| !problem.classes[class as usize].allowed.is_empty());
    let pods: Vec<ClassId> = placeable
        .flat_map(|class| std::iter::repeat_n(class, problem.size_of(class)))
        .take(EXHAUSTIVE_PODS + 1)
        .collect();
    if pods.len() > EXHAUSTIVE_PODS {
        return false;
    }
    let everyone = (1 << pods.len()) - 1;
    let ledger = (!problem.snapshot.commitments.is_empty()).then(|| Ledger::of_every_offering(problem));
    if ledger.as_ref().is_some_and(|ledger| ledger.usages.len() * everyone > EXHAUSTIVE_CANDIDATES) {
        return false;
    }
    let (mut peers, mut tallies) = (Substitutes::new(problem), Tallies::new(problem));
    let markets = SpotMarkets::new(problem).filter(|markets| markets.node_cpu.len() <= EXHAUSTIVE_SPOT_MARKETS);
    let candidates_of =
        |group| candidates(problem, &pods, group, (markets.as_ref(), ledger.as_ref()), &mut peers, &mut tallies, clock);
    let candidates: Vec<Vec<Candidate>> = (0..=everyone).take_while(|_| !clock.is_up()).map(candidates_of).collect();
    if clock.is_up() {
        return false;
    }
    let mut least_cost = vec![Price(0); everyone + 1];
    for group in 1..=everyone {
        let cheapest = |first: Group| candidates[first].iter().map(|candidate| candidate.price).min();
        let split = |first: Group| Some(Price(cheapest(first)?.0.saturating_add(least_cost[group ^ first].0)));
        least_cost[group] = subsets_with_lowest(group).filter_map(split).min().unwrap_or(Price(i64::MAX));
    }
    // A pod outweighs all those of lower priority together.
    let lower =
        |class: ClassId| pods.iter().filter(|&&other| problem.priority_of(other) < problem.priority_of(class)).count();
    let worth = pods.iter().map(|&class| (EXHAUSTIVE_PODS as u64 + 1).pow(lower(class) as u32)).collect();
    let quotas = Quotas::after(problem, &[]);
    let mut search = Search {
        problem,
        ledger,
        incumbent,
        clock,
        pods,
        worth,
        candidates,
        least_cost,
        quotas,
        chosen: Vec::new(),
        steps: 0,
        over_share: None,
    };
    let cost = search.cost_with(0, Price(0));
    search.descend(everyone, Partial { lost: 0, given_up: 0, passed_over: 0, cost });
    // The search leaves out plans that only the spot share could favour, so it proves nothing where the share binds.
    search.steps < EXHAUSTIVE_STEPS && search.over_share.is_none_or(|over| over >= search.best())
}

/// A target that holds a group.
#[derive(Clone, Copy)]
struct Candidate {
    target: Target,
    /// The least that it adds to the cost.
    price: Price,
    /// The preferences that its pods give up there, whatever else is placed.
    given_up: usize,
    passed_over: usize,
}

fn members(group: Group) -> impl Iterator<Item = usize> + Clone {
    (0..EXHAUSTIVE_PODS).filter(move |pod| group >> pod & 1 == 1)
}

fn subsets_with_lowest(group: Group) -> impl Iterator<Item = Group> {
    let lowest = group & group.wrapping_neg();
    let rest = group ^ lowest;
    std::iter::successors(Some(rest), move |subset| subset.checked_sub(1).map(|less| less & rest))
        .map(move |subset| subset | lowest)
}

/// The targets that hold a group, cheapest first, without offerings that a cheaper one equals in every way.
fn candidates(
    problem: &Problem,
    pods: &[ClassId],
    group: Group,
    (markets, ledger): (Option<&SpotMarkets>, Option<&Ledger>),
    peers: &mut Substitutes,
    tallies: &mut Tallies,
    clock: Clock,
) -> Vec<Candidate> {
    let classes = || members(group).map(|pod| &problem.classes[pods[pod] as usize]);
    let mut allowed = Mask::all(problem.targets());
    classes().for_each(|class| allowed.and(&class.allowed));
    let Some(first) = allowed.first() else { return Vec::new() };
    let unused = tallies.launch(first);
    let mut load_on = |node: NodeId, target: Target| {
        let mut load = vec![0; problem.dimensions.count()];
        for class in members(group).map(|pod| pods[pod]) {
            tallies.load_with(class, Some(node), &load.clone(), &mut load);
            tallies.count(class, Some(node), target, 1);
        }
        members(group).for_each(|pod| tallies.count(pods[pod], Some(node), target, -1));
        load
    };
    // A group takes less of a node only if a claim that it shares is attached there already.
    let (most, shares_claims) = (load_on(unused, first), classes().any(|class| !class.shared_claims.is_empty()));
    allowed.retain(|target| {
        let fits = |load: &[i64]| load.iter().zip(problem.room.row(target)).all(|(taken, room)| taken <= room);
        fits(&most)
            || problem.node_of(target).is_some_and(|node| shares_claims && fits(&load_on(node as NodeId, target)))
    });
    let preferences = || classes().flat_map(|class| &class.preferences);
    let candidate = |target: Target, price| Candidate {
        target,
        price,
        given_up: preferences().filter(|soft| !soft.targets.has(target)).count(),
        passed_over: classes().map(|class| class.node_terms_passed_over(|_, term| term.targets.has(target))).sum(),
    };
    let existing = (problem.offerings.list.len()..problem.targets()).filter(|&target| allowed.has(target));
    let mut candidates: Vec<Candidate> = existing.map(|target| candidate(target, Price(0))).collect();
    let topology = &problem.topology;
    let lightest = problem.snapshot.pools.iter().map(|pool| pool.weight).min();
    let has_lighter_pool = |offering| lightest < Some(problem.weight_of(offering));
    let dominates = |a: Target, b: Target| {
        let matched = |(quota, taken)| {
            problem
                .offerings
                .charges(b)
                .any(|(other, also)| other == quota && (also == taken || also > taken && !has_lighter_pool(a)))
        };
        ledger.is_none_or(|ledger| ledger.id(a) == ledger.id(b))
            && problem.weight_of(a) == problem.weight_of(b)
            && markets.is_none_or(|markets| markets.of(a) == markets.of(b))
            && topology.layouts.iter().all(|layout| layout.domain(a) == layout.domain(b))
            && topology.daemons.iter().all(|(_, runs)| runs.has(a) == runs.has(b))
            && preferences().all(|soft| soft.targets.has(a) || !soft.targets.has(b))
            && problem.offerings.charges(a).all(matched)
            && (!has_lighter_pool(a) || problem.offerings.charges(a).count() == problem.offerings.charges(b).count())
    };
    let first_new = candidates.len();
    for offering in allowed.ones().take_while(|&target| problem.node_of(target).is_none()) {
        let mut flexible =
            || Substitutes::meet_min_values(problem, peers.of_empty_node(offering).shared_ones(&allowed), offering);
        if !candidates[first_new..].iter().any(|cheaper| dominates(cheaper.target, offering)) && flexible() {
            let coverable = ledger.map_or(0, |ledger| ledger.usage(offering).coverable.0);
            candidates.push(candidate(offering, Price(cost::of_offering(problem, offering).0 - coverable)));
            if clock.is_up() {
                break;
            }
        }
    }
    candidates
}

/// The score of a part of a plan; less is better. Each field can only grow as the search goes deeper.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Partial {
    lost: u64,
    given_up: usize,
    passed_over: usize,
    cost: i64,
}

struct Search<'a, 'p> {
    problem: &'a Problem,
    /// `None` without commitments.
    ledger: Option<Ledger<'a>>,
    incumbent: &'a mut Incumbent<'p>,
    clock: Clock<'a>,
    pods: Vec<ClassId>,
    worth: Vec<u64>,
    candidates: Vec<Vec<Candidate>>,
    /// For each group, the least that its pods cost if only room counts.
    least_cost: Vec<Price>,
    quotas: Quotas,
    chosen: Vec<(Group, Target)>,
    steps: u64,
    /// The best of the plans that were passed over because they break the spot share.
    over_share: Option<Partial>,
}

impl Search<'_, '_> {
    fn best(&self) -> Partial {
        let score = &self.incumbent.score;
        let rank_in_class =
            |pod: usize| self.pods[..pod].iter().filter(|&&class| class == self.pods[pod]).count() as u32;
        let unplaced = (0..self.pods.len()).filter(|&pod| rank_in_class(pod) < score.unplaced[self.pods[pod] as usize]);
        let cost = if score.weights_hold { score.cost.0 } else { i64::MAX };
        Partial {
            lost: unplaced.map(|pod| self.worth[pod]).sum(),
            given_up: score.given_up,
            passed_over: score.passed_over,
            cost,
        }
    }

    fn descend(&mut self, left: Group, so_far: Partial) {
        self.steps += if self.steps.is_multiple_of(1024) && self.clock.is_up() { EXHAUSTIVE_STEPS } else { 1 };
        let at_best = Partial { cost: so_far.cost.saturating_add(self.least_cost[left].0), ..so_far };
        if self.steps >= EXHAUSTIVE_STEPS || at_best >= self.best() {
            return;
        }
        let Some(first) = members(left).next() else { return self.try_orders(so_far) };
        // Pods of a class are alike, so a group takes the first of them that are left.
        let pods = self.pods.clone();
        let skips =
            |group: Group, pod: usize| pod > 0 && pods[pod - 1] == pods[pod] && (left & !group) >> (pod - 1) & 1 == 1;
        for group in subsets_with_lowest(left).filter(|&group| !members(group).any(|pod| skips(group, pod))) {
            for at in 0..self.candidates[group].len() {
                let Candidate { target, price, given_up, passed_over } = self.candidates[group][at];
                let is_new = self.problem.node_of(target).is_none();
                if if is_new {
                    !self.quotas.afford(self.problem, target)
                } else {
                    self.chosen.iter().any(|used| used.1 == target)
                } {
                    continue;
                }
                self.charge(target, 1);
                self.chosen.push((group, target));
                let cost = self.cost_with(so_far.cost, price);
                self.descend(
                    left ^ group,
                    Partial {
                        given_up: so_far.given_up + given_up,
                        passed_over: so_far.passed_over + passed_over,
                        cost,
                        ..so_far
                    },
                );
                self.chosen.pop();
                self.charge(target, -1);
            }
        }
        let class: Group = members(left).filter(|&pod| pods[pod] == pods[first]).map(|pod| 1 << pod).sum();
        self.descend(
            left ^ class,
            Partial { lost: so_far.lost + self.worth[first] * u64::from(class.count_ones()), ..so_far },
        );
    }

    /// The cost of what is chosen, of which the last has this price. No further node lowers a bill.
    fn cost_with(&mut self, before: i64, last: Price) -> i64 {
        let Some(ledger) = &self.ledger else { return before.saturating_add(last.0) };
        self.steps += STEPS_A_BILL;
        let launches = self.chosen.iter().map(|chosen| chosen.1).filter(|&at| self.problem.node_of(at).is_none());
        let price = launches.clone().map(|offering| cost::of_offering(self.problem, offering)).sum();
        ledger.bill(&ledger.basket(launches), price).0
    }

    fn charge(&mut self, target: Target, nodes: i64) {
        if self.problem.node_of(target).is_none() {
            self.quotas.charge(self.problem, target, nodes);
        }
    }

    fn try_orders(&mut self, so_far: Partial) {
        self.steps += 10;
        let mut tallies = Tallies::new(self.problem);
        let mut draft = Draft::default();
        let mut bindings = Vec::new();
        for &(group, target) in &self.chosen {
            let node = self.problem.node_of(target).map_or_else(|| tallies.launch(target), |node| node as NodeId);
            draft.launches.extend(self.problem.node_of(target).is_none().then_some(target));
            bindings.extend(members(group).map(|pod| (Step { class: self.pods[pod], node }, target)));
        }
        if spot_share::exceeded(self.problem, &draft).is_some() {
            self.over_share = self.over_share.into_iter().chain([so_far]).min();
            return;
        }
        let mut orders =
            Orders { problem: self.problem, tallies, bindings: &bindings, known: vec![None; 1 << bindings.len()] };
        let Some(given_up) = orders.fewest_given_up(0) else { return };
        if (Partial { given_up, ..so_far }) < self.best() {
            let mut bound = 0;
            while let Some(Some((_, next))) = orders.known[bound] {
                draft.steps.push(bindings[next].0);
                bound |= 1 << next;
            }
            self.steps += 50;
            self.incumbent.offer(replay(self.problem, draft));
        }
    }
}

/// The counts after binding some pods do not depend on their order, so each set of bound pods is looked at once.
struct Orders<'a> {
    problem: &'a Problem,
    tallies: Tallies<'a>,
    bindings: &'a [(Step, Target)],
    /// For each set bound: the fewest preferences that the rest give up, and who goes next; `None` within if stuck.
    known: Vec<Option<Option<(usize, usize)>>>,
}

impl Orders<'_> {
    fn fewest_given_up(&mut self, bound: Group) -> Option<usize> {
        if bound + 1 == self.known.len() {
            return Some(0);
        }
        if self.known[bound].is_none() {
            let mut best: Option<(usize, usize)> = None;
            for (next, &(Step { class: id, node }, target)) in self.bindings.iter().enumerate() {
                let class = &self.problem.classes[id as usize];
                if bound >> next & 1 == 1
                    || best.is_some_and(|best| best.0 == 0)
                    || !self.tallies.admits(&class.rules, Some(node), target)
                {
                    continue;
                }
                let here = class.preferences.iter().filter(|soft| !self.tallies.keeps(soft, node, target)).count();
                self.tallies.count(id, Some(node), target, 1);
                let total = self.fewest_given_up(bound | 1 << next).map(|later| (here + later, next));
                self.tallies.count(id, Some(node), target, -1);
                best = best.into_iter().chain(total).min();
            }
            self.known[bound] = Some(best);
        }
        self.known[bound].flatten().map(|(given_up, _)| given_up)
    }
}
