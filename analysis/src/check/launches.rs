//! What a change needs today: the nodes to launch, and the pods that have no place.

use std::collections::BTreeMap;

use ahash::{AHashMap, AHashSet};
use podpack_model::{Node, Plan, PlannedNode, Pod, Snapshot, Text, Unschedulable};

use super::load::{is_same_pod, workload_of};
use crate::nodes;

/// The base of a change, with its plan, and as it is once that plan is carried out.
pub(super) struct Base<'s> {
    pub snapshot: &'s Snapshot,
    pub plan: Plan,
    pub settled: Snapshot,
}

impl<'s> Base<'s> {
    pub fn new(snapshot: &'s Snapshot, plan: Plan) -> Self {
        let mut settled = snapshot.clone();
        nodes::carry_out(&mut settled, &plan, |_| true);
        Self { snapshot, plan, settled }
    }

    /// Plans only the pods that the change adds or replaces, around the others. `alters_nodes` says that it changes a
    /// pool or a DaemonSet.
    pub fn launches<E>(
        &self,
        after: &Snapshot,
        alters_nodes: bool,
        plan: impl Fn(&Snapshot) -> Result<Plan, E>,
    ) -> Result<(Vec<PlannedNode>, Vec<Unschedulable>), E> {
        let pending: AHashMap<&Text, &Pod> = self.snapshot.pending.iter().map(|pod| (&pod.id, pod)).collect();
        let mut changed = after.clone();
        nodes::carry_out(&mut changed, &self.plan, |pod| pending.get(&pod.id).is_some_and(|was| is_same_pod(was, pod)));
        nodes::remove(&mut changed, |node| self.would_be_replaced(node, after));
        let planned = plan(&changed)?;
        let mut stranded = self.newly_unplaced(&changed, planned.unschedulable);
        // The base's planned nodes do not exist yet, so they must neither strand a pod nor shelter one.
        if !self.plan.nodes.is_empty() && (alters_nodes || !stranded.is_empty()) {
            let (mut afresh, had_nodes) = (after.clone(), !after.nodes.is_empty());
            nodes::remove(&mut afresh, |node| had_nodes && self.would_be_replaced(node, after));
            stranded = self.newly_unplaced(&afresh, plan(&afresh)?.unschedulable);
        }
        Ok((planned.nodes, stranded))
    }

    /// Whether the change deletes the node's pool, or makes the node drift from it.
    fn would_be_replaced(&self, node: &Node, after: &Snapshot) -> bool {
        let was = nodes::position(&self.settled.nodes, &node.name).map(|at| &self.settled.nodes[at]);
        let Some((was, old)) =
            was.and_then(|was| Some((was, &self.settled.pools[nodes::pool_of(&self.settled.pools, was)?])))
        else {
            return false;
        };
        let Some(new) = after.pools.iter().find(|pool| pool.name == old.name) else { return true };
        let is_unmet = |rule| !old.requirements.contains(rule) && !rule.is_met_by(&was.labels.canonical());
        (&old.taints, &old.labels) != (&new.taints, &new.labels) || new.requirements.iter().any(is_unmet)
    }

    /// Of each workload, as many pods as it has more without a place than in the base. Replicas are interchangeable,
    /// so going by name alone would count one that only traded places.
    fn newly_unplaced(&self, after: &Snapshot, mut unplaced: Vec<Unschedulable>) -> Vec<Unschedulable> {
        let workload = |snapshot: &Snapshot, entry: &Unschedulable| {
            let at = snapshot.pending.binary_search_by(|pod| pod.id.cmp(&entry.pod)).ok();
            at.map(|at| workload_of(&snapshot.pending[at]))
        };
        let mut excused = BTreeMap::<_, usize>::new();
        self.plan
            .unschedulable
            .iter()
            .for_each(|entry| *excused.entry(workload(self.snapshot, entry)).or_default() += 1);
        let known: AHashSet<&Text> = self.plan.unschedulable.iter().map(|entry| &entry.pod).collect();
        unplaced.sort_by_key(|entry| !known.contains(&entry.pod));
        unplaced.retain(|entry| {
            let left = excused.get_mut(&workload(after, entry)).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_none()
        });
        unplaced
    }
}
