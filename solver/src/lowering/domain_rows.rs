//! Rules wider than a node, as conditions on how many pods end up in each domain.
//!
//! Each condition follows from the rule whatever the order of binding, so no valid plan is cut off. For the usual rule,
//! which counts just the pods that have it, the converse holds too.

use ahash::AHashMap;
use podpack_encoder::{Layout, Problem, Rule, Test};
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
        let topology = &problem.topology;
        let bound = &topology.wide_counts[topology.tallies[rule.tally as usize].offset..][..regions.len()];
        let items = |wanted: &dyn Fn(bool, bool) -> bool| -> Vec<usize> {
            let owns = |group: &PodGroup| group.rules(problem).any(|own| own == rule);
            (0..groups.len())
                .filter(|&at| wanted(owns(&groups[at]), topology.counts(rule.tally, groups[at].class)))
                .collect()
        };
        let mut rows = RuleRows { side: &mut side, groups, regions, bound };
        let (owners, counted_owners) = (items(&|owns, _| owns), items(&|owns, counted| owns && counted));
        match &rule.test {
            Test::AtMost { count, .. } => rows.at_most(*count, &owners, &counted_owners),
            Test::Near { may_found } => rows.near(*may_found, &owners, &items(&|owns, counted| counted && !owns)),
            Test::Skew { slack, min_domains, domains } => {
                let possible = layout.domains.iter().filter(|targets| !targets.is_empty()).count();
                let domains = (*min_domains <= 1 || possible >= *min_domains as usize).then_some(&domains[..]);
                rows.skew(slack.saturating_add(1), domains, &counted_owners, &items(&|_, counted| counted));
            }
        }
    }
    side
}

/// Writes the rows of one rule.
struct RuleRows<'a> {
    side: &'a mut SideRows,
    groups: &'a [PodGroup],
    /// By domain.
    regions: Vec<Vec<u32>>,
    /// By domain, the running pods that the rule counts.
    bound: &'a [u32],
}

impl RuleRows<'_> {
    fn pods(&self, items: &[usize]) -> u32 {
        items.iter().map(|&item| self.groups[item].count).sum()
    }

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
    fn at_most(&mut self, count: u32, owners: &[usize], counted_owners: &[usize]) {
        for domain in self.domains() {
            let most = count.saturating_add(1).saturating_sub(self.bound[domain]);
            let held = if most == 0 { owners } else { counted_owners };
            if self.pods(held) > most {
                self.cap(held, domain, most);
                self.row(self.copies(held, domain, 1.0), [], most.into());
            }
        }
    }

    /// The first owner in a domain follows a counted pod that is no owner, or is the first counted pod anywhere.
    fn near(&mut self, may_found: bool, owners: &[usize], others: &[usize]) {
        let (all, mut founded) = (f64::from(self.pods(owners)), Vec::new());
        let may_found = may_found && self.bound.iter().all(|count| *count == 0);
        for domain in self.domains() {
            if self.bound[domain] == 0 {
                let founds = may_found.then(|| self.variable(1));
                let excuses = self.copies(others, domain, -all).into_iter().chain(founds.map(|founds| (founds, -all)));
                self.row(self.copies(owners, domain, 1.0), excuses, 0.0);
                founded.extend(founds.map(|founds| (founds, 1.0)));
            }
        }
        if !founded.is_empty() {
            self.row(founded, [], 1.0);
        }
    }

    /// When the last counted owner joins a domain, the least count is no more than it is in the end. Without `domains`,
    /// there are too few for `minDomains`, and the least count is taken as zero.
    fn skew(&mut self, skew: u32, domains: Option<&[u32]>, owners: &[usize], members: &[usize]) {
        if owners.is_empty() {
            return;
        }
        let listed: Vec<usize> = domains.into_iter().flatten().map(|&domain| domain as usize).collect();
        let total = self.pods(members) + self.bound.iter().sum::<u32>();
        let least = self.variable(if domains.is_some() { total } else { 0 });
        for &domain in &listed {
            self.row(self.copies(members, domain, -1.0), [(least, 1.0)], self.bound[domain].into());
        }
        let least_now = listed.iter().map(|&domain| self.bound[domain]).min().unwrap_or(0);
        for domain in self.domains() {
            let (bound, joining) = (self.bound[domain], self.copies(owners, domain, 1.0));
            if bound <= skew.saturating_add(least_now) {
                self.row(joining, [(least, -1.0)], f64::from(skew) - f64::from(bound));
            } else {
                // It is too full already, which breaks nothing unless an owner joins it.
                let is_joined = self.variable(1);
                self.row(joining.clone(), [(is_joined, -f64::from(self.pods(owners)))], 0.0);
                self.row(joining, [(least, -1.0), (is_joined, bound.into())], skew.into());
            }
            let others = listed.iter().filter(|&&other| other != domain).count() as u32;
            let keeps_skew = |&pods: &u32| match domains {
                Some(_) => (total - bound - pods)
                    .checked_div(others)
                    .is_none_or(|even| bound + pods <= skew.saturating_add(even)),
                None => bound + pods <= skew,
            };
            self.cap(owners, domain, (1..=self.pods(owners)).take_while(keeps_skew).count() as u32);
        }
    }
}
