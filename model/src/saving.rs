//! A part of the Plan's summary, and so public API and a stored format.

use serde::{Deserialize, Serialize};

/// Where a repack's saving comes from, in dollars an hour. The parts add up to the whole, and any may be negative.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct SavingByCause {
    /// Less room is paid for that no pod requests.
    pub idle_room: f64,
    /// Pods move to types that cost less for their size.
    pub cheaper_types: f64,
    /// The same, where the type is of another architecture.
    pub architecture: f64,
    /// Pods move onto spot, or off it. This is a change of risk.
    pub spot: f64,
    /// Commitments and reservations cover more, or less.
    pub commitments: f64,
    /// Room for the pods that had no node. It is a cost, so never above zero.
    pub pending_pods: f64,
}
