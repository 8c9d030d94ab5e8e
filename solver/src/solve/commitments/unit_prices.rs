//! A price for a unit of each commitment, from the duals of the flow LP.
//!
//! Let each node pay the least of its list price and the price of what it would draw. However the commitments apply, no
//! node pays less than that for what is covered and what is not, and they cover no more than their sizes. So
//!
//! ```text
//! bill >= sum of hourly - sum of (unit price * size) + sum of what the nodes pay
//! ```
//!
//! for any unit prices that are not negative. The LP only suggests good ones.

use std::collections::BTreeMap;

use podpack_encoder::{Problem, Target};
use podpack_model::Price;
use podpack_packing::{BinType, Catalog, ClassSet, Item, Load, Packing, Subset};

use super::funds::Fund;
use super::guide::{Guide, PARTS_OF_A_UNIT, Supply};
use crate::clock::Clock;
use crate::ledger::{Basket, Ledger, Usage, UsageId};
use crate::lowering::Relaxation;
use crate::tuning::commitments::{LEAST_UNIT_PRICE, UNIT_PRICE_WORK};

/// In dollars, by commitment.
#[derive(Clone)]
pub(crate) struct UnitPrices(pub(super) Vec<f64>);

impl UnitPrices {
    /// `relax` gives the pods to place as a packing with quotas, which may have existing nodes for sale. `kept` is the
    /// other existing nodes. `None` if the clock is up first.
    pub fn estimate(
        problem: &Problem,
        ledger: &Ledger,
        kept: &Basket,
        clock: Clock,
        relax: impl FnOnce(&Problem) -> Relaxation,
    ) -> Option<Self> {
        let (funds, sizes) = (Fund::all(ledger), ledger.sizes().collect::<Vec<_>>());
        // A bin that costs nothing gives the LP no reason to fill it well.
        let supply =
            |fund: &Fund| Supply { units: fund.total(&sizes), unit_price: LEAST_UNIT_PRICE * fund.least_worth };
        let supplies: Vec<Supply> = funds.iter().map(supply).collect();
        let guide =
            Guide::with_twins(problem, ledger, &funds, &supplies).unwrap_or_else(|| Guide::at_list_prices(problem));
        let (mut catalog, mut items, limits) = relax(&guide.problem).into_parts();
        let first_quota = problem.offerings.quotas.len();
        catalog.quotas.truncate(first_quota);
        catalog.quotas.extend(supplies.iter().map(|supply| (supply.units * PARTS_OF_A_UNIT).ceil() as i64));

        let twins = |plain: &BinType, usage: UsageId, nodes: f64| -> Vec<BinType> {
            let twin = |(at, fund): (usize, &Fund)| {
                let draw = fund.draw(usage)? * nodes;
                let gain = ledger.usages[usage].coverable.dollars() * nodes - supplies[at].unit_price * draw;
                let charges = [((first_quota + at) as u32, (draw * PARTS_OF_A_UNIT) as i64)].into_iter().collect();
                Some(BinType { price: plain.price - gain, charges, ..plain.clone() })
            };
            funds.iter().enumerate().filter_map(twin).collect()
        };
        let mut added = Vec::new();
        for node in catalog.types[..catalog.for_sale].iter().filter(|it| guide.problem.node_of(it.id).is_some()) {
            added.extend(twins(node, ledger.id(guide.original(problem, node.id)), 1.0));
        }
        // The kept nodes vie for the same commitments. Each group of them is an item that only its own bins take.
        for (usage, nodes) in grouped(ledger, kept) {
            let (mut unit, mut accepted) = (Load::ZERO, ClassSet::with_capacity(catalog.classes + 1));
            unit.0[0] = 1;
            accepted.insert(catalog.classes);
            items.push(Item { load: unit, count: 1, class: catalog.classes as u32, memberships: Default::default() });
            catalog.classes += 1;
            let price = ledger.usages[usage].coverable.dollars() * nodes;
            let plain = BinType { price, room: unit, accepted, ..BinType::default() };
            added.extend(twins(&plain, usage, nodes));
            added.push(plain);
        }
        put_on_sale(&mut catalog, added);

        let packing = Subset::whole(&Packing { catalog: &catalog, items, limits }).packing;
        let duals = podpack_packing::quota_prices(&packing, UNIT_PRICE_WORK, clock.stop())?;
        let mut prices = vec![0.0; sizes.len()];
        for ((fund, supply), dual) in funds.iter().zip(&supplies).zip(&duals[first_quota..]) {
            let price = supply.unit_price + dual.max(0.0) * PARTS_OF_A_UNIT;
            fund.members.iter().for_each(|&(commitment, scale)| prices[commitment] = price / scale);
        }
        Some(Self(prices))
    }

    /// How much less than its list price a node pays.
    pub fn relief(&self, usage: &Usage) -> Price {
        let drawn = usage.draws.iter().map(|&(commitment, draw)| self.0[commitment] * draw);
        // Rounded in the node's favour, which keeps a bound valid.
        let paid =
            drawn.map(|dollars| Price((Price::from_dollars(dollars).0 - 1).max(0))).fold(usage.coverable, Price::min);
        Price(usage.coverable.0 - paid.0)
    }

    /// The problem in which each new node costs what it pays, and no penalty.
    pub fn reprice(&self, problem: &Problem, ledger: &Ledger) -> Option<Problem> {
        let paid = |offering: Target| {
            Price(problem.offerings.listed(offering).price.0 - self.relief(ledger.usage(offering)).0)
        };
        Some(Guide::at_prices(problem, paid)?.problem)
    }

    /// What the bill is at least, beyond what all its nodes pay. It is negative where commitments are worth their price.
    pub fn offset(&self, ledger: &Ledger) -> Price {
        let worth: f64 = ledger.sizes().zip(&self.0).map(|(size, price)| size * price).sum();
        let hourly: Price = ledger.snapshot.commitments.iter().map(|commitment| commitment.hourly).sum();
        Price(hourly.0 - Price::from_dollars(worth).0 - 2)
    }

    /// What these existing nodes pay.
    pub fn paid_by(&self, problem: &Problem, ledger: &Ledger, nodes: impl Iterator<Item = usize>) -> Price {
        let paid = |at: usize| {
            let node = &problem.snapshot.nodes[at];
            Some(Price(
                node.price.filter(|_| !node.deleting)?.0 - self.relief(ledger.usage(problem.target_of_node(at))).0,
            ))
        };
        nodes.filter_map(paid).sum()
    }
}

/// Merges the usages that are worth the same to each of the same commitments, into so many nodes of the first.
fn grouped(ledger: &Ledger, basket: &Basket) -> Basket {
    let mut groups = BTreeMap::<Vec<(usize, i64)>, (UsageId, f64)>::new();
    for &(id, nodes) in basket {
        let price = |id: UsageId| ledger.usages[id].coverable.dollars();
        let worth = |&(commitment, draw): &(usize, f64)| (commitment, ((price(id) / draw).ln() * 1e3).round() as i64);
        let group = groups.entry(ledger.usages[id].draws.iter().map(worth).collect()).or_insert((id, 0.0));
        group.1 += nodes * price(id) / price(group.0);
    }
    groups.into_values().collect()
}

fn put_on_sale(catalog: &mut Catalog, added: Vec<BinType>) {
    let existing = catalog.types.split_off(catalog.for_sale);
    catalog.types.extend(added);
    catalog.types.sort_by(|a, b| a.price.total_cmp(&b.price));
    catalog.types.iter_mut().for_each(|bin_type| bin_type.tier = 0);
    catalog.for_sale = catalog.types.len();
    catalog.types.extend(existing);
    catalog.types.iter_mut().for_each(|bin_type| bin_type.accepted.grow(catalog.classes));
}
