//! Scenarios for which no best plan is known, judged by the reference and by our own bound.

use anyhow::Result;

use super::target::{Target, Validity};
use crate::bench::Bench;
use crate::report::format::{self, change, count, over, percent};
use crate::results::{Measurement, Section, Table};
use crate::solver::{Solver, Task};

pub const QUICK: [&str; 7] =
    ["plain-1000@1", "fleet-1000@1", "capped-500@1", "unique-500@1", "rules-300@1", "gpu-300@1", "running-600@1"];
pub const UNSEEN: [&str; 10] = [
    "fleet-200@2",
    "fleet-200@3",
    "fleet-2000@2",
    "fleet-2000@3",
    "capped-2000@2",
    "plain-2000@2",
    "unique-5000@2",
    "rules-2000@1",
    "gpu-2000@1",
    "running-3000@1",
];

pub fn quick(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    // No time is judged here, and a repeat would give the same plan.
    let repeats = std::mem::replace(&mut bench.effort.repeats, 1);
    let section = judge(bench, scenarios, &[Solver::podpack("reference")], true);
    bench.effort.repeats = repeats;
    section
}

pub fn unseen(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    judge(bench, scenarios, &[], true)
}

/// A user's scenarios. They may hold pods that fit nowhere, or be too small for a tight bound.
pub fn survey(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    judge(bench, scenarios, &[Solver::podpack("reference"), Solver::karpenter()], false)
}

fn judge(bench: &mut Bench, scenarios: &[String], others: &[Solver], is_ours: bool) -> Result<Section> {
    let mut cheaper = Target::at_most(0.0, change, "Never dearer than the reference, or than the cluster was");
    let mut near_bound = Target::at_most(0.05, percent, "`optimize` is at most 5% over our own bound");
    let mut placed = Target::at_most(0.0, count, "Pods left unplaced in generated scenarios");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Solver", "Cost", "To the reference", "Gap to bound", "Time"]);
    for scenario in scenarios {
        let task = if bench.load(scenario)?.snapshot.pending.is_empty() { Task::Repack } else { Task::Solve };
        let strategies = [Solver::podpack("optimize"), Solver::podpack("fast")];
        for (index, solver) in strategies.iter().chain(others).enumerate() {
            let measurement = bench.measure(scenario, &solver.clone().doing(task))?;
            let to_reference = over(measurement.cost(), baseline(&measurement));
            if index < strategies.len() {
                let name = format!("{scenario}, {}", measurement.solver);
                validity.add(&measurement);
                cheaper.add(&name, to_reference);
                if scenario.contains('@') {
                    placed.add(&name, Some(measurement.most(|sample| sample.unplaced) as f64));
                }
            }
            if index == 0 && task == Task::Solve {
                near_bound.add(scenario, measurement.gap());
            }
            table.lines.push(vec![
                scenario.clone(),
                format!("`{}`", measurement.solver),
                format::cost(&measurement),
                change(to_reference),
                percent(measurement.gap()),
                format::time(&measurement),
            ]);
        }
    }
    let targets = [cheaper, near_bound, placed];
    Ok(validity.section(if is_ours { &targets } else { &[] }, table))
}

fn baseline(measurement: &Measurement) -> Option<f64> {
    measurement.median(|sample| sample.cost_before.or(sample.reference_cost))
}
