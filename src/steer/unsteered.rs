//! The order of launches that keeps a plan's saving under a scheduler that is not steered.
//!
//! Given all of a tight plan's nodes, kube-scheduler scatters small pods over the room meant for large ones, and
//! leaves gaps that nothing fills. Given too few nodes, it fills them to the brim, and the next solve buys only what
//! the pods left over need.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ahash::{AHashMap, AHashSet};
use podpack_model::{InstanceType, Plan, Snapshot, Text, Wave, keys};

/// The share of a plan's CPU in its first wave.
const FIRST_SHARE: f64 = 2.0 / 3.0;
/// Up to this many nodes, another wait for nodes to start would save little.
const LAUNCHED_WHOLE: usize = 20;

/// Cuts a plan's launches into the wave to launch now and, for a large plan, the one to solve for again.
pub fn stage_launches(snapshot: &Snapshot, plan: &mut Plan) {
    let types: AHashMap<(&Text, &Text), &InstanceType> = (snapshot.pools.iter())
        .flat_map(|pool| pool.catalog.types.iter().map(move |kind| ((&pool.name, &kind.name), kind)))
        .collect();
    // Each pool, zone and architecture gets its share: the scheduler spreads pods only over the zones that have a node
    // for them.
    let mut groups: BTreeMap<_, Vec<(i64, &Text)>> = BTreeMap::new();
    for node in &plan.nodes {
        let kind = types.get(&(&node.node_pool, &node.instance_type));
        let group = (&node.node_pool, &node.zone, kind.and_then(|kind| kind.labels.get(keys::ARCH)));
        groups.entry(group).or_default().push((kind.map_or(0, |kind| kind.capacity.get(keys::CPU)), &node.name));
    }
    let share = if plan.nodes.len() > LAUNCHED_WHOLE { FIRST_SHARE } else { 1.0 };
    let later: AHashSet<&Text> = groups.into_values().flat_map(|group| beyond_share(group, share)).collect();

    let mut waves = vec![Wave::default(); 2];
    for node in &plan.nodes {
        waves[usize::from(later.contains(&node.name))].launch.push(node.name.clone());
    }
    waves.retain(|wave| !wave.launch.is_empty());
    plan.waves = Some(waves);
}

/// The nodes that are left once the largest ones make up `share` of the CPU.
fn beyond_share<T>(mut nodes: Vec<(i64, T)>, share: f64) -> impl Iterator<Item = T> {
    nodes.sort_by_key(|(cpu, _)| Reverse(*cpu));
    let mut wanted = share * nodes.iter().map(|(cpu, _)| *cpu as f64).sum::<f64>();
    let first = nodes.iter().take_while(|(cpu, _)| {
        let is_short = wanted >= 0.0;
        wanted -= *cpu as f64;
        is_short
    });
    let first = first.count();
    nodes.into_iter().skip(first).map(|(_, node)| node)
}
