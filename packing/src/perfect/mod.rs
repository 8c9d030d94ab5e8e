//! Perfect packing: where the items add up to a whole number of bins, a solution with that many fills every one.
//!
//! Few loads do that, so they are listed, and what remains is an exact cover.

mod cover;
mod full_loads;

use fastrand::Rng;

use crate::problem::{Bin, Packing};
use crate::stop::Stop;
use crate::tuning::PERFECT_LISTING_DIVISOR;

/// Bins of one type that cost less than `to_beat`, or none, and the work done, which ends near `work`.
pub fn pack_perfectly(packing: &Packing, to_beat: f64, work: u64, rng: &mut Rng, stop: Stop) -> (Vec<Bin>, u64) {
    let Some((bin_type, axes)) = find_exact_multiple(packing, to_beat) else { return (Vec::new(), 0) };
    let (loads, listing) = full_loads::list(packing, bin_type, &axes, work / PERFECT_LISTING_DIVISOR, stop);
    let (bins, covering) = cover::find(packing, &loads, work.saturating_sub(listing), rng, stop);
    (bins, listing + covering)
}

/// A type of which the fewest bins that have the room cost under `to_beat`, and the resources that they would use up.
fn find_exact_multiple(packing: &Packing, to_beat: f64) -> Option<(usize, Vec<usize>)> {
    let catalog = packing.catalog;
    let demand = packing.demand(&packing.left_out(&[]));
    catalog.types[..catalog.for_sale].iter().enumerate().find_map(|(at, of_type)| {
        let needed = |axis: usize| demand[axis] / f64::from(of_type.room.0[axis].max(1));
        let bins = (0..catalog.axes).map(needed).fold(1.0, f64::max).ceil();
        let used_up = Vec::from_iter((0..catalog.axes).filter(|&axis| needed(axis) == bins));
        let takes_all = || packing.items.iter().all(|item| of_type.accepts(item.class));
        (bins * of_type.price < to_beat - 1e-9 && !used_up.is_empty() && takes_all()).then_some((at, used_up))
    })
}
