//! A proven lower bound on the cost of placing a set of pods.

use podpack_model::Price;

use super::fluid::Fluid;
use crate::clock::Clock;
use crate::packing::{Packing, construct, gcd};

/// `packing` must be a relaxation: it may lack rules but add none.
pub(crate) fn lower_bound(packing: &Packing, work: u64, clock: Clock) -> Price {
    let market = packing.market;
    let existing: Vec<usize> = (market.offered..market.kinds.len()).collect();
    let known = construct(packing, &existing, &mut market.quotas.clone());
    rounded_up(packing, Fluid::new(packing).solve(&known, 1e-4, work, clock).bound)
}

/// Any plan's cost is a sum of prices, and so a multiple of their common divisor.
fn rounded_up(packing: &Packing, bound: f64) -> Price {
    let step = packing.market.kinds.iter().map(|kind| Price::from_dollars(kind.price).0).fold(0, gcd).max(1);
    let safe = Price::from_dollars(bound * (1.0 - 1e-7)).0 - 1;
    Price((safe.max(0) as u64).next_multiple_of(step as u64) as i64)
}
