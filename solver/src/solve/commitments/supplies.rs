//! How much of each fund a guide offers, and at what price.

use podpack_encoder::Problem;
use podpack_model::keys;

use super::funds::Fund;
use super::guide::{Guide, PARTS_OF_A_UNIT, Supply};
use super::unit_prices::UnitPrices;
use crate::ledger::Ledger;
use crate::tuning::commitments::{BROAD_SHARE, LEAST_TWIN_PRICE, TIED_WORTH, TWIN_DISCOUNT};

pub(super) struct Supplies<'p> {
    problem: &'p Problem,
    pub ledger: Ledger<'p>,
    funds: Vec<Fund>,
    /// What the existing nodes leave of each commitment.
    left: Vec<f64>,
}

impl<'p> Supplies<'p> {
    pub fn new(problem: &'p Problem) -> Self {
        let ledger = Ledger::of_every_offering(problem);
        let (funds, left) = (Fund::all(&ledger), ledger.apply(&ledger.running, |_| {}).to_vec());
        Self { problem, ledger, funds, left }
    }

    /// What is left of each fund, at this share of the list price that it covers.
    pub fn at_share(&self, share: f64) -> Guide {
        self.guide(|fund| Supply { units: fund.total(&self.left), unit_price: share * fund.least_worth })
    }

    pub fn at_unit_prices(&self, prices: &UnitPrices) -> Guide {
        self.guide(|fund| self.supply(fund, prices.0[fund.members[0].0]))
    }

    fn guide(&self, supply: impl Fn(&Fund) -> Supply) -> Guide {
        let supplies: Vec<Supply> = self.funds.iter().map(supply).collect();
        Guide::with_twins(self.problem, &self.ledger, &self.funds, &supplies)
            .unwrap_or_else(|| Guide::at_list_prices(self.problem))
    }

    /// At its unit price a covered node ties with the best other, so it gets a discount that sees the fund used up. A
    /// fund that is used up in any case needs none: there, a node gains only by taking the place of a shallower discount.
    fn supply(&self, fund: &Fund, unit_price: f64) -> Supply {
        let left = fund.total(&self.left);
        let overflows = unit_price * TIED_WORTH >= fund.least_worth && self.is_broad(fund);
        if overflows || left * PARTS_OF_A_UNIT < 1.0 {
            return Supply { units: left + self.spent_at_up_to(fund, unit_price * TIED_WORTH), unit_price };
        }
        Supply {
            units: left,
            unit_price: (unit_price * (1.0 - TWIN_DISCOUNT)).max(LEAST_TWIN_PRICE * fund.least_worth),
        }
    }

    fn is_broad(&self, fund: &Fund) -> bool {
        let offerings = &self.problem.offerings;
        let on_demand = (0..offerings.list.len()).filter(|&at| *offerings.listed(at).capacity_type == *keys::ON_DEMAND);
        let covered = on_demand.clone().filter(|&at| fund.draw(self.ledger.id(at)).is_some());
        covered.count() as f64 >= BROAD_SHARE * on_demand.count() as f64
    }

    /// The units that go to existing nodes on which each covers no more than this many dollars.
    fn spent_at_up_to(&self, fund: &Fund, worth: f64) -> f64 {
        let (ledger, mut spent) = (&self.ledger, vec![0.0; self.left.len()]);
        ledger.apply(&ledger.running, |part| {
            let id = ledger.running[part.entry].0;
            if fund.draw(id).is_some_and(|draw| ledger.usages[id].coverable.dollars() <= worth * draw) {
                spent[part.commitment] += part.nodes * ledger.usages[id].draw(part.commitment).unwrap_or_default();
            }
        });
        fund.total(&spent)
    }
}
