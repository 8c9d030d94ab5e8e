//! What a run needs from the program that starts it.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use podpack_ingest::{Reader, SoldOut};
use podpack_model::{Plan, Snapshot};
use serde_json::Value;

use super::pricing::MovePrices;

pub struct Settings {
    /// The rules that plans are made and checked under.
    pub rules: podpack_model::Settings,
    /// The most evictions of one run.
    pub max_moves: Option<usize>,
    pub prices: MovePrices,
    /// The longest wait for any one thing, such as a launch, a budget or a pod's readiness.
    pub timeout: Duration,
    /// A signal sets it, and the planner's solves end early then.
    pub cancel: Arc<AtomicBool>,
}

/// What one plan is made under.
pub struct Terms {
    pub max_moves: Option<usize>,
    pub prices: MovePrices,
    /// What is left of a plan that was under way. It is kept as far as it holds.
    pub earlier: Option<Plan>,
}

pub trait Planner: Sync {
    /// A reader that holds all of the input but the cluster's objects.
    fn reader(&self, sold_out: &[SoldOut]) -> Result<Reader>;
    fn finish_reading(&self, reader: Reader) -> Result<Snapshot>;
    fn repack(&self, snapshot: &Snapshot, terms: Terms) -> Result<Plan>;
    /// Plans the pending pods alone, in a few milliseconds.
    fn solve_quickly(&self, snapshot: &Snapshot) -> Result<Plan>;
    /// One NodeClaim for each of the plan's new nodes, in their order.
    fn claims(&self, snapshot: &Snapshot, plan: &Plan) -> Result<Vec<Value>>;
    /// A command that calls [`super::watchdog::wait_and_release`] for the same cluster.
    fn watchdog(&self) -> Result<Command>;
    fn progress(&self, line: &str);
}

/// Talks to the user of `apply`.
pub trait Prompt {
    fn show(&self, snapshot: &Snapshot, plan: &Plan) -> Result<()>;
    /// Asks whether to carry out the plan that was shown.
    fn confirm(&self) -> Result<bool>;
}
