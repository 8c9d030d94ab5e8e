//! When Karpenter will launch for the pods that the scheduler has found no node for, and so when to plan for them first.
//!
//! Karpenter gathers such pods until none has come for its idle time, or until the batch has been open for ten seconds.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use podpack_model::Text;

/// Karpenter's default `BATCH_MAX_DURATION`.
const LONGEST_BATCH: Duration = Duration::from_secs(10);
/// The shares of each of Karpenter's two waits after which a plan is made, and by which its claims must be sent.
const PLAN_AFTER_IDLE: f64 = 0.25;
const PLAN_AFTER_LONGEST: f64 = 0.75;
const SEND_BY: f64 = 0.9;

pub struct Batch {
    idle: Duration,
    pods: HashSet<Text>,
    /// When the first and the last pod of Karpenter's batch came.
    span: Option<(Instant, Instant)>,
    /// When the first pod came that no plan has been made for.
    unplanned_since: Option<Instant>,
}

impl Batch {
    /// Karpenter has seen to the `pods` that are waiting already.
    pub fn new(idle: Duration, pods: HashSet<Text>) -> Self {
        Self { idle, pods, span: None, unplanned_since: None }
    }

    /// Takes the uids of all pods that are unschedulable now.
    pub fn note(&mut self, pods: HashSet<Text>, now: Instant) {
        if !pods.is_subset(&self.pods) {
            let first = self.span.filter(|&(_, last)| now - last < self.idle).map_or(now, |(first, _)| first);
            self.span = Some((first, now));
            self.unplanned_since.get_or_insert(now);
        }
        self.pods = pods;
    }

    /// Whether to plan now. It says so once for each pod.
    pub fn take_turn(&mut self, now: Instant) -> bool {
        let is_quiet = self.span.is_some_and(|(_, last)| now - last >= self.idle.mul_f64(PLAN_AFTER_IDLE));
        let is_due = |since: &mut Instant| is_quiet || now - *since >= LONGEST_BATCH.mul_f64(PLAN_AFTER_LONGEST);
        self.unplanned_since.take_if(is_due).is_some() && !self.pods.is_empty() && self.is_open(now)
    }

    /// Whether Karpenter is still gathering pods, and so would see a NodeClaim that is sent now.
    pub fn is_open(&self, now: Instant) -> bool {
        self.span.is_some_and(|(first, last)| {
            now - last < self.idle.mul_f64(SEND_BY) && now - first < LONGEST_BATCH.mul_f64(SEND_BY)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tenths of a second at which a plan is made, if a pod comes at each of `arrivals`.
    fn turns(arrivals: impl IntoIterator<Item = u32>, looks: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let (arrivals, start) = (Vec::from_iter(arrivals), Instant::now());
        let mut batch = Batch::new(Duration::from_secs(1), ["old".into()].into());
        let is_turn = |&tenth: &u32| {
            let now = start + Duration::from_millis(100) * tenth;
            let come = arrivals.iter().filter(|&&at| at <= tenth).map(|at| at.to_string().into());
            batch.note(come.chain(["old".into()]).collect(), now);
            batch.take_turn(now)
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
    fn a_batch_that_karpenter_is_about_to_close_is_left_to_it() {
        assert_eq!(turns([0], [0, 9, 10]), [0; 0]);
    }
}
