//! `podpack tune`, judged by what the real Karpenter pays under its NodePools once it has consolidated.

use anyhow::{Context, Result};

use super::command;
use super::target::{Over, Target};
use crate::bench::Bench;
use crate::report::format::{change, count, dollars, over, ratio, seconds, times};
use crate::results::{Section, Table};
use crate::solver::{Solver, Task};

pub fn tune(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let wording = "At least 8% under the untuned pools after Karpenter's own consolidation";
    let mut saving = Target::at_most(0.92, times, wording).over(Over::GeometricMean);
    let mut never_dearer = Target::at_most(0.0, change, "Never dearer");
    let mut unplaced = Target::at_most(0.0, count, "No more pods without a place");
    let mut speed = Target::at_most(60.0, seconds, "Under a minute for 2,000 pods");
    let mut table = Table::new(&["Scenario", "Untuned", "Tuned", "Change", "Change that `tune` expects", "Time"]);
    let karpenter = Solver::karpenter().doing(Task::Repack);
    for scenario in scenarios {
        let (tuning, usage) = command::run(bench, scenario, &["tune".into()])?;
        let pools = tuning["nodePools"].as_array().context("the output has no NodePools")?;
        let (name, _) = command::variant(bench, scenario, "tuned", |objects| {
            objects.retain(|object| object["kind"] != "NodePool");
            objects.extend(pools.iter().cloned());
        })?;
        let tuned = bench.measure_afresh(&name, &karpenter)?;
        // Its consolidation takes minutes, so the figure that is on record is used where there is one.
        let (untuned, left_out) = match bench.known.get(scenario).and_then(|known| known.karpenter_consolidated) {
            Some(cost) => (Some(cost), 0),
            None => bench.measure(scenario, &karpenter).map(|it| (it.cost(), it.most(|sample| sample.unplaced)))?,
        };

        saving.add(scenario, ratio(tuned.cost(), untuned));
        never_dearer.add(scenario, over(tuned.cost(), untuned));
        unplaced.add(scenario, tuned.cost().map(|_| tuned.most(|sample| sample.unplaced) as f64 - left_out as f64));
        speed.add(scenario, Some(usage.wall_seconds));
        let expected = ["hourlyCostAfter", "hourlyCostBefore"].map(|field| tuning["summary"][field].as_f64());
        table.lines.push(vec![
            scenario.clone(),
            dollars(untuned),
            format!("{}{}", dollars(tuned.cost()), if tuned.stopped() { " (unfinished)" } else { "" }),
            change(over(tuned.cost(), untuned)),
            change(over(expected[0], expected[1])),
            seconds(Some(usage.wall_seconds)),
        ]);
    }
    let findings = [saving, never_dearer, unplaced, speed].iter().filter_map(Target::finding).collect();
    Ok(Section { findings, table, ..Section::default() })
}
