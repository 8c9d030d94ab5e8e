//! Puts a round off while many pods wait for new nodes.
//!
//! A plan made then counts on room that those pods are about to take. And each replacement that a run steers is
//! unschedulable for a moment, which keeps Karpenter's batch open, so that it launches for the others later.

use std::time::{Duration, Instant};

use crate::apply::state::State;

/// A large cluster always has a few such pods.
const LEAST_WAITING_SHARE: f64 = 0.01;
/// So that a cluster whose queue is never empty is still repacked.
const MOST_ROUNDS_PUT_OFF: u32 = 2;

#[derive(Default)]
pub struct ScaleUp {
    rounds_put_off: u32,
}

impl ScaleUp {
    /// Asked once a round. A pod that has waited for `patience` may never get a node, and is not counted.
    pub fn puts_round_off(&mut self, state: &State, patience: Duration, now: Instant) -> bool {
        let since = state.unschedulable_pods().filter_map(|pod| pod.unschedulable_since);
        let waiting = since.filter(|&since| now - since < patience).count();
        let all = state.pods.values().filter(|pod| !pod.belongs_to_node).count();
        let is_under_way = waiting as f64 > LEAST_WAITING_SHARE * all as f64;
        let goes_on = is_under_way && self.rounds_put_off < MOST_ROUNDS_PUT_OFF;
        self.rounds_put_off = if goes_on { self.rounds_put_off + 1 } else { 0 };
        goes_on
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::apply::objects::Pod;
    use crate::apply::state::Object;

    /// Which of four rounds, a minute apart, are put off if so many of 200 pods are unschedulable all along.
    fn put_off(waiting: usize, patience: Duration) -> [bool; 4] {
        let (mut state, mut scale_up) = (State::default(), ScaleUp::default());
        for number in 0..200 {
            let mut pod = json!({"metadata": {"uid": number.to_string()}});
            if number < waiting {
                pod["status"] = json!({"conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]});
            } else {
                pod["spec"] = json!({"nodeName": "node"});
            }
            state.put(Object::Pod(Box::new(Pod::read(&pod, &pod, &"".into()))));
        }
        let start = Instant::now();
        [0, 1, 2, 3].map(|minute| scale_up.puts_round_off(&state, patience, start + Duration::from_mins(minute)))
    }

    #[test]
    fn a_scale_up_puts_off_two_rounds_in_a_row_at_most() {
        assert_eq!(put_off(3, Duration::from_hours(1)), [true, true, false, true]);
    }

    #[test]
    fn a_few_pods_put_off_no_round_and_nor_do_those_that_have_waited_long() {
        assert_eq!(put_off(2, Duration::from_hours(1)), [false; 4]);
        assert_eq!(put_off(50, Duration::from_secs(30)), [true, false, false, false]);
    }
}
