//! `--from`, after one service in fifty has grown.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use podpack_model::Plan;
use serde_json::Value;

use super::command;
use super::target::{Target, Validity};
use crate::bench::Bench;
use crate::files;
use crate::report::format::{self, change, over, percent, ratio};
use crate::results::{Section, Table};
use crate::solver::Solver;

pub fn earlier(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut quick = Target::at_most(0.2, percent, "A fifth of the time of a fresh solve");
    let mut cheap = Target::at_most(0.01, change, "At most 1% dearer");
    let mut stable = Target::at_least(0.9, percent, "Nine pods in ten stay where they were");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Fresh", "Time", "`--from`", "Time", "Pods that stay"]);
    let (optimize, path) = (Solver::podpack("optimize"), bench.scratch("earlier.json"));
    for scenario in scenarios {
        bench.measure_afresh(scenario, &optimize)?;
        std::fs::copy(bench.plan_path(), &path)?;
        let (grown, _) = command::variant(bench, scenario, "after growth", |objects| grow_one_in_fifty(objects))?;
        let fresh = bench.measure_afresh(&grown, &optimize)?;
        let amended = bench.measure_afresh(&grown, &optimize.clone().with_flag("--from", path.display()))?;
        let (before, after) = (places(&path)?, places(&bench.plan_path())?);
        let stayed = ratio(Some(before.intersection(&after).count() as f64), Some(before.len() as f64));
        quick.add(scenario, ratio(amended.seconds(), fresh.seconds()));
        cheap.add(scenario, over(amended.sound_cost(), fresh.cost()));
        stable.add(scenario, stayed);
        validity.add(&amended);
        let cells = [&fresh, &amended].into_iter().flat_map(|it| [format::cost(it), format::time(it)]);
        table.lines.push([scenario.clone()].into_iter().chain(cells).chain([percent(stayed)]).collect());
    }
    Ok(validity.section(&[quick, cheap, stable], table))
}

/// By half.
fn grow_one_in_fifty(objects: &mut [Value]) {
    for deployment in objects.iter_mut().filter(|object| object["kind"] == "Deployment").step_by(50) {
        let replicas = &mut deployment["spec"]["replicas"];
        *replicas = (3 * replicas.as_u64().unwrap_or(1)).div_ceil(2).into();
    }
}

/// Each pod with its node.
fn places(plan: &Path) -> Result<HashSet<[String; 2]>> {
    let placements = files::read_json::<Plan>(plan)?.placements;
    Ok(placements.iter().map(|placement| [&placement.pod, &placement.node].map(ToString::to_string)).collect())
}
