//! The types that could stand in a new node's place: those that it lists, and those that `minValues` asks for.

use std::sync::Arc;

use ahash::AHashSet;
use podpack_model::{InstanceType, MinValuesPolicy, NodeTerm, Offering, Pod, Pool, Requirement, Settings, Text};
use podpack_model::{PlannedNode, Resources, VolumeTopology, keys};
use rayon::prelude::*;

use crate::host::Host;
use crate::launch::{Launch, NodeSource};
use crate::limits::{affords, charge, final_usage, reservation_capacity, reservations_used};
use crate::load::Load;
use crate::resolved::{ResolvedPlan, TypesByName, chosen_labels};
use crate::{Rule, Verdict};

/// What some pods need of any new node that is to hold them all, with each distinct rule once.
pub struct PodNeeds<'a> {
    load: Load<'a>,
    node_rules: Vec<(&'a [Requirement], &'a [NodeTerm])>,
    volumes: Vec<&'a VolumeTopology>,
}

impl<'a> PodNeeds<'a> {
    pub fn new(pods: &[&'a Pod]) -> Self {
        let mut load = Load::default();
        pods.iter().for_each(|pod| load.add(pod));
        let mut node_rules: Vec<_> =
            pods.iter().map(|pod| (&pod.spec.node_selector[..], &pod.spec.required_terms[..])).collect();
        node_rules.sort_unstable();
        node_rules.dedup();
        let mut volumes: Vec<_> = pods.iter().flat_map(|pod| &pod.volumes).map(|volume| &volume.topology).collect();
        volumes.sort_unstable_by_key(|topology| Arc::as_ptr(topology));
        volumes.dedup();
        Self { load, node_rules, volumes: volumes.into_iter().map(|topology| &**topology).collect() }
    }

    /// Taints are left out, since all the types of a pool have the same.
    pub fn fits(&self, host: &Host) -> bool {
        self.node_rules.iter().all(|(selector, terms)| host.is_selected(selector, terms))
            && self.volumes.iter().all(|volume| host.reaches(volume))
            && self.load.fits(host)
    }
}

/// A new node without its [`NodeSource`], whose caches cannot be shared between threads.
struct Case<'c, 'a> {
    planned: &'a PlannedNode,
    pool: usize,
    instance_type: &'a InstanceType,
    offering: &'a Offering,
    pods: &'c [&'a Pod],
    types: &'c TypesByName<'a>,
    /// What its pool counts against its limits at the end, this node included.
    usage: &'c Resources,
    /// The reservations that the plan uses up.
    full: &'c AHashSet<&'a Text>,
}

pub fn check(resolved: &ResolvedPlan, settings: &Settings, verdict: &mut Verdict) {
    const FEWEST_FOR_A_THREAD: usize = 8;
    let (snapshot, usage) = (resolved.snapshot, final_usage(resolved));
    let used = reservations_used(resolved).into_iter();
    let full = used.filter(|(id, used)| *used >= reservation_capacity(resolved, id)).map(|(id, _)| id).collect();
    let mut cases = Vec::from_iter(resolved.new_nodes.iter().map(|new| Case {
        planned: new.planned,
        pool: new.launch.source.index,
        instance_type: new.launch.instance_type,
        offering: new.launch.offering,
        pods: &new.pods,
        types: resolved.types_of(new.launch.pool()),
        usage: &usage[new.launch.source.index],
        full: &full,
    }));
    // Nodes of similar price list the same types, so sorting lets each thread reuse what it has cached about them.
    cases.sort_by(|a, b| a.planned.price.total_cmp(&b.planned.price));
    let judge_all = |cases: &[Case]| {
        let (sources, mut faults) = (NodeSource::all(snapshot), Vec::new());
        cases.iter().for_each(|case| judge(case, &sources[case.pool], settings, &mut faults));
        faults
    };
    let each = cases.len().div_ceil(rayon::current_num_threads()).max(FEWEST_FOR_A_THREAD);
    for (rule, message) in cases.par_chunks(each).flat_map_iter(judge_all).collect::<Vec<_>>() {
        verdict.reject(rule, message);
    }
}

fn judge<'a>(case: &Case<'_, 'a>, source: &'a NodeSource<'a>, settings: &Settings, faults: &mut Vec<(Rule, String)>) {
    let (planned, pool) = (case.planned, source.pool);
    let has_min_values = settings.min_values == MinValuesPolicy::Strict
        && pool.requirements.iter().any(|requirement| requirement.min_values.is_some());
    if planned.alternatives.is_empty() && !has_min_values {
        return;
    }
    let own = Launch { source, instance_type: case.instance_type, offering: case.offering };
    let mut substitution = Substitution {
        own,
        needs: PodNeeds::new(case.pods),
        substitute: Host::hypothetical(own, chosen_labels(planned)),
    };
    let mut valid = Vec::new();
    for name in &planned.alternatives {
        match case.types.get(&**name).copied() {
            Some(other) if substitution.accepts(other) => valid.push(other),
            // Karpenter's claims leave the zone and capacity type open, so it lists types that lack this offering.
            Some(other) if substitution.accepts_in_any_zone(other) => {}
            _ => {
                let message =
                    format!("{name} is no alternative for {}: no offering of it holds the pods", planned.name);
                faults.push((Rule::Alternative, message));
            }
        }
    }
    if has_min_values {
        let unlisted = if planned.alternatives.is_empty() { &pool.catalog.types[..] } else { &[] };
        let others = valid.into_iter().chain(unlisted.iter().filter(|other| substitution.accepts(other)));
        let mut other_nodes = case.usage.clone();
        other_nodes.subtract(&charge(&case.instance_type.capacity));
        // A pool that is over its limit with the node's own type is reported as that.
        let is_over = !affords(pool, &other_nodes, &case.instance_type.capacity);
        let affordable = others.filter(|other| is_over || affords(pool, &other_nodes, &other.capacity));
        let is_open = |offering: &Offering| {
            let is_alike = offering.zone == case.offering.zone && offering.capacity_type == case.offering.capacity_type;
            let other =
                offering.reservation_id.as_ref().filter(|id| Some(*id) != case.offering.reservation_id.as_ref());
            is_alike && other.is_none_or(|id| !case.full.contains(id))
        };
        let available = affordable.filter(|other| other.offerings.iter().any(is_open));
        let types = std::iter::once(case.instance_type).chain(available);
        if let Some((key, found, wanted)) = unmet_min_values(pool, types) {
            let message = format!(
                "{} leaves {found} values of {key} open, and the minValues of pool {} is {wanted}",
                planned.name, pool.name
            );
            faults.push((Rule::MinValues, message));
        }
    }
}

/// Tries other types in the place of one new node.
struct Substitution<'a> {
    own: Launch<'a>,
    needs: PodNeeds<'a>,
    substitute: Host<'a>,
}

impl<'a> Substitution<'a> {
    fn accepts(&mut self, other: &'a InstanceType) -> bool {
        let Launch { source, offering: own, .. } = self.own;
        let is_alike =
            |launch: &Launch| launch.offering.zone == own.zone && launch.offering.capacity_type == own.capacity_type;
        source.launches_of(other).filter(is_alike).any(|launch| self.holds_the_pods(launch))
    }

    fn accepts_in_any_zone(&mut self, other: &'a InstanceType) -> bool {
        self.own.source.launches_of(other).any(|launch| self.holds_the_pods(launch))
    }

    fn holds_the_pods(&mut self, launch: Launch<'a>) -> bool {
        self.substitute.relaunch(launch);
        launch.forbidden_key().is_none() && self.needs.fits(&self.substitute)
    }
}

/// A key of which `types` list too few values for the pool, with the numbers found and wanted.
pub fn unmet_min_values<'a>(
    pool: &'a Pool,
    mut types: impl Iterator<Item = &'a InstanceType>,
) -> Option<(&'a str, usize, usize)> {
    let with_minimum = |rule: &'a Requirement| Some((&*rule.key, AHashSet::new(), rule.min_values? as usize));
    let mut unmet: Vec<_> = pool.requirements.iter().filter_map(with_minimum).collect();
    while !unmet.is_empty()
        && let Some(instance_type) = types.next()
    {
        unmet.retain_mut(|(key, values, wanted)| {
            values.extend(listed_values(instance_type, key));
            values.len() < *wanted
        });
    }
    unmet.first().map(|(key, values, wanted)| (*key, values.len(), *wanted))
}

fn listed_values<'a>(instance_type: &'a InstanceType, key: &str) -> Vec<&'a Text> {
    let offerings = instance_type.offerings.iter();
    match key {
        keys::INSTANCE_TYPE => vec![&instance_type.name],
        keys::ZONE => offerings.map(|offering| &offering.zone).collect(),
        keys::CAPACITY_TYPE => offerings.map(|offering| &offering.capacity_type).collect(),
        _ => {
            let of_offerings = offerings.filter_map(|offering| offering.labels.get(key));
            instance_type.labels.get(key).into_iter().flatten().chain(of_offerings).collect()
        }
    }
}
