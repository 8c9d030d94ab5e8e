//! The size of commitment that gives the least bill over several snapshots of one cluster.

use anyhow::Result;
use podpack_model::{Plan, Price, Snapshot, keys};
use podpack_validators::bill_now;
use serde::Serialize;

use super::offer::{BillCurve, Offer};

/// What is left of the load once it has fallen by a fifth.
const LOWER_LOAD: f64 = 0.8;
/// Each round repacks every snapshot twice, and the size rarely moves after the second.
const MOST_ROUNDS: usize = 3;
/// A repack stops once its nodes fit in the commitment, so only a smaller one shows how tightly they can be packed.
const TIGHTER: f64 = 0.85;
/// Sizes within this share of each other get the same plans.
const SAME_SIZE: f64 = 0.01;

/// The cluster during some hours of each day or week.
pub struct Period {
    pub name: String,
    pub hours: f64,
    pub snapshot: Snapshot,
    /// Its repacks under each size that was tried. Any of them can be run under any size.
    pub plans: Vec<Plan>,
}

/// Dollars an hour; bills are means over the hours.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    pub discount_percent: f64,
    pub hourly_commitment: f64,
    #[serde(flatten)]
    pub mean: Outcome,
    pub snapshots: Vec<OfPeriod>,
    pub lower_load: LowerLoad,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// After repacking, with nothing bought.
    pub hourly_bill_without: f64,
    pub hourly_bill: f64,
    pub hourly_saving: f64,
    /// Of what is bought.
    pub unused_hourly: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OfPeriod {
    pub name: String,
    pub hours: f64,
    pub current_hourly_bill: f64,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LowerLoad {
    #[serde(flatten)]
    pub mean: Outcome,
    /// What would have been right to buy for that load.
    pub best_hourly_commitment: f64,
    /// How much more the bill is than with that.
    pub hourly_loss: f64,
}

pub fn advise(periods: &mut [Period], offer: &Offer, repack: impl Fn(&Snapshot) -> Result<Plan>) -> Result<Advice> {
    for period in periods.iter_mut() {
        period.plans.push(repack(&period.snapshot)?);
    }
    // An offer that covers every node alike favours no other plan than the cheapest.
    if !offer.requirements.is_empty() || periods.iter().any(has_nodes_off_demand) {
        for period in periods.iter_mut() {
            let all = podpack_validators::bill_after(&period.snapshot, &period.plans[0]).coverage;
            let enough = (all.on_demand_hourly_cost - all.covered_hourly_cost) * (1.0 - offer.discount);
            period.plans.push(repack(&offer.bought(&period.snapshot, enough))?);
        }
        let mut tried = vec![0.0];
        for _ in 0..MOST_ROUNDS {
            let best = Curves::of(periods, offer, 1.0).best_size();
            if tried.iter().any(|size| (best - size).abs() <= SAME_SIZE * best) {
                break;
            }
            tried.push(best);
            for period in periods.iter_mut() {
                for size in [best, best * TIGHTER] {
                    period.plans.push(repack(&offer.bought(&period.snapshot, size))?);
                }
            }
        }
    }

    let (usual, lower) = (Curves::of(periods, offer, 1.0), Curves::of(periods, offer, LOWER_LOAD));
    let (size, size_for_lower) = (usual.best_size(), lower.best_size());
    let of_period = |(period, (_, curves)): (&Period, &(f64, Vec<BillCurve>))| OfPeriod {
        name: period.name.clone(),
        hours: period.hours,
        current_hourly_bill: bill_now(&period.snapshot).total,
        outcome: Curves(vec![(1.0, curves.clone())]).outcome(size),
    };
    Ok(Advice {
        discount_percent: tidy(offer.discount * 100.0),
        hourly_commitment: size,
        mean: usual.outcome(size),
        snapshots: periods.iter().zip(&usual.0).map(of_period).collect(),
        lower_load: LowerLoad {
            mean: lower.outcome(size),
            best_hourly_commitment: size_for_lower,
            hourly_loss: tidy((lower.bill(size) - lower.bill(size_for_lower)).max(0.0)),
        },
    })
}

fn has_nodes_off_demand(period: &Period) -> bool {
    period.snapshot.nodes.iter().any(|node| !node.on_demand)
        || period.plans[0].nodes.iter().any(|node| *node.capacity_type != *keys::ON_DEMAND)
}

/// Each period's share of the hours, and the curves of its plans.
struct Curves(Vec<(f64, Vec<BillCurve>)>);

impl Curves {
    fn of(periods: &[Period], offer: &Offer, load: f64) -> Self {
        let all_hours: f64 = periods.iter().map(|period| period.hours).sum();
        let of_period = |period: &Period| {
            // A plan that leaves more pods out is cheaper for the wrong reason.
            let fewest = period.plans.iter().map(|plan| plan.unschedulable.len()).min();
            let plans = period.plans.iter().filter(|plan| Some(plan.unschedulable.len()) == fewest);
            (period.hours / all_hours, plans.map(|plan| offer.curve(&period.snapshot, plan, load)).collect())
        };
        Self(periods.iter().map(of_period).collect())
    }

    /// The mean of a figure of each period's cheapest plan under this size.
    fn mean(&self, size: f64, figure: impl Fn(&BillCurve) -> f64) -> f64 {
        let cheapest =
            |curves: &[BillCurve]| curves.iter().copied().min_by(|a, b| a.bill(size).total_cmp(&b.bill(size)));
        self.0.iter().filter_map(|(share, curves)| Some(share * figure(&cheapest(curves)?))).sum()
    }

    fn bill(&self, size: f64) -> f64 {
        self.mean(size, |curve| curve.bill(size))
    }

    /// The bill is piecewise linear in the size, and turns upwards only where some plan is just covered. Commitments
    /// are sold by the tenth of a cent, and of two sizes with one bill the smaller risks less.
    fn best_size(&self) -> f64 {
        let corners = self.0.iter().flat_map(|(_, curves)| curves).map(|curve| (curve.full * 1e3 + 1e-6).floor() / 1e3);
        let rank = |size: &f64| (Price::from_dollars(self.bill(*size)), Price::from_dollars(*size));
        corners.chain([0.0]).min_by_key(rank).unwrap_or_default()
    }

    fn outcome(&self, size: f64) -> Outcome {
        let (without, with) = (self.bill(0.0), self.bill(size));
        Outcome {
            hourly_bill_without: tidy(without),
            hourly_bill: tidy(with),
            hourly_saving: tidy(without - with),
            unused_hourly: tidy(self.mean(size, |curve| curve.unused(size))),
        }
    }
}

/// To a millionth, without the noise of floating point.
fn tidy(amount: f64) -> f64 {
    (amount * 1e6).round() / 1e6 + 0.0
}
