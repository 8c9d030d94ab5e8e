//! Which measurements each plot shows.

use super::format;
use super::svg::{Axis, Plot, Point, Series};
use crate::results::{Measurement, Results};
use crate::solver::Task;

const SECONDS: Axis = Axis { title: "Solve time, seconds", logarithmic: true };
const EXCESS: Axis = Axis { title: "Cost over the lower bound, %", logarithmic: false };

pub fn cost_against_time(results: &Results) -> Plot {
    let series = by_solver(results, |measurement| cost_and_time(results, measurement));
    Plot { title: "Cost against time, one point for each scenario", x: SECONDS, y: EXCESS, series }
}

/// podpack's two strategies beside Karpenter, on the scenarios that Karpenter finished.
pub fn headline(results: &Results) -> Plot {
    let series = by_solver(results, |measurement| {
        let karpenter = results.measurements.iter().find(|other| other.is_of(&measurement.scenario, "karpenter"))?;
        let shown = karpenter.cost().is_some() && ["karpenter", "fast", "optimize"].contains(&&*measurement.solver);
        cost_and_time(results, measurement).filter(|_| shown)
    });
    Plot { series, ..cost_against_time(results) }
}

pub fn time_against_size(results: &Results) -> Plot {
    let series = by_solver(results, |measurement| {
        // A time limit says nothing about growth, and a stopped peer's time is not its own.
        let is_plain = !measurement.solver.contains(' ') && !measurement.stopped();
        Some((measurement.pods as f64, measurement.seconds().filter(|_| is_plain)?))
    });
    Plot { title: "Time against size", x: Axis { title: "Pods", logarithmic: true }, y: SECONDS, series }
}

fn cost_and_time(results: &Results, measurement: &Measurement) -> Option<(f64, f64)> {
    let bounds = solves(results).filter(|other| other.by_podpack && other.scenario == measurement.scenario);
    let bound = bounds.flat_map(|other| &other.samples).filter_map(|sample| sample.lower_bound).reduce(f64::max);
    let cost = measurement.cost().filter(|_| measurement.most(|sample| sample.unplaced) == 0);
    Some((measurement.seconds()?, 100.0 * format::over(cost, bound)?))
}

fn solves(results: &Results) -> impl Iterator<Item = &Measurement> {
    results.measurements.iter().filter(|measurement| measurement.task == Task::Solve)
}

fn by_solver(results: &Results, place: impl Fn(&Measurement) -> Option<(f64, f64)>) -> Vec<Series> {
    // These come first, so that they keep their colours from plot to plot.
    let leading = ["optimize", "fast", "karpenter"];
    let mut series: Vec<_> = leading.map(|name| Series { name: name.into(), points: Vec::new() }).into();
    for measurement in solves(results).filter(|measurement| !measurement.solver.contains("--threads")) {
        let Some((x, y)) = place(measurement) else { continue };
        let point = Point { x, y, label: measurement.scenario.clone() };
        match series.iter_mut().find(|series| series.name == measurement.solver) {
            Some(series) => series.points.push(point),
            None => series.push(Series { name: measurement.solver.clone(), points: vec![point] }),
        }
    }
    series
}
