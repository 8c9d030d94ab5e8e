//! When Karpenter will launch for the pods that the scheduler has found no node for, and so when to plan for them first.
//!
//! Karpenter gathers such pods until none has come for its idle time, or until the batch has been open for ten seconds.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// Karpenter's default `BATCH_MAX_DURATION`.
const LONGEST_BATCH: Duration = Duration::from_secs(10);
/// The shares of each of Karpenter's two waits after which a plan is made, and by which its claims must be sent.
const PLAN_AFTER_IDLE: f64 = 0.25;
const PLAN_AFTER_LONGEST: f64 = 0.75;
const SEND_BY: f64 = 0.9;
/// The share of the idle time that is kept for the watches to show our last writes to pods.
const TIME_TO_SEND: f64 = 0.1;

pub struct Batch {
    idle: Duration,
    /// When the first and the last pod of Karpenter's batch came.
    first: Instant,
    last: Instant,
    /// When the first pod came that no plan has been made for.
    unplanned_since: Option<Instant>,
    /// Pods of this batch could not be given their tolerations. More tries would only load a slow API server further.
    has_failed_to_guide: bool,
}

impl Batch {
    /// Karpenter has seen to the pods that came before `now`.
    pub fn new(idle: Duration, now: Instant) -> Self {
        Self { idle, first: now, last: now, unplanned_since: None, has_failed_to_guide: false }
    }

    /// Takes the times at which the pods came that are unschedulable now.
    pub fn note(&mut self, arrivals: impl Iterator<Item = Instant>) {
        for at in BTreeSet::from_iter(arrivals.filter(|&at| at > self.last)) {
            if at - self.last >= self.idle {
                (self.first, self.has_failed_to_guide) = (at, false);
            }
            self.last = at;
            self.unplanned_since.get_or_insert(at);
        }
    }

    /// Whether to plan now. It says so once for each pod.
    pub fn take_turn(&mut self, now: Instant) -> bool {
        let is_quiet = now - self.last >= self.idle.mul_f64(PLAN_AFTER_IDLE);
        let is_due = |since: &mut Instant| is_quiet || now - *since >= LONGEST_BATCH.mul_f64(PLAN_AFTER_LONGEST);
        self.unplanned_since.take_if(is_due).is_some() && self.is_open(now)
    }

    /// How long pods may still be given tolerations, if the claims are to be in time after them.
    pub fn time_to_guide(&self, now: Instant) -> Option<Duration> {
        let left = (self.deadline() - now).checked_sub(self.idle.mul_f64(TIME_TO_SEND));
        left.filter(|_| !self.has_failed_to_guide)
    }

    pub fn note_failure_to_guide(&mut self) {
        self.has_failed_to_guide = true;
    }

    /// Whether Karpenter is still gathering pods, and so would see a NodeClaim that is sent now.
    pub fn is_open(&self, now: Instant) -> bool {
        now < self.deadline()
    }

    fn deadline(&self) -> Instant {
        (self.last + self.idle.mul_f64(SEND_BY)).min(self.first + LONGEST_BATCH.mul_f64(SEND_BY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tenths of a second at which a plan is made, if a pod comes at each of `arrivals`.
    fn turns(arrivals: impl IntoIterator<Item = u32>, looks: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let (arrivals, start) = (Vec::from_iter(arrivals), Instant::now());
        let time = |tenth: u32| start + Duration::from_millis(100) * (20 + tenth);
        let mut batch = Batch::new(Duration::from_secs(1), start);
        let is_turn = |&tenth: &u32| {
            batch.note(arrivals.iter().copied().filter(|&at| at <= tenth).map(time).chain([start]));
            batch.take_turn(time(tenth))
        };
        looks.into_iter().filter(is_turn).collect()
    }

    #[test]
    fn a_plan_follows_each_pause_in_the_arrivals() {
        assert_eq!(turns([], 0..50), [0; 0]);
        assert_eq!(turns([1, 2, 3, 30], 0..50), [6, 33]);
    }

    #[test]
    fn a_long_batch_is_planned_once_before_karpenter_closes_it_and_then_left_alone() {
        assert_eq!(turns((0..200).chain([230]), 0..250), [75, 233]);
    }

    #[test]
    fn pods_are_guided_until_shortly_before_the_claims_are_due_and_not_again_in_a_batch_where_that_failed() {
        let start = Instant::now();
        let time = |tenth: u32| start + Duration::from_millis(100) * tenth;
        let mut batch = Batch::new(Duration::from_secs(1), start);
        let mut left = |arrival, now, fails| {
            batch.note([time(arrival)].into_iter());
            let left = batch.time_to_guide(time(now)).map(|left| left.as_millis());
            if fails {
                batch.note_failure_to_guide();
            }
            left
        };
        let tries = [left(20, 23, false), left(20, 29, true), left(25, 28, false), left(50, 53, false)];
        assert_eq!(tries, [Some(500), None, None, Some(500)]);
    }

    #[test]
    fn a_batch_that_karpenter_is_about_to_close_is_left_to_it() {
        assert_eq!([turns([0], [8]), turns([0], [9])], [vec![8], vec![]]);
    }
}
