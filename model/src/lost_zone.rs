//! What the loss of a zone took. The type is public API and part of the stored Plan.

use serde::{Deserialize, Serialize};

use crate::Text;

/// A zone that was taken away before the plan was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct LostZone {
    /// Its name.
    pub zone: Text,
    /// How many nodes were in it.
    pub nodes: usize,
    /// How many of their pods need another node.
    pub pods: usize,
    /// What those nodes cost, in dollars an hour.
    pub hourly_cost: f64,
    /// The input had no nodes, so those of a first plan stood in for them.
    pub planned_first: bool,
}
