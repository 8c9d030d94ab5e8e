//! Launches nodes for a burst of pending pods just before Karpenter would, where they cost less than its own.
//!
//! This saving takes no eviction, and is the only one to be had from pods that may not be disrupted. The claims are like
//! Karpenter's, but for a [`Dedication`]: it counts on their room, launches for any pod that is left, and removes them.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;
use podpack_model::{Plan, PlannedNode, Snapshot, Text};
use tokio::time::{sleep, timeout};

use super::batch::Batch;
use super::dedication::{Dedication, Dedications};
use super::metrics::Metrics;
use super::options::Options;
use super::sold_out::SoldOutList;
use crate::apply::agenda::claim_name;
use crate::apply::cache::Cache;
use crate::apply::launch::{APPEARANCE_DELAY, offering_of};
use crate::apply::lease::Lease;
use crate::apply::observe::observe;
use crate::apply::run::Runner;
use crate::apply::state::State;
use crate::apply::{marks, writes};

/// As a share of what Karpenter would launch.
const LEAST_SAVING: f64 = 0.03;
/// The same where the pods are not steered. It leaves room for the few that the scheduler does not fit in.
const LEAST_UNSTEERED_SAVING: f64 = 0.1;
/// Most of a batch that is not steered must be of workloads with this many pods in it. The scheduler does not sort a mix
/// onto the planned nodes, and the further nodes that this takes cost the saving.
const LEAST_ALIKE: usize = 5;
/// A cluster with more pods, daemons included, cannot be read before Karpenter's batch closes.
const MOST_PODS: usize = 10_000;
/// Our claims are deleted if, beside Karpenter's, the pods need less than this share of their price.
const LEAST_NEEDED: f64 = 0.5;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// A NodeClaim of ours whose node has not started.
struct Launch {
    claim: Text,
    node: PlannedNode,
    sent: Instant,
    has_appeared: bool,
}

pub struct Provisioner<'a> {
    runner: Runner<'a>,
    options: &'a Options,
    metrics: &'a Metrics,
    leadership: &'a Lease,
    cache: Cache,
    sold_out: Arc<SoldOutList>,
    batch: Batch,
    launches: Vec<Launch>,
    dedications: Dedications,
    /// The names of the NodeClaims that the last plan knew.
    known: HashSet<Text>,
    failed_at: Option<Instant>,
}

impl<'a> Provisioner<'a> {
    pub fn new(
        runner: Runner<'a>,
        options: &'a Options,
        metrics: &'a Metrics,
        leadership: &'a Lease,
        cache: Cache,
        sold_out: Arc<SoldOutList>,
    ) -> Self {
        let batch = Batch::new(options.batch_idle, Instant::now());
        let (launches, dedications, known) = Default::default();
        Self {
            runner,
            options,
            metrics,
            leadership,
            cache,
            sold_out,
            batch,
            launches,
            dedications,
            known,
            failed_at: None,
        }
    }

    /// It then leaves no node dedicated, unless there is a new leader to see to that.
    pub async fn run_until(mut self, end: impl Future) {
        tokio::select! {
            _ = end => {}
            never = self.run() => match never {},
        }
        tokio::select! {
            biased;
            () = self.leadership.lost() => {}
            () = self.runner.signals.received(2) => {}
            ended = self.dedications.end(&self.cache, self.runner.client) => {
                ended.unwrap_or_else(|error| tracing::warn!("{error:#}, so run `podpack apply --abort`"));
            }
        }
    }

    async fn run(&mut self) -> Infallible {
        loop {
            self.cache.changed().await;
            if let Err(error) = self.look().await {
                tracing::warn!("{error:#}; pending pods are left to Karpenter for a while");
                self.failed_at = Some(Instant::now());
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }

    async fn look(&mut self) -> Result<()> {
        self.dedications.follow(&self.cache, self.runner.client).await?;
        self.note_pods();
        self.follow_launches()?;
        if !self.launches.is_empty() && self.has_unknown_claim() && self.may_write() {
            self.withdraw_if_needless().await?;
        }
        let is_resting = self.failed_at.is_some_and(|at| at.elapsed() < self.options.sold_out_time());
        if self.batch.take_turn(Instant::now())
            && !is_resting
            && self.may_write()
            && self.launches.iter().all(|launch| launch.has_appeared)
            && self.options.is_in_window(Timestamp::now())
            && self.cache.with(|state| state.pods.len() <= MOST_PODS && state.unschedulable_pods().next().is_some())
        {
            self.launch_if_cheaper().await?;
        }
        Ok(())
    }

    async fn launch_if_cheaper(&mut self) -> Result<()> {
        let Runner { client, planner, .. } = self.runner;
        let snapshot = self.observe()?;
        let plan = planner.solve_quickly(&snapshot)?;
        let Some(saving) = saving_over_karpenter(&plan, LEAST_SAVING) else { return Ok(()) };
        let mut claims = planner.claims(&snapshot, &plan)?;
        let dedication = match claims.len() {
            1 => None,
            _ => self.guide(Dedication::new(&snapshot, &plan, &claims)?).await,
        };
        let will_pay = dedication.is_some() || self.pays_unsteered(&plan);
        self.note_pods();
        if !will_pay || !self.batch.is_open(Instant::now()) || self.has_unknown_claim() || !self.may_write() {
            tracing::info!("too late to save ${saving:.3} an hour on the nodes for pending pods");
            return Ok(());
        }
        for (claim, node) in claims.iter_mut().zip(&plan.nodes) {
            marks::make_karpenters_own(claim, snapshot.pools.iter().find(|pool| pool.name == node.node_pool));
            let name = claim_name(claim)?;
            dedication.iter().for_each(|dedication| dedication.taint(claim, &name));
            self.known.insert(name.clone());
            self.launches.push(Launch { claim: name, node: node.clone(), sent: Instant::now(), has_appeared: false });
        }
        let pods = if dedication.is_some() { "pending pods that are steered to them" } else { "pending pods" };
        dedication.into_iter().for_each(|dedication| self.dedications.add(dedication));
        writes::for_each(&claims, async |claim| writes::create_claim(client, claim).await).await?;
        let types = Vec::from_iter(plan.nodes.iter().map(|node| &*node.instance_type)).join(", ");
        tracing::info!("launching {types} for {pods}, ${saving:.3} an hour under what Karpenter would");
        Ok(())
    }

    fn pays_unsteered(&self, plan: &Plan) -> bool {
        plan.nodes.len() == 1
            || saving_over_karpenter(plan, LEAST_UNSTEERED_SAVING).is_some() && self.cache.with(are_mostly_alike)
    }

    /// `None` if not all the pods get their tolerations before Karpenter's batch closes.
    async fn guide(&mut self, dedication: Dedication) -> Option<Dedication> {
        self.note_pods();
        let time = self.batch.time_to_guide(Instant::now()).filter(|_| !self.has_unknown_claim())?;
        match timeout(time, dedication.guide(&self.cache, self.runner.client)).await {
            Ok(Ok(())) => return Some(dedication),
            Ok(Err(error)) => tracing::warn!("{error:#}"),
            Err(_) => {}
        }
        self.batch.note_failure_to_guide();
        None
    }

    /// Karpenter may have launched for the same pods, if it closed its batch sooner than we took it to.
    async fn withdraw_if_needless(&mut self) -> Result<()> {
        let mut snapshot = self.observe()?;
        let is_ours = |claim: &Text| self.launches.iter().any(|launch| launch.claim == *claim);
        snapshot.nodes.iter_mut().for_each(|node| node.deleting |= node.claim.as_ref().is_some_and(is_ours));
        let needed = self.runner.planner.solve_quickly(&snapshot)?.summary.hourly_cost;
        self.follow_launches()?;
        let uid_of = |launch: &Launch| self.cache.with(|state| Some(state.claims.get(&launch.claim)?.uid.clone()));
        let Some(uids) = self.launches.iter().map(uid_of).collect::<Option<Vec<Text>>>() else {
            // So that it is looked at again once the cache has them all.
            self.known.clear();
            return Ok(());
        };
        if needed < LEAST_NEEDED * self.launches.iter().map(|launch| launch.node.price).sum::<f64>() {
            tracing::info!("Karpenter has launched for the same pods, so our NodeClaims are deleted");
            for (launch, uid) in std::mem::take(&mut self.launches).into_iter().zip(uids) {
                writes::delete_claim(self.runner.client, &launch.claim, &uid).await?;
            }
        }
        Ok(())
    }

    /// Forgets the launches that have ended. Fails if one gave no node, since its offering may be sold out.
    fn follow_launches(&mut self) -> Result<()> {
        let mut failed = None;
        self.launches.retain_mut(|launch| {
            self.cache.with(|state| {
                let Some(claim) = state.claims.get(&launch.claim).filter(|claim| !claim.deleting) else {
                    let is_awaited = !launch.has_appeared && launch.sent.elapsed() < APPEARANCE_DELAY;
                    if !is_awaited {
                        self.sold_out.add(offering_of(&launch.node));
                        failed.get_or_insert_with(|| launch.claim.clone());
                    }
                    return is_awaited;
                };
                launch.has_appeared = true;
                let has_started = state
                    .node_of(claim)
                    .is_some_and(|node| node.initialized || state.pods_on(&node.name).any(|pod| !pod.belongs_to_node));
                self.metrics.launched.inc_by(has_started.into());
                !has_started
            })
        });
        failed.map_or(Ok(()), |claim| bail!("NodeClaim {claim} failed to launch"))
    }

    /// With only the pods that Karpenter would launch for.
    fn observe(&mut self) -> Result<Snapshot> {
        self.known = self.cache.with(|state| state.claims.keys().cloned().collect());
        self.known.extend(self.launches.iter().map(|launch| launch.claim.clone()));
        let mut snapshot = observe(&self.cache, self.runner.planner, &self.sold_out.current())?;
        let wanted: HashSet<Text> =
            self.cache.with(|state| state.unschedulable_pods().map(|pod| pod.uid.clone()).collect());
        snapshot
            .pending
            .retain(|pod| pod.leaving.is_some() || pod.uid.as_ref().is_some_and(|uid| wanted.contains(uid)));
        Ok(snapshot)
    }

    fn note_pods(&mut self) {
        self.cache.with(|state| self.batch.note(state.unschedulable_pods().filter_map(|pod| pod.unschedulable_since)));
    }

    /// Those that a repack launches are for other pods.
    fn has_unknown_claim(&self) -> bool {
        self.cache.with(|state| {
            let mut unknown = state.claims.values().filter(|claim| !self.known.contains(&claim.name));
            unknown.any(|claim| marks::annotation(&claim.marks, marks::LAUNCHED).is_none())
        })
    }

    fn may_write(&self) -> bool {
        self.leadership.is_fresh() && self.cache.with(State::is_current) && !self.runner.signals.have_come()
    }
}

fn are_mostly_alike(state: &State) -> bool {
    let mut pods = HashMap::<_, usize>::new();
    state.unschedulable_pods().for_each(|pod| *pods.entry(&pod.controller).or_default() += 1);
    2 * pods.values().filter(|&&count| count >= LEAST_ALIKE).sum::<usize>() > pods.values().sum()
}

/// In dollars an hour, if it is at least this share of what Karpenter would launch.
fn saving_over_karpenter(Plan { summary, .. }: &Plan, share: f64) -> Option<f64> {
    let saving = summary.paid_by_reference()? - summary.paid();
    (summary.new_nodes > 0 && saving >= share * summary.reference_hourly_cost?).then_some(saving)
}
