//! Replays anyone's plan on a snapshot, in code that shares no matching logic with the encoder or the solver.
//!
//! This is an internal crate of `podpack`; its API changes between releases.

mod verdict;

use podpack_model::{Plan, Settings, Snapshot};

pub use verdict::{Rule, Verdict, Violation};

/// Judges whether a plan is valid and accounts for every pod. A plan with `removals` is judged as a repack.
pub fn validate(_snapshot: &Snapshot, _plan: &Plan, _settings: &Settings) -> Verdict {
    unimplemented!("the replay")
}

/// Judges whether a plan respects pool weights, and with `reference` also how much CPU it gives to lighter pools.
pub fn check_weights(
    _snapshot: &Snapshot,
    _plan: &Plan,
    _reference: Option<&Plan>,
    _settings: &Settings,
) -> Vec<Violation> {
    unimplemented!("the check of weights")
}

/// Says how `plan` is worse than `reference`, if it is: by pods placed, preferences kept, weights, then cost.
pub fn compare(_snapshot: &Snapshot, _plan: &Plan, _reference: &Plan, _settings: &Settings) -> Option<Violation> {
    unimplemented!("the comparison")
}
