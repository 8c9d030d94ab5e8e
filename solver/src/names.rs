//! Changes the names in a finished plan.

use std::collections::VecDeque;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use podpack_encoder::{Census, ClassId};
use podpack_model::{Plan, PlannedNode, Pod, Snapshot, Text};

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

/// Keeps the earlier plan's names for the nodes, and its nodes for the pods, as far as that leaves the plan the same.
pub(crate) fn name_as_before(snapshot: &Snapshot, plan: &mut Plan, earlier: &Plan) {
    let pods = Vec::from_iter(snapshot.pending.iter().chain(snapshot.nodes.iter().flat_map(|node| &node.pods)));
    let look_up = || {
        let numbers: AHashMap<&str, usize> = pods.iter().map(|pod| &*pod.id).zip(0..).collect();
        let of = |plan: &Plan| Vec::from_iter(plan.placements.iter().map(|it| numbers.get(&*it.pod).copied()));
        rayon::join(|| of(plan), || of(earlier))
    };
    let ((now, before), census) = rayon::join(look_up, || Census::of(snapshot));
    let wanted = earlier_names(&pods, (plan, &now), (earlier, &before));
    // No other node takes an earlier name, which would look like a node that changed its type.
    let kept: AHashSet<&Text> = wanted.iter().flatten().collect();
    let gone = earlier.nodes.iter().map(|node| &node.name).filter(|name| !kept.contains(name));
    let running = snapshot.nodes.iter().flat_map(|node| node.claim.iter().chain([&node.name]));
    let mut taken = running.chain(gone).cloned().collect();
    rename_nodes(plan, wanted, &mut taken);
    for (placement, pod) in earlier_places(&census.pending, (plan, &now), (earlier, &before)) {
        plan.placements[placement].pod = pods[pod].id.clone();
    }
}

/// A plan, and for each of its placements the number of the pod, if the snapshot has it. Pending pods come first.
type NumberedPlan<'a> = (&'a Plan, &'a [Option<usize>]);

/// The new nodes that hold a pod, in the order of their first pods, which is the order that a kept plan's nodes have.
/// Each is its place in the plan, and the sorted addresses of its pods' specs.
fn contents(pods: &[&Pod], (plan, numbers): NumberedPlan) -> Vec<(usize, Vec<usize>)> {
    let places: AHashMap<&Text, usize> = plan.nodes.iter().map(|node| &node.name).zip(0..).collect();
    let (mut order, mut specs) = (Vec::new(), vec![Vec::new(); plan.nodes.len()]);
    for (placement, pod) in plan.placements.iter().zip(numbers) {
        if let Some((&node, pod)) = places.get(&placement.node).zip(*pod) {
            order.extend(specs[node].is_empty().then_some(node));
            specs[node].push(Arc::as_ptr(&pods[pod].spec).addr());
        }
    }
    specs.iter_mut().for_each(|specs| specs.sort_unstable());
    order.into_iter().map(|node| (node, std::mem::take(&mut specs[node]))).collect()
}

/// For each new node, the name of the earlier one of its kind that held most of the same pods, or pods like them.
fn earlier_names(pods: &[&Pod], plan: NumberedPlan, earlier: NumberedPlan) -> Vec<Option<Text>> {
    let (now, before) = rayon::join(|| contents(pods, plan), || contents(pods, earlier));
    let kind = |it: &PlannedNode| [&it.node_pool, &it.instance_type, &it.zone, &it.capacity_type].map(Text::clone);
    let mut of_kind = AHashMap::<_, VecDeque<_>>::new();
    for (node, specs) in before.iter().map(|(at, specs)| (&earlier.0.nodes[*at], specs)) {
        of_kind.entry(kind(node)).or_default().push_back((&node.name, specs));
    }
    let mut names = vec![None; plan.0.nodes.len()];
    for (at, held) in now {
        let Some(nodes) = of_kind.get_mut(&kind(&plan.0.nodes[at])) else { continue };
        let (mut best, mut most) = (None, 0);
        for (place, (_, specs)) in nodes.iter().take(NODES_COMPARED).enumerate() {
            let shared = equal_pairs(&held, specs, |spec| *spec).count();
            if shared > most {
                (best, most) = (Some(place), shared);
            }
            if most == held.len() {
                break;
            }
        }
        names[at] = best.and_then(|place| nodes.remove(place)).map(|(name, _)| name.clone());
    }
    names
}

/// The pod for each placement of a pending one. Pods that no rule tells apart are swapped, so that as many as can be are
/// on the node that they were on.
fn earlier_places(classes: &[ClassId], plan: NumberedPlan, earlier: NumberedPlan) -> Vec<(usize, usize)> {
    let mut nodes = AHashMap::new();
    let mut number = |name| {
        let next = nodes.len() as u32;
        *nodes.entry(name).or_insert(next)
    };
    let mut was_on = vec![u32::MAX; classes.len()];
    for (placement, pod) in earlier.0.placements.iter().zip(earlier.1) {
        pod.and_then(|pod| was_on.get_mut(pod)).into_iter().for_each(|node| *node = number(&placement.node));
    }
    // Both are of a class, a node, and a placement's place.
    let (mut places, mut pods) = (Vec::new(), Vec::new());
    for (at, (placement, pod)) in plan.0.placements.iter().zip(plan.1).enumerate() {
        if let Some(pod) = pod.filter(|&pod| pod < classes.len() && placement.from.is_none()) {
            places.push((classes[pod], number(&placement.node), at));
            pods.push((classes[pod], was_on[pod], at));
        }
    }
    rayon::join(|| places.sort_unstable(), || pods.sort_unstable());
    let mut pairs = Vec::from_iter(equal_pairs(&places, &pods, |&(class, node, _)| (class, node)));
    let mut is_paired = vec![[false; 2]; places.len()];
    pairs.iter().for_each(|&(place, pod)| (is_paired[place][0], is_paired[pod][1]) = (true, true));
    let unpaired = |side: usize| is_paired.iter().enumerate().filter(move |it| !it.1[side]).map(|it| it.0);
    pairs.extend(unpaired(0).zip(unpaired(1)));
    pairs.into_iter().filter_map(|(place, pod)| Some((places[place].2, plan.1[pods[pod].2]?))).collect()
}

/// Pairs off the entries with equal keys of two lists that are sorted by them, as a place in each.
fn equal_pairs<T, K: Ord>(left: &[T], right: &[T], key: impl Fn(&T) -> K) -> impl Iterator<Item = (usize, usize)> {
    let mut next = 0;
    left.iter().enumerate().filter_map(move |(at, entry)| {
        next += right[next..].iter().take_while(|other| key(other) < key(entry)).count();
        (key(right.get(next)?) == key(entry)).then(|| {
            next += 1;
            (at, next - 1)
        })
    })
}
