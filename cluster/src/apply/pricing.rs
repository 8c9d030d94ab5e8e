//! Chooses how much of a repack is worth its evictions.

use std::time::Duration;

use anyhow::Result;
use podpack_model::Plan;

#[derive(Clone, Copy, Debug)]
pub struct MovePrices {
    /// Dollars, charged once for each eviction.
    pub eviction: f64,
    /// The time within which a plan's saving must cover its evictions and its overlap.
    pub payback: Duration,
    /// How long a new node is taken to run beside the nodes that it replaces.
    pub overlap: Duration,
}

impl MovePrices {
    /// The dollars that carrying a plan out is charged: its evictions, and its new nodes while the old still run.
    pub fn charge(&self, plan: &Plan) -> f64 {
        self.eviction * moves(plan) as f64 + hours(self.overlap) * plan.summary.hourly_cost
    }

    /// The dollars that a plan gains over the payback time.
    fn gain(&self, plan: &Plan) -> f64 {
        hourly_saving(plan) * hours(self.payback) - self.charge(plan)
    }

    /// Repacks within `max_moves`, and again within each smaller number of moves that promises a larger gain.
    pub(crate) fn best_plan(
        &self,
        max_moves: Option<usize>,
        mut repack: impl FnMut(Option<usize>) -> Result<Plan>,
    ) -> Result<Plan> {
        let mut best = repack(max_moves)?;
        // A trade-off does not say what it launches, so its promise leaves the overlap out and may not be kept.
        let parts = best.summary.trade_offs.iter().map(|part| (part.moves, part.hourly_saving)).chain([(0, 0.0)]);
        let promise =
            |(moves, saving): (usize, f64)| (moves, saving * hours(self.payback) - self.eviction * moves as f64);
        let mut promises: Vec<_> = parts.filter(|&(fewer, _)| fewer < moves(&best)).map(promise).collect();
        promises.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (fewer, promised) in promises {
            if promised <= self.gain(&best) {
                break;
            }
            let smaller = repack(Some(fewer))?;
            if self.gain(&smaller) > self.gain(&best) && smaller.unschedulable.len() <= best.unschedulable.len() {
                best = smaller;
                for stay in best.stays.iter_mut().filter(|stay| &*stay.reason == "MoveLimit") {
                    stay.reason = "EvictionPrice".into();
                    stay.message = "moving its pods would not earn their --eviction-price within --payback".into();
                }
            }
        }
        Ok(best)
    }
}

fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}

/// What is paid an hour before and after a plan: the bill if there are commitments, and otherwise the list prices.
pub fn hourly_costs(Plan { summary, .. }: &Plan) -> [f64; 2] {
    summary.paid_before_and_after().unwrap_or_default().into()
}

pub fn hourly_saving(plan: &Plan) -> f64 {
    let [before, after] = hourly_costs(plan);
    before - after
}

pub fn moves(plan: &Plan) -> usize {
    plan.placements.iter().filter(|placement| placement.from.is_some()).count()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The moves chosen where 10 save $3 an hour and 100 save $4, on new nodes that cost $6 an hour.
    fn chosen_moves(eviction: f64, payback_minutes: u64) -> usize {
        let repack = |limit: Option<usize>| {
            let within = |&(moves, _): &(usize, f64)| moves <= limit.unwrap_or(usize::MAX);
            let (moves, saving) = [(100, 4.0), (10, 3.0), (0, 0.0)].into_iter().find(within).unwrap();
            let summary = json!({
                "hourlyCost": if moves == 0 { 0.0 } else { 6.0 },
                "currentHourlyCost": 10.0,
                "resultingHourlyCost": 10.0 - saving,
                "tradeOffs": if moves == 100 { json!([{"moves": 10, "hourlySaving": 3.0}]) } else { json!([]) },
            });
            let placements = vec![json!({"pod": "pod", "node": "new", "from": "old"}); moves];
            Ok(serde_json::from_value(json!({"summary": summary, "placements": placements}))?)
        };
        let prices =
            MovePrices { eviction, payback: Duration::from_mins(payback_minutes), overlap: Duration::from_mins(10) };
        moves(&prices.best_plan(None, repack).unwrap())
    }

    #[test]
    fn dearer_evictions_mean_fewer_of_them() {
        assert_eq!([0.0, 0.2, 0.3, 8.0].map(|price| chosen_moves(price, 24 * 60)), [100, 100, 10, 0]);
    }

    #[test]
    fn with_commitments_a_plan_gains_only_what_it_takes_off_the_bill() {
        let summary = json!({"currentHourlyCost": 10, "resultingHourlyCost": 4, "currentHourlyBill": 7, "resultingHourlyBill": 6});
        assert_eq!(hourly_saving(&serde_json::from_value(json!({"summary": summary})).unwrap()), 1.0);
    }

    #[test]
    fn the_time_in_which_old_and_new_nodes_both_run_must_be_paid_back_too() {
        assert_eq!([16, 14].map(|minutes| chosen_moves(0.0, minutes)), [100, 0]);
    }
}
