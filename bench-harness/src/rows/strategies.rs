//! The cost and speed of `optimize` and `fast` on the shared scenarios.

use anyhow::Result;

use super::proofs::{GapTargets, near_default};
use super::target::{Over, Target, Validity, speedup};
use crate::bench::Bench;
use crate::report::format::{self, change, over, percent, times};
use crate::results::{Measurement, Section, Table};
use crate::solver::Solver;

/// Below this many pods, fixed costs decide the ratio of two times.
const PODS_FOR_SPEED: usize = 2000;
const QUICK_FOR_KARPENTER: [&str; 5] = ["fleet-200", "ibm-2000", "plain-2000", "fleet-2000", "spot-5000"];
/// The best known costs are recorded to three decimals.
const RECORDED_PRECISION: f64 = 0.0005;

pub fn optimize(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut near_best = Target::at_most(0.01, change, "At most 1% over the best known plan");
    let mut gaps = GapTargets::default();
    let mut median = Target::at_most(0.005, percent, "Under 0.5% over it in the median").over(Over::Median);
    let mut never_slower = Target::at_least(1.0, times, "Never slower than Karpenter");
    let mut speed = Target::at_least(12.0, times, "12 times its speed in the geometric mean").over(Over::GeometricMean);
    let mut on_quick =
        Target::at_least(5.0, times, "5 times over the five that it is quickest on").over(Over::GeometricMean);
    let mut validity = Validity::default();
    let mut table = Table::new(&[
        "Scenario",
        "Cost",
        "To best known",
        "Gap to bound",
        "Karpenter's cost",
        "To Karpenter",
        "Time",
        "Karpenter's time",
        "Speed-up",
    ]);
    for scenario in scenarios {
        let ours = bench.measure(scenario, &Solver::podpack("optimize"))?;
        let karpenter = bench.measure(scenario, &Solver::karpenter())?;
        let to_best = over(ours.sound_cost(), bench.best_known(scenario));
        if bench.best_known(scenario).is_some() {
            near_best.add(scenario, to_best);
        }
        gaps.add(scenario, ours.sound_cost().and(ours.gap()));
        median.add(scenario, ours.sound_cost().and(ours.gap()));
        let (factor, factor_cell) = speedup(ours.seconds(), &karpenter);
        never_slower.add_against(&karpenter, factor);
        speed.add_against(&karpenter, factor);
        if QUICK_FOR_KARPENTER.contains(&scenario.as_str()) {
            on_quick.add_against(&karpenter, factor);
        }
        validity.add(&ours);
        table.lines.push(vec![
            scenario.clone(),
            format::cost(&ours),
            change(to_best),
            percent(ours.gap()),
            format::cost(&karpenter),
            change(over(ours.cost(), karpenter.cost())),
            format::time(&ours),
            format::time(&karpenter),
            factor_cell,
        ]);
    }
    Ok(validity.section(&[near_best, gaps.usual, gaps.wider, median, never_slower, speed, on_quick], table))
}

pub fn fast(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut near_default = near_default();
    let mut mean =
        Target::at_least(1000.0, times, "1,000 times Karpenter's speed in the geometric mean, from 2,000 pods")
            .over(Over::GeometricMean);
    let mut worst = Target::at_least(30.0, times, "30 times its speed on each of them");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Cost", "To `optimize`", "To Karpenter", "Time", "Speed-up"]);
    for scenario in scenarios {
        let ours = bench.measure(scenario, &Solver::podpack("fast"))?;
        let karpenter = bench.measure(scenario, &Solver::karpenter())?;
        let to_default = over(ours.sound_cost(), bench.measure(scenario, &Solver::podpack("optimize"))?.cost());
        near_default.add(scenario, to_default);
        let (factor, factor_cell) = speedup(ours.seconds(), &karpenter);
        if ours.pods >= PODS_FOR_SPEED {
            mean.add_against(&karpenter, factor);
            worst.add_against(&karpenter, factor);
        }
        validity.add(&ours);
        let to_karpenter = change(over(ours.cost(), karpenter.cost()));
        let (cost, time) = (format::cost(&ours), format::time(&ours));
        table.lines.push(vec![scenario.clone(), cost, change(to_default), to_karpenter, time, factor_cell]);
    }
    Ok(validity.section(&[near_default, mean, worst], table))
}

pub fn limit(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let seconds = bench.effort.long_limit;
    let mut at_best = Target::at_most(0.0, change, format!("At or below every best known plan, in {seconds} s"));
    let mut gap = Target::at_most(0.01, percent, "Under 1% over our own bound in the median").over(Over::Median);
    let mut on_time = on_time(seconds);
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Cost", "To best known", "Gap to bound", "Time"]);
    for scenario in scenarios {
        let ours = bench.measure(scenario, &Solver::podpack("optimize").within(seconds))?;
        let best = bench.best_known(scenario);
        if let Some(best) = best {
            at_best.add(scenario, over(ours.sound_cost(), Some(best + RECORDED_PRECISION)));
        }
        gap.add(scenario, ours.sound_cost().and(ours.gap()));
        on_time.add(scenario, lateness(&ours, seconds));
        validity.add(&ours);
        let to_best = change(over(ours.cost(), best));
        table.lines.push(vec![
            scenario.clone(),
            format::cost(&ours),
            to_best,
            percent(ours.gap()),
            format::time(&ours),
        ]);
    }
    Ok(validity.section(&[at_best, gap, on_time], table))
}

pub fn deadline(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    const SECONDS: f64 = 1.0;
    let mut on_time = on_time(SECONDS);
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Cost", "Time"]);
    for scenario in scenarios {
        let ours = bench.measure(scenario, &Solver::podpack("optimize").within(SECONDS))?;
        on_time.add(scenario, lateness(&ours, SECONDS));
        validity.add(&ours);
        table.lines.push(vec![scenario.clone(), format::cost(&ours), format::time(&ours)]);
    }
    Ok(validity.section(&[on_time], table))
}

pub fn on_time(seconds: f64) -> Target {
    Target::at_most(0.05, change, format!("At most 5% past a limit of {seconds} s"))
}

pub fn lateness(measurement: &Measurement, seconds: f64) -> Option<f64> {
    over(measurement.seconds(), Some(seconds))
}
