//! Replays anyone's plan on a snapshot, in code that shares no matching logic with the encoder or the solver.
//!
//! A plan is first resolved against the snapshot (`layout`). Its placements are then replayed in order (`replay`), and
//! the other modules each judge one thing about the whole. This is an internal crate of `podpack`; its API changes
//! between releases.

mod alternatives;
mod compare;
mod daemons;
mod domains;
mod host;
mod launch;
mod layout;
mod limits;
mod load;
mod matching;
mod removals;
mod replay;
mod selection;
mod summary;
mod topology;
mod verdict;
mod waves;
mod weights;

use podpack_model::{Plan, Settings, Snapshot};

use crate::launch::Source;
use crate::layout::Layout;

pub use compare::compare;
pub use daemons::daemon_requests;
pub use verdict::{Rule, Verdict, Violation};
pub use weights::{WeightUse, check_weights, weight_use};

/// Judges whether a plan is valid and accounts for every pod. A plan with `removals` is judged as a repack.
pub fn validate(snapshot: &Snapshot, plan: &Plan, settings: &Settings) -> Verdict {
    let sources = Source::all(snapshot);
    let mut verdict = Verdict::default();
    let layout = Layout::new(snapshot, &sources, plan, &mut verdict);
    replay::check(&layout, settings, &mut verdict);
    alternatives::check(&layout, settings, &mut verdict);
    limits::check(&layout, settings, &mut verdict);
    removals::check(&layout, &mut verdict);
    waves::check(&layout, &mut verdict);
    summary::check(&layout, &mut verdict);
    verdict
}
