//! A commitment that is on offer, and the bill of a plan for each size of it.

use podpack_model::{Commitment, Cover, Plan, Price, Requirement, Snapshot};
use podpack_validators::bill_after;

pub struct Offer {
    /// A fraction under 1.
    pub discount: f64,
    pub requirements: Vec<Requirement>,
}

/// The bill of one plan, in dollars an hour. The offer applies after the commitments that are held already.
#[derive(Clone, Copy)]
pub struct BillCurve {
    /// With none of the offer bought.
    without: f64,
    /// The hourly commitment that would cover all that the offer may.
    pub full: f64,
    discount: f64,
}

impl Offer {
    /// The cluster once this much is bought.
    pub fn bought(&self, snapshot: &Snapshot, hourly: f64) -> Snapshot {
        let mut bought = snapshot.clone();
        bought.commitments.push(Commitment {
            name: "offer".into(),
            requirements: self.requirements.clone(),
            hourly: Price::from_dollars(hourly),
            cover: Cover::Discount(self.discount),
            step: snapshot.commitments.last().map_or(0, |last| last.step + 1),
            end: None,
        });
        bought
    }

    /// With `load` times as many of each of the plan's nodes.
    pub fn curve(&self, snapshot: &Snapshot, plan: &Plan, load: f64) -> BillCurve {
        // Fewer nodes under the same commitments are billed in proportion to the same nodes under larger ones.
        let mut scaled = snapshot.clone();
        scaled.commitments = snapshot.commitments.iter().map(|held| held.scaled(1.0 / load)).collect();
        let without = bill_after(&scaled, plan).total;
        let coverage = bill_after(&self.bought(&scaled, without), plan).coverage;
        let covered = coverage.commitments.last().map_or(0.0, |offer| offer.covered_hourly_cost);
        BillCurve { without: without * load, full: covered * (1.0 - self.discount) * load, discount: self.discount }
    }
}

impl BillCurve {
    pub fn bill(&self, hourly: f64) -> f64 {
        self.without + hourly - hourly.min(self.full) / (1.0 - self.discount)
    }

    pub fn unused(&self, hourly: f64) -> f64 {
        (hourly - self.full).max(0.0)
    }
}
