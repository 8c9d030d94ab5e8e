//! A first estimate of what each item costs to pack, from a price for each resource.
//!
//! The prices are the dual of buying the total demand as if items could be cut: under them no bin holds more than its
//! price, and the bins worth buying hold exactly that.

use ahash::AHashMap;
use rayon::prelude::*;

use crate::problem::{Bin, BinType, ClassSet, Item, Load, MOST_AXES, Packing};
use crate::stop::Stop;
use crate::tuning::{MOST_COMPARED_CLASSES, PRICE_ROUNDS};

type Prices = [f64; MOST_AXES];

#[derive(Clone)]
pub struct ItemValues {
    /// In dollars.
    pub of_item: Vec<f64>,
    /// For each bin type, the highest price of each resource among the items that it accepts.
    pub of_resource: Vec<Prices>,
    /// For each item, how much dearer its bins are than the cheapest that any item like it may use; 1 or more.
    pub markup: Vec<f64>,
    /// Items with the same level use bins of about the same price.
    pub level: Vec<usize>,
    /// How far corrections may have raised a bin's worth above its room at these prices.
    pub most_correction: f64,
}

impl ItemValues {
    /// Once it must stop, the remaining items get no price.
    pub fn estimate(packing: &Packing, types: &[usize], stop: Stop) -> Self {
        let (catalog, axes) = (packing.catalog, packing.catalog.axes);
        // A free or nearly free bin is in short supply, so it sets no price.
        let dearest = types.iter().map(|&bin_type| catalog.types[bin_type].price).fold(0.0, f64::max);
        let is_priced = |of_type: &&BinType| of_type.price > dearest * 1e-6;
        // Items are priced apart by their class, and by which resources they need of those that some bin type lacks.
        let support = |load: &Load| (0..axes).fold(0u32, |bits, axis| bits | u32::from(load.0[axis] > 0) << axis);
        let priced = types.iter().map(|&at| &catalog.types[at]).filter(is_priced);
        let rare = priced.fold(0, |rare, of_type| rare | !support(&of_type.room));
        let mut demands = AHashMap::<u32, Prices>::new();
        for item in &packing.items {
            let demand = demands.entry(support(&item.load) & rare).or_default();
            (0..axes).for_each(|axis| demand[axis] += f64::from(item.load.0[axis]) * f64::from(item.count));
        }
        let mut wants: Vec<(u32, u32)> =
            packing.items.iter().map(|item| (item.class, support(&item.load) & rare)).collect();
        wants.sort_unstable();
        wants.dedup();
        let wanted: ClassSet = wants.iter().map(|want| want.0 as usize).collect();
        let mut accepting = vec![Vec::new(); catalog.classes];
        for &at in types {
            catalog.types[at].accepted.intersection(&wanted).for_each(|class| accepting[class].push(at));
        }
        let serving = |(class, needs): (u32, u32)| {
            let accepting = if stop.is_due() { &[][..] } else { &accepting[class as usize] };
            accepting.iter().copied().filter(move |&at| support(&catalog.types[at].room) & needs == needs)
        };
        // Classes that differ only in their zones mostly have the same offers, and so the same prices.
        let (mut distinct, mut numbers) = (Vec::new(), Vec::new());
        for &want in &wants {
            let priced = serving(want).map(|at| &catalog.types[at]).filter(is_priced);
            let mut offers = Vec::from_iter(priced.map(|of_type| (of_type.price, &of_type.room.0[..axes])));
            offers.dedup();
            let key = (offers, want.1);
            let known = distinct.iter().take(MOST_COMPARED_CLASSES).position(|it| *it == key);
            numbers.push(known.unwrap_or(distinct.len()));
            distinct.extend(known.is_none().then_some(key));
        }
        let prices: Vec<Prices> =
            distinct.par_iter().map(|(offers, needs)| resource_prices(offers, &demands[needs][..axes])).collect();
        let mut groups = AHashMap::<(u32, u32), (Prices, f64)>::new();
        let mut cheapest = AHashMap::<u32, f64>::new();
        let mut of_resource = vec![Prices::default(); catalog.for_sale];
        for (&want, prices) in wants.iter().zip(numbers.into_iter().map(|at| prices[at])) {
            for at in serving(want) {
                (0..axes).for_each(|axis| of_resource[at][axis] = of_resource[at][axis].max(prices[axis]));
            }
            let level: f64 = demands[&want.1][..axes].iter().zip(&prices).map(|(amount, price)| amount * price).sum();
            cheapest.entry(want.1).and_modify(|least| *least = least.min(level)).or_insert(level);
            groups.insert(want, (prices, level));
        }
        let value = |item: &Item| {
            let needs = support(&item.load) & rare;
            let (prices, level) = &groups[&(item.class, needs)];
            (item.load.dot(&prices[..axes]).max(1e-9), (level / cheapest[&needs]).max(1.0))
        };
        let (of_item, markup): (Vec<f64>, Vec<f64>) = packing.items.iter().map(value).unzip();
        let mut levels = AHashMap::new();
        let level = |(item, markup): (&Item, &f64)| {
            let next = levels.len();
            *levels.entry((support(&item.load) & rare, (markup.log2() * 2.0).round() as i32)).or_insert(next)
        };
        let level = packing.items.iter().zip(&markup).map(level).collect();
        Self { of_item, of_resource, markup, level, most_correction: 1.0 }
    }

    #[inline]
    pub fn of_contents(&self, contents: &[(u32, u32)]) -> f64 {
        contents.iter().map(|&(item, count)| self.of_item[item as usize] * f64::from(count)).sum()
    }

    /// Moves each item's value towards its share of the price of the bins that it ended up in.
    pub fn correct<'b>(&mut self, packing: &Packing, bins: impl Iterator<Item = &'b Bin>) {
        let mut paid = vec![(0.0, 0.0); self.of_item.len()];
        for bin in bins {
            let ratio = (packing.catalog.type_of(bin).price / self.of_contents(&bin.contents)).clamp(0.5, 4.0);
            for &(item, count) in &bin.contents {
                let (sum, copies) = &mut paid[item as usize];
                (*sum, *copies) = (*sum + ratio * f64::from(count), *copies + f64::from(count));
            }
        }
        let (mut before, mut after) = (0.0, 0.0);
        for ((value, markup), (sum, copies)) in
            self.of_item.iter_mut().zip(&mut self.markup).zip(paid).filter(|(_, paid)| paid.1 > 0.0)
        {
            let factor = sum / copies;
            before += *value * copies;
            (*value, *markup) = (*value * factor, *markup * factor.sqrt());
            after += *value * copies;
        }
        self.most_correction *= 1.02 * (after / before).max(1.0);
    }
}

/// Multiplicative weights: a resource grows dearer while the best buy under the present prices is short of it.
fn resource_prices(offers: &[(f64, &[i32])], demand: &[f64]) -> Prices {
    let axes = demand.len();
    // The share of the demand that a dollar of each type covers. Large types come first, as they beat most others.
    let mut frontier: Vec<Prices> = Vec::new();
    for (price, room) in offers.iter().rev() {
        let mut coverage = Prices::default();
        for axis in (0..axes).filter(|&axis| demand[axis] > 0.0) {
            coverage[axis] = f64::from(room[axis]) / (demand[axis] * price);
        }
        let covers = |a: &Prices, b: &Prices| (0..axes).all(|axis| a[axis] >= b[axis]);
        if !frontier.iter().rev().any(|other| covers(other, &coverage)) {
            frontier.retain(|other| !covers(&coverage, other));
            frontier.push(coverage);
        }
    }
    // By axis, so that all bin types are valued with vector instructions.
    let columns: Vec<Vec<f64>> =
        (0..axes).map(|axis| frontier.iter().map(|coverage| coverage[axis]).collect()).collect();
    let mut worths = vec![0.0; frontier.len()];
    let mut shares: Prices =
        std::array::from_fn(|axis| f64::from(demand.get(axis).is_some_and(|amount| *amount > 0.0)));
    let mut best = (0.0, shares.map(|share| share / axes as f64));
    for round in 0..PRICE_ROUNDS {
        worths.fill(0.0);
        for (column, share) in columns.iter().zip(&shares).filter(|(_, share)| **share > 0.0) {
            worths.iter_mut().zip(column).for_each(|(worth, coverage)| *worth += share * coverage);
        }
        // Positive floats sort as their bits do.
        let most = f64::from_bits(worths.iter().map(|worth: &f64| worth.to_bits()).max().unwrap_or(0));
        let Some(at) = worths.iter().rposition(|worth| *worth == most).filter(|_| most > 0.0) else { break };
        let coverage = &frontier[at];
        let total: f64 = shares[..axes].iter().sum();
        if total / most > best.0 {
            best = (total / most, shares.map(|share| share / most));
        }
        let step = 0.9 / (1.0 + round as f64 / 8.0);
        (0..axes)
            .for_each(|axis| shares[axis] *= (1.0 + step * (1.0 - coverage[axis] * total / most).max(-1.0)) / total);
    }
    std::array::from_fn(|axis| {
        demand.get(axis).filter(|amount| **amount > 0.0).map_or(0.0, |amount| best.1[axis] / amount)
    })
}
