//! Which nodes a repack may remove, and why each of the others stays.

use std::collections::BTreeMap;

use podpack_encoder::Restriction;
use podpack_model::{ConsolidationPolicy, DisruptionReason, Node, NodeStage, Pod, Price, Snapshot};

use super::pod_budgets::PodBudgets;
use super::pool_budgets::PoolBudgets;
use super::stays::Cause;

/// A node that every disruption rule allows to go.
pub(super) struct Candidate<'s> {
    /// Its index in the snapshot.
    pub index: usize,
    pub node: &'s Node,
    pub pool: usize,
    pub price: Price,
    /// About how much of that stays on the bill if it goes, because commitments cover it. In dollars an hour.
    pub covered: f64,
    pub reason: DisruptionReason,
    pub movable: Vec<MovablePod<'s>>,
    /// Each PodDisruptionBudget that covers its pods, by index, and how many of them it covers.
    pub evictions: Vec<(usize, u32)>,
    /// About what its movable pods would cost on well-filled nodes, in dollars an hour.
    pub pod_cost: f64,
}

/// A pod that needs another place if its node goes.
pub(super) struct MovablePod<'s> {
    pub pod: &'s Pod,
    /// Keeps it in its zone or other domains, where leaving them is likely to break a rule during the moves.
    pub domain_lock: Option<Restriction>,
}

impl Candidate<'_> {
    pub fn is_drifted(&self) -> bool {
        self.reason == DisruptionReason::Drifted
    }

    /// Its removal needs no saving to justify it: it has drifted, or moves nothing.
    pub fn goes_anyway(&self) -> bool {
        self.is_drifted() || self.movable.is_empty()
    }

    /// A commitment that is to spare still has a token unit price, which leaves a little of the node uncovered.
    pub fn is_paid_for(&self) -> bool {
        self.covered > 0.99 * self.price.dollars()
    }

    /// What it costs beyond what its pods need.
    pub fn waste(&self) -> f64 {
        self.price.dollars() - self.covered - self.pod_cost
    }

    /// The saving for each move, if this share of its pods' cost goes to new nodes and the rest into idle room.
    pub fn saving_per_move(&self, rebought: f64) -> f64 {
        (self.price.dollars() - self.covered - rebought * self.pod_cost) / (self.movable.len() as f64).max(1e-9)
    }

    /// The harm in evicting its pods, in which an ordinary pod counts as 1.
    pub fn disruption_cost(&self) -> f64 {
        self.movable.iter().map(|movable| eviction_cost(movable.pod)).sum()
    }
}

/// Every node, as a candidate or as the reason that it is none.
pub(super) fn screen(snapshot: &Snapshot) -> Vec<Result<Candidate<'_>, Cause<'_>>> {
    let screen =
        Screening { snapshot, pods: PodBudgets::new(&snapshot.pod_budgets), pools: PoolBudgets::new(snapshot) };
    (0..snapshot.nodes.len()).map(|index| screen.admit(index)).collect()
}

/// Karpenter's measure of the harm in evicting a pod.
pub(super) fn eviction_cost(pod: &Pod) -> f64 {
    let leaves_for_good = pod.terminating && !is_stateful(pod);
    if pod.belongs_to_node() || leaves_for_good {
        return 0.0;
    }
    let cost =
        1.0 + f64::from(pod.deletion_cost) / f64::from(1 << 27) + f64::from(pod.spec.priority) / f64::from(1 << 25);
    cost.clamp(0.0, 10.0)
}

pub(super) fn must_move(pod: &Pod) -> bool {
    !pod.belongs_to_node() && !pod.terminating
}

fn is_stateful(pod: &Pod) -> bool {
    pod.owner.as_ref().is_some_and(|owner| &*owner.kind == "StatefulSet")
}

struct Screening<'s> {
    snapshot: &'s Snapshot,
    pods: PodBudgets<'s>,
    pools: PoolBudgets<'s>,
}

impl<'s> Screening<'s> {
    fn admit(&self, index: usize) -> Result<Candidate<'s>, Cause<'s>> {
        let node = &self.snapshot.nodes[index];
        stays_if(node.deleting, Cause::Deleting)?;
        let pool = node.pool.ok_or(Cause::Unmanaged)?;
        stays_if(node.stage != NodeStage::Initialized, Cause::Starting)?;
        stays_if(node.do_not_disrupt, Cause::DoNotDisrupt(None))?;
        stays_if(node.nominated, Cause::Nominated)?;
        stays_if(self.snapshot.pools[pool].replicas.is_some(), Cause::StaticPool)?;
        let price = node.ranking_price().ok_or(Cause::Unpriced)?;
        let reason = self.reason(node, pool)?;

        let mut evictions = BTreeMap::<usize, u32>::new();
        for pod in &node.pods {
            if pod.terminating {
                stays_if(is_stateful(pod), Cause::Restarting(pod))?;
                continue;
            }
            let budgets = self.pods.covering(pod);
            // Drift is no exception: only Karpenter can wait out a NodeClaim's `terminationGracePeriod`.
            stays_if(pod.do_not_disrupt, Cause::DoNotDisrupt(Some(pod)))?;
            self.check_pod_budgets(pod, &budgets)?;
            if must_move(pod) {
                stays_if(pod.owner.is_none(), Cause::NoController(pod))?;
                stays_if(pod.volumes.iter().any(|volume| volume.topology.local), Cause::LocalVolume(pod))?;
                stays_if(pod.refusal.is_some(), Cause::Refused(pod))?;
                budgets.into_iter().for_each(|budget| *evictions.entry(budget).or_default() += 1);
            }
        }
        let movable =
            node.pods.iter().filter(|pod| must_move(pod)).map(|pod| MovablePod { pod, domain_lock: None }).collect();
        Ok(Candidate {
            index,
            node,
            pool,
            price,
            covered: 0.0,
            reason,
            movable,
            evictions: evictions.into_iter().collect(),
            pod_cost: 0.0,
        })
    }

    /// Why the node may go. A drifted node whose pool allows no drift disruption now may still be consolidated.
    fn reason(&self, node: &Node, pool: usize) -> Result<DisruptionReason, Cause<'s>> {
        let allowed = |reason| match self.pools.allowance(pool, reason) {
            0 => Err(Cause::PoolBudget { reason, unavailable: self.pools.unavailable(pool) }),
            _ => Ok(reason),
        };
        let consolidation = || {
            let is_empty = node.pods.iter().all(|pod| eviction_cost(pod) == 0.0);
            let policy = self.snapshot.pools[pool].disruption.consolidation;
            stays_if(node.prepaid, Cause::Prepaid)?;
            stays_if(policy == ConsolidationPolicy::Never, Cause::NeverConsolidates)?;
            stays_if(policy == ConsolidationPolicy::WhenEmpty && !is_empty, Cause::NotEmpty)?;
            stays_if(node.settling, Cause::Settling)?;
            allowed(if is_empty { DisruptionReason::Empty } else { DisruptionReason::Underutilized })
        };
        match node.drift {
            Some(_) => allowed(DisruptionReason::Drifted).or_else(|cause| consolidation().map_err(|_| cause)),
            None => consolidation(),
        }
    }

    fn check_pod_budgets(&self, pod: &'s Pod, covering: &[usize]) -> Result<(), Cause<'s>> {
        let budgets = &self.snapshot.pod_budgets;
        match *covering {
            [] => Ok(()),
            [only] => {
                let budget = &budgets[only];
                let passes = budget.disruptions_allowed > 0 || (budget.always_allow_unready && pod.unready);
                stays_if(!passes, Cause::PodBudget(pod, budget))
            }
            [first, second, ..] => Err(Cause::PodBudgets(pod, [&budgets[first], &budgets[second]])),
        }
    }
}

fn stays_if(applies: bool, cause: Cause) -> Result<(), Cause> {
    if applies { Err(cause) } else { Ok(()) }
}
