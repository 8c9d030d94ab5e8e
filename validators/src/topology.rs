//! Topology spread, pod affinity and anti-affinity, judged on running counts of pods by domain.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::slice;
use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{Labels, Pod, PodSpec, PodTerm, PreferencePolicy, Spread, keys};

use crate::Rule;
use crate::domains::{Domains, Scope};
use crate::host::Host;
use crate::resolved::ResolvedPlan;
use crate::selection::{Query, SelectionIndex};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    /// With the number of its scope, except by hostname, where only the pod's own node matters.
    Spread(Option<usize>),
    Affinity,
    AntiAffinity,
}

/// The pods that one selection picks, by their domain. Equal rules of different pods share a tally.
struct Tally<'a> {
    key: &'a str,
    purpose: Purpose,
    picked: Counts<'a>,
    /// The pods that have this rule as their required anti-affinity.
    repelling: Counts<'a>,
}

/// Counts by domain, without the zeros.
#[derive(Default)]
struct Counts<'a>(AHashMap<&'a str, i64>);

impl<'a> Counts<'a> {
    fn get(&self, domain: &str) -> i64 {
        self.0.get(domain).copied().unwrap_or(0)
    }

    fn add(&mut self, domain: &'a str, change: i64) {
        let count = self.0.entry(domain).or_default();
        *count += change;
        if *count == 0 {
            self.0.remove(domain);
        }
    }
}

/// One rule of a pod, by the numbers of the tallies that it reads.
enum Check<'a> {
    Spread { tally: usize, spread: &'a Spread },
    Affinity { tallies: Vec<usize>, required: bool },
    AntiAffinity { tally: usize, required: bool },
}

/// A rule that does not hold. It is a preference given up unless it is `required`.
pub struct Failure {
    /// Which of the pod's rules.
    pub check: usize,
    pub rule: Rule,
    pub required: bool,
    pub message: String,
}

pub struct Topology<'a> {
    tallies: Vec<Tally<'a>>,
    scopes: Vec<Scope<'a>>,
    checks: AHashMap<*const PodSpec, Vec<Check<'a>>>,
    index: SelectionIndex<'a>,
    domains: Domains<'a>,
}

impl<'a> Topology<'a> {
    /// With the running pods and the daemons of new nodes already counted.
    pub fn new(resolved: &ResolvedPlan<'a>, preferences: PreferencePolicy) -> Self {
        let mut numbering = Numbering::default();
        let mut checks = AHashMap::new();
        for step in &resolved.steps {
            let spec = &step.pod.spec;
            checks.entry(Arc::as_ptr(spec)).or_insert_with(|| numbering.all_checks(spec, preferences));
        }
        let running = resolved.snapshot.nodes.iter().flat_map(|node| &node.pods).map(|pod| &pod.spec);
        let residents = running.chain(resolved.snapshot.daemons.iter().map(|daemon| &daemon.spec));
        for spec in residents.filter(|spec| !spec.anti_affinity.is_empty()) {
            checks.entry(Arc::as_ptr(spec)).or_insert_with(|| numbering.required_anti_affinity(spec));
        }

        let (selections, tallies) = in_order(numbering.tallies)
            .map(|(queries, key, purpose)| {
                (queries, Tally { key, purpose, picked: Counts::default(), repelling: Counts::default() })
            })
            .unzip();
        let (scopes, index) = (in_order(numbering.scopes).collect(), SelectionIndex::new(selections));
        let mut topology = Self { tallies, scopes, checks, index, domains: Domains::default() };
        for host in &resolved.hosts {
            for pod in host.node().iter().flat_map(|node| &node.pods) {
                topology.count(&pod.spec, &pod.labels, pod.terminating, host, 1);
            }
            topology.count_daemons(host, 1);
        }
        topology
    }

    /// The canonical topology keys that any rule reads, but hostname.
    pub fn keys(&self) -> Vec<&'a str> {
        let all: BTreeSet<&str> = self.tallies.iter().map(|tally| keys::canonical(tally.key)).collect();
        all.into_iter().filter(|&key| key != keys::HOSTNAME).collect()
    }

    pub fn count_daemons(&mut self, host: &Host<'a>, change: i64) {
        for daemon in host.daemons() {
            self.count(&daemon.spec, &daemon.labels, false, host, change);
        }
    }

    pub fn bind(&mut self, pod: &'a Pod, host: &Host<'a>) {
        self.count(&pod.spec, &pod.labels, false, host, 1);
    }

    pub fn lift(&mut self, pod: &'a Pod, host: &Host<'a>) {
        self.count(&pod.spec, &pod.labels, pod.terminating, host, -1);
    }

    fn count(
        &mut self,
        spec: &'a Arc<PodSpec>,
        labels: &'a Arc<Labels>,
        terminating: bool,
        host: &Host<'a>,
        change: i64,
    ) {
        if self.tallies.is_empty() {
            return;
        }
        for &number in self.index.picking(&spec.namespace, labels).iter() {
            let tally = &mut self.tallies[number];
            let is_counted = match tally.purpose {
                Purpose::Spread(scope) => !terminating && scope.is_none_or(|scope| self.scopes[scope].includes(host)),
                Purpose::Affinity | Purpose::AntiAffinity => true,
            };
            if is_counted && let Some(domain) = host.domain(tally.key) {
                tally.picked.add(domain, change);
            }
        }
        if spec.anti_affinity.is_empty() {
            return;
        }
        for check in &self.checks[&Arc::as_ptr(spec)] {
            if let Check::AntiAffinity { tally, required: true } = *check
                && let Some(domain) = host.domain(self.tallies[tally].key)
            {
                self.tallies[tally].repelling.add(domain, change);
            }
        }
    }

    /// The rules that fail if the pod is bound to the host now.
    pub fn judge(&mut self, resolved: &ResolvedPlan<'a>, pod: &'a Pod, host: &Host<'a>) -> Vec<Failure> {
        let mut failures = Vec::new();
        if self.tallies.is_empty() {
            return failures;
        }
        let picking = self.index.picking(&pod.spec.namespace, &pod.labels);
        let is_picked_by = |tally: &usize| picking.binary_search(tally).is_ok();
        let checks = &self.checks[&Arc::as_ptr(&pod.spec)];
        for (at, check) in checks.iter().enumerate() {
            let (rule, required, outcome) = match check {
                Check::Spread { tally: number, spread } => {
                    let tally = &self.tallies[*number];
                    let minimum = || match tally.purpose {
                        Purpose::Spread(Some(scope)) => {
                            let scope = (scope, &self.scopes[scope]);
                            least_count(resolved, &mut self.domains, scope, tally, spread, &pod.spec)
                        }
                        _ => 0,
                    };
                    let outcome = judge_spread(tally, spread, is_picked_by(number), host, minimum);
                    (Rule::TopologySpread, spread.required, outcome.and_then(|()| has_soft_keys(pod, spread, host)))
                }
                Check::Affinity { tallies, required } => {
                    let is_first = tallies.iter().all(|n| is_picked_by(n) && self.tallies[*n].picked.0.is_empty());
                    let outcome = tallies.iter().try_for_each(|&n| judge_affinity(&self.tallies[n], is_first, host));
                    (Rule::PodAffinity, *required, outcome)
                }
                Check::AntiAffinity { tally, required } => {
                    (Rule::PodAntiAffinity, *required, judge_anti_affinity(&self.tallies[*tally], host))
                }
            };
            failures.extend(outcome.err().map(|message| Failure { check: at, rule, required, message }));
        }

        // Replicas with anti-affinity to each other fail in both directions. Report that once.
        if !failures.iter().any(|failure| failure.rule == Rule::PodAntiAffinity && failure.required) {
            let repelling = picking.iter().map(|&n| &self.tallies[n]).filter(|tally| !tally.repelling.0.is_empty());
            let mut domains = repelling.filter_map(|tally| Some((tally, host.domain(tally.key)?)));
            if let Some((Tally { key, .. }, domain)) = domains.find(|(tally, domain)| tally.repelling.get(domain) > 0) {
                let message = format!("the anti-affinity of a pod in {key}={domain} keeps it out");
                failures.push(Failure { check: checks.len(), rule: Rule::PodAntiAffinity, required: true, message });
            }
        }
        failures
    }
}

fn domain_of<'a>(tally: &Tally, host: &Host<'a>) -> Result<&'a str, String> {
    host.domain(tally.key).ok_or_else(|| format!("the node has no label {}, which is its topology key", tally.key))
}

fn judge_spread(
    tally: &Tally,
    spread: &Spread,
    counts_itself: bool,
    host: &Host,
    minimum: impl FnOnce() -> i64,
) -> Result<(), String> {
    let domain = domain_of(tally, host)?;
    let (count, max_skew) = (tally.picked.get(domain) + i64::from(counts_itself), i64::from(spread.max_skew));
    let skew = if count <= max_skew { count } else { count - minimum() };
    if skew > max_skew {
        return Err(format!(
            "its topology spread has a skew of {skew} in {}={domain}; maxSkew is {max_skew}",
            tally.key
        ));
    }
    Ok(())
}

/// The scheduler scores a node for a pod's soft spreads only if it has the keys of them all.
fn has_soft_keys(pod: &Pod, spread: &Spread, host: &Host) -> Result<(), String> {
    let mut siblings = pod.spec.spreads.iter().filter(|other| !spread.required && !other.required);
    let lacking = siblings.find(|other| host.domain(&other.topology_key).is_none());
    lacking.map_or(Ok(()), |other| {
        Err(format!("the node has no label {}, which another spread needs", other.topology_key))
    })
}

/// The count of the emptiest domain.
fn least_count<'a>(
    resolved: &ResolvedPlan<'a>,
    domains: &mut Domains<'a>,
    (number, scope): (usize, &Scope<'a>),
    tally: &Tally,
    spread: &Spread,
    spec: &'a Arc<PodSpec>,
) -> i64 {
    let with_nodes = domains.with_nodes(resolved, number, scope).len();
    let has_empty_domain = tally.picked.0.len() < with_nodes
        || spread.min_domains.is_some_and(|wanted| with_nodes < wanted as usize)
        || domains.can_launch_in_empty_domain(resolved, number, scope, spec);
    if has_empty_domain { 0 } else { tally.picked.0.values().copied().min().unwrap_or(0) }
}

/// The first of the pods that match their own affinity may go anywhere.
fn judge_affinity(tally: &Tally, is_first: bool, host: &Host) -> Result<(), String> {
    let domain = domain_of(tally, host)?;
    if !is_first && tally.picked.get(domain) == 0 {
        return Err(format!("no pod in {}={domain} matches its pod affinity", tally.key));
    }
    Ok(())
}

fn judge_anti_affinity(tally: &Tally, host: &Host) -> Result<(), String> {
    let domain = domain_of(tally, host)?;
    if tally.picked.get(domain) > 0 {
        return Err(format!("a pod in {}={domain} matches its anti-affinity", tally.key));
    }
    Ok(())
}

/// Gives equal tallies, and equal scopes, the same number.
#[derive(Default)]
struct Numbering<'a> {
    tallies: AHashMap<(Vec<Query<'a>>, &'a str, Purpose), usize>,
    scopes: AHashMap<Scope<'a>, usize>,
}

impl<'a> Numbering<'a> {
    fn all_checks(&mut self, spec: &'a PodSpec, preferences: PreferencePolicy) -> Vec<Check<'a>> {
        let with_preferences = preferences == PreferencePolicy::Respect;
        let mut checks = self.required_anti_affinity(spec);
        if !spec.affinity.is_empty() {
            checks.push(self.affinity(&spec.affinity, true));
        }
        for spread in spec.spreads.iter().filter(|spread| spread.required || with_preferences) {
            let key = &*spread.topology_key;
            let scope = (key != keys::HOSTNAME).then(|| number(&mut self.scopes, Scope::new(spec, spread)));
            let queries = vec![Query::within(&spec.namespace, &spread.selector)];
            checks.push(Check::Spread {
                tally: number(&mut self.tallies, (queries, key, Purpose::Spread(scope))),
                spread,
            });
        }
        if with_preferences {
            checks.extend(spec.preferred_affinity.iter().map(|soft| self.affinity(slice::from_ref(&soft.term), false)));
            checks.extend(spec.preferred_anti_affinity.iter().map(|soft| self.anti_affinity(&soft.term, false)));
        }
        checks
    }

    fn required_anti_affinity(&mut self, spec: &'a PodSpec) -> Vec<Check<'a>> {
        spec.anti_affinity.iter().map(|term| self.anti_affinity(term, true)).collect()
    }

    /// One pod must match all the terms, so each term's tally picks by all their selectors.
    fn affinity(&mut self, terms: &'a [PodTerm], required: bool) -> Check<'a> {
        let queries: Vec<Query> = terms.iter().map(Query::of_term).collect();
        let tally =
            |term: &'a PodTerm| number(&mut self.tallies, (queries.clone(), &*term.topology_key, Purpose::Affinity));
        Check::Affinity { tallies: terms.iter().map(tally).collect(), required }
    }

    fn anti_affinity(&mut self, term: &'a PodTerm, required: bool) -> Check<'a> {
        let tally = number(&mut self.tallies, (vec![Query::of_term(term)], &*term.topology_key, Purpose::AntiAffinity));
        Check::AntiAffinity { tally, required }
    }
}

fn number<T: Eq + Hash>(numbers: &mut AHashMap<T, usize>, item: T) -> usize {
    let next = numbers.len();
    *numbers.entry(item).or_insert(next)
}

fn in_order<T>(numbers: AHashMap<T, usize>) -> impl Iterator<Item = T> {
    let mut items: Vec<(T, usize)> = numbers.into_iter().collect();
    items.sort_unstable_by_key(|(_, number)| *number);
    items.into_iter().map(|(item, _)| item)
}
