//! The `podpack.dev/v1` CostCheck. These types are public API: add to them, never rename or remove.

use serde::{Deserialize, Serialize};

use crate::{HOURS_A_MONTH, PlannedNode, Text, Unschedulable, Warning};

/// What a change to some objects adds to a cluster's cost. Costs are dollars an hour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct CostCheck {
    /// `podpack.dev/v1`.
    pub api_version: String,
    /// `CostCheck`.
    pub kind: String,
    /// The totals.
    pub summary: CostSummary,
    /// The workloads whose pods or cost change, the largest change first. Their changes add up to the summary's.
    pub workloads: Vec<WorkloadCost>,
    /// The nodes that must be launched now, because the room that is idle does not hold the changed pods.
    pub nodes: Vec<PlannedNode>,
    /// The pods that the change leaves without a place.
    pub unschedulable: Vec<Unschedulable>,
    /// What a person should know before trusting it.
    pub warnings: Vec<Warning>,
}

impl Default for CostCheck {
    fn default() -> Self {
        Self {
            api_version: "podpack.dev/v1".into(),
            kind: "CostCheck".into(),
            summary: CostSummary::default(),
            workloads: Vec::new(),
            nodes: Vec::new(),
            unschedulable: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// The totals of a [`CostCheck`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct CostSummary {
    /// The running nodes, and those that the base's pending pods need.
    pub hourly_cost_before: f64,
    /// That, plus the change.
    pub hourly_cost_after: f64,
    /// The price of the room that the change takes, less that of the room that it frees.
    pub hourly_cost_change: f64,
    /// How many nodes must be launched now.
    pub new_nodes: usize,
    /// What those nodes cost. It is no part of the change, which counts only the room that is taken on them.
    pub new_nodes_hourly_cost: f64,
    /// The most that the change may add, in dollars a month, if a limit was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_increase: Option<f64>,
    /// The change adds more than that.
    pub over_max_increase: bool,
    /// The embedded catalog's name and the day of its prices, if the input brought no catalog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_catalog: Option<String>,
}

impl CostSummary {
    /// Holds the change against a limit in dollars a month, and sets `max_increase` and `over_max_increase`.
    pub fn set_max_increase(&mut self, limit: Option<f64>) {
        self.max_increase = limit;
        self.over_max_increase = limit.is_some_and(|limit| self.hourly_cost_change * HOURS_A_MONTH > limit);
    }
}

/// One workload's part of a [`CostCheck`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct WorkloadCost {
    /// `namespace/name`.
    pub name: Text,
    /// Such as `Deployment`; `Pod` for a pod that has no owner.
    pub kind: Text,
    /// Its pods in the base.
    pub pods_before: usize,
    /// Its pods with the change.
    pub pods_after: usize,
    /// What it adds to the cost.
    pub hourly_cost_change: f64,
}
