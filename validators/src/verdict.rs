//! What the validators answer. These types are public API and a stored format: add to them, never rename or remove.

use std::fmt;

use serde::Serialize;

/// The judgement of one plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Verdict {
    /// The broken rules.
    pub violations: Vec<Violation>,
    /// How many pending pods the plan leaves without a place, whether or not it lists them.
    pub unplaced: usize,
    /// How many soft terms fail at their pod's placement.
    pub preferences_given_up: usize,
    /// The cost of the new nodes at the catalog's prices, in dollars an hour.
    pub hourly_cost: f64,
    /// With commitments, the bill of all nodes once the plan is carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_bill: Option<f64>,
}

impl Verdict {
    /// Whether the plan breaks no rule.
    pub fn is_valid(&self) -> bool {
        self.violations.is_empty()
    }

    pub(crate) fn reject(&mut self, rule: Rule, message: String) {
        self.violations.push(Violation { rule, message });
    }
}

/// One broken rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// Which rule.
    pub rule: Rule,
    /// The pod, node or pool that breaks it, and how.
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.rule, self.message)
    }
}

/// A rule that a plan can break. It is displayed and serialized as the name of its variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub enum Rule {
    /// The plan names a pod that the input does not have.
    UnknownPod,
    /// The plan names a node that neither it nor the input has.
    UnknownNode,
    /// Two nodes share a name.
    DuplicateNode,
    /// A pod is listed twice, or not at all in a plan that has a summary or lists unschedulable pods.
    Accounting,
    /// A stated price is not that of the offering.
    Price,
    /// A stated total is not that of the plan.
    Summary,
    /// A new node's pool is unknown, launches nothing or does not allow the node.
    NodePool,
    /// A new node's offering is not in the catalog or not available.
    Offering,
    /// A new node has a label that its pool and type do not leave open, or lacks one that a rule reads.
    NodeLabels,
    /// A pool grows past a limit.
    PoolLimit,
    /// A reservation launches more nodes than it has left.
    Reservation,
    /// Too few types are valid in a node's place to meet its pool's `minValues`.
    MinValues,
    /// A listed alternative is not valid in its node's place.
    Alternative,
    /// One type in one zone holds too much of the new spot CPU.
    SpotShare,
    /// A pod that is invalid or unsupported is placed.
    RefusedPod,
    /// A pod is placed on a node that is cordoned, being deleted or to be removed.
    NodeUnschedulable,
    /// A node lacks room for a pod or for its daemons.
    Resources,
    /// A node does not meet a pod's `nodeSelector`.
    NodeSelector,
    /// A node meets none of a pod's required node affinity terms.
    NodeAffinity,
    /// A pod does not tolerate a taint of its node.
    Taint,
    /// A pod's host port is taken.
    HostPort,
    /// A pod's volume cannot be reached from its node.
    VolumeTopology,
    /// A node would attach more volumes than its driver allows.
    VolumeLimit,
    /// A `ReadWriteOncePod` claim is in use by another pod, or a `ReadWriteOnce` claim on another node.
    VolumeInUse,
    /// A required topology spread constraint fails.
    TopologySpread,
    /// Required pod affinity fails.
    PodAffinity,
    /// Required pod anti-affinity fails, the pod's own or that of a pod already there.
    PodAntiAffinity,
    /// A node is removed that may not be, or that still holds pods.
    Removal,
    /// A pod is moved that must stay, or off a node that stays.
    Move,
    /// A removed node or one of its pods asks not to be disrupted.
    DoNotDisrupt,
    /// A PodDisruptionBudget forbids an eviction.
    PodDisruptionBudget,
    /// A pool's consolidation policy forbids a removal or a move.
    ConsolidationPolicy,
    /// A wave drains more of a pool's nodes than its budgets allow.
    DisruptionBudget,
    /// The waves do not cut the plan's order into steps.
    Waves,
    /// A lighter pool is used where a heavier one would do. Such a plan still schedules.
    Weight,
    /// The plan is worse than the one that it is compared with.
    WorseThanReference,
    /// A node lacks the devices that a pod claims.
    Devices,
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
