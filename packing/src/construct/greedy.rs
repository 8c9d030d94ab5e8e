//! Sequential value correction: fill the existing bins, then keep buying the bin that holds the most value a dollar.
//!
//! Items that fit badly are left to the last, and end up in poor bins. So while work remains, another pass is made
//! with each item valued at what it cost in the one before.

use std::cell::LazyCell;

use super::fill::Filler;
use super::pass::{Pass, Purchases};
use super::values::ItemValues;
use crate::problem::{Item, Packing};
use crate::stop::Stop;
use crate::tuning::{
    AMPLE_BINS, GOOD_PASS, GREEDY_LEAST_WORK, GREEDY_WORK_AN_ITEM, MOST_PASSES, POOR_PASS, POOR_PASS_WORK,
};

struct Outcome {
    /// The items left out, and the cost.
    loss: (u32, f64),
    bought: Purchases,
    left: Vec<u32>,
    quotas: Vec<i64>,
}

pub fn buy(packing: &Packing, existing: &[usize], quotas: &mut [i64], stop: Stop) -> Purchases {
    let catalog = packing.catalog;
    let mut left: Vec<u32> = packing.items.iter().map(|item| item.count).collect();
    let mut ranks: Vec<i32> = catalog.types[..catalog.for_sale].iter().map(|bin_type| bin_type.tier).collect();
    ranks.sort_unstable();
    ranks.dedup();
    let (mut bought, mut existing) = (Purchases::new(), existing);
    let of_all = LazyCell::new(|| ItemValues::estimate(packing, &Vec::from_iter(0..catalog.for_sale), stop));
    // Each tier takes all that it can, from the highest down.
    loop {
        let rank = ranks.pop();
        let tier: Vec<usize> =
            (0..catalog.for_sale).filter(|&bin_type| Some(catalog.types[bin_type].tier) == rank).collect();
        // A tier that will run out is worth what it spares the others, so its own prices say little.
        let runs_out = !ranks.is_empty() && !quotas.is_empty() && runs_out(packing, &tier, &left, quotas);
        let values = if runs_out { of_all.clone() } else { ItemValues::estimate(packing, &tier, stop) };
        if !existing.is_empty() {
            let mut pass = Pass::new(packing, &tier, &values, left, quotas);
            pass.fill_existing(std::mem::take(&mut existing), stop);
            (bought, left) = (pass.bought, pass.filler.left);
        }
        let lower: Vec<usize> =
            (0..catalog.for_sale).filter(|&bin_type| runs_out && Some(catalog.types[bin_type].tier) < rank).collect();
        let Some(best) = best_pass(packing, &tier, &lower, values, &left, quotas, stop) else { return bought };
        bought.extend(best.bought);
        quotas.copy_from_slice(&best.quotas);
        if ranks.is_empty() || best.left.iter().all(|left| *left == 0) {
            return bought;
        }
        left = best.left;
    }
}

/// Whether the quotas allow too few bins of any one of these types to hold what is left.
fn runs_out(packing: &Packing, tier: &[usize], left: &[u32], quotas: &[i64]) -> bool {
    let demand = packing.demand(left);
    tier.iter().map(|&at| &packing.catalog.types[at]).all(|bin_type| {
        let bins =
            bin_type.charges.iter().filter_map(|&(quota, taken)| quotas[quota as usize].checked_div(taken)).min();
        bins.is_some_and(|bins| (bins as f64) * f64::from(bin_type.room.0[0]) < demand[0])
    })
}

/// An item that is left over counts as its value if one of the `lower` types takes it. `None` if it must stop first.
fn best_pass(
    packing: &Packing,
    tier: &[usize],
    lower: &[usize],
    mut values: ItemValues,
    left: &[u32],
    quotas: &[i64],
    stop: Stop,
) -> Option<Outcome> {
    let catalog = packing.catalog;
    let elsewhere = |(item, value): (&Item, &f64)| {
        lower.iter().rev().any(|&at| item.may_go_in(&catalog.types[at])).then_some(*value)
    };
    let elsewhere: Vec<Option<f64>> = packing.items.iter().zip(&values.of_item).map(elsewhere).collect();
    let least: f64 = values.of_item.iter().zip(left).map(|(value, left)| value * f64::from(*left)).sum();
    let (budget, mut spent) = (GREEDY_LEAST_WORK + GREEDY_WORK_AN_ITEM * left.iter().sum::<u32>() as usize, 0);
    let mut best: Option<Outcome> = None;
    // What a tier that runs out packs badly, the next one makes up for.
    let passes = if lower.is_empty() { MOST_PASSES } else { 1 };
    for number in (1..=passes).take_while(|_| !stop.is_due()) {
        let mut pass = Pass::new(packing, tier, &values, left.to_vec(), quotas);
        if best.as_ref().is_some_and(|best| best.bought.len() as f32 > AMPLE_BINS * pass.urgency.most_bins_needed()) {
            pass.urgency.waive();
        }
        pass.run(stop);
        let Pass { bought, filler: Filler { work, left, .. }, quotas, .. } = pass;
        let mut loss = (0, bought.iter().map(|(bin, _)| catalog.type_of(bin).price).sum());
        for (&left, value) in left.iter().zip(&elsewhere) {
            loss = value.map_or((loss.0 + left, loss.1), |value| (loss.0, loss.1 + value * f64::from(left)));
        }
        let work = work + 20 * (tier.len() + left.len());
        spent += work;
        let is_poor = best.iter().map(|best| best.loss).chain([loss]).all(|loss| loss.1 > least * POOR_PASS);
        let is_spent = spent + work > budget + if is_poor { POOR_PASS_WORK } else { 0 };
        let is_last = number == passes || is_spent || loss <= (0, least * GOOD_PASS);
        if !is_last {
            values.correct(packing, bought.iter().map(|(bin, _)| bin));
        }
        if best.as_ref().is_none_or(|best| loss < best.loss) {
            best = Some(Outcome { loss, bought, left, quotas });
        }
        if is_last {
            break;
        }
    }
    best
}
