//! Why a node stays, as data and in words.

use podpack_encoder::PreferenceKind;
use podpack_model::{DisruptionReason, Node, Pod, PodBudget, Resources, Snapshot, Stay, Text, keys};

#[derive(Clone)]
pub(super) enum Cause<'s> {
    Deleting,
    Unmanaged,
    Starting,
    Nominated,
    Unpriced,
    Prepaid,
    StaticPool,
    NeverConsolidates,
    NotEmpty,
    Settling,
    PoolBudget {
        reason: DisruptionReason,
        unavailable: i64,
    },
    /// The annotated pod, or `None` where the node itself is annotated.
    DoNotDisrupt(Option<&'s Pod>),
    PodBudget(&'s Pod, &'s PodBudget),
    PodBudgets(&'s Pod, [&'s PodBudget; 2]),
    NoController(&'s Pod),
    LocalVolume(&'s Pod),
    Refused(&'s Pod),
    Restarting(&'s Pod),
    NoPlace(&'s Pod, Option<Text>),
    Rule(&'s Pod, &'static str),
    Preference(&'s Pod, PreferenceKind),
    MinimumSize,
    Unbalanced,
    MinValues,
    PendingPods,
    MoveLimit,
    EvictionPrice,
    SmallSaving,
    OutOfTime,
    /// Commitments that nothing else would use pay for it.
    Covered,
    /// No cheaper place was found. It holds the pods that the plan adds to the node.
    WorthItsPrice(Vec<&'s Pod>),
}

impl Cause<'_> {
    /// Whether the end state is valid and only the way there is not, so that another packing might do.
    pub fn depends_on_order(&self) -> bool {
        matches!(self, Self::Rule(..) | Self::Preference(..))
    }

    pub fn describe(&self, snapshot: &Snapshot, node: &Node) -> Stay {
        let (reason, message) = self.words(snapshot, node);
        let drift = node.drift.iter().map(|drift| format!("it has drifted ({drift}), but ")).collect::<String>();
        let mut stay = Stay::default();
        (stay.node, stay.reason, stay.message) = (node.name.clone(), reason.into(), drift + &message);
        stay
    }

    fn words(&self, snapshot: &Snapshot, node: &Node) -> (&'static str, String) {
        let pool = node.pool.map(|pool| &snapshot.pools[pool]);
        let (min_nodes, pool) = pool.map_or((0, ""), |pool| (pool.min_nodes, &*pool.name));
        match self {
            Self::Deleting => ("Deleting", "it is being deleted or disrupted already".into()),
            Self::Unmanaged => ("Unmanaged", "no NodePool or node group in the input owns it".into()),
            Self::Starting => ("Starting", "it is not initialized yet".into()),
            Self::Nominated => ("Nominated", "a pending pod is nominated for it".into()),
            Self::Unpriced => ("NoPrice", "the catalog has no price for its type, zone and capacity type".into()),
            Self::Prepaid => {
                ("Prepaid", "it runs on a reservation or at an overlay's discount, paid for either way".into())
            }
            Self::StaticPool => ("StaticPool", format!("pool {pool} has a fixed number of replicas")),
            Self::NeverConsolidates => ("ConsolidationPolicy", format!("pool {pool} never consolidates")),
            Self::NotEmpty => {
                ("ConsolidationPolicy", format!("it has pods, and pool {pool} consolidates only WhenEmpty"))
            }
            Self::Settling => ("ConsolidateAfter", format!("the consolidateAfter of pool {pool} has not passed")),
            Self::PoolBudget { reason, unavailable } => {
                let budget = format!("the budget of pool {pool} allows no {} disruption now", name_of(*reason));
                let used = format!(", with {unavailable} of its nodes being removed or not ready");
                ("DisruptionBudget", budget + if *unavailable > 0 { used.as_str() } else { "" })
            }
            Self::DoNotDisrupt(pod) => {
                let subject = pod.map_or("it", |pod| &pod.id);
                (
                    "DoNotDisrupt",
                    format!("{subject} is annotated karpenter.sh/do-not-disrupt, or Cluster Autoscaler's equivalent"),
                )
            }
            Self::PodBudget(pod, PodBudget { namespace, name, .. }) => {
                ("PodDisruptionBudget", format!("the budget {namespace}/{name} allows no eviction of {}", pod.id))
            }
            Self::PodBudgets(pod, [first, second]) => {
                let both = format!("both {} and {}", first.name, second.name);
                ("PodDisruptionBudget", format!("{} is under {both}, so Kubernetes refuses to evict it", pod.id))
            }
            Self::NoController(pod) => ("NoController", format!("{} has no controller to recreate it", pod.id)),
            Self::LocalVolume(pod) => ("LocalVolume", format!("{} has a local volume", pod.id)),
            Self::Refused(pod) => {
                let why = pod.refusal.as_ref().map_or("", |refusal| &refusal.message);
                ("NoOtherPlace", format!("{} cannot be planned anew: {why}", pod.id))
            }
            Self::Restarting(pod) => {
                ("PodRestarting", format!("{} is terminating, and will need a place again", pod.id))
            }
            Self::NoPlace(pod, Some(why)) => ("NoOtherPlace", format!("no other node takes {}: {why}", pod.id)),
            Self::NoPlace(pod, None) => ("NoOtherPlace", format!("no other node takes {}", pod.id)),
            Self::Rule(pod, rule) => ("PlacementRule", format!("moving {} would break {rule}", pod.id)),
            Self::Preference(pod, kind) => {
                ("Preference", format!("moving {} would give up a {} preference that it has now", pod.id, kind.name()))
            }
            Self::MinimumSize => ("MinimumSize", format!("group {pool} may not shrink below {min_nodes}")),
            Self::Unbalanced => (
                "ConsolidationPolicy",
                format!("pool {pool} is Balanced, and the saving is too small for the disruption"),
            ),
            Self::MinValues => (
                "MinValues",
                "to meet its pool's minValues, a replacement would have to allow types that cost more".into(),
            ),
            Self::PendingPods => {
                ("PendingPods", "no way was found to replace it and still place the pending pods".into())
            }
            Self::MoveLimit => ("MoveLimit", "removing it would take more moves than are allowed".into()),
            Self::EvictionPrice => {
                ("EvictionPrice", "moving its pods would not earn their --eviction-price within --payback".into())
            }
            Self::SmallSaving => ("SmallSaving", "the repack that removes it saves less than the minimum".into()),
            Self::OutOfTime => ("OutOfTime", "the search was stopped before it was tried".into()),
            Self::Covered => ("Covered", "commitments pay for it, so removing it would not lower the bill".into()),
            Self::WorthItsPrice(arrivals) => ("WorthItsPrice", worth(node, arrivals)),
        }
    }
}

pub(super) fn name_of(reason: DisruptionReason) -> &'static str {
    match reason {
        DisruptionReason::Empty => "Empty",
        DisruptionReason::Drifted => "Drifted",
        DisruptionReason::Underutilized => "Underutilized",
    }
}

fn worth(node: &Node, arrivals: &[&Pod]) -> String {
    let mut requests = Resources::default();
    node.pods.iter().chain(arrivals.iter().copied()).for_each(|pod| requests.add(&pod.spec.requests));
    let [cpu, memory] = [keys::CPU, keys::MEMORY]
        .map(|name| 100.0 * requests.get(name) as f64 / node.allocatable.get(name).max(1) as f64);
    let with =
        if arrivals.is_empty() { String::new() } else { format!(" with the {} that it takes in", arrivals.len()) };
    format!(
        "no cheaper place was found for its pods, which{with} request {cpu:.0}% of its CPU and {memory:.0}% of its memory"
    )
}
