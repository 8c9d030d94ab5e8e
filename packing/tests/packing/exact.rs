//! The exact methods against brute force.

use podpack_packing::{Answer, Packing, Question, SideRows, Stop, solve_exactly};
use rayon::prelude::*;

use crate::brute_force::{check, optimum};
use crate::instance::Instance;

fn ask(packing: &Packing, to_beat: f64, work: u64) -> Answer {
    let side = &SideRows::default();
    solve_exactly(Question { packing, side, to_beat, price_step: 1.0, gap: 0.0, work, stop: Stop::default() })
}

#[test]
fn the_optimum_is_found_and_proved() {
    (0..1500u64).into_par_iter().for_each(|seed| {
        let instance = Instance::random(seed);
        let packing = instance.packing();
        let optimum = optimum(&packing, 0).expect("the first type holds any item");
        let Answer { bins, bound } = ask(&packing, optimum + 7.0, 1 << 30);
        let bins = bins.unwrap_or_else(|| panic!("{seed}"));
        assert_eq!((check(&packing, &bins), packing.catalog.cost(&bins)), (Ok(0), optimum), "{seed}");
        assert!(bound <= optimum && bound > optimum - 1.0, "{seed}: {bound} for {optimum}");
        assert!(ask(&packing, optimum, 1 << 30).bins.is_none(), "{seed}");
    });
}

#[test]
fn the_bound_is_true_wherever_the_work_runs_out() {
    let is_partial = |seed: &u64| {
        let instance = Instance::random(*seed);
        let optimum = optimum(&instance.packing(), 0).expect("the first type holds any item");
        let bound = ask(&instance.packing(), optimum + 7.0, 100 << (seed % 11)).bound;
        assert!(bound <= optimum, "{seed}: {bound} for {optimum}");
        bound > 0.0 && bound <= optimum - 1.0
    };
    assert!((0..600).into_par_iter().filter(is_partial).count() > 10);
}
