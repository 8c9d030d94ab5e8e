//! Turns the flow LP's solution into bins: its whole bins, each with an even share of what flows to their type.
//!
//! The LP knows which mix of bins is right, which a greedy can only guess at and a search is slow to find.

use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::relaxation::FlowRelaxation;
use crate::construct::{construct_within, stripes, top_up};
use crate::problem::{Bin, Load, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{ROUNDING_BATCH, ROUNDING_GAP, ROUNDING_GAP_AT_LAST};

/// `known` is some solution. The result may leave items out where limits bind.
pub fn round_flow(packing: &Packing, known: &[Bin], least_used: &[i64], work: u64, stop: Stop) -> Vec<Bin> {
    let (catalog, relaxation) = (packing.catalog, FlowRelaxation::new(packing, least_used, stop));
    let solved = relaxation.solve_widening(known, (ROUNDING_GAP, ROUNDING_GAP_AT_LAST), work);
    if solved.uses.is_empty() {
        return Vec::new();
    }
    let mut quotas = catalog.quotas.clone();
    let mut left: Vec<u32> = packing.items.iter().map(|item| item.count).collect();
    let mut owed = vec![0.5; solved.aggregates.len()];
    let mut batches = Vec::new();
    for used in &solved.uses {
        let (types, share) = match used.supply.checked_sub(catalog.for_sale) {
            Some(group) => (relaxation.groups[group].clone(), 1.0),
            None => (vec![used.supply; (used.bins + 1e-6) as usize], (used.bins + 1e-6).floor() / used.bins),
        };
        types.iter().for_each(|&bin_type| catalog.types[bin_type].charge(&mut quotas, 1));
        let mut wanted = Vec::new();
        for &(aggregate, flowing) in &used.shares {
            for &item in &solved.aggregates[aggregate] {
                // Rounding errors are carried from item to item, so an aggregate's total comes out right.
                owed[aggregate] += f64::from(packing.items[item].count) * flowing * share;
                let count = (owed[aggregate] as u32).min(left[item]);
                owed[aggregate] -= f64::from(count);
                left[item] -= count;
                wanted.extend((count > 0).then_some((item as u32, count)));
            }
        }
        let count = types.len().div_ceil(ROUNDING_BATCH);
        let types_of = |batch| Vec::from_iter(types.iter().copied().skip(batch).step_by(count));
        batches.extend((0..count).map(types_of).zip(stripes(wanted.into_iter(), count)));
    }
    let in_time = batches.into_par_iter().filter(|_| !stop.is_due());
    let mut bins: Vec<Bin> = in_time.flat_map_iter(|(types, wanted)| deal(packing, &types, wanted)).collect();
    if stop.is_due() {
        return Vec::new();
    }
    let mut left = packing.left_out(&bins);
    top_up(packing, &mut bins, &mut left);
    bins.iter().filter(|bin| bin.contents.is_empty()).for_each(|bin| catalog.type_of(bin).charge(&mut quotas, -1));
    bins.retain(|bin| !bin.contents.is_empty());
    let unused = catalog.unused(&bins);
    let rest = Subset::new(packing, (0..).zip(left).collect());
    bins.extend(rest.lift(&construct_within(&rest.packing, &unused, &mut quotas, stop)));
    bins
}

/// Deals items onto bins of these types, largest first, each to the bin whose free room matches it best.
fn deal(packing: &Packing, types: &[usize], wanted: Vec<(u32, u32)>) -> Vec<Bin> {
    let (catalog, part) = (packing.catalog, Subset::new(packing, wanted));
    let (items, axes) = (&part.packing.items, catalog.axes);
    let mut free: Vec<Load> = types.iter().map(|&bin_type| catalog.types[bin_type].room).collect();
    let mut counts: Vec<_> = types.iter().map(|&bin_type| part.packing.initial_counts(bin_type)).collect();
    // A resource counts by how nearly the items use it up.
    let weight = |axis: usize| {
        let room: f64 = free.iter().map(|room| f64::from(room.0[axis])).sum::<f64>().max(1.0);
        let demand: f64 = items.iter().map(|item| f64::from(item.load.0[axis]) * f64::from(item.count)).sum();
        (demand / room).min(1.0).powi(4) / (room * room)
    };
    let weights: Vec<f64> = (0..axes).map(weight).collect();
    let aligned = |a: &Load, b: &Load| {
        (0..axes).map(|axis| weights[axis] * f64::from(a.0[axis]) * f64::from(b.0[axis])).sum::<f64>().to_bits()
    };
    let mut order: Vec<usize> = (0..items.len()).collect();
    let needs_most_bins = |item: usize| 2 * items[item].count as usize > types.len() * part.packing.cap(item) as usize;
    order.sort_by_cached_key(|&item| (!needs_most_bins(item), !aligned(&items[item].load, &items[item].load)));
    let mut dealt: Vec<Bin> = types.iter().copied().map(Bin::empty).collect();
    let mut candidates = BinaryHeap::new();
    for id in order {
        let (item, mut left) = (&items[id], items[id].count);
        let scored = |bin: usize, free: &Load| item.load.fits(free).then(|| (aligned(&item.load, free), bin));
        let accepting = (0..types.len()).filter(|&bin| catalog.types[types[bin]].accepts(item.class));
        candidates.clear();
        candidates.extend(accepting.filter_map(|bin| scored(bin, &free[bin])));
        while left > 0
            && let Some((_, bin)) = candidates.pop()
        {
            if part.packing.allowance(id, &counts[bin]) == 0 {
                continue;
            }
            (free[bin], left) = (free[bin].plus(&item.load, -1), left - 1);
            item.count_in(&mut counts[bin], 1);
            candidates.extend(scored(bin, &free[bin]));
            match dealt[bin].contents.last_mut().filter(|last| last.0 == id as u32) {
                Some(last) => last.1 += 1,
                None => dealt[bin].contents.push((id as u32, 1)),
            }
        }
    }
    part.lift(&dealt)
}
