//! Packs from nothing, in parts side by side where the problem is large.

use rayon::prelude::*;

use super::greedy::buy;
use crate::problem::{Bin, Packing, Subset};
use crate::stop::Stop;
use crate::tuning::{ITEMS_IN_A_PART, REPACKED_SHARE};

/// Packs every item that it can before it must stop.
pub fn construct(packing: &Packing, stop: Stop) -> Vec<Bin> {
    let existing: Vec<usize> = packing.catalog.existing().collect();
    construct_within(packing, &existing, &mut packing.catalog.quotas.clone(), stop)
}

/// The same, with only these existing bins and what is left of the quotas, which it draws on.
pub fn construct_within(packing: &Packing, existing: &[usize], quotas: &mut [i64], stop: Stop) -> Vec<Bin> {
    let parts = packing.items.len().div_ceil(ITEMS_IN_A_PART);
    if parts <= 1 {
        return buy(packing, existing, quotas, stop).into_iter().map(|(bin, _)| bin).collect();
    }
    let stripes = stripes((0..).zip(packing.items.iter().map(|item| item.count)), parts);
    let build = |part: usize, quotas: &mut [i64]| {
        let subset = Subset::new(packing, stripes[part].clone());
        let existing: Vec<usize> = existing.iter().copied().skip(part).step_by(parts).collect();
        let (bins, efficiency): (Vec<Bin>, Vec<f64>) =
            buy(&subset.packing, &existing, quotas, stop).into_iter().unzip();
        subset.lift(&bins).into_iter().zip(efficiency).collect::<Vec<_>>()
    };
    let mut built: Vec<(Bin, f64)> =
        (0..parts).into_par_iter().with_max_len(1).flat_map_iter(|part| build(part, &mut quotas.to_vec())).collect();
    let mut after = quotas.to_vec();
    built.iter().for_each(|(bin, _)| packing.catalog.type_of(bin).charge(&mut after, 1));
    if after.iter().zip(&*quotas).any(|(after, before)| after < before && *after < 0) {
        after.copy_from_slice(quotas);
        built = (0..parts).flat_map(|part| build(part, &mut after)).collect();
    }
    quotas.copy_from_slice(&after);

    // Each part ends on a few poor bins. Their items, and any left over, do better together.
    built.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut bins: Vec<Bin> = built.into_iter().map(|(bin, _)| bin).collect();
    let mut budget = packing.catalog.cost(&bins) * REPACKED_SHARE;
    let is_poor = |bin: &&Bin| {
        budget -= packing.catalog.type_of(bin).price;
        budget > 0.0
    };
    let poor = bins.split_off(bins.len() - bins.iter().rev().take_while(is_poor).count());
    let rest = Subset::new(packing, (0..).zip(packing.left_out(&bins)).collect());
    let used: ahash::AHashSet<u32> = bins.iter().chain(&poor).map(|bin| bin.bin_type).collect();
    let unused: Vec<usize> = existing.iter().copied().filter(|&bin_type| !used.contains(&(bin_type as u32))).collect();
    packing.catalog.charge(&poor, &mut after, -1);
    let again = if rest.packing.items.len() * 4 <= packing.items.len() * 3 {
        construct_within(&rest.packing, &unused, &mut after, stop)
    } else {
        Vec::new()
    };
    let merit = |bins: &[Bin]| {
        (bins.iter().flat_map(|bin| &bin.contents).map(|entry| entry.1).sum::<u32>(), -packing.catalog.cost(bins))
    };
    if merit(&again) > merit(&poor) {
        quotas.copy_from_slice(&after);
        bins.extend(rest.lift(&again));
    } else {
        bins.extend(poor);
    }
    bins
}

/// Deals the copies round-robin into parts. A limit's members end up apart, so that in most parts it cannot bind.
pub fn stripes(counts: impl Iterator<Item = (u32, u32)>, parts: usize) -> Vec<Vec<(u32, u32)>> {
    let mut stripes = vec![Vec::new(); parts];
    let mut next = 0;
    for (id, count) in counts.filter(|_| parts > 0) {
        let (each, extra) = (count / parts as u32, count as usize % parts);
        for turn in 0..if each > 0 { parts } else { extra } {
            stripes[(next + turn) % parts].push((id, each + u32::from(turn < extra)));
        }
        next = (next + extra) % parts;
    }
    stripes
}
