//! Pure packing: against general solvers, and against the literature.

use anyhow::Result;
use podpack_datasets::traces::{PublishedPacking, read_published_packings};

use super::target::{Target, Validity};
use crate::bench::Bench;
use crate::report::format::{self, change, count, over};
use crate::results::{Finding, Section, Status, Table};
use crate::scenario::shared;
use crate::solver::Solver;

pub fn exact(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let seconds = bench.effort.short_limit;
    let peers = [Solver::classic("cp-sat").within(seconds), Solver::classic("highs").within(seconds)];
    let mut targets = ["CP-SAT", "HiGHS"]
        .map(|peer| Target::at_most(0.0, change, format!("Never dearer than {peer} at {seconds} s each")));
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "`optimize`", "CP-SAT", "HiGHS", "First-fit decreasing"]);
    for scenario in scenarios {
        let ours = bench.measure(scenario, &Solver::podpack("optimize").within(seconds))?;
        validity.add(&ours);
        let mut line = vec![scenario.clone(), format::cost(&ours)];
        for (peer, target) in peers.iter().zip(&mut targets) {
            let theirs = bench.measure(scenario, peer)?;
            target.add_against(&theirs, over(ours.sound_cost(), theirs.cost()));
            line.push(format::cost(&theirs));
        }
        line.push(format::cost(&bench.measure(scenario, &Solver::classic("ffd"))?));
        table.lines.push(line);
    }
    Ok(validity.section(&targets, table))
}

/// The vector packing instances, by scenario name.
pub fn published() -> Result<Vec<(String, PublishedPacking)>> {
    let instances = read_published_packings(&shared("data/traces/vector-bin-packing/best-known.csv")?)?;
    Ok(instances.into_iter().map(|known| (format!("vbp/{}", known.file.trim_end_matches(".vbp")), known)).collect())
}

pub fn packing(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    const OPTIMA_WANTED: usize = 20;
    let seconds = bench.effort.short_limit;
    let mut heuristic =
        Target::at_most(0.0, change, format!("Never above the best published heuristic, at {seconds} s"));
    let (mut optima, mut optima_tried, mut optima_not_tried) = (0, 0, 0);
    let mut validity = Validity::default();
    let mut table = Table::new(&["Instance", "Our bins", "Best heuristic", "Optimum", "Published bound", "Time"]);
    for (scenario, known) in published()? {
        let optimum = known.optimum.map(f64::from);
        if !scenarios.contains(&scenario) {
            optima_not_tried += usize::from(optimum.is_some());
            continue;
        }
        let ours = bench.measure(&scenario, &Solver::podpack("optimize").within(seconds))?;
        let bins = ours.sound_cost().map(f64::round);
        heuristic.add(&scenario, over(bins, Some(known.best_heuristic.into())));
        optima_tried += usize::from(optimum.is_some());
        optima += usize::from(optimum.is_some() && bins == optimum);
        validity.add(&ours);
        let (best, bound) = (known.best_heuristic.to_string(), known.lower_bound.to_string());
        table.lines.push(vec![scenario, count(bins), best, count(optimum), bound, format::time(&ours)]);
    }
    let mut section = validity.section(&[heuristic], table);
    let may_reach = optima < OPTIMA_WANTED && optima + optima_not_tried >= OPTIMA_WANTED;
    let finding = Finding {
        target: format!(
            "The optimum on at least {OPTIMA_WANTED} of the {} that have one",
            optima_tried + optima_not_tried
        ),
        measured: format!("{optima} of {optima_tried}"),
        status: if may_reach { Status::Undecided } else { Status::of(optima >= OPTIMA_WANTED) },
    };
    section.findings.insert(1, finding);
    Ok(section)
}
