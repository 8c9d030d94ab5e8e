//! Rules wider than a node, as conditions on how many pods end up in each domain.
//!
//! Each condition follows from the rule whatever the order of binding, so no valid plan is cut off. For the usual rule,
//! which counts just the pods that have it, the converse holds too.

use ahash::AHashMap;
use podpack_encoder::{Layout, Problem, Rule, TallyId, Test};
use podpack_packing::{Catalog, SideRow, SideRows, Term};

use super::groups::PodGroup;

/// The rules that get rows, each once. What a new node's daemons add to a count is not modelled.
pub(super) fn wide_rules<'a>(problem: &'a Problem, groups: &'a [PodGroup]) -> Vec<(&'a Rule, &'a Layout)> {
    let (topology, mut rules) = (&problem.topology, Vec::<(&Rule, &Layout)>::new());
    for rule in groups.iter().flat_map(|group| group.rules(problem)) {
        if let Some(layout) = topology.layout_of(rule.tally)
            && !topology.daemons.iter().any(|(class, _)| topology.counts(rule.tally, *class))
            && rules.iter().all(|known| known.0 != rule)
        {
            rules.push((rule, layout));
        }
    }
    rules
}

/// The most of some groups' pods that any one domain may hold, and so any one node.
pub(super) struct DomainCap {
    pub tally: TallyId,
    pub groups: Vec<usize>,
    pub most: u32,
}

pub(super) fn domain_caps(problem: &Problem, groups: &[PodGroup]) -> Vec<DomainCap> {
    let cap = |(rule, layout): (&Rule, &Layout)| {
        let counts = Counts::of(problem, groups, rule, layout);
        // Outside every domain, a pod adds to no count.
        let stays_inside = |&at: &usize| problem.classes[groups[at].class as usize].allowed.is_subset(&layout.counted);
        let held = Vec::from_iter(counts.counted_owners.iter().copied().filter(stays_inside));
        let most = (0..layout.domains.len()).filter_map(|domain| counts.most_joining(domain)).max()?;
        Some(DomainCap { tally: rule.tally, groups: held, most })
    };
    wide_rules(problem, groups).into_iter().filter_map(cap).collect()
}

/// The groups are the items of the packing.
pub(super) fn side_rows(problem: &Problem, groups: &[PodGroup], catalog: &Catalog) -> SideRows {
    let rules = wide_rules(problem, groups);
    let (mut side, mut numbers, mut samples) = (SideRows::default(), AHashMap::new(), Vec::new());
    for target in catalog.types.iter().map(|bin_type| bin_type.id) {
        let domains: Vec<Option<usize>> = rules.iter().map(|(_, layout)| layout.domain(target)).collect();
        side.region_of.push(*numbers.entry(domains).or_insert_with(|| {
            samples.push(target);
            samples.len() as u32 - 1
        }));
    }
    for (rule, layout) in rules {
        let mut regions = vec![Vec::new(); layout.domains.len()];
        for (region, &sample) in (0..).zip(&samples) {
            layout.domain(sample).into_iter().for_each(|domain| regions[domain].push(region));
        }
        let counts = &Counts::of(problem, groups, rule, layout);
        let mut rows = RuleRows { side: &mut side, regions, counts };
        match &rule.test {
            Test::AtMost { .. } => rows.at_most(),
            Test::Near { may_found } => rows.near(*may_found),
            Test::Skew { slack, .. } => rows.skew(slack.saturating_add(1)),
        }
    }
    side
}

/// The groups that have one rule, and the pods that it counts.
struct Counts<'a> {
    test: &'a Test,
    groups: &'a [PodGroup],
    owners: Vec<usize>,
    members: Vec<usize>,
    counted_owners: Vec<usize>,
    /// By domain, the running pods.
    bound: &'a [u32],
    /// The domains that a spread takes the least count from. `None` if there are too few for `minDomains`, so that it
    /// is taken as zero.
    compared: Option<&'a [u32]>,
}

impl<'a> Counts<'a> {
    fn of(problem: &'a Problem, groups: &'a [PodGroup], rule: &'a Rule, layout: &Layout) -> Self {
        let (topology, all) = (&problem.topology, || 0..groups.len());
        let is_counted = |at: &usize| topology.counts(rule.tally, groups[*at].class);
        let owners = Vec::from_iter(all().filter(|&at| groups[at].rules(problem).any(|own| own == rule)));
        let possible = layout.domains.iter().filter(|targets| !targets.is_empty()).count();
        Self {
            test: &rule.test,
            groups,
            members: all().filter(is_counted).collect(),
            counted_owners: owners.iter().copied().filter(is_counted).collect(),
            owners,
            bound: &topology.wide_counts[topology.tallies[rule.tally as usize].offset..][..layout.domains.len()],
            compared: match &rule.test {
                Test::Skew { min_domains, domains, .. } if *min_domains as usize <= possible.max(1) => Some(domains),
                _ => None,
            },
        }
    }

    fn pods(&self, items: &[usize]) -> u32 {
        items.iter().map(|&item| self.groups[item].count).sum()
    }

    fn total(&self) -> u32 {
        self.pods(&self.members) + self.bound.iter().sum::<u32>()
    }

    /// The most of the counted owners that a domain may get, unless the rule is an affinity.
    fn most_joining(&self, domain: usize) -> Option<u32> {
        let bound = self.bound[domain];
        let skew = match self.test {
            Test::Near { .. } => return None,
            Test::AtMost { count, .. } => return Some(count.saturating_add(1).saturating_sub(bound)),
            Test::Skew { slack, .. } => slack.saturating_add(1),
        };
        let others = self.compared.map(|all| all.iter().filter(|&&other| other as usize != domain).count() as u32);
        let rest = self.total() - bound;
        // The least count is greatest if all other pods are spread evenly.
        let keeps_skew = |&pods: &u32| {
            let least = others.map_or(Some(0), |others| (rest - pods).checked_div(others));
            least.is_none_or(|least| bound + pods <= skew.saturating_add(least))
        };
        Some((1..=self.pods(&self.counted_owners)).take_while(keeps_skew).count() as u32)
    }
}

/// Writes the rows of one rule.
struct RuleRows<'a> {
    side: &'a mut SideRows,
    /// By domain.
    regions: Vec<Vec<u32>>,
    counts: &'a Counts<'a>,
}

impl RuleRows<'_> {
    /// The domains that have a bin type.
    fn domains(&self) -> Vec<usize> {
        (0..self.regions.len()).filter(|&domain| !self.regions[domain].is_empty()).collect()
    }

    fn copies(&self, items: &[usize], domain: usize, factor: f64) -> Vec<(Term, f64)> {
        let of_item = |&item: &usize| self.regions[domain].iter().map(move |&region| Term::Copies { item, region });
        items.iter().flat_map(of_item).map(|term| (term, factor)).collect()
    }

    fn variable(&mut self, most: u32) -> Term {
        self.side.variables.push(most);
        Term::Variable(self.side.variables.len() - 1)
    }

    fn row(&mut self, mut terms: Vec<(Term, f64)>, more: impl IntoIterator<Item = (Term, f64)>, most: f64) {
        terms.extend(more);
        self.side.rows.push(SideRow { terms, most });
    }

    fn cap(&mut self, items: &[usize], domain: usize, most: u32) {
        for (&item, &region) in items.iter().flat_map(|item| self.regions[domain].iter().map(move |it| (item, it))) {
            let cap = self.side.caps.entry((item, region)).or_insert(most);
            *cap = most.min(*cap);
        }
    }

    /// The last of the owners that are counted sees all the others.
    fn at_most(&mut self) {
        let counts = self.counts;
        for domain in self.domains() {
            let Some(most) = counts.most_joining(domain) else { continue };
            let held = if most == 0 { &counts.owners } else { &counts.counted_owners };
            if counts.pods(held) > most {
                self.cap(held, domain, most);
                self.row(self.copies(held, domain, 1.0), [], most.into());
            }
        }
    }

    /// The first owner in a domain follows a counted pod that is no owner, or is the first counted pod anywhere.
    fn near(&mut self, may_found: bool) {
        let counts @ Counts { owners, members, bound, .. } = self.counts;
        let others = Vec::from_iter(members.iter().copied().filter(|member| !owners.contains(member)));
        let (all, mut founded) = (f64::from(counts.pods(owners)), Vec::new());
        let may_found = may_found && bound.iter().all(|count| *count == 0);
        for domain in self.domains() {
            if bound[domain] == 0 {
                let founds = may_found.then(|| self.variable(1));
                let excuses = self.copies(&others, domain, -all).into_iter().chain(founds.map(|founds| (founds, -all)));
                self.row(self.copies(owners, domain, 1.0), excuses, 0.0);
                founded.extend(founds.map(|founds| (founds, 1.0)));
            }
        }
        if !founded.is_empty() {
            self.row(founded, [], 1.0);
        }
    }

    /// When the last counted owner joins a domain, the least count is no more than it is in the end.
    fn skew(&mut self, skew: u32) {
        let counts @ Counts { counted_owners: owners, members, compared, .. } = self.counts;
        if owners.is_empty() {
            return;
        }
        let listed: Vec<usize> = compared.unwrap_or_default().iter().map(|&domain| domain as usize).collect();
        let least = self.variable(if compared.is_some() { counts.total() } else { 0 });
        for &domain in &listed {
            self.row(self.copies(members, domain, -1.0), [(least, 1.0)], counts.bound[domain].into());
        }
        let least_now = listed.iter().map(|&domain| counts.bound[domain]).min().unwrap_or(0);
        for domain in self.domains() {
            let (bound, joining) = (counts.bound[domain], self.copies(owners, domain, 1.0));
            if bound <= skew.saturating_add(least_now) {
                self.row(joining, [(least, -1.0)], f64::from(skew) - f64::from(bound));
            } else {
                // It is too full already, which breaks nothing unless an owner joins it.
                let is_joined = self.variable(1);
                self.row(joining.clone(), [(is_joined, -f64::from(counts.pods(owners)))], 0.0);
                self.row(joining, [(least, -1.0), (is_joined, bound.into())], skew.into());
            }
            counts.most_joining(domain).into_iter().for_each(|most| self.cap(owners, domain, most));
        }
    }
}
