//! `podpack check`: its time, and its figure for a change so large that two solves can measure it too.

use anyhow::Result;
use serde_json::Value;

use super::command;
use super::target::{Target, Validity};
use crate::bench::Bench;
use crate::report::format::{change, dollars, over, percent, seconds};
use crate::results::{Section, Table};
use crate::solver::Solver;

pub fn check(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut speed = Target::at_most(2.0, seconds, "Under two seconds on a base of 2,000 pods");
    let mut accuracy = Target::at_most(0.05, percent, "Within 5% of the difference of two solves, for a large change");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "`check`", "Two solves", "Difference", "Time"]);
    for scenario in scenarios {
        let (name, changed) = command::variant(bench, scenario, "grown", |objects| double_every_third(objects))?;
        let words = ["check".into(), "--change".into(), changed.paths[0].clone().into()];
        let (check, usage) = command::run(bench, scenario, &words)?;
        let before = bench.measure(scenario, &Solver::podpack("optimize"))?;
        let after = bench.measure(&name, &Solver::podpack("optimize"))?;
        [&before, &after].into_iter().for_each(|measurement| validity.add(measurement));

        let ours = check["summary"]["hourlyCostChange"].as_f64();
        let solved = after.cost().zip(before.cost()).map(|(after, before)| after - before);
        speed.add(scenario, Some(usage.wall_seconds));
        accuracy.add(scenario, over(ours, solved).map(f64::abs));
        let time = seconds(Some(usage.wall_seconds));
        table.lines.push(vec![scenario.clone(), dollars(ours), dollars(solved), change(over(ours, solved)), time]);
    }
    Ok(validity.section(&[speed, accuracy], table))
}

fn double_every_third(objects: &mut [Value]) {
    for deployment in objects.iter_mut().filter(|object| object["kind"] == "Deployment").step_by(3) {
        let replicas = &mut deployment["spec"]["replicas"];
        *replicas = (2 * replicas.as_u64().unwrap_or(1)).into();
    }
}
