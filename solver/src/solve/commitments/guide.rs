//! A problem without commitments whose prices stand for them, and the way between its drafts and the real ones.

use podpack_encoder::{Problem, Repriced, Target};
use podpack_model::Price;

use super::funds::Fund;
use crate::draft::Draft;
use crate::ledger::Ledger;
use crate::tuning::commitments::{LEAST_TWIN_GAIN, MOST_TWINS};

/// Quotas are whole numbers, in these parts of a fund's unit.
pub(super) const PARTS_OF_A_UNIT: f64 = 1e6;

/// What the packing may buy of one fund.
#[derive(Clone, Copy)]
pub(super) struct Supply {
    pub units: f64,
    /// In dollars.
    pub unit_price: f64,
}

pub(super) struct Guide {
    pub problem: Problem,
    /// By offering; `None` where they are the real problem's.
    offerings: Option<Vec<Repriced>>,
}

impl Guide {
    pub fn at_list_prices(real: &Problem) -> Self {
        let mut problem = real.clone();
        problem.snapshot.commitments = Default::default();
        Self { problem, offerings: None }
    }

    /// Each offering once, at this price.
    pub fn at_prices(real: &Problem, price: impl Fn(Target) -> Price) -> Option<Self> {
        let repriced = |original| Repriced { price: price(original), charge: None, original };
        Self::new(real, (0..real.offerings.list.len()).map(repriced).collect(), &[])
    }

    /// Each offering, and a twin of it for each fund whose supply makes it cheaper. `None` if there is no such twin.
    pub fn with_twins(real: &Problem, ledger: &Ledger, funds: &[Fund], supplies: &[Supply]) -> Option<Self> {
        let mut largest_first: Vec<usize> = (0..funds.len()).filter(|&at| supplies[at].units > 0.0).collect();
        let worth = |at: usize| supplies[at].units * funds[at].typical_worth;
        largest_first.sort_by(|&a, &b| worth(b).total_cmp(&worth(a)));
        let mut offerings = Vec::new();
        for (original, offering) in real.offerings.list.iter().enumerate() {
            let twin = |&at: &usize| {
                let (draw, Supply { units, unit_price }) = (funds[at].draw(ledger.id(original))?, supplies[at]);
                // A node that takes more than there is gets all of that, and pays list price for the rest.
                let taken = draw.min(units);
                let gain = ledger.usage(original).coverable.dollars() * taken / draw - unit_price * taken;
                (gain > LEAST_TWIN_GAIN * offering.price.dollars()).then(|| Repriced {
                    price: Price(offering.price.0 - Price::from_dollars(gain).0),
                    charge: Some((at, ((taken * PARTS_OF_A_UNIT) as i64).max(1))),
                    original,
                })
            };
            offerings.push(Repriced { price: offering.price, charge: None, original });
            offerings.extend(largest_first.iter().filter_map(twin).take(MOST_TWINS));
        }
        let quotas: Vec<i64> = supplies.iter().map(|supply| (supply.units * PARTS_OF_A_UNIT).ceil() as i64).collect();
        (offerings.len() > real.offerings.list.len()).then(|| Self::new(real, offerings, &quotas))?
    }

    fn new(real: &Problem, mut offerings: Vec<Repriced>, quotas: &[i64]) -> Option<Self> {
        offerings.sort_unstable_by_key(|it| (it.price, it.charge.map(|charge| charge.0), it.original));
        Some(Self { problem: real.repriced(&offerings, quotas).ok()?, offerings: Some(offerings) })
    }

    pub fn has_twins(&self) -> bool {
        self.offerings.iter().flatten().any(|offering| offering.charge.is_some())
    }

    /// The real target behind one of its own.
    pub fn original(&self, real: &Problem, target: Target) -> Target {
        match (self.problem.node_of(target), &self.offerings) {
            (Some(node), _) => real.target_of_node(node),
            (None, Some(offerings)) => offerings[target].original,
            (None, None) => target,
        }
    }

    pub fn lift(&self, real: &Problem, mut draft: Draft) -> Draft {
        draft.launches.iter_mut().for_each(|offering| *offering = self.original(real, *offering));
        draft
    }

    /// Each node becomes its cheapest twin that the quotas still afford.
    pub fn lower(&self, real: &Problem, mut draft: Draft) -> Draft {
        let Some(offerings) = &self.offerings else { return draft };
        let mut twins = vec![Vec::new(); real.offerings.list.len()];
        offerings.iter().enumerate().for_each(|(at, offering)| twins[offering.original].push(at));
        let mut left = self.problem.offerings.quotas[real.offerings.quotas.len()..].to_vec();
        for launch in &mut draft.launches {
            let is_afforded = |&&at: &&usize| offerings[at].charge.is_none_or(|(quota, taken)| taken <= left[quota]);
            *launch = *twins[*launch].iter().find(is_afforded).expect("each offering is there without a charge");
            offerings[*launch].charge.into_iter().for_each(|(quota, taken)| left[quota] -= taken);
        }
        draft
    }
}
