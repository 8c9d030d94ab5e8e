//! Takes a plan wave by wave, and replans when the cluster has moved.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use podpack_model::{Snapshot, Text};

use super::agenda::Agenda;
use super::cleanup::lift_taints;
use super::drain::drain;
use super::launch::launch;
use super::objects::Node;
use super::observe::observe;
use super::planner::{Planner, Settings, Terms};
use super::pricing::{MovePrices, hourly_costs, moves};
use super::remove::await_removals;
use super::session::{Outdated, Session, Tally};
use super::state::State;
use super::{marks, writes};

/// The most plans in a row that may fail without a pod being moved or a node removed.
const MOST_FRUITLESS_PLANS: usize = 4;
/// A budget's status lags behind its pods, so an objection to the rest of a plan has to last this many looks.
const LOOKS: usize = 3;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// What bounds a run, besides the settings.
pub struct Limits<'a> {
    pub most_moves: usize,
    pub prices: MovePrices,
    /// Why no more may be started.
    pub halt: &'a dyn Fn() -> Option<String>,
    /// Takes out of a snapshot what no new plan may touch.
    pub restrict: &'a dyn Fn(&mut Snapshot),
}

pub struct Waves<'a> {
    pub session: &'a Session<'a>,
    pub settings: &'a Settings,
    pub planner: &'a dyn Planner,
    pub limits: &'a Limits<'a>,
}

impl Waves<'_> {
    pub async fn carry_out(&self, mut agenda: Agenda) -> Result<()> {
        self.lift_taints().await?;
        let (mut wave, mut fruitless_plans, mut is_new_plan, mut is_busy) = (0, 0, false, false);
        let progress = || {
            let Tally { evicted, removed, .. } = self.session.record.borrow().tally;
            evicted + removed
        };
        while !agenda.waves().is_empty() {
            wave += 1;
            let (pools, targets) = self.session.cache.with(|state| agenda.pools_and_targets(state));
            let (hold, before) = (Hold { pools, targets }, progress());
            let outcome = tokio::select! {
                outcome = self.wave(&mut agenda, wave, &hold, std::mem::take(&mut is_new_plan)) => outcome,
                Err(error) = hold.keep(self.session) => Err(error),
            };
            match outcome.map_err(|error| error.downcast::<Outdated>()) {
                Ok(()) => fruitless_plans = 0,
                Err(Err(error)) => return Err(error),
                Err(Ok(change)) => {
                    await_removals(self.session).await?;
                    self.session.check_halt()?;
                    fruitless_plans = if progress() > before { 0 } else { fruitless_plans + 1 };
                    ensure!(
                        fruitless_plans < MOST_FRUITLESS_PLANS,
                        Outdated(format!(
                            "{fruitless_plans} plans in a row came to nothing, the last because {change}"
                        ))
                    );
                    self.planner.progress(&format!("replanning, because {change}"));
                    self.lift_taints().await?;
                    is_busy |= agenda.is_narrowed();
                    (agenda, wave, is_new_plan) = (self.replan(agenda, is_busy)?, 0, true);
                    // Ending here is not the success that was agreed to.
                    ensure!(
                        !agenda.waves().is_empty(),
                        Outdated(format!("{change}, and no other plan is worth carrying out"))
                    );
                }
            }
        }
        await_removals(self.session).await
    }

    /// It `may_narrow` where the plan has only just been made, since another would be outdated as soon.
    async fn wave(&self, agenda: &mut Agenda, number: usize, hold: &Hold, may_narrow: bool) -> Result<()> {
        let say = |line: String| self.planner.progress(&line);
        let title = format!("wave {number} of {}", number + agenda.waves().len() - 1);
        let mut launches = Vec::new();
        if !agenda.waves()[0].launch.is_empty() {
            let snapshot = self.look_again(agenda, hold, may_narrow).await?;
            launches = agenda.launches(&snapshot)?;
        }
        if !launches.is_empty() {
            let types = Vec::from_iter(launches.iter().map(|launch| &*launch.node.instance_type));
            say(format!("{title}: launching {}", types.join(", ")));
            let nodes = launch(self.session, &launches).await?;
            launches.iter().zip(&nodes).for_each(|(launch, node)| agenda.launched(&launch.node.name, node));
        }
        // The last wave's nodes terminate while these start. Until they are gone, spreads and budgets count them.
        await_removals(self.session).await?;
        let snapshot = self.look_again(agenda, hold, may_narrow).await?;
        let (drains, moves) = agenda.take_wave(&snapshot)?;
        if !drains.is_empty() {
            let nodes = Vec::from_iter(drains.iter().map(|drain| &*drain.node));
            say(format!("{title}: draining {} (pods to move: {})", nodes.join(", "), moves.len()));
            drain(self.session, snapshot, drains, &moves).await?;
        }
        ensure!(!agenda.is_narrowed(), Outdated("the cluster has moved on since the plan was made".into()));
        Ok(())
    }

    /// Gives a snapshot on which the rest of the plan is valid, and whose nodes Karpenter will not disrupt.
    async fn look_again(&self, agenda: &mut Agenda, hold: &Hold, may_narrow: bool) -> Result<Snapshot> {
        let mut looks = 0;
        loop {
            self.session
                .wait_for(|state| hold.loose(state).next().map(|node| format!("{} to be held", node.name)))
                .await?;
            self.session.check_halt()?;
            let mut snapshot = self.observe()?;
            // Our own moves restart `consolidateAfter` on the nodes that they go to.
            snapshot.nodes.iter_mut().for_each(|node| node.settling = false);
            looks += 1;
            match agenda.objection(&snapshot, &self.settings.rules) {
                None => return Ok(snapshot),
                Some(_) if may_narrow && agenda.narrow(&mut snapshot, &self.settings.rules) => return Ok(snapshot),
                Some(why) if looks == LOOKS => bail!(Outdated(format!("the rest of the plan no longer holds ({why})"))),
                Some(_) => tokio::time::sleep(BETWEEN_LOOKS).await,
            }
        }
    }

    fn replan(&self, outdated: Agenda, is_busy: bool) -> Result<Agenda> {
        let mut snapshot = self.observe()?;
        (self.limits.restrict)(&mut snapshot);
        if is_busy {
            // Each of many plans would otherwise replace the nodes of the one before, and none would be finished.
            let filled = &self.session.record.borrow().filled;
            snapshot.nodes.iter_mut().for_each(|node| node.do_not_disrupt |= filled.contains(&node.name));
        }
        let moves_left = self.limits.most_moves.saturating_sub(self.session.record.borrow().tally.evicted);
        let terms =
            Terms { max_moves: Some(moves_left), prices: self.limits.prices, earlier: Some(outdated.into_rest()) };
        let plan = self.planner.repack(&snapshot, terms)?;
        let [_, cost] = hourly_costs(&plan);
        self.planner.progress(&format!("the new plan ends at ${cost:.2} an hour (pods to move: {})", moves(&plan)));
        let claims = self.planner.claims(&snapshot, &plan)?;
        Agenda::new(plan, claims)
    }

    /// Without the nodes that the run has removed, which may still be terminating.
    fn observe(&self) -> Result<Snapshot> {
        let record = self.session.record.borrow();
        let mut snapshot = observe(self.session.cache, self.planner, &record.sold_out)?;
        let removed: HashSet<_> = record.removed.iter().map(|node| &node.claim).collect();
        snapshot.nodes.retain(|node| !removed.contains(&node.claim));
        Ok(snapshot)
    }

    async fn lift_taints(&self) -> Result<()> {
        let marked = self.session.cache.with(|state| self.session.record.borrow().marked(state));
        lift_taints(self.session.client, &marked).await
    }
}

/// The nodes that Karpenter must leave alone: all of the pools whose budgets we use, and those that we move pods to.
struct Hold {
    pools: HashSet<Text>,
    targets: HashSet<Text>,
}

impl Hold {
    fn loose<'a>(&self, state: &'a State) -> impl Iterator<Item = &'a Node> {
        let is_in_pool = |node: &Node| node.pool.as_ref().is_some_and(|pool| self.pools.contains(pool));
        state
            .nodes
            .values()
            .filter(move |node| node.needs_hold && (is_in_pool(node) || self.targets.contains(&node.name)))
    }

    /// Also holds each such node that Karpenter launches later.
    async fn keep(&self, session: &Session<'_>) -> Result<Infallible> {
        loop {
            let loose = session.cache.with(|state| Vec::from_iter(self.loose(state).map(|node| node.name.clone())));
            writes::for_each(loose, async |name| session.edit_node(&name, marks::hold).await).await?;
            session.cache.changed().await;
        }
    }
}
