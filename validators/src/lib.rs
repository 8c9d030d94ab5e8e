//! Replays anyone's plan on a snapshot, in code that shares no matching logic with the encoder or the solver.
//!
//! A plan is first looked up in the snapshot (`resolved`). Its placements are then replayed in order (`replay`), and
//! the other modules each judge one thing about the whole. This is an internal crate of `podpack`; its API changes
//! between releases.

mod alternatives;
mod bill;
mod compare;
mod daemons;
mod devices;
mod domains;
mod host;
mod launch;
mod limits;
mod load;
mod matching;
mod overhead;
mod removals;
mod replay;
mod resolved;
mod selection;
mod summary;
mod topology;
mod verdict;
mod waves;
mod weights;

use podpack_model::{Plan, Settings, Snapshot};

use crate::launch::NodeSource;
use crate::resolved::ResolvedPlan;

pub use bill::{Bill, BilledNode, bill, bill_after, bill_now};
pub use compare::compare;
pub use daemons::daemon_requests;
pub use verdict::{Rule, Verdict, Violation};
pub use weights::{WeightUse, check_weights, weight_use};

/// Judges whether a plan is valid and accounts for every pod. A plan with `removals` is judged as a repack.
pub fn validate(snapshot: &Snapshot, plan: &Plan, settings: &Settings) -> Verdict {
    let sources = NodeSource::all(snapshot);
    let mut verdict = Verdict::default();
    let resolved = ResolvedPlan::new(snapshot, &sources, plan, &mut verdict);
    replay::check(&resolved, settings, &mut verdict);
    devices::check(&resolved, &mut verdict);
    alternatives::check(&resolved, settings, &mut verdict);
    limits::check(&resolved, settings, &mut verdict);
    removals::check(&resolved, &mut verdict);
    waves::check(&resolved, &mut verdict);
    summary::check(&resolved, &mut verdict);
    verdict
}
