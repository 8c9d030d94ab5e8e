//! Dynamic programming over multisets of the items: each goes in one bin, or is split in two in the best way.
//!
//! It knows nothing of quotas, existing bins or side rows, but its time does not depend on how many bin types there are.

use crate::problem::{Bin, LimitCount, Packing};
use crate::stop::Stop;

/// How many ways there are to split a multiset of the items, over all of those.
pub fn splits(packing: &Packing) -> f64 {
    let of_item = |count: f64| (count + 1.0) * (count + 2.0) / 2.0;
    packing.items.iter().map(|item| of_item(item.count.into())).product::<f64>() / 2.0
}

/// The cheapest bins among the types for sale. `None` if some item fits none, or if it must stop.
pub fn cheapest_split(packing: &Packing, stop: Stop) -> Option<Vec<Bin>> {
    // A multiset is numbered by its counts, as digits in a mixed radix, so that numbers subtract as multisets do.
    let mut strides = vec![1];
    packing.items.iter().for_each(|item| strides.push(strides[strides.len() - 1] * (item.count as usize + 1)));
    let total = strides.pop()?;
    let contents = |set: usize| -> Vec<(u32, u32)> {
        let digits = strides.iter().zip(&packing.items).map(|(stride, item)| set / stride % (item.count as usize + 1));
        (0..).zip(digits).filter(|(_, copies)| *copies > 0).map(|(item, copies)| (item, copies as u32)).collect()
    };
    let for_sale = &packing.catalog.types[..packing.catalog.for_sale];
    let (mut holders, mut costs) = (vec![0; total], vec![0.0; total]);
    let price = |holder: usize| for_sale.get(holder).map_or(f64::INFINITY, |bin_type| bin_type.price);
    let mut rows = Vec::new();
    for set in 1..total {
        if set % 256 == 0 && stop.is_due() {
            return None;
        }
        let held = contents(set);
        // No type holds it that is cheaper than those that hold it less one copy.
        let first = held.iter().map(|&(item, _)| holders[set - strides[item as usize]]).max()?;
        holders[set] = cheapest_holder(packing, &held, first);
        let run = row_starts(&held, &strides, set, &mut rows);
        costs[set] = f64::INFINITY;
        let best_in_row = |&row: &usize| {
            let pairs = costs[row..row + run].iter().zip(costs[set - row + 1 - run..=set - row].iter().rev());
            pairs.fold(f64::INFINITY, |least, (a, b)| if a + b < least { a + b } else { least })
        };
        costs[set] = rows.iter().map(best_in_row).fold(price(holders[set]), f64::min);
    }
    costs[total - 1].is_finite().then_some(())?;
    let (mut bins, mut open) = (Vec::new(), vec![total - 1]);
    while let Some(set) = open.pop().filter(|set| *set > 0) {
        if costs[set] == price(holders[set]) {
            bins.push(Bin { bin_type: holders[set] as u32, contents: contents(set) });
        } else {
            let run = row_starts(&contents(set), &strides, set, &mut rows);
            let mut parts = rows.iter().flat_map(|&row| row..row + run).filter(|part| (1..set).contains(part));
            let part = parts.find(|&part| costs[part] + costs[set - part] == costs[set])?;
            open.extend([part, set - part]);
        }
    }
    Some(bins)
}

/// Lists the smaller side of each split of a multiset, as runs of numbers that differ only in the first item's count.
/// Returns the length of a run.
fn row_starts(held: &[(u32, u32)], strides: &[usize], set: usize, rows: &mut Vec<usize>) -> usize {
    rows.clear();
    rows.push(0);
    for &(item, copies) in held.iter().filter(|entry| entry.0 > 0) {
        let lower = rows.len();
        for offset in (1..=copies as usize).map(|taken| taken * strides[item as usize]) {
            let within = rows[..lower].partition_point(|row| row + offset <= set / 2);
            rows.extend_from_within(..within);
            let end = rows.len();
            rows[end - within..].iter_mut().for_each(|row| *row += offset);
        }
    }
    held.first().filter(|entry| entry.0 == 0).map_or(1, |entry| entry.1 as usize + 1)
}

/// The first type for sale from `first` on that holds these contents, or else the number of types for sale.
fn cheapest_holder(packing: &Packing, held: &[(u32, u32)], first: usize) -> usize {
    let catalog = packing.catalog;
    if first == catalog.for_sale {
        return first;
    }
    let mut counts = vec![LimitCount::default(); packing.limits.len()];
    held.iter().for_each(|&(item, copies)| packing.items[item as usize].count_in(&mut counts, copies as i32));
    if counts.iter().zip(&packing.limits).any(|(here, limit)| here.owners > 0 && u32::from(here.members) > limit.cap) {
        return catalog.for_sale;
    }
    let load = packing.load_of(held);
    let holds = |&at: &usize| {
        load.fits(&catalog.types[at].room)
            && held.iter().all(|&(item, _)| catalog.types[at].accepts(packing.items[item as usize].class))
    };
    (first..catalog.for_sale).find(holds).unwrap_or(catalog.for_sale)
}
