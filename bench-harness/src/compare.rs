//! The `compare` command.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::files;
use crate::report::{format, table_markdown};
use crate::results::{Measurement, Results, Sample, Table};

/// Differences below these are within what a scheduler tick or an allocator's arena changes.
const NOISE_SECONDS: f64 = 0.005;
const NOISE_BYTES: f64 = 8e6;

#[derive(clap::Args)]
pub struct Args {
    /// The results.json of the earlier run.
    old: PathBuf,
    /// The results.json of the later run.
    new: PathBuf,
    /// The rise in cost that is tolerated.
    #[arg(long, value_name = "PERCENT", default_value_t = 0.2)]
    cost_tolerance: f64,
    /// The rise in time or memory that is tolerated.
    #[arg(long, value_name = "PERCENT", default_value_t = 10.0)]
    time_tolerance: f64,
}

/// Returns whether there is no regression.
pub fn run(args: &Args) -> Result<bool> {
    let (old, new): (Results, Results) = (files::read_json(&args.old)?, files::read_json(&args.new)?);
    let same_hardware = old.hardware == new.hardware;
    if !same_hardware {
        eprintln!("warning: the hardware differs, so time and memory are not judged");
    }
    let time_tolerance = same_hardware.then_some(args.time_tolerance / 100.0);
    let mut table = Table::new(&["Scenario", "Solver", "Cost", "Time", "Memory", "Regression"]);
    let mut regressed = 0;
    // Karpenter breaks ties at random, and its changes are not ours.
    for after in new.measurements.iter().filter(|after| !after.solver.starts_with("karpenter")) {
        let Some(before) = old.measurements.iter().find(|old| old.is_of(&after.scenario, &after.solver)) else {
            continue;
        };
        let change = |value: fn(&Measurement) -> Option<f64>| format::change(format::over(value(after), value(before)));
        let found = regressions(before, after, args.cost_tolerance / 100.0, time_tolerance);
        regressed += usize::from(!found.is_empty());
        table.lines.push(vec![
            after.scenario.clone(),
            after.solver.clone(),
            change(Measurement::cost),
            change(Measurement::seconds),
            change(Measurement::peak_bytes),
            found.join(", "),
        ]);
    }
    ensure!(!table.lines.is_empty(), "the two runs have no measurement in common");
    println!("{}\n{regressed} of {} measurements regressed.", table_markdown(&table), table.lines.len());
    Ok(regressed == 0)
}

fn regressions(old: &Measurement, new: &Measurement, cost: f64, time: Option<f64>) -> Vec<&'static str> {
    // A rise counts only if the best new repeat is beyond the worst old one.
    let rose = |value: fn(&Sample) -> Option<f64>, tolerance: Option<f64>, noise: f64| {
        let compared = old.spread(value).zip(new.spread(value)).zip(tolerance);
        compared.is_some_and(|((old, new), tolerance)| new.least > old.most * (1.0 + tolerance) + noise)
    };
    let more = |count: fn(&Sample) -> usize| new.most(count) > old.most(count);
    let checks = [
        ("no valid plan", old.is_valid() && !new.is_valid()),
        ("fewer pods placed", more(|sample| sample.unplaced)),
        ("more preferences given up", more(|sample| sample.preferences_given_up)),
        ("cost", rose(|sample| sample.cost, Some(cost), 1e-9)),
        ("time", rose(|sample| Some(sample.solve_seconds), time, NOISE_SECONDS)),
        ("memory", rose(|sample| Some(sample.peak_bytes as f64), time, NOISE_BYTES)),
    ];
    checks.into_iter().filter_map(|(name, found)| found.then_some(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::Task;

    fn measurement(cost: f64, seconds: &[f64]) -> Measurement {
        let sample = |&solve_seconds: &f64| Sample { cost: Some(cost), solve_seconds, ..Sample::default() };
        let (scenario, solver, samples) = ("s".into(), "fast".into(), seconds.iter().map(sample).collect());
        Measurement { scenario, solver, task: Task::Solve, by_podpack: true, pods: 1, samples, failure: None }
    }

    #[test]
    fn a_slowdown_counts_only_beyond_the_spread_and_on_the_same_hardware() {
        let old = measurement(10.0, &[1.0, 1.0, 1.5]);
        assert!(regressions(&old, &measurement(10.0, &[1.4, 2.0, 2.0]), 0.0, Some(0.1)).is_empty());
        assert_eq!(regressions(&old, &measurement(10.0, &[1.7, 2.0]), 0.0, Some(0.1)), ["time"]);
        assert!(regressions(&old, &measurement(10.0, &[9.0]), 0.0, None).is_empty());
    }

    #[test]
    fn a_dearer_or_broken_plan_is_a_regression() {
        let old = measurement(10.0, &[1.0]);
        assert_eq!(regressions(&old, &measurement(10.1, &[1.0]), 0.002, None), ["cost"]);
        let mut broken = measurement(9.0, &[1.0]);
        (broken.samples[0].violations, broken.samples[0].unplaced) = (1, 1);
        assert_eq!(regressions(&old, &broken, 0.002, None), ["no valid plan", "fewer pods placed"]);
    }
}
