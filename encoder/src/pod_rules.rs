//! Builds the tallies and rules of [`crate::topology`] from spreads, affinities, host ports and shared claims.

use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{HostPort, PodSpec, PodTerm, Spread, keys};

use crate::node_rules::NodeRules;
use crate::room::DaemonTargets;
use crate::selections::{Members, Selections};
use crate::{Census, ClassId, HostCounts, Identity, Layout, Mask, Region, Rule, SharedMask, Tally, TallyId};
use crate::{Test, Topology, ports_clash};

/// A rule, and the targets that have its topology key, without which it cannot hold.
pub(crate) struct KeyedRule {
    pub rule: Rule,
    pub needs: SharedMask,
}

pub(crate) struct PodRules<'s> {
    census: &'s Census,
    selections: Selections,
    new_nodes: Mask,
    pub topology: Topology,
    tallies: AHashMap<(Members, Option<u32>), TallyId>,
    layouts: AHashMap<(Option<&'s str>, SharedMask), u32>,
    spread_domains: AHashMap<(u32, SharedMask), Arc<[u32]>>,
    regions: AHashMap<Vec<u32>, Arc<[Region]>>,
    port_holders: AHashMap<(u16, &'s str), Vec<(&'s HostPort, ClassId)>>,
    claim_holders: AHashMap<&'s str, Vec<ClassId>>,
}

impl<'s> PodRules<'s> {
    pub fn new(census: &'s Census, selections: Selections, new_nodes: Mask) -> Self {
        let mut port_holders = AHashMap::<_, Vec<_>>::new();
        let mut claim_holders = AHashMap::<_, Vec<_>>::new();
        for (class, identity) in (0..).zip(&census.identities) {
            for port in &identity.spec.host_ports {
                port_holders.entry((port.port, &*port.protocol)).or_default().push((port, class));
            }
            for claim in identity.volumes.iter().filter_map(|volume| census.shared_claims.get(&*volume.claim)) {
                claim_holders.entry(&**claim).or_default().push(class);
            }
        }
        Self {
            census,
            selections,
            new_nodes,
            topology: Topology { counted_in: vec![Vec::new(); census.identities.len()], ..Topology::default() },
            tallies: AHashMap::new(),
            layouts: AHashMap::new(),
            spread_domains: AHashMap::new(),
            regions: AHashMap::new(),
            port_holders,
            claim_holders,
        }
    }

    /// `usable` is the offerings that could run the pod alone. Their domains count even while they have no node.
    pub fn spread(
        &mut self,
        nodes: &mut NodeRules<'s>,
        class: ClassId,
        spread: &'s Spread,
        usable: &SharedMask,
    ) -> KeyedRule {
        let identities: &'s [Identity] = &self.census.identities;
        let spec: &'s PodSpec = &identities[class as usize].spec;
        let mut members = self.selections.of(Some(std::slice::from_ref(&spec.namespace)), &spread.selector);
        if members.iter().any(|&member| identities[member as usize].terminating) {
            members = members.iter().copied().filter(|&member| !identities[member as usize].terminating).collect();
        }
        let slack = spread.max_skew.saturating_sub(members.binary_search(&class).is_ok().into());
        let mut needs = nodes.all.clone();
        for sibling in spec.spreads.iter().filter(|sibling| sibling.required == spread.required) {
            let keyed = nodes.keyed(&sibling.topology_key);
            needs = nodes.masks.and(&needs, &keyed);
        }
        if *spread.topology_key == *keys::HOSTNAME {
            let test = Test::AtMost { count: slack, mutual: false };
            return KeyedRule { rule: Rule { tally: self.tally(members, None), test }, needs };
        }
        let selected = spread.honor_affinity.then(|| nodes.selected(spec));
        let tolerated = spread.honor_taints.then(|| nodes.tolerated(&spec.tolerations).required);
        let counted =
            selected.iter().chain(&tolerated).fold(needs.clone(), |mask, filter| nodes.masks.and(&mask, filter));
        let layout = self.layout(nodes, Some(&spread.topology_key), counted);
        let domains = self.spread_domains.entry((layout, usable.clone())).or_insert_with(|| {
            let present = |targets: &Mask| !targets.is_subset(&self.new_nodes) || targets.intersects(usable);
            let all = (0..).zip(&self.topology.layouts[layout as usize].domains);
            all.filter(|(_, targets)| present(targets)).map(|(domain, _)| domain).collect()
        });
        let test = Test::Skew { slack, min_domains: spread.min_domains.unwrap_or(0), domains: domains.clone() };
        KeyedRule { rule: Rule { tally: self.tally(members, Some(layout)), test }, needs }
    }

    /// One rule for each term. A pod counts only if it matches all of them.
    pub fn affinity(&mut self, nodes: &mut NodeRules<'s>, class: ClassId, terms: &'s [PodTerm]) -> Vec<KeyedRule> {
        let selections = terms.iter().map(|term| self.selections.of(term.namespaces.as_deref(), &term.selector));
        let common =
            |a: Members, b: Members| a.iter().copied().filter(|class| b.binary_search(class).is_ok()).collect();
        let Some(members) = selections.reduce(common) else { return Vec::new() };
        let test = Test::Near { may_found: members.binary_search(&class).is_ok() };
        terms.iter().map(|term| self.on_key(nodes, &term.topology_key, members.clone(), test.clone())).collect()
    }

    pub fn anti_affinity(&mut self, nodes: &mut NodeRules<'s>, term: &'s PodTerm, required: bool) -> KeyedRule {
        let members = self.selections.of(term.namespaces.as_deref(), &term.selector);
        self.on_key(nodes, &term.topology_key, members, Test::AtMost { count: 0, mutual: required })
    }

    /// For each class with pending pods, the rules that keep it from pods whose anti-affinity selects it.
    pub fn inverse_anti_affinity(&mut self, nodes: &mut NodeRules<'s>) -> Vec<Vec<Rule>> {
        let mut terms: Vec<(&'s PodTerm, Vec<ClassId>)> = Vec::new();
        let mut known = AHashMap::new();
        for (class, identity) in (0..).zip(&self.census.identities) {
            for term in &identity.spec.anti_affinity {
                let at = *known.entry(term).or_insert_with(|| {
                    terms.push((term, Vec::new()));
                    terms.len() - 1
                });
                terms[at].1.push(class);
            }
        }
        let mut rules = vec![Vec::new(); self.census.pending_classes];
        for (term, mut owners) in terms {
            let selected = self.selections.of(term.namespaces.as_deref(), &term.selector);
            let repelled = &selected[..selected.partition_point(|&class| (class as usize) < rules.len())];
            if !repelled.is_empty() {
                owners.dedup();
                let test = Test::AtMost { count: 0, mutual: true };
                let rule = self.on_key(nodes, &term.topology_key, owners.into(), test).rule;
                repelled.iter().for_each(|&class| rules[class as usize].push(rule.clone()));
            }
        }
        rules
    }

    pub fn host_port(&mut self, port: &'s HostPort) -> Rule {
        let holders = self.port_holders[&(port.port, &*port.protocol)].iter();
        let mut members: Vec<ClassId> =
            holders.filter(|(held, _)| ports_clash(held, port)).map(|held| held.1).collect();
        members.dedup();
        Rule { tally: self.tally(members.into(), None), test: Test::AtMost { count: 0, mutual: true } }
    }

    /// Counts the users of a shared claim on each node.
    pub fn claim_users(&mut self, claim: &str) -> TallyId {
        self.tally(self.claim_holders[claim].as_slice().into(), None)
    }

    /// Keeps a `ReadWriteOncePod` claim to one pod in the whole cluster.
    pub fn sole_user(&mut self, nodes: &mut NodeRules<'s>, claim: &str) -> Rule {
        let layout = self.layout(nodes, None, nodes.all.clone());
        let tally = self.tally(self.claim_holders[claim].as_slice().into(), Some(layout));
        Rule { tally, test: Test::AtMost { count: 0, mutual: true } }
    }

    /// Keeps the users of a `ReadWriteOnce` claim on one node. A terminating user does not count, as it will detach.
    pub fn one_node(&mut self, claim: &str) -> Rule {
        let staying = |class: &ClassId| !self.census.identities[*class as usize].terminating;
        let users = self.claim_holders[claim].iter().copied().filter(staying).collect();
        Rule { tally: self.tally(users, None), test: Test::Near { may_found: true } }
    }

    /// Splits the targets into regions that lie within one domain of each of these tallies.
    pub fn regions(&mut self, nodes: &mut NodeRules, tallies: impl Iterator<Item = TallyId>) -> Arc<[Region]> {
        let mut layouts: Vec<u32> = tallies.filter_map(|tally| self.topology.tallies[tally as usize].layout).collect();
        layouts.sort_unstable();
        layouts.dedup();
        let regions = self.regions.entry(layouts).or_insert_with_key(|layouts| {
            let mut parts = vec![Mask::all(nodes.targets)];
            for layout in layouts.iter().map(|&layout| &self.topology.layouts[layout as usize]) {
                for mut rest in std::mem::take(&mut parts) {
                    let next_domain = |rest: &Mask| layout.domain(rest.shared_ones(&layout.counted).next()?);
                    while let Some(domain) = next_domain(&rest) {
                        parts.push(rest.intersection(&layout.domains[domain]));
                        rest.and_not(&layout.domains[domain]);
                    }
                    parts.push(rest);
                }
            }
            let region = |part: Mask| Some(Region { sample: part.first()?, targets: nodes.masks.intern(part) });
            parts.into_iter().filter_map(region).collect()
        });
        regions.clone()
    }

    /// Counts the pods that are bound already.
    pub fn finish(self, daemons: &[DaemonTargets]) -> Topology {
        let mut topology = self.topology;
        for (target, residents) in (self.new_nodes.count()..).zip(&self.census.bound) {
            let mut on_host = HostCounts::default();
            for &tally in residents.iter().flat_map(|&class| &topology.counted_in[class as usize]) {
                let Tally { layout, offset, .. } = topology.tallies[tally as usize];
                match layout.map(|layout| topology.layouts[layout as usize].domain(target)) {
                    Some(Some(domain)) => topology.wide_counts[offset + domain] += 1,
                    Some(None) => {}
                    None => on_host.add(tally, 1),
                }
            }
            topology.host_counts.push(on_host);
        }
        for (&class, reach) in self.census.daemons.iter().zip(daemons) {
            if !topology.counted_in[class as usize].is_empty() {
                topology.daemons.push((class, SharedMask::new(reach.runs.intersection(&self.new_nodes))));
            }
        }
        topology
    }

    fn on_key(&mut self, nodes: &mut NodeRules<'s>, key: &'s str, members: Members, test: Test) -> KeyedRule {
        let needs = nodes.keyed(key);
        let layout = (key != keys::HOSTNAME).then(|| self.layout(nodes, Some(key), needs.clone()));
        KeyedRule { rule: Rule { tally: self.tally(members, layout), test }, needs }
    }

    fn tally(&mut self, members: Members, layout: Option<u32>) -> TallyId {
        *self.tallies.entry((members, layout)).or_insert_with_key(|(members, _)| {
            let topology = &mut self.topology;
            let (id, offset) = (topology.tallies.len() as TallyId, topology.wide_counts.len());
            members.iter().for_each(|&class| topology.counted_in[class as usize].push(id));
            let domains = layout.map_or(0, |layout| topology.layouts[layout as usize].domains.len());
            topology.wide_counts.resize(offset + domains, 0);
            topology.tallies.push(Tally { members: members.clone(), layout, offset });
            id
        })
    }

    /// Without a key, the whole cluster is one domain.
    fn layout(&mut self, nodes: &mut NodeRules<'s>, key: Option<&'s str>, counted: SharedMask) -> u32 {
        *self.layouts.entry((key, counted.clone())).or_insert_with(|| {
            let codes: Arc<[u32]> = match key {
                Some(key) => nodes.column(key).codes.iter().map(|code| code.saturating_sub(1)).collect(),
                None => vec![0; nodes.targets].into(),
            };
            let mut domains = vec![Mask::none(nodes.targets); codes.iter().max().map_or(0, |last| *last as usize + 1)];
            counted.ones().for_each(|target| domains[codes[target] as usize].insert(target));
            let domains = domains.into_iter().map(|targets| nodes.masks.intern(targets)).collect();
            self.topology.layouts.push(Layout { codes, counted, domains });
            self.topology.layouts.len() as u32 - 1
        })
    }
}
