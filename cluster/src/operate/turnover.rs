//! How long a saving can be expected to last, judged by how long the load has stayed as it is.
//!
//! Pods that come and go undo a tight packing. A repack that needs a day to pay back loses money on a cluster that
//! scales every hour.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use podpack_model::Text;

use crate::apply::state::State;

/// A load is no longer the same once this share of its pods has come or gone.
const CHANGED_SHARE: f64 = 0.1;
/// A saving is taken to last at least the payback time divided by this, since a change spares most nodes. A smaller
/// divisor adds evictions that earn less than their price, and a larger one passes up savings that would last.
const SHORTEST_DIVISOR: u32 = 6;

/// Whether the load has changed so lately that `payback` is the least that the `longest` allows.
pub fn is_shortest(payback: Duration, longest: Duration) -> bool {
    payback <= longest / SHORTEST_DIVISOR
}

#[derive(Default)]
pub struct Turnover {
    /// By controller, at the last look.
    replicas: HashMap<Text, usize>,
    /// For each look since the load was last different, the share of the pods that had come or gone since the one before.
    looks: VecDeque<(Instant, f64)>,
}

impl Turnover {
    /// Looks at the load, and gives the time within which a plan must pay back: at most `payback`.
    pub fn payback(&mut self, state: &State, payback: Duration) -> Duration {
        let mut replicas = HashMap::new();
        for pod in state.pods.values().filter(|pod| !pod.belongs_to_node && !pod.terminating) {
            pod.controller.iter().for_each(|controller| *replicas.entry(controller.clone()).or_default() += 1);
        }
        self.steady_for(replicas, Instant::now(), payback).clamp(payback / SHORTEST_DIVISOR, payback)
    }

    fn steady_for(&mut self, replicas: HashMap<Text, usize>, now: Instant, longest: Duration) -> Duration {
        let before = std::mem::replace(&mut self.replicas, replicas);
        let kept: usize = before.iter().map(|(id, then)| *then.min(self.replicas.get(id).unwrap_or(&0))).sum();
        let [then, present] = [&before, &self.replicas].map(|replicas| replicas.values().sum::<usize>());
        self.looks.push_back((now, (then + present - 2 * kept) as f64 / then.max(1) as f64));
        let has_changed =
            |looks: &VecDeque<(Instant, f64)>| looks.iter().skip(1).map(|it| it.1).sum::<f64>() > CHANGED_SHARE;
        while has_changed(&self.looks) || self.looks.get(1).is_some_and(|(at, _)| now - *at > longest) {
            self.looks.pop_front();
        }
        self.looks.front().map_or(Duration::ZERO, |(since, _)| now - *since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hours for which the load has been steady, at hourly looks at one workload of these sizes.
    fn steady_hours<const N: usize>(sizes: [usize; N]) -> [u64; N] {
        let (mut turnover, start, mut hours) = (Turnover::default(), Instant::now(), 0..);
        sizes.map(|size| {
            let now = start + Duration::from_hours(hours.next().unwrap());
            turnover.steady_for([("web".into(), size)].into(), now, Duration::from_hours(24)).as_secs() / 3600
        })
    }

    #[test]
    fn a_load_is_steady_until_a_tenth_of_its_pods_have_come_or_gone() {
        assert_eq!(steady_hours([100, 100, 100, 150, 150]), [0, 1, 2, 0, 1]);
        assert_eq!(steady_hours([100, 104, 100, 104, 100, 104]), [0, 1, 2, 2, 2, 2]);
    }
}
