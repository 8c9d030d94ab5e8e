//! What Karpenter would pay for a load: its first answer, and what is left once it has consolidated.

use podpack_encoder::{CatalogCache, Mask, Problem};
use podpack_model::{ConsolidationPolicy, Node, Placement, Plan, Price, Settings, Snapshot, Text, keys};
use podpack_reference::Passes;

use crate::nodes;

/// Karpenter merges at most this many nodes at once, and its default budget allows a tenth of them.
const MOST_MERGED: usize = 100;
const BUDGET_DIVISOR: usize = 10;
/// Bounds the work on a cluster of very many small nodes.
const MOST_TRIALS: usize = 400;

pub(super) struct Karpenter<'a> {
    pub settings: &'a Settings,
    pub cache: &'a CatalogCache,
}

/// Costs are dollars an hour.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub placed: usize,
    pub first_cost: f64,
    /// After consolidation, where that was asked for.
    pub cost: f64,
}

impl Karpenter<'_> {
    /// `None` only if the problem is too large to encode, which a narrowing of one that was encoded is not.
    pub fn with_passes<T>(&self, snapshot: &Snapshot, read: impl FnOnce(&Problem, Passes) -> T) -> Option<T> {
        let problem = Problem::encode(snapshot, self.settings, self.cache).ok()?;
        Some(read(&problem, Passes::run(&problem, None)))
    }

    pub fn first_answer(&self, load: &Snapshot) -> Option<Outcome> {
        self.with_passes(load, |_, passes| {
            let cost = passes.cost().dollars();
            Outcome { placed: passes.bindings.len(), first_cost: cost, cost }
        })
    }

    /// As Karpenter does, it tries to merge the nodes with the fewest pods, and failing that each node alone.
    pub fn consolidated(&self, load: &Snapshot) -> Option<Outcome> {
        let plan = self.with_passes(load, plan_of)?;
        let mut cluster = load.clone();
        nodes::carry_out(&mut cluster, &plan, |_| true);
        cluster.pending.clear();
        let first_cost = cost_of(&cluster.nodes).dollars();

        let mut trials = 0;
        loop {
            let before = cost_of(&cluster.nodes);
            while let Some(merged) = self.merge(&cluster, &mut trials) {
                cluster = merged;
            }
            for name in candidates(&cluster) {
                if let Some(cheaper) = self.replace(&cluster, &[name], &mut trials) {
                    cluster = cheaper;
                }
            }
            if cost_of(&cluster.nodes) == before {
                return Some(Outcome { placed: plan.placements.len(), first_cost, cost: before.dollars() });
            }
        }
    }

    /// A binary search for the longest run of candidates that one node can replace.
    fn merge(&self, cluster: &Snapshot, trials: &mut usize) -> Option<Snapshot> {
        let candidates = candidates(cluster);
        let allowed = candidates.len().min(MOST_MERGED).min(cluster.nodes.len().div_ceil(BUDGET_DIVISOR));
        let (mut least, mut most, mut best) = (2, allowed, None);
        while least <= most {
            let count = least.midpoint(most);
            match self.replace(cluster, &candidates[..count], trials) {
                Some(merged) => (least, best) = (count + 1, Some(merged)),
                None => most = count - 1,
            }
        }
        best
    }

    /// The cluster without these nodes, if their pods fit on the others and at most one new node that costs less.
    fn replace(&self, cluster: &Snapshot, names: &[Text], trials: &mut usize) -> Option<Snapshot> {
        *trials += 1;
        let mut rest = (*trials <= MOST_TRIALS).then(|| cluster.clone())?;
        let removed = nodes::remove(&mut rest, |node| names.contains(&node.name));
        // Replacing spot with spot is behind a feature gate that is off by default.
        let most_new = usize::from(removed.iter().any(|node| node.labels.value(keys::CAPACITY_TYPE) != keys::SPOT));
        let plan = self.with_passes(&rest, |problem, passes| {
            let holds_all = passes.bindings.len() == rest.pending.len() && passes.launches.len() <= most_new;
            (holds_all && passes.cost() < cost_of(&removed)).then(|| plan_of(problem, passes))
        })??;
        nodes::carry_out(&mut rest, &plan, |_| true);
        Some(rest)
    }
}

/// The nodes that may be consolidated, those with the fewest pods first.
fn candidates(cluster: &Snapshot) -> Vec<Text> {
    let may_go = |node: &&Node| {
        let policy = node.pool.map(|pool| cluster.pools[pool].disruption.consolidation);
        matches!(policy, Some(ConsolidationPolicy::WhenEmptyOrUnderutilized | ConsolidationPolicy::Balanced))
            && node.pods.iter().all(|pod| !pod.do_not_disrupt)
    };
    let mut nodes: Vec<&Node> = cluster.nodes.iter().filter(may_go).collect();
    nodes.sort_by_key(|node| node.pods.len());
    nodes.into_iter().map(|node| node.name.clone()).collect()
}

fn cost_of(nodes: &[Node]) -> Price {
    nodes.iter().filter_map(|node| node.price).sum()
}

/// Its nodes and placements only.
pub(super) fn plan_of(problem: &Problem, mut passes: Passes) -> Plan {
    let mut plan = Plan::default();
    plan.nodes = passes.planned_nodes(|_| Mask::all(problem.targets()));
    let running = problem.snapshot.nodes.iter().map(|node| &node.name);
    let hosts: Vec<&Text> = running.chain(plan.nodes.iter().map(|node| &node.name)).collect();
    for binding in &passes.bindings {
        let pod = problem.snapshot.pending[passes.pods[binding.place as usize] as usize].id.clone();
        plan.placements.push(Placement::new(pod, hosts[binding.host as usize].clone()));
    }
    plan
}
