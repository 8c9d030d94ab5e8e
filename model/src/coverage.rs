//! How a plan uses the commitments. These types are public API and a stored format: add to them, never rename or remove.

use serde::{Deserialize, Serialize};

use crate::Text;

/// What the commitments cover of a set of nodes, in dollars an hour.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Coverage {
    /// The list price of the on-demand nodes.
    pub on_demand_hourly_cost: f64,
    /// The part of that which commitments cover.
    pub covered_hourly_cost: f64,
    /// What is paid for commitments and covers nothing.
    pub unused_hourly: f64,
    /// Each commitment, in the order in which they apply.
    pub commitments: Vec<CommitmentUse>,
}

/// How this cluster's share of one commitment is used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct CommitmentUse {
    /// Its name, or its ID at AWS.
    pub name: Text,
    /// What is paid for it.
    pub hourly: f64,
    /// The part of that which covers nothing.
    pub unused_hourly: f64,
    /// The list price of what it covers.
    pub covered_hourly_cost: f64,
    /// When it ends, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Text>,
    /// The days until then, if they are 90 or fewer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_in_days: Option<u32>,
}
