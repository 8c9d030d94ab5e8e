//! Changes the names in a finished plan.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use podpack_encoder::Census;
use podpack_model::{Plan, PlannedNode, Snapshot, Text};

/// A node is compared with this many earlier ones of its kind. Those that were kept are still in their order.
const NODES_COMPARED: usize = 32;

/// Gives each new node the name that is `wanted` for it unless that is `taken`, and the others their pool's name and a
/// number. Adds the names to `taken`.
pub(crate) fn rename_nodes(plan: &mut Plan, mut wanted: Vec<Option<Text>>, taken: &mut AHashSet<Text>) {
    wanted.iter_mut().for_each(|name| _ = name.take_if(|name| !taken.insert(name.clone())));
    let (mut renamed, mut numbers) = (AHashMap::new(), AHashMap::new());
    for (node, wanted) in plan.nodes.iter_mut().zip(wanted) {
        let mut name = wanted;
        while name.is_none() {
            let number = numbers.entry(node.node_pool.clone()).and_modify(|number| *number += 1).or_insert(1);
            name = Some(Text::from(format!("{}-{number}", node.node_pool))).filter(|name| taken.insert(name.clone()));
        }
        if let Some(name) = name.filter(|name| *name != node.name) {
            renamed.insert(std::mem::replace(&mut node.name, name.clone()), name);
        }
    }
    if renamed.is_empty() {
        return;
    }
    let launched = plan.waves.iter_mut().flatten().flat_map(|wave| &mut wave.launch);
    for name in plan.placements.iter_mut().map(|placement| &mut placement.node).chain(launched) {
        renamed.get(name).into_iter().for_each(|new| *name = new.clone());
    }
}

/// Names each new node after the earlier one of its kind that held most of the same pods, or pods like them.
pub(crate) fn name_nodes_as_before(snapshot: &Snapshot, plan: &mut Plan, earlier: &Plan) {
    let pods = snapshot.pending.iter().chain(snapshot.nodes.iter().flat_map(|node| &node.pods));
    let spec_of: AHashMap<&str, usize> = pods.map(|pod| (&*pod.id, Arc::as_ptr(&pod.spec).addr())).collect();
    let contents = |plan: &Plan| {
        let mut contents = AHashMap::<Text, AHashMap<usize, u32>>::new();
        for placement in &plan.placements {
            if let Some(&spec) = spec_of.get(&*placement.pod) {
                *contents.entry(placement.node.clone()).or_default().entry(spec).or_default() += 1;
            }
        }
        contents
    };
    let (now, before) = (contents(plan), contents(earlier));
    let kind = |it: &PlannedNode| [&it.node_pool, &it.instance_type, &it.zone, &it.capacity_type].map(Text::clone);
    let mut of_kind = AHashMap::<_, VecDeque<&Text>>::new();
    let mut listed = AHashSet::new();
    // In the order of their first pods, which is the order that a kept plan's nodes have.
    let nodes: AHashMap<&Text, &PlannedNode> = earlier.nodes.iter().map(|node| (&node.name, node)).collect();
    for node in earlier.placements.iter().filter_map(|placement| nodes.get(&placement.node)) {
        if before.contains_key(&node.name) && listed.insert(&node.name) {
            of_kind.entry(kind(node)).or_default().push_back(&node.name);
        }
    }
    let places: AHashMap<&Text, usize> = plan.nodes.iter().map(|node| &node.name).zip(0..).collect();
    let (mut wanted, mut is_seen) = (vec![None; plan.nodes.len()], vec![false; plan.nodes.len()]);
    for &at in plan.placements.iter().filter_map(|placement| places.get(&placement.node)) {
        let node = &plan.nodes[at];
        if !std::mem::replace(&mut is_seen[at], true)
            && let Some((names, held)) = of_kind.get_mut(&kind(node)).zip(now.get(&node.name))
        {
            let shared =
                |name: &Text| before[name].iter().map(|(spec, pods)| *pods.min(held.get(spec).unwrap_or(&0))).sum();
            let compared = (0..names.len().min(NODES_COMPARED)).rev().map(|place| (place, shared(names[place])));
            let best = compared.filter(|entry: &(usize, u32)| entry.1 > 0).max_by_key(|entry| entry.1);
            wanted[at] = best.and_then(|(place, _)| names.remove(place)).cloned();
        }
    }
    // No other node takes an earlier name, which would look like a node that changed its type.
    let kept: AHashSet<&Text> = wanted.iter().flatten().collect();
    let gone = earlier.nodes.iter().map(|node| &node.name).filter(|name| !kept.contains(name));
    let running = snapshot.nodes.iter().flat_map(|node| node.claim.iter().chain([&node.name]));
    let mut taken = running.chain(gone).cloned().collect();
    rename_nodes(plan, wanted, &mut taken);
}

/// Swaps pending pods that no rule tells apart, so that as many as can be are on the node that they were on.
pub(crate) fn place_pods_as_before(snapshot: &Snapshot, plan: &mut Plan, earlier: &Plan) {
    let class_of: AHashMap<&Text, _> =
        snapshot.pending.iter().map(|pod| &pod.id).zip(Census::of(snapshot).pending).collect();
    let was_on: AHashMap<&Text, &Text> = earlier.placements.iter().map(|it| (&it.pod, &it.node)).collect();
    let mut placements = Vec::from_iter(plan.placements.iter_mut().filter(|placement| placement.from.is_none()));
    let pods: Vec<Text> = placements.iter().map(|placement| placement.pod.clone()).collect();
    let mut by_node = AHashMap::<_, VecDeque<&Text>>::new();
    for pod in &pods {
        by_node.entry((class_of.get(pod), was_on.get(pod).map(|node| &***node))).or_default().push_back(pod);
    }
    let nodes: Vec<Text> = placements.iter().map(|placement| placement.node.clone()).collect();
    let stay =
        pods.iter().zip(&nodes).map(|(pod, node)| by_node.get_mut(&(class_of.get(pod), Some(&**node)))?.pop_front());
    let staying: Vec<Option<&Text>> = stay.collect();
    let stayed: AHashSet<&Text> = staying.iter().flatten().copied().collect();
    let mut others = AHashMap::<_, VecDeque<&Text>>::new();
    for pod in pods.iter().filter(|pod| !stayed.contains(pod)) {
        others.entry(class_of.get(pod)).or_default().push_back(pod);
    }
    for (placement, staying) in placements.iter_mut().zip(staying) {
        let pod = staying.or_else(|| others.get_mut(&class_of.get(&placement.pod))?.pop_front());
        pod.into_iter().for_each(|pod| placement.pod = pod.clone());
    }
}
