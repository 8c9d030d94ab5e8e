//! Evicts a wave's pods in the plan's order, as many at once as need not wait for one another.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use podpack_model::Text;
use tokio::time::sleep;

use super::agenda::{Drain, Move};
use super::budget;
use super::eviction::Eviction;
use super::marks::STEER;
use super::objects::Pod;
use super::ordering::{are_ordered, most_unready};
use super::session::{Outdated, Session, Waiting};
use super::state::State;
use super::steering::{Scope, Steering};
use super::writes::{self, Refusal};

/// The most replacements that are steered at once, and the most that are not Ready at once. Steering more makes each
/// wait longer for a busy control plane.
const MOST_STEERED: usize = 8;
const MOST_UNREADY: usize = 50;
/// How long an eviction waits for DaemonSets to be done with the nodes that could take its replacement.
const DAEMON_PATIENCE: Duration = Duration::from_secs(10);
/// How long the taints stay while nothing is steered, since the next eviction is often only a moment away. The more
/// there are, the longer, which bounds the rate at which nodes are patched.
const LINGER: Duration = Duration::from_secs(1);
const LINGER_PER_TAINT: Duration = Duration::from_millis(50);
const EVICTION_RETRY: Duration = Duration::from_millis(500);

/// Fails unless a dry run shows that a pod of each controller may be given a toleration.
pub async fn ask_admission(session: &Session<'_>, moves: &[Move]) -> Result<()> {
    let samples: HashMap<_, _> = session.cache.with(|state| {
        let pods = moves.iter().filter_map(|step| Some((step, state.staying_pod(&step.uid)?)));
        pods.map(|(step, pod)| (pod.controller.clone(), (step, pod.has_tolerations))).collect()
    });
    let ask = async |(step, has_tolerations): (&Move, bool)| {
        writes::tolerate(session.client, &step.pod, has_tolerations, STEER, Some(&step.uid), true).await
    };
    writes::for_each(samples.into_values(), ask).await
}

enum Attempt {
    /// Pods were evicted, or have gone by themselves.
    Done,
    /// The cluster was changed for the next pods, so their checks are due again.
    Again,
    WaitFor(String),
}

pub struct Mover<'a> {
    session: &'a Session<'a>,
    steering: &'a Steering<'a>,
    drains: &'a [Drain],
    queue: VecDeque<&'a Move>,
    /// Those whose replacements are not Ready yet.
    evictions: Vec<Eviction<'a>>,
    /// The uids of the pods that are counted as evicted, which one may not be if its request got no answer.
    counted: HashSet<Text>,
    /// Such evictions, each of which is followed like any other once its pod is seen to go.
    in_doubt: HashMap<Text, Eviction<'a>>,
    /// No pod is moved ahead of one that was refused, since its node may never get empty.
    is_refused: bool,
}

impl<'a> Mover<'a> {
    pub fn new(session: &'a Session<'a>, steering: &'a Steering<'a>, drains: &'a [Drain], moves: &'a [Move]) -> Self {
        let (queue, (evictions, counted, in_doubt)) = (moves.iter().collect(), Default::default());
        Self { session, steering, drains, queue, evictions, counted, in_doubt, is_refused: false }
    }

    /// Returns once every replacement is Ready. If the plan turns out to be outdated, it sees through those under way,
    /// and gives the cause.
    pub async fn move_all(mut self) -> Result<Option<Outdated>> {
        let (mut change, mut waiting) = (None, Waiting::new(self.session));
        loop {
            let unfinished = self.evictions.len();
            self.session.cache.with(|state| self.follow_replacements(state))?;
            if self.evictions.len() < unfinished {
                waiting = Waiting::new(self.session);
            }
            let attempt = match self.evictions.first() {
                _ if !self.queue.is_empty() => self.attempt(waiting.elapsed()).await,
                Some(eviction) => Ok(Attempt::WaitFor(eviction.awaited())),
                None => return Ok(change),
            };
            match attempt {
                Ok(Attempt::Done) => waiting = Waiting::new(self.session),
                Ok(Attempt::Again) => {}
                Ok(Attempt::WaitFor(what)) => {
                    let linger = LINGER + LINGER_PER_TAINT * self.steering.tainted_nodes() as u32;
                    let is_due = self.steering.node_left_open().is_some() && waiting.elapsed() < DAEMON_PATIENCE;
                    if waiting.elapsed() > linger && !is_due && !self.evictions.iter().any(Eviction::is_steered) {
                        self.steering.taint(Scope::Nowhere).await?;
                    }
                    waiting.pause(&what).await?;
                }
                Err(error) => {
                    change = Some(error.downcast()?);
                    self.queue.clear();
                }
            }
        }
    }

    async fn attempt(&mut self, waited: Duration) -> Result<Attempt> {
        let Session { client, cache, .. } = self.session;
        if cache.with(|state| self.pass_gone_pods(state)) {
            return Ok(Attempt::Done);
        }
        let (mut batch, obstacle) = cache.with(|state| self.next_batch(state))?;
        let Some(&Eviction { step: first, .. }) = batch.first() else {
            return Ok(obstacle.map_or(Attempt::Again, Attempt::WaitFor));
        };
        batch.truncate(batch.iter().take_while(|eviction| self.steering.covers(&eviction.step.uid)).count());
        if batch.is_empty() {
            // A dry run first, so that no node is tainted while a budget is closed.
            if self.steering.tainted_nodes() == 0
                && let Some(refusal) = writes::evict(client, &first.pod, &first.uid, true).await?
            {
                return Ok(self.back_off(first, refusal).await);
            }
            self.steering.cover(self.next_moves()).await?;
            return Ok(Attempt::Again);
        } else if let Some(node) = self.steering.node_left_open().filter(|_| waited < DAEMON_PATIENCE) {
            return Ok(Attempt::WaitFor(format!("the DaemonSets to be done with {node}")));
        }
        self.evict(batch).await
    }

    fn next_moves(&self) -> impl Iterator<Item = &'a Move> {
        self.queue.iter().copied().take(if self.is_refused { 1 } else { MOST_STEERED })
    }

    /// Takes the next pods off the queue if they have gone. Says whether any had.
    fn pass_gone_pods(&mut self, state: &State) -> bool {
        let before = self.queue.len();
        let gone = self.queue.iter().take(MOST_STEERED).filter(|step| state.staying_pod(&step.uid).is_none());
        for step in Vec::from_iter(gone.copied()) {
            self.evictions.extend(self.in_doubt.remove(&step.uid));
            self.dequeue(step);
        }
        self.queue.len() < before
    }

    fn dequeue(&mut self, step: &Move) {
        self.queue.iter().position(|other| other.uid == step.uid).and_then(|at| self.queue.remove(at));
    }

    /// The next pods that may be evicted at this moment, and what the one after them has to wait for.
    fn next_batch(&self, state: &State) -> Result<(Vec<Eviction<'a>>, Option<String>)> {
        let mut batch = Vec::new();
        if let Some(what) = self.session.disconnection(state) {
            return Ok((batch, Some(what)));
        }
        self.session.check_halt()?;
        for (step, pod) in self.next_moves().map_while(|step| Some((step, state.staying_pod(&step.uid)?))) {
            // Two requests under one PodDisruptionBudget would conflict, and the server waits half a second to retry.
            if batch.iter().any(|other: &Eviction| other.controller == pod.controller) {
                break;
            }
            let under_way = Vec::from_iter(self.evictions.iter().chain(&batch));
            if let Some(change) = change_that_forbids(state, step, pod, &under_way) {
                return Err(Outdated(change).into());
            }
            let earlier = must_follow(state, step, pod, &under_way).map(Eviction::awaited);
            if let Some(what) = earlier.or_else(|| batch.is_empty().then(|| budget::obstacle(state, self.drains))?) {
                return Ok((batch, Some(what)));
            }
            batch.push(Eviction::new(step, pod));
        }
        Ok((batch, None))
    }

    async fn evict(&mut self, batch: Vec<Eviction<'a>>) -> Result<Attempt> {
        let Session { client, cache, record, .. } = self.session;
        let steps = Vec::from_iter(batch.iter().map(|eviction| eviction.step));
        cache.with(|state| self.steering.expect_replacements(state, &steps));
        // Counted first, so that a cap on evictions holds even if the answer never comes.
        let first_tries = Vec::from_iter(steps.iter().map(|step| self.counted.insert(step.uid.clone())));
        let new = first_tries.iter().filter(|&&is_first| is_first).count();
        self.session.count(|tally| tally.evicted += new);
        record.borrow_mut().unanswered_evictions = new;
        let answers = join_all(steps.iter().map(|step| writes::evict(client, &step.pod, &step.uid, false))).await;
        record.borrow_mut().unanswered_evictions = 0;

        let mut first_refusal = None;
        for ((eviction, answer), is_first_try) in batch.into_iter().zip(answers).zip(first_tries) {
            let step = eviction.step;
            record.borrow_mut().filled.insert(step.to.clone());
            self.in_doubt.remove(&step.uid);
            let Some(refusal) = answer? else {
                self.dequeue(step);
                self.evictions.push(eviction);
                continue;
            };
            if refusal.is_in_doubt {
                self.in_doubt.insert(step.uid.clone(), eviction);
            } else {
                self.steering.forget(&step.uid);
                if is_first_try {
                    self.session.count(|tally| tally.evicted -= 1);
                    self.counted.remove(&step.uid);
                }
            }
            first_refusal.get_or_insert((step, refusal));
        }
        self.is_refused = false;
        Ok(if let Some((step, refusal)) = first_refusal { self.back_off(step, refusal).await } else { Attempt::Done })
    }

    async fn back_off(&mut self, step: &Move, Refusal { reason, .. }: Refusal) -> Attempt {
        self.is_refused = true;
        sleep(EVICTION_RETRY).await;
        Attempt::WaitFor(format!("leave to evict {}: {reason}", step.pod))
    }

    /// Drops the evictions that are over.
    fn follow_replacements(&mut self, state: &State) -> Result<()> {
        for mut eviction in std::mem::take(&mut self.evictions) {
            if eviction.follow(state, self.session, self.steering)? {
                self.steering.forget(&eviction.step.uid);
            } else {
                self.evictions.push(eviction);
            }
        }
        Ok(())
    }
}

fn change_that_forbids(state: &State, step: &Move, pod: &Pod, under_way: &[&Eviction]) -> Option<String> {
    let Move { pod: id, from, to, .. } = step;
    if let Some((node, fault)) = [from, to].into_iter().find_map(|node| Some((node, state.fault_of(node)?))) {
        return Some(format!("{node} {fault}"));
    }
    let mut arriving = pod.requests.clone();
    for other in under_way.iter().filter(|other| other.step.to == *to && !other.is_bound) {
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
fn must_follow<'e, 'a>(
    state: &State,
    step: &Move,
    pod: &Pod,
    under_way: &[&'e Eviction<'a>],
) -> Option<&'e Eviction<'a>> {
    let mut steered = under_way.iter().filter(|other| other.is_steered());
    let is_crowded = steered.clone().count() >= MOST_STEERED;
    let mut unready = under_way.iter().filter(|other| other.controller == pod.controller);
    let replicas = state.replicas_of(pod.controller.as_ref());
    steered
        .find(|other| is_crowded || are_ordered(&step.needs, &other.step.needs))
        .or_else(|| unready.nth(most_unready(replicas) - 1))
        .or_else(|| under_way.get(MOST_UNREADY - 1))
        .copied()
}
