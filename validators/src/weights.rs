//! Whether a plan uses a lighter pool only for pods that no heavier one could take.

use std::cell::LazyCell;
use std::sync::Arc;

use ahash::AHashMap;
use podpack_model::{MinValuesPolicy, Plan, Pod, Settings, Snapshot, Text, format_quantity, keys};

use crate::alternatives::{Cargo, unmet_min_values};
use crate::host::Host;
use crate::launch::{Launch, Source};
use crate::layout::Layout;
use crate::limits::{charge, exceeded_limits, final_usage, reservation_capacity, reservations_used};
use crate::replay::node_preferences_given_up;
use crate::topology::{Purpose, Topology};
use crate::{Rule, Verdict, Violation};

/// How much of a plan is on lighter pools than it need be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WeightUse {
    /// The new nodes all of whose pods a heavier pool could take.
    pub needless_nodes: Vec<Text>,
    /// The millicores requested on new nodes by pods that a heavier pool could take.
    pub lighter_cpu: i64,
}

/// Judges whether a plan respects pool weights, and with `reference` also how much CPU it gives to lighter pools.
pub fn check_weights(
    snapshot: &Snapshot,
    plan: &Plan,
    reference: Option<&Plan>,
    settings: &Settings,
) -> Vec<Violation> {
    let WeightUse { needless_nodes, lighter_cpu } = weight_use(snapshot, plan, settings);
    let mut messages: Vec<String> =
        needless_nodes.iter().map(|node| format!("a pool of greater weight could take every pod of {node}")).collect();
    let allowed = reference.map(|reference| weight_use(snapshot, reference, settings).lighter_cpu);
    if let Some(allowed) = allowed.filter(|&allowed| lighter_cpu > allowed) {
        let (given, allowed) = (format_quantity(keys::CPU, lighter_cpu), format_quantity(keys::CPU, allowed));
        messages.push(format!(
            "lighter pools get {given} CPU that heavier ones could take; the reference gives them {allowed}"
        ));
    }
    messages.into_iter().map(|message| Violation { rule: Rule::Weight, message }).collect()
}

/// A heavier pool could take a pod if, within its limits at the end, it could launch a node on which the pod alone
/// keeps its preferences and stays in every domain in which some spread or affinity counts it.
pub fn weight_use(snapshot: &Snapshot, plan: &Plan, settings: &Settings) -> WeightUse {
    let sources = Source::all(snapshot);
    let layout = Layout::new(snapshot, &sources, plan, &mut Verdict::default());
    let mut topology = LazyCell::new(|| Topology::new(&layout, settings.preferences));
    let mut spare = AHashMap::new();
    let mut result = WeightUse::default();

    for new in &layout.new_nodes {
        let is_heavier = |source: &&Source| source.pool.weight > new.launch.pool().weight;
        let heavier: Vec<&Source> = sources.iter().filter(is_heavier).collect();
        if heavier.is_empty() {
            continue;
        }
        let mut is_needed = false;
        for pod in &new.pods {
            let wish = Wish::new(pod, &layout.hosts[new.host], &mut topology, settings);
            let could_move = heavier.iter().any(|source| {
                let (hosts, answers) =
                    spare.entry(source.index).or_insert_with(|| (spare_hosts(&layout, source), AHashMap::new()));
                let volumes: Vec<_> =
                    pod.volumes.iter().map(|volume| (Arc::as_ptr(&volume.topology), &volume.driver)).collect();
                let question = (Arc::as_ptr(&pod.spec), volumes, wish.clone());
                *answers.entry(question).or_insert_with(|| could_take(hosts, pod, &wish, &mut topology, settings))
            });
            is_needed |= !could_move;
            if could_move {
                result.lighter_cpu = result.lighter_cpu.saturating_add(pod.spec.requests.get(keys::CPU));
            }
        }
        if !is_needed && !new.pods.is_empty() {
            result.needless_nodes.push(new.planned.name.clone());
        }
    }
    result
}

/// What a pod has on its planned node and must keep on another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Wish<'a> {
    preferences_given_up: usize,
    /// Topology keys with their values. A pod that shares its node for affinity's sake must keep its hostname.
    domains: Vec<(&'a str, Option<&'a str>)>,
    /// The tallies that tie it to other pods.
    ties: Vec<usize>,
}

impl<'a> Wish<'a> {
    fn new(pod: &'a Pod, host: &Host<'a>, topology: &mut Topology<'a>, settings: &Settings) -> Self {
        let ties = topology.ties(&pod.spec, &pod.labels);
        let binding = ties.iter().filter(|(_, key, purpose)| *key != keys::HOSTNAME || *purpose == Purpose::Affinity);
        Self {
            preferences_given_up: node_preferences_given_up(&pod.spec, host, settings.preferences),
            domains: binding.map(|(_, key, _)| (*key, host.domain(key))).collect(),
            ties: ties.iter().map(|(tally, ..)| *tally).collect(),
        }
    }
}

/// The nodes that a pool could still launch once the plan is carried out.
fn spare_hosts<'a>(layout: &Layout<'a>, source: &'a Source<'a>) -> Vec<Host<'a>> {
    let (usage, used) = (final_usage(layout).swap_remove(source.index), reservations_used(layout));
    let is_spare = |launch: &Launch| {
        let mut usage = usage.clone();
        usage.add(&charge(&launch.instance_type.capacity));
        let is_left = |id| used.get(id).copied().unwrap_or(0) < reservation_capacity(layout, id);
        launch.forbidden_key().is_none()
            && exceeded_limits(source.pool, &usage).next().is_none()
            && launch.offering.reservation_id.as_ref().is_none_or(is_left)
    };
    source.launches().filter(is_spare).map(|launch| Host::launched("", launch, [], &layout.snapshot.daemons)).collect()
}

fn could_take<'a>(
    hosts: &[Host<'a>],
    pod: &'a Pod,
    wish: &Wish,
    topology: &mut Topology<'a>,
    settings: &Settings,
) -> bool {
    let cargo = Cargo::new(&[pod]);
    let mut takes = |host: &Host<'a>| {
        let is_tied = |(tally, ..): &(usize, &str, Purpose)| wish.ties.contains(tally);
        host.suits(&pod.spec)
            && wish.domains.iter().all(|(key, domain)| host.domain(key) == *domain)
            && node_preferences_given_up(&pod.spec, host, settings.preferences) <= wish.preferences_given_up
            && cargo.fits(host)
            && !host.daemons.iter().any(|daemon| topology.ties(&daemon.spec, &daemon.labels).iter().any(is_tied))
    };
    let mut types_by_market = AHashMap::<_, Vec<_>>::new();
    hosts.iter().filter(|host| takes(host)).filter_map(Host::launch).any(|launch| {
        let types = types_by_market.entry((&launch.offering.zone, &launch.offering.capacity_type)).or_default();
        types.push(launch.instance_type);
        settings.min_values == MinValuesPolicy::BestEffort
            || unmet_min_values(launch.pool(), types.iter().copied()).is_none()
    })
}
