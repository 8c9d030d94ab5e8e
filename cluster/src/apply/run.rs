//! A run under the lease, from its first wave to its clean-up.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use podpack_model::Plan;
use tokio::runtime::Runtime;

use super::agenda::Agenda;
use super::cache::Cache;
use super::cleanup::{Marked, clean_up};
use super::lease::{Lease, Vacancy};
use super::planner::{Planner, Settings};
use super::pricing::moves;
use super::session::{Record, Session};
use super::signals::Signals;
use super::watchdog::Watchdog;
use super::waves::{Limits, Waves};
use crate::client::Client;

/// How long the API server may be out of reach once the cluster is being changed.
pub const LONGEST_OUTAGE: Duration = Duration::from_mins(3);
/// A run evicts at most this many times as many pods as its first plan.
const MOST_MOVES_FACTOR: usize = 2;

/// Planning blocks the calling thread, so the watches and the lease's renewal get threads of their own.
pub fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?)
}

/// What all the runs of a process share.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub client: &'a Client,
    pub settings: &'a Settings,
    pub planner: &'a dyn Planner,
    pub signals: &'a Signals,
}

impl Runner<'_> {
    /// The most evictions of a run that starts with this plan.
    pub fn most_moves(&self, plan: &Plan) -> usize {
        self.settings.max_moves.unwrap_or(usize::MAX).min(MOST_MOVES_FACTOR * moves(plan))
    }

    /// Takes the lease, carries the agenda out, and cleans up after this run and any earlier one.
    pub async fn run(
        &self,
        cache: &Cache,
        vacancy: Vacancy,
        agenda: Agenda,
        limits: &Limits<'_>,
        record: &RefCell<Record>,
    ) -> Result<()> {
        let Self { settings, planner, signals, .. } = *self;
        let (client, timeout) = (&self.client.waiting_out(LONGEST_OUTAGE), settings.timeout);
        let lease = &vacancy.take(client).await?;
        let mut watchdog = None;
        let work = async {
            watchdog = Some(Watchdog::start(planner.watchdog()?, &lease.holder)?);
            let progress = &|line: &str| planner.progress(line);
            let session = &Session { client, cache, lease, timeout, progress, halt: limits.halt, record };
            Waves { session, settings, planner, limits }.carry_out(agenda).await
        };
        let marked = async || Ok(cache.with(|state| record.borrow().marked(state)));
        under_lease(client, lease, signals, timeout, work, marked).await.map(drop)
    }
}

/// Does `work` until it ends or a signal comes, and then cleans up. Returns how many unused nodes that removed.
pub async fn under_lease(
    client: &Client,
    lease: &Lease,
    signals: &Signals,
    timeout: Duration,
    work: impl Future<Output = Result<()>>,
    marked: impl AsyncFnOnce() -> Result<Marked>,
) -> Result<usize> {
    const TAKEN_OVER: &str = "the lease was taken away, so what is left is for the run that took it, or for --abort";
    let outcome = tokio::select! {
        biased;
        () = signals.received(1) => Err(anyhow!("interrupted")),
        () = lease.lost() => bail!(TAKEN_OVER),
        outcome = work => outcome,
    };
    let clean_up = async {
        // After an outage, the marks may be another run's by now.
        tokio::time::timeout(LONGEST_OUTAGE, lease.fresh()).await.context("the lease cannot be renewed")?;
        clean_up(client, marked().await?, timeout).await
    };
    let cleaned = tokio::select! {
        cleaned = clean_up => cleaned,
        () = signals.received(2) => Err(anyhow!("interrupted")),
        () = lease.lost() => bail!(TAKEN_OVER),
    };
    let cause = outcome.as_ref().err().map(|cause| format!("{cause:#}; then ")).unwrap_or_default();
    let removed = cleaned.with_context(|| format!("{cause}cleaning up failed, so run `podpack apply --abort`"))?;
    lease.release().await?;
    outcome.map(|()| removed)
}
