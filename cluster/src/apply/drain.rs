//! Empties a wave's old nodes, pod by pod in the plan's order.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use podpack_model::{Resources, Snapshot, Text};
use tokio::time::sleep;

use super::agenda::{Drain, Move};
use super::budget;
use super::marks::{self, DRAINING};
use super::objects::Pod;
use super::ordering::are_ordered;
use super::remove::remove_emptied;
use super::rivals::Preemptors;
use super::session::{Outdated, Session, Waiting};
use super::state::State;
use super::steering::{BINDING_PATIENCE, Scope, Steering};
use super::writes::{self, Refusal};

/// The most replacements that are steered at once, and the most that are not Ready at once.
const MOST_STEERED: usize = 8;
const MOST_UNREADY: usize = 50;
/// At most one in this many of a controller's pods is not Ready through us, as in a Deployment's default rollout.
pub const UNREADY_SHARE: usize = 4;
/// How long the taints wait for a replacement to be made. A StatefulSet's comes after the old pod's grace period.
const CREATION_PATIENCE: Duration = Duration::from_secs(45);
/// A pod that has been gone this long without a replacement is taken not to get one, as in a scale-down.
/// A Job's gets longer, since its controller backs off as after a failure.
const REPLACEMENT_DELAY: Duration = Duration::from_secs(15);
/// How long an eviction waits for DaemonSets to be done with the nodes that could take its replacement.
const DAEMON_PATIENCE: Duration = Duration::from_secs(10);
/// How long the taints stay while nothing is steered, since the next eviction is often only a moment away. The more
/// there are, the longer, which bounds the rate at which nodes are patched.
const LINGER: Duration = Duration::from_secs(1);
const LINGER_PER_TAINT: Duration = Duration::from_millis(50);
const EVICTION_RETRY: Duration = Duration::from_millis(500);

pub async fn drain(session: &Session<'_>, snapshot: Snapshot, drains: Vec<Drain>, moves: &[Move]) -> Result<()> {
    let preemptors = Preemptors::of(&snapshot);
    let drained: HashSet<_> = drains.iter().map(|drain| &drain.node).collect();
    let nodes = snapshot.nodes.iter().filter(|node| drained.contains(&node.name));
    let nodes = Vec::from_iter(nodes.map(|node| podpack_model::Node { pods: Default::default(), ..node.clone() }));
    drop(snapshot);

    session.try_wait_for(|state| session.check_halt().map(|()| budget::obstacle(state, &drains))).await?;
    // A new pod that fits nowhere else may still come here, and so need neither wait nor preempt.
    let taint = |node: &mut _| marks::taint(node, DRAINING, "true", "PreferNoSchedule");
    writes::for_each(&drains, async |drain| session.edit_node(&drain.node, taint).await).await?;
    let steering = Steering::new(session, preemptors);
    let Some(change) = steering.during(Mover::new(session, &steering, &drains).move_all(moves)).await? else {
        return remove_emptied(session, drains, nodes).await;
    };
    if session.check_halt().is_err() || session.cache.with(|state| budget::obstacle(state, &drains)).is_some() {
        return Err(change);
    }
    // Opened again, the nodes that are empty by now would draw every new pod.
    match remove_emptied(session, drains, nodes).await {
        Err(error) if !error.is::<Outdated>() => Err(error),
        _ => Err(change),
    }
}

/// An evicted pod whose replacement is not Ready yet.
struct Eviction<'a> {
    step: &'a Move,
    controller: Option<Text>,
    requests: Resources,
    was_ready: bool,
    /// Until when the taints stay up for its replacement.
    steered_until: Instant,
    replacement_delay: Duration,
    /// When the evicted pod was last seen, or could not be looked for.
    last_seen: Instant,
    is_bound: bool,
}

impl Eviction<'_> {
    fn is_steered(&self) -> bool {
        !self.is_bound && Instant::now() < self.steered_until
    }
}

enum Attempt {
    /// The pod is evicted, or has gone by itself.
    Done,
    /// The cluster was changed for it, so its checks are due again.
    Again,
    WaitFor(String),
}

struct Mover<'a> {
    session: &'a Session<'a>,
    steering: &'a Steering<'a>,
    drains: &'a [Drain],
    evictions: Vec<Eviction<'a>>,
    /// The controllers whose pods admission lets us give a toleration.
    steerable: HashSet<Option<Text>>,
    /// The uid of the last pod that was counted as evicted, which it may not be if the request got no answer.
    counted: Option<Text>,
    /// Such an eviction, which is followed like any other once its pod is seen to go.
    in_doubt: Option<Eviction<'a>>,
}

impl<'a> Mover<'a> {
    fn new(session: &'a Session<'a>, steering: &'a Steering<'a>, drains: &'a [Drain]) -> Self {
        Self {
            session,
            steering,
            drains,
            evictions: Vec::new(),
            steerable: HashSet::new(),
            counted: None,
            in_doubt: None,
        }
    }

    /// Returns once every replacement is Ready. If the plan turns out to be outdated, it sees through those under way,
    /// and gives the cause.
    async fn move_all(mut self, mut moves: &'a [Move]) -> Result<Option<anyhow::Error>> {
        let (mut change, mut waiting) = (None, Waiting::new(self.session));
        loop {
            let unfinished = self.evictions.len();
            self.session.cache.with(|state| self.follow_replacements(state))?;
            if self.evictions.len() < unfinished {
                waiting = Waiting::new(self.session);
            }
            let attempt = match (moves.first(), self.evictions.first()) {
                (Some(step), _) => self.attempt(step, waiting.elapsed()).await,
                (None, Some(eviction)) => Ok(Attempt::WaitFor(readiness_of(eviction))),
                (None, None) => return self.steering.taint(Scope::Nowhere).await.map(|()| change),
            };
            match attempt {
                Ok(Attempt::Done) => (moves, waiting) = (&moves[1..], Waiting::new(self.session)),
                Ok(Attempt::Again) => {}
                Ok(Attempt::WaitFor(what)) => {
                    let linger = LINGER + LINGER_PER_TAINT * self.steering.tainted_nodes() as u32;
                    let is_due = self.steering.node_left_open().is_some() && waiting.elapsed() < DAEMON_PATIENCE;
                    if waiting.elapsed() > linger && !is_due && !self.evictions.iter().any(Eviction::is_steered) {
                        self.steering.taint(Scope::Nowhere).await?;
                    }
                    waiting.pause(&what).await?;
                }
                Err(error) if error.is::<Outdated>() => (moves, change) = (&[], Some(error)),
                Err(error) => return Err(error),
            }
        }
    }

    async fn attempt(&mut self, step: &'a Move, waited: Duration) -> Result<Attempt> {
        let Session { client, cache, .. } = self.session;
        let is_gone = |state: &State| state.pods.get(&step.uid).is_none_or(|pod| pod.terminating);
        if cache.with(is_gone) {
            self.evictions.extend(self.in_doubt.take());
            return Ok(Attempt::Done);
        } else if let Some(attempt) = cache.with(|state| self.hindrance(state, step))? {
            return Ok(attempt);
        }
        let pod =
            cache.with(|state| state.pods.get(&step.uid).map(|pod| (pod.controller.clone(), pod.has_tolerations)));
        let Some((controller, has_tolerations)) = pod else { return Ok(Attempt::Again) };
        if self.steerable.insert(controller) {
            writes::tolerate(client, &step.pod, has_tolerations, Some(&step.uid), true).await?;
            return Ok(Attempt::Again);
        }
        let is_covered = self.steering.covers(&step.uid);
        let refusal = if is_covered {
            if let Some(node) = self.steering.node_left_open().filter(|_| waited < DAEMON_PATIENCE) {
                return Ok(Attempt::WaitFor(format!("the DaemonSets to be done with {node}")));
            }
            self.evict(step).await?
        } else {
            // A dry run first, so that no node is tainted while a budget is closed.
            writes::evict(client, &step.pod, &step.uid, true).await?
        };
        if let Some(Refusal { reason, .. }) = refusal {
            sleep(EVICTION_RETRY).await;
            return Ok(Attempt::WaitFor(format!("leave to evict {}: {reason}", step.pod)));
        } else if is_covered {
            return Ok(Attempt::Done);
        }
        self.steering.cover(&step.uid, &step.needs).await.map(|()| Attempt::Again)
    }

    /// What stands between this moment and evicting the pod; `None` if nothing does.
    fn hindrance(&self, state: &State, step: &Move) -> Result<Option<Attempt>> {
        if let Some(what) = self.session.disconnection(state) {
            return Ok(Some(Attempt::WaitFor(what)));
        }
        let Some(pod) = state.pods.get(&step.uid).filter(|pod| !pod.terminating) else {
            return Ok(Some(Attempt::Again));
        };
        self.session.check_halt()?;
        if let Some(change) = self.change_that_forbids(state, step, pod) {
            return Err(Outdated(change).into());
        }
        let earlier = self.must_follow(state, step, pod).map(readiness_of);
        Ok(earlier.or_else(|| budget::obstacle(state, self.drains)).map(Attempt::WaitFor))
    }

    fn change_that_forbids(&self, state: &State, step: &Move, pod: &Pod) -> Option<String> {
        let Move { pod: id, from, to, .. } = step;
        if let Some((node, fault)) = [from, to].into_iter().find_map(|node| Some((node, state.fault_of(node)?))) {
            return Some(format!("{node} {fault}"));
        }
        let mut arriving = pod.requests.clone();
        for other in self.evictions.iter().filter(|other| other.step.to == *to && !other.is_bound) {
            arriving.add(&other.requests);
        }
        if pod.do_not_disrupt() {
            Some(format!("{id} is now annotated do-not-disrupt"))
        } else if let Some(other) = state.pods_on(from).find(|other| !other.terminating && other.do_not_disrupt()) {
            Some(format!("{} runs on {from}, and is annotated do-not-disrupt", other.id()))
        } else if state.nodes[from].is_protected {
            Some(format!("{from} is now annotated to stay"))
        } else if state.nodes[to].cordoned {
            Some(format!("{to} is cordoned"))
        } else {
            (!state.has_room(to, &arriving)).then(|| format!("{to} no longer has room for {id}"))
        }
    }

    /// An earlier eviction that has to get further before this one starts.
    fn must_follow(&self, state: &State, step: &Move, pod: &Pod) -> Option<&Eviction<'a>> {
        let mut steered = self.evictions.iter().filter(|other| other.is_steered());
        let is_crowded = steered.clone().count() >= MOST_STEERED;
        let mut unready = self.evictions.iter().filter(|other| other.controller == pod.controller);
        let replicas = state.pods_of(pod.controller.as_ref()).filter(|other| !other.terminating).count();
        steered
            .find(|other| {
                is_crowded || are_ordered(&step.needs, &other.step.needs) || other.controller == pod.controller
            })
            .or_else(|| unready.nth((replicas / UNREADY_SHARE).saturating_sub(1)))
            .or_else(|| self.evictions.get(MOST_UNREADY - 1))
    }

    async fn evict(&mut self, step: &'a Move) -> Result<Option<Refusal>> {
        let now = Instant::now();
        self.in_doubt = None;
        let eviction = self.session.cache.with(|state| {
            let pod = state.pods.get(&step.uid)?;
            self.steering.expect_replacement(state, pod, &step.to);
            let (controller, requests, was_ready) = (pod.controller.clone(), pod.requests.clone(), pod.ready);
            let replacement_delay = if &*pod.controller_kind == "Job" { CREATION_PATIENCE } else { REPLACEMENT_DELAY };
            Some(Eviction {
                step,
                replacement_delay,
                controller,
                requests,
                was_ready,
                steered_until: now + CREATION_PATIENCE,
                last_seen: now,
                is_bound: false,
            })
        });
        // Counted first, so that a cap on evictions holds even if the answer never comes.
        let is_first_try = self.counted.replace(step.uid.clone()).as_ref() != Some(&step.uid);
        self.session.count(|tally| tally.evicted += usize::from(is_first_try));
        self.session.record.borrow_mut().is_evicting = is_first_try;
        let refusal = writes::evict(self.session.client, &step.pod, &step.uid, false).await?;
        self.session.record.borrow_mut().is_evicting = false;
        self.session.record.borrow_mut().filled.insert(step.to.clone());
        match &refusal {
            None => self.evictions.extend(eviction),
            Some(refusal) if refusal.is_in_doubt => self.in_doubt = eviction,
            Some(_) => {
                self.steering.forget(&step.uid);
                self.session.count(|tally| tally.evicted -= usize::from(is_first_try));
                self.counted.take_if(|_| is_first_try);
            }
        }
        Ok(refusal)
    }

    /// Drops the evictions that are over.
    fn follow_replacements(&mut self, state: &State) -> Result<()> {
        for mut eviction in std::mem::take(&mut self.evictions) {
            if self.is_over(state, &mut eviction)? {
                self.steering.forget(&eviction.step.uid);
            } else {
                self.evictions.push(eviction);
            }
        }
        Ok(())
    }

    fn is_over(&self, state: &State, eviction: &mut Eviction) -> Result<bool> {
        if !state.is_current() {
            eviction.last_seen = Instant::now();
            // A replacement that was made meanwhile is still waiting for its toleration.
            if eviction.is_steered() {
                eviction.steered_until = eviction.steered_until.max(Instant::now() + BINDING_PATIENCE);
            }
            return Ok(false);
        }
        let step = eviction.step;
        let lost_node = |node: &Text| {
            state.fault_of(node).map_or(Ok(false), |fault| Err(Outdated(format!("{node} {fault}")).into()))
        };
        let Some(replacement) = self.steering.replacement_of(&step.uid) else {
            if state.pods.contains_key(&step.uid) {
                eviction.last_seen = Instant::now();
                return lost_node(&step.from);
            }
            return Ok(eviction.last_seen.elapsed() > eviction.replacement_delay);
        };
        eviction.steered_until = eviction.steered_until.min(Instant::now() + BINDING_PATIENCE);
        // A rollout or a scale-down may delete the replacement, and a Job's may finish.
        let Some(pod) = state.pods.get(&replacement).filter(|pod| !pod.terminating) else { return Ok(true) };
        let Some(node) = &pod.node else { return Ok(false) };
        if !std::mem::replace(&mut eviction.is_bound, true) {
            self.session.count(|tally| tally.landed_as_planned += usize::from(*node == step.to));
        }
        if pod.ready || !eviction.was_ready { Ok(true) } else { lost_node(node) }
    }
}

fn readiness_of(eviction: &Eviction) -> String {
    let state = if eviction.is_bound { "become Ready" } else { "be made and scheduled" };
    format!("the replacement of {} to {state}", eviction.step.pod)
}
