//! The answer of `tune`. Costs are dollars an hour.

use serde::Serialize;
use serde_json::Value;

use crate::{Text, Warning};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tuning {
    pub summary: TuningSummary,
    /// The pools that change.
    pub pools: Vec<TunedPool>,
    /// The running nodes that the changed pools no longer allow, which Karpenter would replace.
    pub drifted: Vec<DriftedNode>,
    /// Every NodePool of the input, changed or not, without what an API server adds.
    pub node_pools: Vec<Value>,
    /// Its document lists them after those of the input.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

/// Means over variations of the load that the search did not see, after the model of Karpenter's consolidation.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TuningSummary {
    pub variations: usize,
    pub hourly_cost_before: f64,
    pub hourly_cost_after: f64,
    /// The same as first launched, before any consolidation.
    pub first_hourly_cost_before: f64,
    pub first_hourly_cost_after: f64,
    /// The least and the most that one variation saves, as fractions.
    pub least_saving: f64,
    pub most_saving: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TunedPool {
    pub name: Text,
    /// Those that are added or narrowed, as a NodePool has them.
    pub requirements: Vec<Value>,
    /// Its new weight, if that changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<i32>,
    /// How many instance types it can launch.
    pub types_before: usize,
    pub types_after: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftedNode {
    pub node: Text,
    pub node_pool: Text,
    pub instance_type: Text,
    /// How many pods it runs, daemons aside.
    pub pods: usize,
}
