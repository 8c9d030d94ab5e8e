//! Lower bounds on the cost of packing every item. Each is zero if it must stop before it has proved anything.

use crate::column_generation::{branch_and_price, farley_bound, suits_columns};
use crate::construct::{construct, stripes};
use crate::flow_lp::FlowRelaxation;
use crate::problem::{Bin, Item, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{
    BOUND_GAP, FEW_ITEMS_TO_PRICE, LEAST_MERGED_ITEMS, MASTER_MOST_ITEMS, MERGED_WORK_DIVISOR, SAMPLED_COPIES,
    TOLERANCE,
};

/// The bound of the flow LP, over the solutions that take at least `least_used` of each quota.
pub fn flow_bound(packing: &Packing, least_used: &[i64], work: u64, stop: Stop) -> f64 {
    let solved = FlowRelaxation::new(packing, least_used, stop).solve(&sample_bins(packing, stop), BOUND_GAP, work);
    solved.bound * (1.0 - TOLERANCE)
}

/// What one more unit of each quota would save in the flow LP; `None` if it must stop first.
pub fn quota_prices(packing: &Packing, work: u64, stop: Stop) -> Option<Vec<f64>> {
    let least_used = vec![0; packing.catalog.quotas.len()];
    FlowRelaxation::new(packing, &least_used, stop).solve(&sample_bins(packing, stop), BOUND_GAP, work).quota_prices
}

/// The bins for an even share of the items, which show well enough what types the flow LP should start with.
fn sample_bins(packing: &Packing, stop: Stop) -> Vec<Bin> {
    let counts = (0..).zip(packing.items.iter().map(|item| item.count));
    let parts = counts.clone().map(|(_, count)| count as usize).sum::<usize>() / SAMPLED_COPIES;
    // A share of the items would have all the quotas and existing bins to itself.
    let is_scarce = packing.catalog.types.iter().any(|bin_type| !bin_type.charges.is_empty());
    if parts < 2 || is_scarce || !packing.catalog.existing().is_empty() {
        return construct(packing, stop);
    }
    construct(&Subset::new(packing, stripes(counts, parts).swap_remove(0)).packing, stop)
}

/// The bound of the LP over whole bins, which sees the room that large items must waste. Zero where it is of no use,
/// and it gives up once it cannot exceed what is `proven` already.
pub fn column_bound(packing: &Packing, proven: f64, work: u64, stop: Stop) -> f64 {
    // Items that differ only in their limits keep the LP from converging. Without limits they merge.
    let items = packing.items.iter().map(|item| Item { memberships: Default::default(), ..item.clone() }).collect();
    let merged = Subset::whole(&Packing { catalog: packing.catalog, items, limits: Vec::new() }).packing;
    let is_worthwhile = merged.items.len() * LEAST_MERGED_ITEMS <= packing.items.len();
    let without_limits =
        if is_worthwhile { by_columns(&merged, proven, work / MERGED_WORK_DIVISOR, stop) } else { 0.0 };
    without_limits.max(by_columns(packing, proven.max(without_limits), work, stop))
}

/// Tries to prove that no solution costs less than `goal`, by branching on that LP. It suits a few dozen bins.
pub fn branching_bound(packing: &Packing, goal: f64, work: u64, stop: Stop) -> f64 {
    let Some(known) = first_columns(packing, stop) else { return 0.0 };
    branch_and_price(packing, &known, goal * (1.0 + 2.0 * TOLERANCE), work, stop) * (1.0 - TOLERANCE)
}

fn by_columns(packing: &Packing, proven: f64, work: u64, stop: Stop) -> f64 {
    let Some(known) = first_columns(packing, stop) else { return 0.0 };
    if packing.items.len() <= FEW_ITEMS_TO_PRICE || suits_columns(packing.catalog, &known) {
        farley_bound(packing, &known, proven, work, stop) * (1.0 - TOLERANCE)
    } else {
        0.0
    }
}

/// The bins that the LP over whole bins starts from. `None` if it would have too many rows.
fn first_columns(packing: &Packing, stop: Stop) -> Option<Vec<Bin>> {
    let rows = packing.items.len().max(packing.catalog.existing().len());
    (rows <= MASTER_MOST_ITEMS).then(|| packing.catalog.with_unused(construct(packing, stop)))
}
