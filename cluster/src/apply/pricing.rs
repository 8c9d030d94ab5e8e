//! What carrying a plan out is charged, and what it saves.

use std::time::Duration;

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

    /// Whether a plan still pays if its new nodes are launched in the first wave, and filled evenly by all of them.
    #[cfg(feature = "operate")]
    pub fn are_earned_over_all_waves(&self, plan: &Plan) -> bool {
        let waves = plan.waves.as_ref().map_or(1, Vec::len) as u32;
        let charge = Self { overlap: self.overlap * (waves + 1) / 2, ..*self }.charge(plan);
        hourly_saving(plan) * hours(self.payback) > charge
    }

    /// The dollars an hour that each eviction must save, and the share of the new nodes' price that a plan must.
    pub fn hourly(&self) -> (f64, f64) {
        let payback = hours(self.payback.max(Duration::from_millis(1)));
        (self.eviction / payback, hours(self.overlap) / payback)
    }
}

fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}

/// What is paid an hour before and after a plan: the bill if there are commitments, and otherwise the list prices.
pub fn hourly_costs(Plan { summary, .. }: &Plan) -> [f64; 2] {
    summary.paid_before_and_after().unwrap_or_default().into()
}

#[cfg(feature = "operate")]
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

    #[test]
    fn the_charges_are_spread_over_the_payback_time() {
        let prices = MovePrices { eviction: 0.5, payback: Duration::from_hours(2), overlap: Duration::from_mins(15) };
        assert_eq!(prices.hourly(), (0.25, 0.125));
    }

    #[test]
    #[cfg(feature = "operate")]
    fn new_nodes_are_charged_for_the_waves_that_they_wait_to_be_filled() {
        let prices = MovePrices { eviction: 0.0, payback: Duration::from_hours(4), overlap: Duration::from_mins(10) };
        let pays = |waves| {
            let summary = json!({"hourlyCost": 12, "currentHourlyCost": 50, "resultingHourlyCost": 48.9});
            let plan = json!({"summary": summary, "waves": vec![json!({}); waves]});
            prices.are_earned_over_all_waves(&serde_json::from_value(plan).unwrap())
        };
        assert_eq!([1, 3, 4].map(pays), [true, true, false]);
    }

    #[test]
    fn with_commitments_the_costs_are_the_bills() {
        let summary = json!({"currentHourlyCost": 10, "resultingHourlyCost": 4, "currentHourlyBill": 7, "resultingHourlyBill": 6});
        assert_eq!(hourly_costs(&serde_json::from_value(json!({"summary": summary})).unwrap()), [7.0, 6.0]);
    }
}
