//! Chooses the exact method that the problem allows.

use super::branching::branch_and_bound;
use super::loads;
use super::question::{Answer, Question};
use super::splits::{cheapest_split, splits};
use crate::problem::Load;
use crate::tuning::{EXACT_MOST_COPIES, EXACT_MOST_ITEMS, SPLITS_A_WORK, WORK_A_LISTING_STEP};

/// Whatever it leaves undone, the answer's bound is true.
pub fn solve_exactly(question: Question) -> Answer {
    let Question { packing, side, to_beat, work, stop, .. } = question;
    let (catalog, copies) = (packing.catalog, packing.items.iter().map(|item| u64::from(item.count)).sum::<u64>());
    if !(1..=EXACT_MOST_ITEMS).contains(&packing.items.len()) || copies > EXACT_MOST_COPIES || to_beat <= 0.0 {
        return Answer::default();
    }
    let total =
        |axis: usize| packing.items.iter().map(|it| i64::from(it.load.0[axis]) * i64::from(it.count)).sum::<i64>();
    let can_be_summed = (0..catalog.axes).all(|axis| total(axis) < 16 * Load::MOST);
    let mut bound = 0.0;
    if catalog.existing().is_empty()
        && can_be_summed
        && splits(packing) <= work as f64 * SPLITS_A_WORK
        && let Some(bins) = cheapest_split(packing, stop)
    {
        let cost = catalog.cost(&bins);
        bound = cost.min(to_beat);
        if cost >= to_beat * (1.0 - 1e-12) {
            return Answer { bins: None, bound };
        }
        let keeps_quotas =
            catalog.quotas_after(&bins).iter().zip(&catalog.quotas).all(|(left, all)| *left >= 0.min(*all));
        if keeps_quotas && side.rows.is_empty() {
            return Answer { bins: Some(bins), bound };
        }
    }
    let loads = loads::list(&question, work / WORK_A_LISTING_STEP);
    let answer = loads.map(|loads| branch_and_bound(question, &loads)).unwrap_or_default();
    Answer { bound: answer.bound.max(bound), ..answer }
}
