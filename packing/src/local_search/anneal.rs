//! Simulated annealing over the mix of bin types.

use fastrand::Rng;

use super::exchange::{Allowances, Exchanges};
use super::state::State;
use crate::problem::{Bin, Packing};
use crate::stop::Stop;
use crate::tuning::TEMPERATURE;

/// Returns bins that cost no more than these. `work` counts blocks of items looked at.
pub fn improve(
    packing: &Packing,
    bins: Vec<Bin>,
    mut allowances: Allowances,
    work: u64,
    patience: u32,
    rng: &mut Rng,
    stop: Stop,
) -> Vec<Bin> {
    let mut state = State::new(packing, &bins);
    let mut exchanges = Exchanges::new(packing, &state, stop);
    let (mut best, mut cost) = (bins, 0.0);
    let mut least = 0.0;
    let bought = best.iter().filter(|bin| packing.catalog.is_new(bin)).count();
    // A slightly dearer mix of bins may leave room that a later exchange more than wins back.
    let temperature = TEMPERATURE * packing.catalog.cost(&best) / bought.max(1) as f64;

    while state.work < work && !stop.is_due() {
        state.work += 100;
        let may_add = least - cost + temperature * -(1.0 - rng.f64()).ln() * f64::from(rng.bool());
        let Some(exchange) = exchanges.propose(&state, &allowances, may_add.max(-1e-9), rng) else { continue };
        if !state.try_exchange(&exchange.closing, &exchange.opening, patience, rng) {
            continue;
        }
        cost += exchanges.commit(&exchange, &mut allowances);
        if cost < least + 1e-9 {
            (best, least) = (state.bins(), cost);
        }
    }
    best
}
