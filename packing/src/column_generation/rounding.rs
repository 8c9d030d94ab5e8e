//! Randomized rounding: the master LP's columns are bought with chances that follow their amounts, and the greedy packs
//! the rest. A local search that starts there has the LP's mix of bins, which exchanges of a few rarely reach.

use fastrand::Rng;

use crate::construct::construct_within;
use crate::problem::{Bin, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{DRAWN_COPIES, LEAST_CHANCE, LEAST_WORTH_LEFT, ROUNDING_NOISE};

/// A solution of the master LP.
pub struct Fractional {
    /// The columns that it uses, and how much of each.
    pub(super) used: Vec<(Bin, f64)>,
    pub(super) prices: Vec<f64>,
    pub cost: f64,
}

impl Fractional {
    /// The bins from the LP, surest first, and then the greedy's. `None` if an item is left out.
    pub fn round(&self, packing: &Packing, rng: &mut Rng, stop: Stop) -> Option<Vec<Bin>> {
        let catalog = packing.catalog;
        let (mut bins, mut left, mut quotas) = (Vec::<Bin>::new(), packing.left_out(&[]), catalog.quotas.clone());
        for column in self.draw(rng) {
            let Some(bin) = column.trimmed_to(&left) else { continue };
            let is_free = match catalog.is_new(&bin) {
                true => catalog.type_of(&bin).is_affordable(&quotas),
                false => bins.iter().all(|other| other.bin_type != bin.bin_type),
            };
            let is_full = bin.worth(&self.prices) >= LEAST_WORTH_LEFT * column.worth(&self.prices);
            if is_free && is_full {
                catalog.type_of(&bin).charge(&mut quotas, 1);
                bin.contents.iter().for_each(|&(item, count)| left[item as usize] -= count);
                bins.push(bin);
            }
        }
        let rest = Subset::new(packing, (0..).zip(left).collect());
        bins.extend(rest.lift(&construct_within(&rest.packing, &catalog.unused(&bins), &mut quotas, stop)));
        packing.left_out(&bins).iter().all(|left| *left == 0).then_some(bins)
    }

    /// A column for each bin to buy; at least one.
    fn draw(&self, rng: &mut Rng) -> impl Iterator<Item = &Bin> + use<'_> {
        let mut draws = Vec::new();
        for (column, amount) in &self.used {
            let sure = (amount.ceil() as usize).saturating_sub(DRAWN_COPIES);
            draws.extend(std::iter::repeat_n((1.0, column), sure));
            let chances = (sure..amount.ceil() as usize).map(|copy| (amount - copy as f64).min(1.0));
            draws.extend(chances.map(|chance| (chance * (1.0 - ROUNDING_NOISE * rng.f64()), column)));
        }
        draws.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = LEAST_CHANCE.0 + (LEAST_CHANCE.1 - LEAST_CHANCE.0) * rng.f64();
        draws.truncate(draws.partition_point(|draw| draw.0 >= least).max(1));
        draws.into_iter().map(|draw| draw.1)
    }
}
