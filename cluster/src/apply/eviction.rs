//! Follows an evicted pod until its replacement is Ready.

use std::time::{Duration, Instant};

use podpack_model::{Resources, Text};

use super::agenda::Move;
use super::objects::Pod;
use super::session::{Outdated, Session};
use super::state::State;
use super::steering::{BINDING_PATIENCE, Steering};

/// How long the taints wait for a replacement to be made. A StatefulSet's comes after the old pod's grace period.
const CREATION_PATIENCE: Duration = Duration::from_secs(45);
/// A pod that has been gone this long without a replacement is taken not to get one, as in a scale-down.
/// A Job's gets longer, since its controller backs off as after a failure.
const REPLACEMENT_DELAY: Duration = Duration::from_secs(15);

pub struct Eviction<'a> {
    pub step: &'a Move,
    pub controller: Option<Text>,
    pub requests: Resources,
    pub is_bound: bool,
    was_ready: bool,
    /// Until when the taints stay up for its replacement.
    steered_until: Instant,
    replacement_delay: Duration,
    /// When the evicted pod was last seen, or could not be looked for.
    last_seen: Instant,
}

impl<'a> Eviction<'a> {
    pub fn new(step: &'a Move, pod: &Pod) -> Self {
        let now = Instant::now();
        Self {
            step,
            controller: pod.controller.clone(),
            requests: pod.requests.clone(),
            is_bound: false,
            was_ready: pod.ready,
            steered_until: now + CREATION_PATIENCE,
            replacement_delay: if &*pod.controller_kind == "Job" { CREATION_PATIENCE } else { REPLACEMENT_DELAY },
            last_seen: now,
        }
    }

    pub fn is_steered(&self) -> bool {
        !self.is_bound && Instant::now() < self.steered_until
    }

    pub fn awaited(&self) -> String {
        let state = if self.is_bound { "become Ready" } else { "be made and scheduled" };
        format!("the replacement of {} to {state}", self.step.pod)
    }

    /// Takes note of how far the replacement has got, and says whether nothing is left to wait for.
    pub fn follow(&mut self, state: &State, session: &Session, steering: &Steering) -> Result<bool, Outdated> {
        if !state.is_current() {
            self.last_seen = Instant::now();
            // A replacement that was made meanwhile is still waiting for its toleration.
            if self.is_steered() {
                self.steered_until = self.steered_until.max(Instant::now() + BINDING_PATIENCE);
            }
            return Ok(false);
        }
        let step = self.step;
        let lost_node =
            |node: &Text| state.fault_of(node).map_or(Ok(false), |fault| Err(Outdated(format!("{node} {fault}"))));
        let Some(replacement) = steering.replacement_of(&step.uid) else {
            if state.pods.contains_key(&step.uid) {
                self.last_seen = Instant::now();
                return lost_node(&step.from);
            }
            return Ok(self.last_seen.elapsed() > self.replacement_delay);
        };
        self.steered_until = self.steered_until.min(Instant::now() + BINDING_PATIENCE);
        // A rollout or a scale-down may delete the replacement, and a Job's may finish.
        let Some(pod) = state.staying_pod(&replacement) else { return Ok(true) };
        let Some(node) = &pod.node else { return Ok(false) };
        if !std::mem::replace(&mut self.is_bound, true) {
            session.count(|tally| tally.landed_as_planned += usize::from(*node == step.to));
        }
        if pod.ready || !self.was_ready { Ok(true) } else { lost_node(node) }
    }
}
