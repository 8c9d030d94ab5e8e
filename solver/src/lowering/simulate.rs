//! Chooses pins by simulating the rules that are wider than a node, as if nodes had endless room.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ahash::{AHashMap, AHashSet};
use podpack_encoder::{Class, ClassId, Mask, Problem, Rule, SharedMask, TallyId, Target, Test};
use smallvec::SmallVec;

use super::from_draft::pins_of;
use super::pins::{Pins, Waived};
use crate::clock::Clock;
use crate::draft::Draft;
use crate::rules::{QueueOrder, Tallies, extend, replay};

/// Once the clock is up, it pins no more pods.
pub(super) fn simulate(problem: &Problem, clock: Clock) -> Pins {
    let tied = tied_to_host_affinity(problem);
    let known_domains = SharedMask::new(within_known_domains(problem));
    let mut domain_openers = Vec::new();
    // A node in a new domain changes the spreads that were settled before it, so all is run again with it known.
    loop {
        let mut simulation = Simulation::new(problem, &known_domains, &domain_openers);
        let free: Vec<ClassId> = (0..problem.classes.len() as ClassId).filter(|&c| !tied[c as usize]).collect();
        if free.len() < tied.len() {
            simulation.pins = greedy_pins(problem, &tied);
        }
        simulation.run(free, clock);
        let before = domain_openers.len();
        let is_new = |offering: &Target| !domain_openers.contains(offering);
        domain_openers.extend(simulation.domain_openers.iter().copied().filter(is_new).collect::<AHashSet<_>>());
        domain_openers.sort_unstable();
        if domain_openers.len() == before || clock.is_up() {
            return simulation.pins;
        }
    }
}

/// Who may share a host depends on room, so classes that such a rule ties together take their pins from the greedy.
fn tied_to_host_affinity(problem: &Problem) -> Vec<bool> {
    let topology = &problem.topology;
    let attracts = |rule: &Rule| matches!(rule.test, Test::Near { .. }) && topology.layout_of(rule.tally).is_none();
    let mut tied: Vec<bool> = problem.classes.iter().map(|class| class.all_rules().any(attracts)).collect();
    let mut reached: Vec<usize> = (0..tied.len()).filter(|&class| tied[class]).collect();
    if reached.is_empty() {
        return tied;
    }
    // Limits on hosts hold in any order, so they tie nothing.
    let ties = |rule: &&Rule| attracts(rule) || topology.layout_of(rule.tally).is_some();
    let mut concerned = vec![Vec::new(); topology.tallies.len()];
    for (id, class) in problem.classes.iter().enumerate() {
        class.all_rules().filter(ties).for_each(|rule| concerned[rule.tally as usize].push(id));
    }
    for (tally, concerned) in topology.tallies.iter().zip(&mut concerned).filter(|(_, owners)| !owners.is_empty()) {
        concerned.extend(tally.members.iter().map(|&class| class as usize).filter(|&class| class < tied.len()));
    }
    while let Some(class) = reached.pop() {
        let owned = problem.classes[class].all_rules().filter(ties).map(|rule| rule.tally);
        for tally in owned.chain(topology.counted_in[class].iter().copied()) {
            let others = std::mem::take(&mut concerned[tally as usize]).into_iter();
            reached.extend(others.filter(|&other| !std::mem::replace(&mut tied[other], true)));
        }
    }
    tied
}

fn greedy_pins(problem: &Problem, classes: &[bool]) -> Pins {
    let empty = replay(problem, Draft::default());
    let wanted =
        empty.draft.unplaced(problem).into_iter().zip(classes).map(|(all, &wanted)| if wanted { all } else { 0 });
    let draft = extend(problem, &empty, wanted.collect(), QueueOrder::PriorityFirst).unwrap_or_default();
    pins_of(problem, &replay(problem, draft))
}

/// All targets but the offerings whose launch would give some spread a domain that its pods cannot use.
fn within_known_domains(problem: &Problem) -> Mask {
    let mut known_domains = Mask::all(problem.targets());
    let mut seen = AHashSet::new();
    for rule in problem.classes.iter().flat_map(Class::all_rules) {
        if let (Test::Skew { domains, .. }, Some(layout)) = (&rule.test, problem.topology.layout_of(rule.tally))
            && seen.insert(domains.as_ptr())
        {
            let unknown = (0..).zip(&layout.domains).filter(|(domain, _)| domains.binary_search(domain).is_err());
            unknown.for_each(|(_, targets)| known_domains.and_not(targets));
        }
    }
    known_domains
}

/// The best that a set of targets offers a pod.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Prospect {
    None,
    ExistingNode,
    Pool { weight: i32 },
}

/// A region as one class sees it.
struct Choice {
    sample: Target,
    targets: SharedMask,
    /// The preferences that no target of the region can keep.
    waived: Waived,
    prospect: Prospect,
    /// Its best nodes would give some spread a new domain.
    opens_domain: bool,
}

/// The pods that test a tally and have yet to be pinned.
#[derive(Clone, Copy, Default)]
struct Waiting {
    /// By affinity, which asks only whether a domain has any.
    for_any: u32,
    for_count: u32,
}

struct Simulation<'p> {
    problem: &'p Problem,
    known_domains: &'p SharedMask,
    tallies: Tallies<'p>,
    pins: Pins,
    /// By tally.
    waiting: Vec<Waiting>,
    /// The offerings of each pool weight, heaviest first.
    of_weight: Vec<(i32, Mask)>,
    prospects: AHashMap<(SharedMask, SharedMask), Prospect>,
    unions: AHashMap<SmallVec<[SharedMask; 4]>, SharedMask>,
    /// The offerings chosen that give some spread a new domain.
    domain_openers: Vec<Target>,
}

impl<'p> Simulation<'p> {
    fn new(problem: &'p Problem, known_domains: &'p SharedMask, domain_openers: &[Target]) -> Self {
        let mut tallies = Tallies::new(problem);
        for &offering in domain_openers {
            tallies.launch(offering);
        }
        let waiting = vec![Waiting::default(); problem.topology.tallies.len()];
        let (prospects, unions) = Default::default();
        let mut of_weight = BTreeMap::new();
        for (offering, weight) in (0..problem.offerings.list.len()).map(|at| (at, problem.weight_of(at))) {
            of_weight.entry(weight).or_insert_with(|| Mask::none(problem.targets())).insert(offering);
        }
        let of_weight = of_weight.into_iter().rev().collect();
        Self {
            problem,
            known_domains,
            tallies,
            pins: Pins::default(),
            waiting,
            of_weight,
            prospects,
            unions,
            domain_openers: Vec::new(),
        }
    }

    fn is_wide(&self, rule: &Rule) -> bool {
        self.problem.topology.layout_of(rule.tally).is_some()
    }

    /// Pods that test a count go before pods that only add to it, which leaves the latter free.
    fn run(&mut self, mut classes: Vec<ClassId>, clock: Clock) {
        let problem = self.problem;
        classes.sort_by_cached_key(|&id| {
            let ordered = |rule: &&Rule| !matches!(rule.test, Test::AtMost { mutual: true, .. });
            let rules = || problem.classes[id as usize].all_rules().filter(ordered);
            let tests_host = rules().map(|rule| rule.tally).next();
            (
                !rules().any(|rule| self.is_wide(rule)),
                tests_host.is_none(),
                Reverse(problem.priority_of(id)),
                tests_host,
            )
        });
        let mut queue = Vec::with_capacity(classes.len());
        for class in classes.into_iter().take_while(|_| !clock.is_up()) {
            let (choices, count) = (self.choices(class), problem.size_of(class) as u32);
            if !choices.is_empty() {
                self.wait(class, count as i32);
                queue.push((class, count, choices));
            }
        }
        // A preference is given up only when no pod can be pinned without.
        let mut relaxing = false;
        while !queue.is_empty() && !clock.is_up() {
            let before = self.pins.order.len();
            queue.retain_mut(|(class, left, choices)| {
                while let Some(pinned) = self.pin_next(*class, *left, choices, relaxing) {
                    *left -= pinned;
                    if *left == 0 || relaxing {
                        break;
                    }
                }
                *left > 0
            });
            let stuck = self.pins.order.len() == before;
            if stuck && relaxing {
                break;
            }
            relaxing = stuck;
        }
    }

    fn wait(&mut self, class: ClassId, pods: i32) {
        for rule in self.problem.classes[class as usize].all_rules() {
            if self.is_wide(rule) {
                let Waiting { for_any, for_count } = &mut self.waiting[rule.tally as usize];
                let waiting = if matches!(rule.test, Test::Near { .. }) { for_any } else { for_count };
                *waiting = waiting.saturating_add_signed(pods);
            }
        }
    }

    /// Whether it matters to a pod that is still waiting which of these regions gets a further member of the tally.
    fn is_watched(&self, tally: TallyId, open: &[(&Choice, Waived)]) -> bool {
        let Waiting { for_any, for_count } = self.waiting[tally as usize];
        for_count > 0 || for_any > 0 && open.iter().any(|(choice, _)| self.tallies.at(tally, None, choice.sample) == 0)
    }

    fn choices(&mut self, id: ClassId) -> SmallVec<[Choice; 3]> {
        let class = &self.problem.classes[id as usize];
        // The reverse of the order in which Karpenter gives them up, but the heaviest of each kind first.
        let mut preferences: SmallVec<[_; 4]> = (0u32..).zip(&class.preferences).collect();
        preferences.sort_by_key(|(_, preference)| Reverse(preference.kind as u8));
        let mut choices = SmallVec::new();
        for region in class.regions.iter() {
            let mut targets = self.pins.masks.and(&class.allowed, &region.targets);
            if self.prospect(id, &targets) == Prospect::None {
                continue;
            }
            let mut waived = Waived::new();
            for (at, preference) in &preferences {
                let kept = self.pins.masks.and(&targets, &preference.targets);
                if self.prospect(id, &kept) != Prospect::None { targets = kept } else { waived.push(*at) }
            }
            let (prospect, known_domains) =
                (self.prospect(id, &targets), self.pins.masks.and(&targets, self.known_domains));
            let opens_domain = self.prospect(id, &known_domains) < prospect;
            choices.push(Choice {
                sample: region.sample,
                targets: if opens_domain { targets } else { known_domains },
                waived,
                prospect,
                opens_domain,
            });
        }
        choices
    }

    fn prospect(&mut self, id: ClassId, targets: &SharedMask) -> Prospect {
        let (problem, fits) = (self.problem, &self.problem.classes[id as usize].fits);
        let launchable = *self.prospects.entry((targets.clone(), fits.clone())).or_insert_with(|| {
            let fitting = || targets.words().iter().zip(fits.words()).map(|(target, fit)| target & fit);
            let is_usable =
                |offerings: &Mask| fitting().zip(offerings.words()).any(|(fitting, own)| fitting & own != 0);
            let heaviest = self.of_weight.iter().find(|(_, offerings)| is_usable(offerings));
            heaviest.map_or(Prospect::None, |&(weight, _)| Prospect::Pool { weight })
        });
        let has_room = |target: Target| {
            targets.has(target)
                && problem.requests_of(id).iter().zip(problem.room.row(target)).all(|(asked, free)| asked <= free)
        };
        match launchable {
            Prospect::None if (problem.offerings.list.len()..problem.targets()).any(has_room) => Prospect::ExistingNode,
            _ => launchable,
        }
    }

    /// Pins one pod, or all that are left if nothing depends on where they go. Returns how many.
    fn pin_next(&mut self, id: ClassId, left: u32, choices: &[Choice], relaxing: bool) -> Option<u32> {
        let (problem, class) = (self.problem, &self.problem.classes[id as usize]);
        let counted_in = &problem.topology.counted_in[id as usize];
        let mut open: SmallVec<[(&Choice, Waived); 4]> = SmallVec::new();
        for choice in choices {
            let holds = |rule: &Rule| !self.is_wide(rule) || self.tallies.holds(rule, None, choice.sample);
            if class.rules.iter().all(holds) {
                let broken = (0..).zip(&class.preferences).filter(|(at, preference)| {
                    choice.waived.contains(at) || !preference.rule.as_ref().is_none_or(holds)
                });
                open.push((choice, broken.map(|(at, _)| at).collect()));
            }
        }
        let watched: SmallVec<[TallyId; 4]> =
            counted_in.iter().copied().filter(|&tally| self.is_watched(tally, &open)).collect();
        let occupancy =
            |choice: &Choice| -> u32 { watched.iter().map(|&tally| self.tallies.at(tally, None, choice.sample)).sum() };
        let merit = |(choice, waived): &&(&Choice, Waived)| {
            let passed_over = class.node_terms_passed_over(|at, _| !waived.contains(&(at as u32)));
            (waived.len(), passed_over, Reverse(choice.prospect), choice.opens_domain, occupancy(choice))
        };
        let (best, waived) = open.iter().min_by_key(merit)?.clone();
        if !relaxing && choices.iter().any(|choice| choice.waived.len() < waived.len()) {
            return None;
        }
        self.wait(id, -1);
        // This pod may have been the last to wait on a tally.
        let (targets, count) = if watched.iter().any(|&tally| self.is_watched(tally, &open)) {
            self.tallies.count(id, None, best.sample, 1);
            (best.targets.clone(), 1)
        } else {
            self.wait(id, 1 - left as i32);
            let alike =
                open.iter().filter(|(choice, also)| *also == waived && choice.opens_domain == best.opens_domain);
            (self.union(alike.map(|(choice, _)| choice.targets.clone()).collect()), left)
        };
        if best.opens_domain {
            self.domain_openers.extend(best.targets.shared_ones(&class.fits).next());
        }
        let pin = self.pins.pin(id, targets, waived, None);
        self.pins.append(pin, count);
        Some(count)
    }

    fn union(&mut self, masks: SmallVec<[SharedMask; 4]>) -> SharedMask {
        let union = self.unions.entry(masks).or_insert_with_key(|masks| {
            let mut union = Mask::none(self.problem.targets());
            masks.iter().for_each(|mask| union.or(mask));
            self.pins.masks.intern(union)
        });
        union.clone()
    }
}
