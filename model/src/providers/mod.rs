//! Provider objects turned into pools, and plans put back into each provider's terms.

pub mod aws;

use crate::{Plan, Snapshot};

/// Fills in the plan's `subnet`s and `scale`, and returns warnings about launching it.
pub fn finish_plan(_snapshot: &Snapshot, _plan: &mut Plan) -> Vec<String> {
    Vec::new()
}

/// The same cluster with each node group free to launch any type; `None` if it has no groups.
pub fn with_free_choice(_snapshot: &Snapshot) -> Option<Snapshot> {
    None
}
