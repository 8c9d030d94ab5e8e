//! Changes to a problem: objects updated and deleted, nodes vacated, and pods kept to some targets.

use std::ops::Range;

use podpack_model::{Daemon, Effect, Node, Pod, Pool, Resources, Snapshot, Taint, keys};

use crate::census::Restrictions;
use crate::problem::Earlier;
use crate::{CatalogCache, Census, ClassId, Problem, Restriction, TooLarge};

/// A batch of changes. [`Edit::finish`] gives the problem that encoding the changed cluster would, and shares with the
/// original all that the changes leave alone: the offerings, their labels and room, and the classes of untouched nodes.
///
/// Objects are named as in a plan, and deleting one that is absent does nothing. Nodes, pending pods and classes that
/// are given by index are those of the edit as it stands, or for a class, of the original.
pub struct Edit<'p> {
    earlier: Earlier<'p>,
    snapshot: Snapshot,
    restrictions: Restrictions,
}

impl Problem {
    /// The problem itself stays as it is, so threads can each make their own edit of it.
    pub fn edit(&self) -> Edit<'_> {
        let earlier = Earlier { problem: self, has_same_targets: true };
        Edit { earlier, snapshot: self.snapshot.clone(), restrictions: self.restrictions.clone() }
    }
}

impl Edit<'_> {
    pub fn finish(self) -> Result<Problem, TooLarge> {
        let Problem { snapshot, census, settings, offerings, .. } = self.earlier.problem;
        let cache = CatalogCache::holding(&offerings.catalogs);
        let census = Census::take(&self.snapshot, &self.restrictions, Some((&snapshot.nodes, census)));
        Problem::build(self.snapshot, census, settings, self.restrictions, &cache, Some(self.earlier))
    }

    /// Adds a pod after the other pending ones, and returns its index.
    pub fn add_pending(&mut self, pod: Pod) -> usize {
        self.snapshot.pending.push(pod);
        self.snapshot.pending.len() - 1
    }

    /// Keeps the pending pods for which `keep`, given the index and the pod, is true.
    pub fn retain_pending(&mut self, mut keep: impl FnMut(usize, &Pod) -> bool) {
        let pods = self.snapshot.pending.iter().enumerate();
        self.snapshot.pending = pods.filter(|(at, pod)| keep(*at, pod)).map(|(_, pod)| pod.clone()).collect();
    }

    /// Adds a pod or replaces the one with its id. It is bound to the node with this index, or else pending.
    pub fn update_pod(&mut self, pod: Pod, node: Option<usize>) {
        self.delete_pod(&pod.id);
        let Snapshot { pending, nodes, .. } = &mut self.snapshot;
        let pods = node.map_or(pending, |node| &mut nodes[node].pods);
        let at = pods.partition_point(|other| other.id < pod.id);
        pods.insert(at, pod);
    }

    /// Deletes a pending or bound pod, and its restrictions.
    pub fn delete_pod(&mut self, id: &str) {
        let position = |pods: &[Pod]| pods.iter().position(|pod| *pod.id == *id);
        self.restrictions.remove(id);
        if let Some(at) = position(&self.snapshot.pending) {
            self.snapshot.pending.remove(at);
        } else if let Some((node, at)) =
            self.snapshot.nodes.iter().enumerate().find_map(|(node, it)| Some((node, position(&it.pods)?)))
        {
            self.snapshot.nodes[node].pods.remove(at);
        }
    }

    /// Adds a node with its pods, or replaces the one with its name. Its pool's limits follow.
    pub fn update_node(&mut self, node: Node) {
        self.earlier.has_same_targets = false;
        count_against_limits(&mut self.snapshot.pools, &node, Resources::add);
        match self.snapshot.nodes.binary_search_by(|other| other.name.cmp(&node.name)) {
            Ok(at) => {
                let old = std::mem::replace(&mut self.snapshot.nodes[at], node);
                count_against_limits(&mut self.snapshot.pools, &old, Resources::subtract);
            }
            Err(at) => {
                self.snapshot.nodes.insert(at, node);
                self.renumber_nodes(|index| Some(index + usize::from(index >= at)));
            }
        }
    }

    /// Deletes a node with the pods that are bound to it. Its pool's limits follow.
    pub fn delete_node(&mut self, name: &str) {
        let Ok(at) = self.snapshot.nodes.binary_search_by(|node| (*node.name).cmp(name)) else { return };
        self.earlier.has_same_targets = false;
        let old = self.snapshot.nodes.remove(at);
        count_against_limits(&mut self.snapshot.pools, &old, Resources::subtract);
        self.renumber_nodes(|index| (index != at).then(|| index - usize::from(index > at)));
    }

    /// Adds a pool or replaces the one with its name.
    pub fn update_pool(&mut self, pool: Pool) {
        self.earlier.has_same_targets = false;
        match self.snapshot.pools.binary_search_by(|other| other.name.cmp(&pool.name)) {
            Ok(at) => self.snapshot.pools[at] = pool,
            Err(at) => {
                self.snapshot.pools.insert(at, pool);
                self.renumber_pools(|index| Some(index + usize::from(index >= at)));
            }
        }
    }

    /// Deletes a pool. Its nodes stay, as those of no pool.
    pub fn delete_pool(&mut self, name: &str) {
        let Ok(at) = self.snapshot.pools.binary_search_by(|pool| (*pool.name).cmp(name)) else { return };
        self.earlier.has_same_targets = false;
        self.snapshot.pools.remove(at);
        self.renumber_pools(|index| (index != at).then(|| index - usize::from(index > at)));
    }

    /// Adds a DaemonSet or replaces the one with its id.
    pub fn update_daemon(&mut self, daemon: Daemon) {
        self.delete_daemon(&daemon.id);
        let at = self.snapshot.daemons.partition_point(|other| other.id < daemon.id);
        self.snapshot.daemons.insert(at, daemon);
    }

    pub fn delete_daemon(&mut self, id: &str) {
        self.earlier.has_same_targets = false;
        self.snapshot.daemons.retain(|daemon| *daemon.id != *id);
    }

    /// Cordons a node, makes the pods that `moves` picks pending, and returns their indices. The node no longer counts
    /// against its pool's limits. It keeps its index and its other pods, as Kubernetes counts its zone until it is gone.
    pub fn vacate_node(&mut self, node: usize, moves: impl FnMut(&Pod) -> bool) -> Range<usize> {
        let pods = self.unbind_pods(node, moves);
        let node = &mut self.snapshot.nodes[node];
        (node.cordoned, node.deleting) = (true, true);
        let key = "node.kubernetes.io/unschedulable".into();
        node.taints.push(Taint { key, value: "".into(), effect: Effect::NoSchedule });
        pods
    }

    /// Like [`Self::vacate_node`], but the node still takes pods. That is a relaxation, for a lower bound.
    pub fn unbind_pods(&mut self, node: usize, mut moves: impl FnMut(&Pod) -> bool) -> Range<usize> {
        let Snapshot { pending, nodes, pools, .. } = &mut self.snapshot;
        count_against_limits(pools, &nodes[node], Resources::subtract);
        let first = pending.len();
        pending.extend(nodes[node].pods.extract_if(.., |pod| moves(pod)));
        first..pending.len()
    }

    /// Keeps a pending pod to some targets. It leaves its class for one of pods with the same restrictions.
    pub fn restrict_pod(&mut self, pod: usize, restriction: &Restriction) {
        self.restrictions.entry(self.snapshot.pending[pod].id.clone()).or_default().push(restriction.clone());
    }

    /// Keeps all the pending pods of a class to some targets.
    pub fn restrict_class(&mut self, class: ClassId, restriction: &Restriction) {
        let Problem { census, snapshot, .. } = self.earlier.problem;
        for &pod in &census.identities[class as usize].pods {
            self.restrictions.entry(snapshot.pending[pod as usize].id.clone()).or_default().push(restriction.clone());
        }
    }

    fn renumber_nodes(&mut self, new: impl Fn(usize) -> Option<usize>) {
        let renumbered = |pod: &Pod| Some(new(pod.leaving? as usize)? as u32);
        if self.snapshot.pending.iter().any(|pod| pod.leaving != renumbered(pod)) {
            self.snapshot.pending.iter_mut().for_each(|pod| pod.leaving = renumbered(pod));
        }
    }

    fn renumber_pools(&mut self, new: impl Fn(usize) -> Option<usize>) {
        self.snapshot.nodes.iter_mut().for_each(|node| node.pool = node.pool.and_then(&new));
    }
}

/// A node that is being deleted counts against no limit.
fn count_against_limits(pools: &mut [Pool], node: &Node, change: fn(&mut Resources, &Resources)) {
    if let Some(pool) = node.pool.filter(|_| !node.deleting) {
        change(&mut pools[pool].usage, &node.capacity);
        change(&mut pools[pool].usage, &Resources::from_iter([(keys::NODES, 1)]));
    }
}
