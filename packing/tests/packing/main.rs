//! The packing's solutions and bounds, against brute force and on problems built around a known answer.

mod brute_force;
mod exact;
mod instance;

use std::sync::atomic::AtomicBool;

use brute_force::{check, optimum};
use instance::Instance;
use podpack_packing::{Bin, Optimizer, Packing, Schedule, Stop, branching_bound, column_bound, construct, flow_bound};
use rayon::prelude::*;

const SEEDS: u64 = 300;
const AMPLE: u64 = 1 << 30;
const NEVER: Stop = Stop { at: None, flag: None, step_flag: None };

fn improve(packing: &Packing, bins: &[Bin], enough: f64, work: u64, stop: Stop) -> Vec<Bin> {
    let mut optimizer = Optimizer::new(packing, bins, vec![false; packing.catalog.quotas.len()], 1);
    optimizer.restart_from_flow(work, stop);
    optimizer.run(&mut Schedule::new(work, stop), 1.0, || enough + 1e-9, |_, _| (), stop);
    optimizer.bins()
}

/// Counts the random problems of which `property` is true. It gets the seed and the optimum too.
fn count(property: impl Fn(u64, &Packing, f64) -> bool + Sync) -> u64 {
    let holds = |&seed: &u64| {
        let instance = Instance::random(seed);
        property(seed, &instance.packing(), optimum(&instance.packing(), 0).expect("the first type holds any item"))
    };
    let count = (0..SEEDS).into_par_iter().filter(holds).count() as u64;
    println!("{count} of {SEEDS}");
    count
}

#[test]
fn construction_packs_every_item_and_breaks_no_rule() {
    assert_eq!(count(|_, packing, _| check(packing, &construct(packing, NEVER)) == Ok(0)), SEEDS);
}

#[test]
fn construction_tells_sizes_apart_that_are_equal_as_floats() {
    for (excess, needed) in [(0, 1), (1, 2)] {
        let instance = Instance::of_halves(excess);
        let (packing, bins) = (instance.packing(), construct(&instance.packing(), NEVER));
        assert_eq!((check(&packing, &bins), bins.len()), (Ok(0), needed));
    }
}

#[test]
fn construction_buys_few_more_bins_than_the_largest_service_needs() {
    let instance = Instance::with_services(&[30, 28, 27, 25, 25, 22, 20, 20, 12, 9]);
    let (packing, bins) = (instance.packing(), construct(&instance.packing(), NEVER));
    assert_eq!(check(&packing, &bins), Ok(0));
    assert!(bins.len() <= 36, "{}", bins.len());
    assert!(packing.catalog.cost(&bins) <= 1.04 * flow_bound(&packing, &[], AMPLE, NEVER));
}

#[test]
fn construction_does_not_hurry_items_whose_limits_need_few_of_the_bins() {
    for seed in 0..8 {
        let instance = Instance::bulky(seed);
        let (packing, bins) = (instance.packing(), construct(&instance.packing(), NEVER));
        assert_eq!(check(&packing, &bins), Ok(0));
        assert!(packing.catalog.cost(&bins) <= 1.005 * column_bound(&packing, 0.0, AMPLE, NEVER), "{seed}");
    }
}

#[test]
fn the_optimizer_reaches_the_optimum_and_breaks_no_rule() {
    let improved = count(|seed, packing, optimum| {
        let first = construct(packing, NEVER);
        let best = improve(packing, &first, optimum, 8_000_000, NEVER);
        assert_eq!((check(packing, &best), packing.catalog.cost(&best)), (Ok(0), optimum), "{seed}");
        packing.catalog.cost(&first) > optimum
    });
    assert!(improved > SEEDS / 100);
}

#[test]
fn a_search_that_runs_stale_keeps_a_saturated_quota_used() {
    let tried = count(|seed, packing, _| {
        let (catalog, first) = (packing.catalog, construct(packing, NEVER));
        if catalog.quotas_after(&first) == catalog.quotas {
            return false;
        }
        let mut optimizer = Optimizer::new(packing, &first, vec![true], seed);
        optimizer.run(&mut Schedule::new(4_000_000, NEVER), 1.0, || 0.0, |_, _| (), NEVER);
        assert_eq!(check(packing, &optimizer.bins()), Ok(0), "{seed}");
        assert!(catalog.quotas_after(&optimizer.bins()) <= catalog.quotas_after(&first), "{seed}");
        true
    });
    assert!(tried > SEEDS / 20);
}

#[test]
fn no_solution_costs_less_than_a_bound() {
    let tighter_by_columns = count(|seed, packing, optimum| {
        let by_flow = flow_bound(packing, &vec![0; packing.catalog.quotas.len()], AMPLE, NEVER);
        let by_columns = column_bound(packing, 0.0, AMPLE, NEVER);
        assert!(by_flow <= optimum && by_columns <= optimum, "{seed}: {by_flow} and {by_columns} for {optimum}");
        assert!(by_flow > 0.0 || !packing.catalog.existing().is_empty(), "{seed}");
        by_columns > 1.01 * by_flow
    });
    assert!(tighter_by_columns > SEEDS / 10);
}

#[test]
fn no_solution_costs_less_than_the_flow_bound_where_a_few_types_rule_most_others_out() {
    let is_tight = |&seed: &u64| {
        let instance = Instance::with_types(seed, 40..=60);
        let (packing, least_used) = (instance.packing(), vec![0; instance.packing().catalog.quotas.len()]);
        let optimum = optimum(&packing, 0).unwrap();
        // Without work, the first prices must prove it, and they make most types look cheap.
        let [early, late] = [0, AMPLE].map(|work| flow_bound(&packing, &least_used, work, NEVER));
        assert!(early <= late && late <= optimum, "{seed}: {early} and {late} for {optimum}");
        late > 0.95 * optimum
    };
    assert!((0..SEEDS).into_par_iter().filter(is_tight).count() as u64 > SEEDS / 20);
}

#[test]
fn no_solution_costs_less_than_the_bound_where_only_limits_tell_items_apart() {
    let is_tight = |&seed: &u64| {
        let instance = Instance::random(seed).of_one_size();
        let (bound, optimum) =
            (column_bound(&instance.packing(), 0.0, AMPLE, NEVER), optimum(&instance.packing(), 0).unwrap());
        assert!(bound <= optimum, "{seed}: {bound} for {optimum}");
        bound > 0.99 * optimum
    };
    assert!((0..SEEDS).into_par_iter().filter(is_tight).count() as u64 > SEEDS / 10);
}

#[test]
fn branching_proves_the_optimum_and_no_goal_above_it() {
    let is_proved = |&(seed, many_types): &(u64, bool)| {
        let instance = if many_types { Instance::with_types(seed, 40..=60) } else { Instance::random(seed) };
        let (packing, optimum) = (instance.packing(), optimum(&instance.packing(), 0).unwrap());
        for (excess, work) in [(1.001, AMPLE), (1.02, AMPLE), (1.3, AMPLE), (1.001, 100_000)] {
            let bound = branching_bound(&packing, optimum * excess + 1e-3, work, NEVER);
            assert!(bound <= optimum, "{seed}: {bound} for {optimum}");
        }
        let goal = 0.999 * optimum;
        column_bound(&packing, 0.0, AMPLE, NEVER) < 0.99 * goal && branching_bound(&packing, goal, AMPLE, NEVER) >= goal
    };
    let cases = (0..SEEDS).into_par_iter().flat_map_iter(|seed| [(seed, false), (seed, true)]);
    let proved = cases.filter(is_proved).count() as u64;
    assert!(proved > SEEDS / 2, "{proved}");
}

#[test]
fn the_bound_sees_the_room_that_very_many_services_of_one_size_waste() {
    let instance = Instance::with_pairs(1000);
    assert_eq!(column_bound(&instance.packing(), 0.0, AMPLE, NEVER).round(), 1000.0);
}

#[test]
fn a_bound_may_assume_that_a_quota_is_used() {
    let raised = count(|seed, packing, _| {
        let [quota] = packing.catalog.quotas[..] else { return false };
        let Some(optimum) = optimum(packing, quota - 1) else { return false };
        let bound = flow_bound(packing, &[quota - 1], AMPLE, NEVER);
        assert!(bound <= optimum, "{seed}: {bound} for {optimum}");
        bound > 1.01 * flow_bound(packing, &[0], AMPLE, NEVER)
    });
    assert!(raised > SEEDS / 10);
}

#[test]
fn bins_that_were_cut_into_pieces_are_put_back_together() {
    for (bins, pieces) in [(12, 3), (40, 30)] {
        let instance = Instance::cut_from(bins, pieces);
        let packing = instance.packing();
        let best = improve(&packing, &construct(&packing, NEVER), bins as f64, 200_000_000, NEVER);
        assert_eq!((check(&packing, &best), best.len()), (Ok(0), bins));
        assert_eq!(flow_bound(&packing, &[], AMPLE, NEVER).ceil(), bins as f64);
    }
}

#[test]
fn triplets_that_fill_every_bin_are_found() {
    for (bins, copies) in [(150, 1), (100, 3)] {
        let instance = Instance::of_triplets(bins, copies, 1);
        let (packing, optimum) = (instance.packing(), bins * copies);
        let best = improve(&packing, &construct(&packing, NEVER), optimum.into(), AMPLE, NEVER);
        assert_eq!((check(&packing, &best), best.len() as u32), (Ok(0), optimum));
    }
}

#[test]
fn the_solution_is_the_same_on_any_number_of_threads() {
    let instance = Instance::cut_from(150, 8);
    let [one, three] = [1, 3].map(|threads| {
        let (packing, workers) = (instance.packing(), rayon::ThreadPoolBuilder::new().num_threads(threads).build());
        workers.unwrap().install(|| improve(&packing, &construct(&packing, NEVER), 0.0, 4_000_000, NEVER))
    });
    assert_eq!(one, three);
}

#[test]
fn nothing_is_done_once_it_must_stop() {
    let (instance, flag) = (Instance::cut_from(12, 3), AtomicBool::new(true));
    let (packing, stop) = (instance.packing(), Stop { flag: Some(&flag), ..NEVER });
    assert_eq!(construct(&packing, stop), []);
    assert_eq!((flow_bound(&packing, &[], AMPLE, stop), column_bound(&packing, 0.0, AMPLE, stop)), (0.0, 0.0));
    assert_eq!(branching_bound(&packing, 12.0, AMPLE, stop), 0.0);
    let alone: Vec<Bin> = (0..36).map(|item| Bin { bin_type: 0, contents: vec![(item, 1)] }).collect();
    assert_eq!(improve(&packing, &alone, 0.0, u64::MAX / 128, stop), alone);
}
