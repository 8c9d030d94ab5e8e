//! Everything that decides where the pods of one class may go.

use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{PreferencePolicy, Snapshot};
use smallvec::SmallVec;

use crate::matching::ports_clash;
use crate::node_rules::NodeRules;
use crate::nominations::OutrankedNominees;
use crate::pod_rules::{KeyedRule, PodRules};
use crate::room::DaemonTargets;
use crate::{Census, ClassId, Dimensions, FitIndex, Mask, Region, Rule, SharedMask, Table, TallyId, Topology};

#[derive(Clone, Debug)]
pub struct Class {
    /// The targets that its labels, tolerations, volumes and ports allow, whatever room they have.
    pub allowed: SharedMask,
    /// The pools that have an offering among those, in ascending order.
    pub pools: Arc<[u32]>,
    /// The offerings that are large enough for one pod.
    pub fits: SharedMask,
    /// Its hard rules about other pods.
    pub rules: Vec<Rule>,
    /// In the order in which Karpenter gives them up.
    pub preferences: Vec<Preference>,
    /// For each claim that other pods use too: the tally of its users on a node, and the axis of its driver.
    pub shared_claims: Vec<(TallyId, usize)>,
    /// The sets of targets that its spreads and affinities, and those that count it, cannot tell apart. Often zones.
    pub regions: Arc<[Region]>,
}

/// One soft term. A pod keeps it if its node is among `targets` and `rule` holds there.
#[derive(Clone, Debug)]
pub struct Preference {
    pub kind: PreferenceKind,
    pub targets: SharedMask,
    pub rule: Option<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreferenceKind {
    PodAffinity,
    PodAntiAffinity,
    NodeAffinity,
    TopologySpread,
    PreferNoSchedule,
}

impl PreferenceKind {
    /// As plans spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::PodAffinity => "podAffinity",
            Self::PodAntiAffinity => "podAntiAffinity",
            Self::NodeAffinity => "nodeAffinity",
            Self::TopologySpread => "topologySpread",
            Self::PreferNoSchedule => "preferNoSchedule",
        }
    }
}

impl Class {
    pub fn may_use_pool(&self, pool: usize) -> bool {
        self.pools.binary_search(&(pool as u32)).is_ok()
    }

    /// Its hard rules, then those of its preferences.
    pub fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().chain(self.preferences.iter().filter_map(|preference| preference.rule.as_ref()))
    }

    /// How many preferred node terms come before the first one that is kept. Karpenter tries them heaviest first, so
    /// fewer is closer to what the user asked.
    pub fn node_terms_passed_over(&self, is_kept: impl Fn(usize, &Preference) -> bool) -> usize {
        let mut terms =
            self.preferences.iter().enumerate().filter(|(_, each)| each.kind == PreferenceKind::NodeAffinity);
        terms.position(|(at, term)| is_kept(at, term)).unwrap_or(0)
    }
}

pub(crate) struct ClassEncoder<'a> {
    pub snapshot: &'a Snapshot,
    pub census: &'a Census,
    pub dimensions: &'a Dimensions,
    pub requests: &'a Table,
    pub fit: &'a FitIndex,
    pub daemons: &'a [DaemonTargets],
    pub policy: PreferencePolicy,
    /// The targets that take pods at all.
    pub open: SharedMask,
    pub outranked: &'a [OutrankedNominees],
    pub nodes: NodeRules<'a>,
    pub pods: PodRules<'a>,
}

impl ClassEncoder<'_> {
    pub fn encode_all(mut self) -> (Vec<Class>, Topology) {
        let mut fitting = AHashMap::<SmallVec<[u32; 8]>, SharedMask>::new();
        let mut classes = Vec::with_capacity(self.census.pending_classes);
        for (class, inverse) in (0..).zip(self.pods.inverse_anti_affinity(&mut self.nodes)) {
            let requests = self.requests.row(class as usize);
            let fits = fitting.entry(self.fit.steps(requests)).or_insert_with(|| {
                let mut mask = Mask::all(self.nodes.targets);
                self.fit.narrow(&mut mask, requests);
                self.nodes.masks.intern(mask)
            });
            classes.push(self.encode(class, fits.clone(), inverse));
        }
        // Regions depend on every tally that counts a class, and a later class may have added one.
        for (class, encoded) in classes.iter_mut().enumerate() {
            let counted_in = self.pods.topology.counted_in[class].clone();
            let tallies = encoded.all_rules().map(|rule| rule.tally).chain(counted_in);
            encoded.regions = self.pods.regions(&mut self.nodes, tallies);
            encoded.pools = self.nodes.pools_of(&encoded.allowed);
        }
        (classes, self.pods.finish(self.daemons))
    }

    fn encode(&mut self, class: ClassId, fits: SharedMask, rules: Vec<Rule>) -> Class {
        let identity = &self.census.identities[class as usize];
        let spec = &*identity.spec;
        let (selected, tolerated) = (self.nodes.selected(spec), self.nodes.tolerated(&spec.tolerations));
        let suiting = self.nodes.masks.and(&selected, &tolerated.required);
        let allowed = self.nodes.masks.and(&suiting, &self.open);
        let usable = if spec.spreads.is_empty() { fits.clone() } else { self.nodes.masks.and(&allowed, &fits) };
        let mut encoded = Class {
            allowed,
            pools: Arc::default(),
            fits,
            rules,
            preferences: Vec::new(),
            shared_claims: Vec::new(),
            regions: Arc::default(),
        };
        if identity.refusal.is_some() {
            encoded.allowed = self.nodes.masks.intern(Mask::none(self.nodes.targets));
            return encoded;
        }
        for node in self.outranked.iter().filter(|node| spec.priority <= node.priority) {
            encoded.allowed = self.nodes.masks.without(&encoded.allowed, &Mask::of(self.nodes.targets, [node.target]));
        }
        for restriction in &identity.restrictions {
            let meeting = self.nodes.term(restriction.term());
            encoded.allowed = self.nodes.masks.and(&encoded.allowed, &meeting);
        }
        self.add_ports_and_volumes(class, &mut encoded);
        let mut required = self.pods.affinity(&mut self.nodes, class, &spec.affinity);
        required.extend(spec.anti_affinity.iter().map(|term| self.pods.anti_affinity(&mut self.nodes, term, true)));
        let spreads = spec.spreads.iter().filter(|spread| spread.required);
        required.extend(spreads.map(|spread| self.pods.spread(&mut self.nodes, class, spread, &usable)));
        for KeyedRule { rule, needs } in required {
            encoded.allowed = self.nodes.masks.and(&encoded.allowed, &needs);
            if !encoded.rules.contains(&rule) {
                encoded.rules.push(rule);
            }
        }
        if self.policy == PreferencePolicy::Respect {
            encoded.preferences = self.preferences(class, &usable);
        }
        if tolerated.preferred != self.nodes.all {
            let kind = PreferenceKind::PreferNoSchedule;
            encoded.preferences.push(Preference { kind, targets: tolerated.preferred, rule: None });
        }
        encoded
    }

    fn add_ports_and_volumes(&mut self, class: ClassId, encoded: &mut Class) {
        let identity = &self.census.identities[class as usize];
        for port in &identity.spec.host_ports {
            encoded.rules.push(self.pods.host_port(port));
            for (daemon, targets) in self.snapshot.daemons.iter().zip(self.daemons) {
                if daemon.spec.host_ports.iter().any(|held| ports_clash(held, port)) {
                    encoded.allowed = self.nodes.masks.without(&encoded.allowed, &targets.reserved);
                }
            }
        }
        for volume in &identity.volumes {
            let reaching = self.nodes.reaching(&volume.topology);
            encoded.allowed = self.nodes.masks.and(&encoded.allowed, &reaching);
            if self.census.shared_claims.contains(&*volume.claim) {
                let axis = volume.driver.as_ref().and_then(|driver| self.dimensions.of_driver(driver));
                encoded.shared_claims.extend(axis.map(|axis| (self.pods.claim_users(&volume.claim), axis)));
                encoded.rules.extend(volume.single_pod.then(|| self.pods.sole_user(&mut self.nodes, &volume.claim)));
                encoded.rules.extend(volume.single_node.then(|| self.pods.one_node(&volume.claim)));
            }
        }
    }

    fn preferences(&mut self, class: ClassId, usable: &SharedMask) -> Vec<Preference> {
        let spec = &*self.census.identities[class as usize].spec;
        let soft = |kind, KeyedRule { rule, needs }| Preference { kind, targets: needs, rule: Some(rule) };
        let mut preferences = Vec::new();
        for each in &spec.preferred_affinity {
            let keyed = self.pods.affinity(&mut self.nodes, class, std::slice::from_ref(&each.term));
            preferences.extend(keyed.into_iter().map(|keyed| soft(PreferenceKind::PodAffinity, keyed)));
        }
        for each in &spec.preferred_anti_affinity {
            let keyed = self.pods.anti_affinity(&mut self.nodes, &each.term, false);
            preferences.push(soft(PreferenceKind::PodAntiAffinity, keyed));
        }
        for each in &spec.preferred_terms {
            let targets = self.nodes.term(&each.term);
            preferences.push(Preference { kind: PreferenceKind::NodeAffinity, targets, rule: None });
        }
        for spread in spec.spreads.iter().filter(|spread| !spread.required) {
            let keyed = self.pods.spread(&mut self.nodes, class, spread, usable);
            preferences.push(soft(PreferenceKind::TopologySpread, keyed));
        }
        preferences
    }
}
