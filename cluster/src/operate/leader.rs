//! Stands by until this process is the leader, and then plays rounds until it no longer is.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::metrics::Metrics;
use super::options::{Mode, NAME, Options};
use super::provisioner::Provisioner;
use super::round::Rounds;
use super::status::Status;
use crate::apply::access::{LEASE, Needs};
use crate::apply::lease::{Lease, LeaseName, Taken, Vacancy};
use crate::apply::run::{Runner, runtime};
use crate::apply::signals::Signals;
use crate::apply::{Planner, Settings};
use crate::client::Client;
use crate::connection::Connection;

const ELECTION_RETRY: Duration = Duration::from_secs(1);

/// Returns after a signal, with the cluster cleaned up. It fails only at the start, as for a missing permission.
pub fn operate(connection: &Connection, settings: &Settings, options: &Options, planner: &dyn Planner) -> Result<()> {
    planner.reader(&[])?;
    let (runtime, metrics) = (&runtime()?, &Metrics::default());
    let (signals, client) = &runtime.block_on(async {
        let signals = Signals::catch(Arc::clone(&settings.cancel))?;
        metrics.serve(options.listen).await?;
        let client = Client::new(connection)?;
        signals.unless_received(check_permissions(&client, options)).await.transpose()?;
        anyhow::Ok((signals, client))
    })?;
    let provisions = options.mode == Mode::Apply && !options.batch_idle.is_zero();
    // The provisioner has under a second, so it cannot wait for the threads that are planning a repack.
    let own_thread = provisions.then(|| rayon::ThreadPoolBuilder::new().num_threads(1).build()).transpose()?;
    let runner = Runner { client, settings, planner, signals };
    while !signals.have_come() {
        metrics.set_ready(true);
        let Some(lease) = &runtime.block_on(signals.unless_received(be_elected(client, options))) else { break };
        tracing::info!(holder = lease.holder, "leading");
        metrics.leader.set(1);
        metrics.set_ready(false);
        if let Some(mut rounds) = runtime.block_on(start_rounds(runner, options, metrics, lease)) {
            metrics.set_ready(true);
            let lead = |rounds: &mut _| runtime.block_on(play(rounds, options, signals, lease));
            match &own_thread {
                None => lead(&mut rounds),
                Some(thread) => thread.in_place_scope(|scope| {
                    let (_is_leading, has_ended) = oneshot::channel::<()>();
                    let (cache, sold_out) = (rounds.cache.share(), Arc::clone(&rounds.sold_out));
                    let provisioner = Provisioner::new(runner, options, metrics, lease, cache, sold_out);
                    scope.spawn(|_| runtime.block_on(provisioner.run_until(has_ended)));
                    lead(&mut rounds);
                }),
            }
        }
        metrics.leader.set(0);
        metrics.last_plan.set(0);
        metrics.show(&Status::default());
        // So that a standby need not wait for it to run out.
        if let Err(error) = runtime.block_on(lease.release()) {
            tracing::warn!("{error:#}");
        }
    }
    Ok(())
}

async fn check_permissions(client: &Client, options: &Options) -> Result<()> {
    let needs = (Needs::to_watch(client).await?)
        .and(LEASE, &options.namespace, NAME)
        .and(("", "configmaps", &["create", "get", "patch"]), &options.namespace, NAME)
        .and(("", "events", &["create"]), &options.namespace, "");
    let needs = if options.mode == Mode::Apply { needs.and_to_apply() } else { needs };
    needs.check(client, "The chart in deploy/chart grants them, if it is given the same mode").await
}

async fn be_elected(client: &Client, options: &Options) -> Lease {
    let (name, mut last_obstacle) = (LeaseName { namespace: options.namespace.clone(), name: NAME }, String::new());
    loop {
        let error = match async { Vacancy::find(client, name.clone(), |_| {}).await?.take(client).await }.await {
            Ok(lease) => return lease,
            Err(error) => error,
        };
        let obstacle = format!("{error:#}");
        match error.is::<Taken>() {
            _ if obstacle == last_obstacle => {}
            true => tracing::info!("standing by: {obstacle}"),
            false => tracing::warn!("cannot take part in the election: {obstacle}"),
        }
        last_obstacle = obstacle;
        sleep(ELECTION_RETRY).await;
    }
}

/// `None` if a signal comes first, or the lease is lost.
async fn start_rounds<'a>(
    runner: Runner<'a>,
    options: &'a Options,
    metrics: &'a Metrics,
    lease: &'a Lease,
) -> Option<Rounds<'a>> {
    loop {
        match runner.signals.unless_received(Rounds::start(runner, options, metrics, lease)).await? {
            Ok(rounds) => return Some(rounds),
            Err(_) if lease.is_lost() => return None,
            Err(error) => tracing::warn!("{error:#}"),
        }
        runner.signals.unless_received(sleep(options.interval.min(Duration::from_secs(30)))).await;
    }
}

async fn play(rounds: &mut Rounds<'_>, options: &Options, signals: &Signals, lease: &Lease) {
    while !lease.is_lost() && !signals.have_come() {
        rounds.play().await;
        tokio::select! {
            () = sleep(options.interval) => {}
            () = lease.lost() => return,
            () = signals.received(1) => return,
            never = rounds.refresh(None) => match never {},
        }
    }
}
