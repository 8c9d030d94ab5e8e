//! The same scenarios with and without commitments.

use anyhow::Result;

use super::target::{Target, Validity};
use crate::bench::Bench;
use crate::files;
use crate::report::format::{self, dollars, percent, ratio, times};
use crate::results::{Measurement, Section, Table};
use crate::solver::{Solver, Task};

/// Reserved Instances and a family plan that the cheapest plan at list prices leaves unused, and a plan for any node.
const COMMITMENTS: &str = include_str!("commitments.yaml");

pub fn commitments(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut proved = Target::at_most(0.02, percent, "With three commitments, the bill is proved within 2%");
    let mut effort = Target::at_most(2.0, times, "In at most twice the CPU time without them");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Cost or bill", "Lower bound", "Gap", "CPU time"]);
    let path = bench.scratch("commitments.yaml");
    files::write_text(&path, COMMITMENTS)?;
    let cpu = |measurement: &Measurement| measurement.median(|sample| Some(sample.cpu_seconds));
    for scenario in scenarios {
        let loaded = bench.load(scenario)?;
        let task = if loaded.snapshot.pending.is_empty() { Task::Repack } else { Task::Solve };
        let (name, mut input) = (format!("{scenario} with commitments"), loaded.input.clone());
        input.paths.push(path.clone());
        bench.give(&name, input);
        let solver = Solver::podpack("optimize").doing(task);
        let (without, with) = (bench.measure_afresh(scenario, &solver)?, bench.measure_afresh(&name, &solver)?);
        proved.add(scenario, with.median(|sample| sample.gap));
        effort.add(scenario, ratio(cpu(&with), cpu(&without)));
        validity.add(&with);
        table.lines.extend([without, with].map(|it| {
            let (bound, gap) =
                (dollars(it.median(|sample| sample.lower_bound)), percent(it.median(|sample| sample.gap)));
            vec![it.scenario.clone(), format::cost(&it), bound, gap, format::seconds(cpu(&it))]
        }));
    }
    Ok(validity.section(&[proved, effort], table))
}
