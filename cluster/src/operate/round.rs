//! One look at the cluster: plan, say what is on offer, and carry it out if that is allowed.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use podpack_model::{Plan, Snapshot, WarningCode};
use podpack_validators::{bill, bill_now};

use super::events;
use super::metrics::Metrics;
use super::one_wave::OneWave;
use super::options::{Mode, Options};
use super::restraint::Restraint;
use super::scale_up::ScaleUp;
use super::sold_out::SoldOutList;
use super::status::{Phase, Status};
use super::turnover::{Turnover, is_shortest};
use crate::apply::agenda::Agenda;
use crate::apply::cache::Cache;
use crate::apply::cleanup::Marked;
use crate::apply::lease::{Lease, LeaseName, Taken, Vacancy};
use crate::apply::observe::observe;
use crate::apply::pricing::{hourly_costs, hourly_saving, moves};
use crate::apply::run::Runner;
use crate::apply::session::{Outdated, Record};
use crate::apply::state::State;
use crate::apply::waves::Limits;
use crate::apply::{MovePrices, Tally, Terms};

/// After a run fails, the next waits twice as many intervals each time, up to this many.
const MOST_INTERVALS_AFTER_FAILURE: u32 = 32;
const REFRESH_EVERY: Duration = Duration::from_millis(500);

type Outcome = (Phase, String);

/// All that a leader keeps from round to round.
pub struct Rounds<'a> {
    runner: Runner<'a>,
    options: &'a Options,
    metrics: &'a Metrics,
    leadership: &'a Lease,
    pub cache: Cache,
    pub sold_out: Arc<SoldOutList>,
    status: Status,
    announced: Status,
    restraint: Restraint,
    turnover: Turnover,
    scale_up: ScaleUp,
    /// When a run last failed, and how many intervals the next must wait.
    failure: Option<(Instant, u32)>,
    warned: Vec<WarningCode>,
}

impl<'a> Rounds<'a> {
    pub async fn start(
        runner: Runner<'a>,
        options: &'a Options,
        metrics: &'a Metrics,
        leadership: &'a Lease,
    ) -> Result<Self> {
        let mut status = Status::load(runner.client, options).await?;
        status.leader.clone_from(&leadership.holder);
        Ok(Self {
            cache: Cache::start(runner.client).await?,
            announced: Status::default(),
            restraint: Restraint::new(options.settle),
            turnover: Turnover::default(),
            scale_up: ScaleUp::default(),
            sold_out: Arc::new(SoldOutList::new(options.sold_out_time())),
            failure: None,
            warned: Vec::new(),
            runner,
            options,
            metrics,
            leadership,
            status,
        })
    }

    pub async fn play(&mut self) {
        let outcome = self.look_and_act().await.unwrap_or_else(|error| {
            let phase = if error.is::<Taken>() { Phase::Waiting } else { Phase::Failed };
            (phase, format!("{error:#}"))
        });
        let phase = outcome.0;
        if let Err(error) = self.report(outcome).await {
            tracing::warn!("{error:#}");
        }
        // Last, so that whoever sees the count also finds the round's status and Event.
        self.metrics.count_round(phase);
    }

    /// Keeps readiness up to date, and the counters of the run that `record` is for.
    pub async fn refresh(&self, record: Option<(&RefCell<Record>, &RefCell<Tally>)>) -> Infallible {
        loop {
            self.metrics.set_ready(self.cache.with(State::is_current));
            if let Some((record, counted)) = record {
                self.metrics.count_work(record.borrow().confirmed_tally(), &mut counted.borrow_mut());
            }
            tokio::time::sleep(REFRESH_EVERY).await;
        }
    }

    async fn look_and_act(&mut self) -> Result<Outcome> {
        let Runner { client, settings, planner, signals } = self.runner;
        if !self.cache.with(State::is_current) {
            return Ok((Phase::Waiting, "the watches have lost the API server".into()));
        }
        self.cache.add_kinds(client, true).await?;
        let vacancy = if self.options.mode == Mode::Apply { Some(self.tidy_up().await) } else { None };
        if matches!(vacancy, Some(Ok(_)))
            && self.cache.with(|state| self.scale_up.puts_round_off(state, self.options.settle, Instant::now()))
        {
            return Ok((Phase::Waiting, "many pods are waiting for new nodes".into()));
        }

        let payback = self.cache.with(|state| self.turnover.payback(state, settings.prices.payback));
        self.cache.with(|state| self.restraint.look(state, payback, Timestamp::now()));
        let mut snapshot = observe(&self.cache, planner, &self.sold_out.current())?;
        self.restrict(&mut snapshot);
        let prices = MovePrices { payback, ..settings.prices };
        let plan_for = |snapshot: &_, max_moves| planner.repack(snapshot, Terms { max_moves, prices, earlier: None });
        let mut plan = plan_for(&snapshot, settings.max_moves)?;
        if signals.have_come() {
            return Ok((Phase::Waiting, "stopping".into()));
        }
        self.note_offer(&plan);
        if is_idle(&plan) {
            return Ok((Phase::NothingToDo, "no move would earn its charge".into()));
        }
        let offer = describe(&plan);
        let Some(vacancy) = vacancy.transpose()? else { return Ok((Phase::SavingOnOffer, offer)) };
        if !self.options.is_in_window(Timestamp::now()) {
            return Ok((Phase::OutsideWindow, offer));
        } else if self.failure.is_some_and(|(at, intervals)| at.elapsed() < self.options.interval * intervals) {
            return Ok((Phase::Waiting, format!("{offer}, but the last run failed a short while ago")));
        }
        let recent = self.status.evictions_within(self.options.eviction_window, Timestamp::now());
        let allowed = self.options.max_evictions.map_or(usize::MAX, |cap| cap.saturating_sub(recent));
        if moves(&plan) > allowed {
            plan = plan_for(&snapshot, Some(allowed))?;
            if is_idle(&plan) {
                return Ok((Phase::CapReached, format!("{offer}, but the cap leaves room for {allowed}")));
            }
        }
        let mut one_wave = OneWave::of(&plan).filter(|_| is_shortest(payback, settings.prices.payback));
        if let Some(wave) = &one_wave {
            wave.restrict(&mut snapshot);
            match plan_for(&snapshot, Some(moves(&plan)))? {
                part if !is_idle(&part) => plan = part,
                _ if prices.are_earned_over_all_waves(&plan) => one_wave = None,
                _ => {
                    return Ok((Phase::Waiting, format!("{offer}, but in too many waves for a load that is changing")));
                }
            }
        }
        let claims = planner.claims(&snapshot, &plan)?;
        drop(snapshot);
        let (most_moves, summary) = (allowed.min(self.runner.most_moves(&plan)), describe(&plan));
        let agenda = Agenda::new(plan, claims)?;
        self.status.reserved_evictions = most_moves;
        let reserved = self.report((Phase::Applying, summary)).await;
        reserved.inspect_err(|_| self.status.reserved_evictions = 0)?;
        Ok(self.carry_out(vacancy, agenda, most_moves, prices, one_wave).await)
    }

    /// Cleans up after a run that was killed, whoever started it. Fails while another is alive.
    async fn tidy_up(&self) -> Result<Vacancy> {
        let Runner { client, settings, planner, .. } = self.runner;
        let find = async || Vacancy::find(client, LeaseName::of_runs(), |line| planner.progress(line)).await;
        let vacancy = find().await?;
        if !vacancy.follows_unfinished_run() && self.cache.with(Marked::of).is_empty() {
            return Ok(vacancy);
        }
        planner.progress("cleaning up after a run that ended unfinished");
        let limits = Limits { most_moves: 0, prices: settings.prices, halt: &|| None, restrict: &|_| {} };
        let nothing = Agenda::new(Plan::default(), Vec::new())?;
        self.runner.run(&self.cache, vacancy, nothing, &limits, &RefCell::default()).await?;
        find().await
    }

    async fn carry_out(
        &mut self,
        vacancy: Vacancy,
        agenda: Agenda,
        most_moves: usize,
        prices: MovePrices,
        one_wave: Option<OneWave>,
    ) -> Outcome {
        let halt = || match self.leadership.is_lost() {
            true => Some("another replica is the leader now".into()),
            false => (!self.options.is_in_window(Timestamp::now())).then(|| "the window has closed".into()),
        };
        let restrict = |snapshot: &mut Snapshot| {
            self.restrict(snapshot);
            one_wave.iter().for_each(|wave| wave.restrict(snapshot));
        };
        let limits = Limits { most_moves, prices, halt: &halt, restrict: &restrict };
        let (record, counted) = (RefCell::<Record>::default(), RefCell::default());
        record.borrow_mut().sold_out = self.sold_out.current();
        let known = record.borrow().sold_out.len();
        let outcome = tokio::select! {
            outcome = self.runner.run(&self.cache, vacancy, agenda, &limits, &record) => outcome,
            never = self.refresh(Some((&record, &counted))) => match never {},
        };

        let (record, now) = (record.into_inner(), Timestamp::now());
        self.metrics.count_work(record.tally, &mut counted.into_inner());
        self.status.record_evictions(record.tally.evicted, now);
        record.sold_out[known..].iter().for_each(|offering| self.sold_out.add(offering.clone()));
        self.cache.changed().await;
        self.cache.with(|state| self.restraint.remember(&record, state, now));
        let saving = self.note_saving(&record).inspect_err(|error| tracing::warn!("{error:#}")).unwrap_or_default();

        let Tally { launched, removed, evicted, landed_as_planned, .. } = record.tally;
        let work = format!(
            "saved ${saving:.3} an hour (nodes launched: {launched}, removed: {removed}; \
             pods moved: {evicted}, as planned: {landed_as_planned})"
        );
        match outcome {
            Ok(()) => {
                self.failure = None;
                (Phase::Applied, work)
            }
            Err(error) if error.is::<Outdated>() || error.is::<Taken>() || self.runner.signals.have_come() => {
                (Phase::Superseded, format!("{error:#}; {work}"))
            }
            Err(error) => {
                let intervals = self.failure.map_or(2, |(_, last)| MOST_INTERVALS_AFTER_FAILURE.min(2 * last));
                self.failure = Some((Instant::now(), intervals));
                (Phase::Failed, format!("{error:#}; {work}"))
            }
        }
    }

    fn note_offer(&mut self, plan: &Plan) {
        [self.status.hourly_cost, _] = hourly_costs(plan);
        self.status.hourly_saving_on_offer = hourly_saving(plan);
        self.status.moves_on_offer = moves(plan);
        self.metrics.last_plan.set(Timestamp::now().as_second());
        for warning in plan.warnings.iter().filter(|warning| !self.warned.contains(&warning.code)) {
            tracing::warn!(code = ?warning.code, "{}", warning.message);
        }
        self.warned = plan.warnings.iter().map(|warning| warning.code).collect();
    }

    /// Compares the cluster with itself as it would be without the run, so that what others did meanwhile is left out.
    fn note_saving(&mut self, record: &Record) -> Result<f64> {
        let snapshot = observe(&self.cache, self.runner.planner, &[])?;
        let without = snapshot.nodes.iter().chain(&record.removed).filter(|node| !record.launched.contains(&node.name));
        self.status.hourly_cost = bill_now(&snapshot).total;
        let saving = bill(&snapshot, without, &[]).total - self.status.hourly_cost;
        self.status.hourly_saving_made += saving;
        self.status.hourly_saving_on_offer = (self.status.hourly_saving_on_offer - saving).max(0.0);
        self.status.moves_on_offer = self.status.moves_on_offer.saturating_sub(record.tally.evicted);
        Ok(saving)
    }

    /// Fails if the status cannot be written.
    async fn report(&mut self, (phase, message): Outcome) -> Result<()> {
        tracing::info!(?phase, "{message}");
        (self.status.phase, self.status.message) = (phase, message);
        self.metrics.show(&self.status);
        ensure!(self.leadership.is_fresh(), "the leader's lease has not been renewed, so the status is left alone");
        let config_map = self.status.save(self.runner.client, self.options).await?;
        if events::is_news(&self.status, &self.announced) {
            match events::announce(self.runner.client, &config_map, &self.status).await {
                Ok(()) => self.announced = self.status.clone(),
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        Ok(())
    }

    fn restrict(&self, snapshot: &mut Snapshot) {
        self.cache.with(|state| self.restraint.restrict(snapshot, state, Timestamp::now()))
    }
}

fn is_idle(plan: &Plan) -> bool {
    plan.waves.as_ref().is_none_or(Vec::is_empty)
}

fn describe(plan: &Plan) -> String {
    let ([cost, _], saving, moves) = (hourly_costs(plan), hourly_saving(plan), moves(plan));
    format!("${saving:.3} of ${cost:.3} an hour can be saved (pods to move: {moves})")
}
