//! `apply`, `apply --dry-run` and `apply --abort`.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use podpack_model::{Plan, Price, Snapshot};
use podpack_validators::bill_now;

use super::access::Needs;
use super::agenda::Agenda;
use super::cache::Cache;
use super::cleanup::{Marked, undedicate};
use super::lease::{LeaseName, Vacancy};
use super::observe::observe;
use super::planner::{Planner, Prompt, Settings, Terms};
use super::run::{LONGEST_OUTAGE, Runner, runtime, under_lease};
use super::session::{Record, Tally};
use super::signals::Signals;
use super::state::State;
use super::waves::Limits;
use crate::client::Client;
use crate::connection::Connection;

const ROLES: &str = "The roles in deploy/apply-rbac.yaml grant them";

pub struct Applied {
    /// The first plan, with `realisedHourlyCost` if the cluster could be read at the end. `None` if another run kept
    /// this one from planning.
    pub plan: Option<Plan>,
    pub tally: Tally,
    /// Why the run stopped early.
    pub stopped: Option<anyhow::Error>,
}

/// Shows the plan that [`apply`] would start with. It only lists.
pub fn preview(connection: &Connection, settings: &Settings, planner: &dyn Planner, user: &dyn Prompt) -> Result<Plan> {
    runtime()?
        .block_on(async { Ok(first_plan(&Cache::list(&Client::new(connection)?).await?, settings, planner, user)?.1) })
}

/// Plans, asks, and carries the plan out. After an `Err` the cluster is unchanged.
pub fn apply(
    connection: &Connection,
    settings: &Settings,
    planner: &dyn Planner,
    user: &dyn Prompt,
) -> Result<Applied> {
    runtime()?.block_on(async {
        let client = &Client::new(connection)?;
        Needs::to_watch(client).await?.and_to_apply().check(client, ROLES).await?;
        let vacancy = match Vacancy::find(client, LeaseName::of_runs(), |line| planner.progress(line)).await {
            Ok(vacancy) => vacancy,
            Err(error) => return Ok(Applied { plan: None, tally: Tally::default(), stopped: Some(error) }),
        };
        let cache = Cache::start(client).await?;
        let (snapshot, mut plan) = first_plan(&cache, settings, planner, user)?;
        let is_resumed = vacancy.follows_unfinished_run() || !cache.with(Marked::of).is_empty();
        if is_resumed {
            planner.progress("an earlier run ended unfinished; this one goes on from there, and cleans up after both");
        }
        let agenda = Agenda::new(plan.clone(), planner.claims(&snapshot, &plan)?)?;
        drop(snapshot);
        plan.summary.realised_hourly_cost = plan.summary.current_hourly_cost;
        plan.summary.realised_hourly_bill = plan.summary.current_hourly_bill;
        if agenda.waves().is_empty() && !is_resumed {
            return Ok(Applied { plan: Some(plan), tally: Tally::default(), stopped: None });
        } else if !user.confirm()? {
            return Ok(Applied { plan: Some(plan), tally: Tally::default(), stopped: Some(anyhow!("not confirmed")) });
        }

        let runner = Runner { client, settings, planner, signals: &Signals::catch(Arc::clone(&settings.cancel))? };
        let limits =
            Limits { most_moves: runner.most_moves(&plan), prices: settings.prices, halt: &|| None, restrict: &|_| {} };
        let record = RefCell::<Record>::default();
        let stopped = runner.run(&cache, vacancy, agenda, &limits, &record).await.err();
        // The watches may be a moment behind the clean-up.
        cache.changed().await;
        let last = observe(&cache, planner, &[]).ok().filter(|_| cache.with(State::is_current));
        plan.summary.realised_hourly_cost = last.as_ref().map(list_price);
        let committed = last.filter(|last| !last.commitments.is_empty());
        plan.summary.realised_hourly_bill = committed.map(|last| bill_now(&last).total);
        Ok(Applied { plan: Some(plan), tally: record.into_inner().tally, stopped })
    })
}

/// Undoes what an unfinished run left. The inner result is why that stopped early, or else how many nodes it removed.
pub fn abort(connection: &Connection, timeout: Duration, progress: impl Fn(&str)) -> Result<Result<usize>> {
    runtime()?.block_on(async {
        let client = Client::new(connection)?;
        Needs::default().and_to_apply().check(&client, ROLES).await?;
        let client = &client.waiting_out(LONGEST_OUTAGE);
        let clean_up = async {
            let vacancy = Vacancy::find(client, LeaseName::of_runs(), progress).await?;
            let (signals, lease) = (Signals::catch(Arc::default())?, vacancy.take(client).await?);
            under_lease(client, &lease, &signals, timeout, undedicate(client), async || Marked::list(client).await)
                .await
        };
        Ok(clean_up.await)
    })
}

fn list_price(snapshot: &Snapshot) -> f64 {
    snapshot.nodes.iter().filter(|node| !node.deleting).filter_map(|node| node.price).sum::<Price>().dollars()
}

fn first_plan(
    cache: &Cache,
    settings: &Settings,
    planner: &dyn Planner,
    user: &dyn Prompt,
) -> Result<(Snapshot, Plan)> {
    let snapshot = observe(cache, planner, &[])?;
    let plan =
        planner.repack(&snapshot, Terms { max_moves: settings.max_moves, prices: settings.prices, earlier: None })?;
    user.show(&snapshot, &plan)?;
    Ok((snapshot, plan))
}
