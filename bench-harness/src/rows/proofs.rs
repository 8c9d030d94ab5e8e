//! The inputs that are hard to prove: small clusters, many pools, weights and preferences.

use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::Result;
use flate2::read::GzDecoder;
use serde::Deserialize;

use super::target::{Target, Validity};
use crate::bench::Bench;
use crate::files;
use crate::report::format::{self, change, memory, over, percent};
use crate::results::{Section, Table};
use crate::scenario::{Input, shared};
use crate::solver::Solver;

pub const SHAPES: [&str; 4] = ["soft-2000", "teams-4000", "teams-8000", "weighted-2000"];

/// A cluster whose optimum a separate integer program proved.
#[derive(Deserialize)]
pub struct SmallCluster {
    pub name: String,
    optimum: f64,
    input: serde_json::Value,
}

pub fn small_clusters() -> Result<Vec<SmallCluster>> {
    let lines = BufReader::new(GzDecoder::new(File::open(shared("bench/optima.jsonl.gz")?)?)).lines();
    lines.map(|line| Ok(serde_json::from_str(&line?)?)).collect()
}

pub fn small(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    const ROUNDING: f64 = 1e-6;
    let mut near = Target::at_most(0.01, change, "None is over 1% above the optimum");
    let mut quick = Target::at_most(1.0, format::seconds, "Each takes at most a second");
    let mut sound = Target::at_most(ROUNDING, change, "No bound is above the optimum");
    let (mut validity, mut optimal, mut proved) = (Validity::default(), 0.0, 0.0);
    for SmallCluster { name, optimum, input } in small_clusters()? {
        if !scenarios.contains(&name) {
            continue;
        }
        let path = bench.scratch("small.json");
        files::write_text(&path, &input.to_string())?;
        bench.give(&name, Input { paths: vec![path], catalogs: Vec::new() });
        let ours = bench.measure(&name, &Solver::podpack("optimize"))?;
        let (cost, bound) = (ours.sound_cost(), ours.samples.first().and_then(|sample| sample.lower_bound));
        let excess = |amount: Option<f64>| amount.map(|amount| (amount - optimum) / optimum.max(ROUNDING));
        near.add(&name, excess(cost));
        sound.add(&name, excess(bound));
        quick.add(&name, ours.seconds());
        validity.add(&ours);
        optimal += f64::from(cost.is_some_and(|cost| cost <= optimum + ROUNDING));
        proved += f64::from(cost.zip(bound).is_some_and(|(cost, bound)| cost <= bound + ROUNDING));
    }
    let share = |least: f64, wording: &str, count: f64| {
        let mut target = Target::at_least(least, percent, wording);
        target.add("all", Some(count / scenarios.len() as f64));
        target
    };
    let targets = [share(0.99, "99% are optimal", optimal), share(0.9, "90% are proved", proved), near, sound, quick];
    Ok(validity.section(&targets, Table::default()))
}

pub fn shapes(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let (mut gaps, mut near_default) = (GapTargets::default(), near_default());
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Cost", "Gap to bound", "Time", "Peak memory", "`fast`", "To `optimize`"]);
    for scenario in scenarios {
        let ours = bench.measure(scenario, &Solver::podpack("optimize"))?;
        let fast = bench.measure(scenario, &Solver::podpack("fast"))?;
        let to_default = over(fast.sound_cost(), ours.cost());
        gaps.add(scenario, ours.sound_cost().and(ours.gap()));
        near_default.add(scenario, to_default);
        [&ours, &fast].into_iter().for_each(|measurement| validity.add(measurement));
        table.lines.push(vec![
            scenario.clone(),
            format::cost(&ours),
            percent(ours.gap()),
            format::time(&ours),
            memory(ours.peak_bytes()),
            format::cost(&fast),
            change(to_default),
        ]);
    }
    Ok(validity.section(&[gaps.usual, gaps.wider, near_default], table))
}

pub fn near_default() -> Target {
    Target::at_most(0.04, change, "`fast` is at most 4% over `optimize`")
}

pub struct GapTargets {
    pub usual: Target,
    pub wider: Target,
}

impl Default for GapTargets {
    fn default() -> Self {
        Self {
            usual: Target::at_most(0.02, percent, "At most 2% over our own bound"),
            wider: Target::at_most(0.05, percent, "At most 5% on `brownfield` and `soft`"),
        }
    }
}

impl GapTargets {
    pub fn add(&mut self, scenario: &str, gap: Option<f64>) {
        let is_wider = ["brownfield-", "soft-"].iter().any(|family| scenario.starts_with(family));
        if is_wider { &mut self.wider } else { &mut self.usual }.add(scenario, gap);
    }
}
