//! Ruin and recreate: the greedy packs the items of some bins afresh, and a short search mends the result.
//!
//! An exchange changes three bins at most, so annealing alone keeps the rough shape that it started with, such as a
//! few large bins beside many tiny ones.

use fastrand::Rng;

use super::anneal::improve;
use super::exchange::Allowances;
use crate::construct::construct_within;
use crate::problem::{Bin, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{MENDING_PATIENCE, MENDING_WORK, RECREATION_THRESHOLD, RUINED_SHARE};

/// Returns bins that cost no more than these.
pub fn ruin_and_recreate(
    packing: &Packing,
    bins: Vec<Bin>,
    allowances: &Allowances,
    tries: u64,
    rng: &mut Rng,
    stop: Stop,
) -> Vec<Bin> {
    let catalog = packing.catalog;
    let mut quotas = allowances.spare.clone();
    catalog.charge(&bins, &mut quotas, -1);
    let (mut best, mut current) = (bins.clone(), bins);
    for _ in (0..tries).take_while(|_| !stop.is_due()) {
        let Some((bins, spare)) = recreate(packing, current.clone(), quotas.clone(), rng, stop) else { continue };
        if !allowances.permit(&spare) {
            continue;
        }
        let allowances = Allowances { spare, saturated: allowances.saturated.clone() };
        let bins = improve(packing, bins, allowances, MENDING_WORK, MENDING_PATIENCE, rng, stop);
        let excess = catalog.cost(&bins) / catalog.cost(&best);
        if excess < 1.0 {
            best.clone_from(&bins);
        }
        if excess <= RECREATION_THRESHOLD {
            current = bins;
        }
    }
    best
}

/// Packs the items of some bought bins again, within `quotas` for all the bins. Returns what is left of those too.
fn recreate(
    packing: &Packing,
    mut bins: Vec<Bin>,
    mut quotas: Vec<i64>,
    rng: &mut Rng,
    stop: Stop,
) -> Option<(Vec<Bin>, Vec<i64>)> {
    let catalog = packing.catalog;
    rng.shuffle(&mut bins);
    let first = &catalog.type_of(bins.iter().find(|bin| catalog.is_new(bin))?).accepted;
    // Bins that take the same items have the most to share out.
    bins.sort_by_cached_key(|bin| {
        (!catalog.is_new(bin), catalog.type_of(bin).accepted.symmetric_difference_count(first))
    });
    let bought = bins.partition_point(|bin| catalog.is_new(bin));
    let share = RUINED_SHARE.0 + (RUINED_SHARE.1 - RUINED_SHARE.0) * rng.f64();
    let mut kept = bins.split_off(((share * bought as f64) as usize).max(2).min(bought));
    catalog.charge(&kept, &mut quotas, 1);
    let ruined = Subset::of_bins(packing, &bins);
    let recreated = construct_within(&ruined.packing, &[], &mut quotas, stop);
    kept.extend(ruined.lift(&recreated));
    ruined.packing.left_out(&recreated).iter().all(|left| *left == 0).then_some((kept, quotas))
}
