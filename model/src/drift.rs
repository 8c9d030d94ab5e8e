//! The `podpack.dev/v1` DriftReport, a stored format: add to it, never rename or remove.

use serde::Serialize;

use crate::Text;

/// The NodeClaims that no longer match their pool or class.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct DriftReport {
    pub drifted: Vec<Drifted>,
    /// Those that the input is not enough to judge.
    pub unknown: Vec<UnknownDrift>,
    /// How many launched NodeClaims were looked at.
    pub checked: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drifted {
    pub node_claim: Text,
    pub reason: Text,
    /// What differs.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UnknownDrift {
    pub node_claim: Text,
    pub message: String,
}
