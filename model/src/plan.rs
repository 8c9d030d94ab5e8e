//! The `podpack.dev/v1` Plan. These types are public API and a stored format: add to them, never rename or remove.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Coverage, LostZone, SavingByCause, Text, Warning};

/// The nodes to launch and where each pod goes. Costs are dollars an hour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Plan {
    /// `podpack.dev/v1`.
    pub api_version: String,
    /// `Plan`.
    pub kind: String,
    /// The totals.
    pub summary: Summary,
    /// The new nodes.
    pub nodes: Vec<PlannedNode>,
    /// In an order in which every pod passes the scheduler's filters.
    pub placements: Vec<Placement>,
    /// The pods that have no place.
    pub unschedulable: Vec<Unschedulable>,
    /// The nodes that a repack removes; `None` outside a repack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removals: Option<Vec<Removal>>,
    /// The steps of a repack; `None` outside one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waves: Option<Vec<Wave>>,
    /// Why each node that a repack keeps stays, if that was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stays: Vec<Stay>,
    /// The node groups whose size changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scale: Vec<Scale>,
    /// How the commitments are used once it is carried out; `None` without any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// How they are used before a repack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_coverage: Option<Coverage>,
    /// What a person should know before acting on it: first about the input, then about the solve.
    pub warnings: Vec<Warning>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            api_version: "podpack.dev/v1".into(),
            kind: "Plan".into(),
            summary: Summary::default(),
            nodes: Vec::new(),
            placements: Vec::new(),
            unschedulable: Vec::new(),
            removals: None,
            waves: None,
            stays: Vec::new(),
            scale: Vec::new(),
            coverage: None,
            current_coverage: None,
            warnings: Vec::new(),
        }
    }
}

/// A plan's totals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Summary {
    /// The pods to be placed; in a repack, moved pods too.
    pub pods: usize,
    /// How many of them have a place.
    pub placed: usize,
    /// How many nodes are launched.
    pub new_nodes: usize,
    /// The cost of the new nodes.
    pub hourly_cost: f64,
    /// What the new nodes of Karpenter's greedy would cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_hourly_cost: Option<f64>,
    /// How many pods that greedy places. Where it is fewer than `placed`, the two costs are not for the same pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_placed: Option<usize>,
    /// No plan that places the same pods and keeps as many preferences is cheaper.
    ///
    /// Where pools differ in weight, this holds among the plans that respect the weights, as every plan of podpack's
    /// does. A plan that passes over a heavier pool can be valid and cost less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lower_bound: Option<f64>,
    /// No plan that places the same pods, and keeps for each the preferences that this plan keeps, is cheaper. It is
    /// above `lower_bound` only where some preference is given up, and the same holds of the weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_preferences_lower_bound: Option<f64>,
    /// The cost of all priced nodes before a repack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_hourly_cost: Option<f64>,
    /// The cost of all priced nodes after a repack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resulting_hourly_cost: Option<f64>,
    /// The cost of all priced nodes when `podpack apply` ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub realised_hourly_cost: Option<f64>,
    /// What all priced nodes would cost if Karpenter's greedy placed every pod that a repack may move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resulting_reference_hourly_cost: Option<f64>,
    /// No repack that places the same pods leaves all priced nodes cheaper.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resulting_lower_bound: Option<f64>,
    /// With commitments, what is paid after a solve: all of them, and the list price of what they leave uncovered of
    /// running and new nodes. The lower bounds and trade-offs of a plan that has a bill are of that bill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_bill: Option<f64>,
    /// The bill with the new nodes of Karpenter's greedy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_hourly_bill: Option<f64>,
    /// The bill before a repack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_hourly_bill: Option<f64>,
    /// The bill after a repack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resulting_hourly_bill: Option<f64>,
    /// The bill when `podpack apply` ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub realised_hourly_bill: Option<f64>,
    /// The bill if Karpenter's greedy placed every pod that a repack may move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resulting_reference_hourly_bill: Option<f64>,
    /// Where the saving of a repack that removes nodes comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving_by_cause: Option<SavingByCause>,
    /// What a part of a repack's moves would save.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trade_offs: Vec<TradeOff>,
    /// The embedded catalog's name and the day of its prices, if the input brought no catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_catalog: Option<String>,
    /// The zone that was taken away, if one was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_zone: Option<LostZone>,
    /// Encoding and solving; not reading, validating or writing.
    pub solve_seconds: f64,
}

impl Summary {
    /// What a solve minimised: the bill if there are commitments, and otherwise the cost of the new nodes.
    pub fn paid(&self) -> f64 {
        self.hourly_bill.unwrap_or(self.hourly_cost)
    }

    /// The same for Karpenter's greedy.
    pub fn paid_by_reference(&self) -> Option<f64> {
        self.reference_hourly_bill.or(self.reference_hourly_cost)
    }

    /// The bill before and after a repack if there are commitments, and otherwise the cost of all priced nodes.
    pub fn paid_before_and_after(&self) -> Option<(f64, f64)> {
        let bills = self.current_hourly_bill.zip(self.resulting_hourly_bill);
        bills.or(self.current_hourly_cost.zip(self.resulting_hourly_cost))
    }
}

/// The saving that a number of moves buys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct TradeOff {
    /// The most pods moved.
    pub moves: usize,
    /// The fall in the cluster's cost.
    pub hourly_saving: f64,
}

/// A node to launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlannedNode {
    /// Its name within the plan.
    pub name: Text,
    /// The pool that launches it.
    pub node_pool: Text,
    /// Its type in the catalog.
    pub instance_type: Text,
    /// Its zone.
    pub zone: Text,
    /// `on-demand`, `spot` or `reserved`.
    pub capacity_type: Text,
    /// The price of its offering.
    #[serde(default)]
    pub price: f64,
    /// The reservation that a reserved node uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reservation_id: Option<Text>,
    /// The subnet of a node under an EC2NodeClass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subnet: Option<Text>,
    /// The labels that its type and pool leave open, as chosen.
    #[serde(default)]
    pub labels: BTreeMap<Text, Text>,
    /// Other types that are valid in its place, cheapest first.
    #[serde(default)]
    pub alternatives: Vec<Text>,
}

/// One pod bound to one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// `namespace/name`.
    pub pod: Text,
    /// A new or an existing node.
    pub node: Text,
    /// The node that a repack moves it off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Text>,
    /// The kind of each preference given up: `nodeAffinity`, `podAffinity`, `podAntiAffinity`, `topologySpread` or
    /// `preferNoSchedule`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relaxed: Vec<Text>,
}

impl Placement {
    /// Of a pending pod that keeps all its preferences.
    pub fn new(pod: Text, node: Text) -> Self {
        Self { pod, node, from: None, relaxed: Vec::new() }
    }
}

/// A pod that has no place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Unschedulable {
    /// `namespace/name`.
    pub pod: Text,
    /// The kind of cause.
    pub reason: Reason,
    /// The cause, in words that lead to the fix.
    pub message: Text,
}

/// Why a pod has no place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reason {
    /// No pool launches a node with the labels that it asks for.
    NoPoolMatches,
    /// The pools that match have a taint that it does not tolerate.
    TaintNotTolerated,
    /// No allowed type is large enough.
    NoInstanceTypeFits,
    /// The types that fit cannot be had now.
    OfferingUnavailable,
    /// A pool's limit or a reservation is used up.
    LimitExceeded,
    /// Too few types fit it to meet a pool's `minValues`.
    MinValuesUnmet,
    /// A daemon holds its host port.
    HostPortConflict,
    /// Its volumes cannot be attached where it may run.
    VolumeConflict,
    /// Its spread or affinity cannot be met.
    TopologyUnsatisfiable,
    /// Karpenter would ignore it as invalid.
    InvalidPod,
    /// It needs something that is not modelled, such as a partition of a device.
    Unsupported,
    /// The solve was stopped before it looked for the cause, or this release does not know the reason.
    #[default]
    #[serde(other)]
    Unknown,
}

/// A node that a repack removes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Removal {
    /// Its name.
    pub node: Text,
    /// `Empty`, `Drifted` or `Underutilized`.
    #[serde(default)]
    pub reason: Text,
}

/// One step of a repack: launch these nodes, then drain those.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Wave {
    /// New nodes.
    pub launch: Vec<Text>,
    /// Nodes to be removed.
    pub drain: Vec<Text>,
}

/// Why a repack keeps a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Stay {
    /// Its name.
    pub node: Text,
    /// The kind of cause, as one word.
    pub reason: Text,
    /// The pod, budget or rule that holds it.
    pub message: String,
}

/// A change in the size of a node group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scale {
    /// The kind of the object that holds the size.
    pub kind: Text,
    /// The group's name.
    pub name: Text,
    /// Its size now.
    pub from: u32,
    /// The size that the plan needs.
    pub to: u32,
}
