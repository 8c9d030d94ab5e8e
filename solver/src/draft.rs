//! A plan in encoded terms, before it is known to be valid.

use ahash::{AHashMap, AHashSet};
use podpack_encoder::{ClassId, Problem, Target};
use podpack_model::{Plan, PlannedNode, Text};

/// An index into the snapshot's nodes followed by a draft's new nodes.
pub type NodeId = u32;

/// One pod bound to one node. Pods of a class are interchangeable, so they are named only when the plan is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub class: ClassId,
    pub node: NodeId,
}

#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// The offering of each new node.
    pub launches: Vec<Target>,
    /// In the order of binding.
    pub steps: Vec<Step>,
}

impl Draft {
    pub fn target(&self, problem: &Problem, node: NodeId) -> Target {
        match (node as usize).checked_sub(problem.snapshot.nodes.len()) {
            Some(new) => self.launches[new],
            None => problem.target_of_node(node as usize),
        }
    }

    /// How many pods of each class it leaves out.
    pub fn unplaced(&self, problem: &Problem) -> Vec<u32> {
        let mut left: Vec<u32> =
            (0..problem.classes.len()).map(|class| problem.size_of(class as ClassId) as u32).collect();
        self.steps.iter().for_each(|step| left[step.class as usize] -= 1);
        left
    }

    pub fn drop_empty_nodes(&mut self, problem: &Problem) {
        let existing = problem.snapshot.nodes.len();
        let mut used = vec![false; existing + self.launches.len()];
        self.steps.iter().for_each(|step| used[step.node as usize] = true);
        let mut renumbered: Vec<NodeId> = (0..existing as NodeId).collect();
        for (offering, used) in std::mem::take(&mut self.launches).into_iter().zip(&used[existing..]) {
            renumbered.push((existing + self.launches.len()) as NodeId);
            self.launches.extend(used.then_some(offering));
        }
        self.steps.iter_mut().for_each(|step| step.node = renumbered[step.node as usize]);
    }
}

/// A written plan in a problem's terms.
pub(crate) struct PlanAsDraft<'p> {
    pub draft: Draft,
    /// The pending pod of each step.
    pub pods: Vec<usize>,
    pub nodes: AHashMap<&'p str, NodeId>,
}

impl<'p> PlanAsDraft<'p> {
    /// Leaves out the plan's nodes that no pool offers, and its pods that are not pending or are placed again.
    pub fn new(problem: &'p Problem, plan: &'p Plan) -> Self {
        let (snapshot, mut draft) = (&problem.snapshot, Draft::default());
        let mut nodes: AHashMap<&str, NodeId> = snapshot.nodes.iter().map(|node| &*node.name).zip(0..).collect();
        let mut offerings = AHashMap::<_, Vec<Target>>::new();
        let types: AHashSet<&Text> = plan.nodes.iter().map(|node| &node.instance_type).collect();
        let all = problem.offerings.list.iter().enumerate();
        for (target, offering) in all.filter(|(at, _)| types.contains(&problem.offerings.instance_type(*at).name)) {
            let (described, listed) = (problem.offerings.instance_type(target), problem.offerings.listed(target));
            let pool = &snapshot.pools[offering.pool as usize].name;
            let kind = (pool, &described.name, &listed.zone, &listed.capacity_type, &listed.reservation_id);
            offerings.entry(kind).or_default().push(target);
        }
        for PlannedNode { name, node_pool, instance_type, zone, capacity_type, reservation_id, labels, .. } in
            &plan.nodes
        {
            let Some(variants) = offerings.get(&(node_pool, instance_type, zone, capacity_type, reservation_id)) else {
                continue;
            };
            let pool = &snapshot.pools[problem.offerings.list[variants[0]].pool as usize];
            let chosen = variants.iter().find(|&&target| problem.offerings.chosen_labels(pool, target) == *labels);
            nodes.insert(name, (snapshot.nodes.len() + draft.launches.len()) as NodeId);
            draft.launches.push(*chosen.unwrap_or(&variants[0]));
        }
        let mut pending: AHashMap<&str, usize> = snapshot.pending.iter().map(|pod| &*pod.id).zip(0..).collect();
        let mut pods = Vec::new();
        for placement in &plan.placements {
            if let Some((pod, &node)) = pending.remove(&*placement.pod).zip(nodes.get(&*placement.node)) {
                draft.steps.push(Step { class: problem.census.pending[pod], node });
                pods.push(pod);
            }
        }
        Self { draft, pods, nodes }
    }
}
