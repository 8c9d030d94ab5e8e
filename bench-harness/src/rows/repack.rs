//! Running clusters: podpack's repack and Karpenter's consolidation.

use anyhow::Result;

use super::applied;
use super::scaling::TWO_GIB;
use super::strategies::{lateness, on_time};
use super::target::{Target, Validity, speedup};
use crate::bench::Bench;
use crate::report::format::{self, change, count, dollars, memory, over, times};
use crate::results::{Measurement, Section, Table};
use crate::scenario::CLUSTER_DUMP;
use crate::solver::{Solver, Task};

fn podpack() -> Solver {
    Solver::podpack("optimize").doing(Task::Repack)
}

fn karpenter() -> Solver {
    Solver::karpenter().doing(Task::Repack)
}

fn moves(measurement: &Measurement) -> Option<f64> {
    measurement.cost().map(|_| measurement.most(|sample| sample.moves) as f64)
}

fn cost_before(measurement: &Measurement) -> String {
    dollars(measurement.median(|sample| sample.cost_before))
}

/// A repack's plan is the net of Karpenter's steps, in an order that it never took, so its faults are not shown.
fn consolidated_cost(measurement: &Measurement) -> String {
    format!("{}{}", dollars(measurement.cost()), if measurement.stopped() { " (unfinished)" } else { "" })
}

pub fn consolidated(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut cheaper = Target::at_most(0.0, change, "Never dearer than Karpenter after its own consolidation");
    let mut validity = Validity::default();
    let mut table =
        Table::new(&["Scenario", "First answer", "Consolidated", "Evictions", "Time", "`optimize` to that"]);
    for scenario in scenarios {
        let ours = bench.measure(scenario, &Solver::podpack("optimize"))?;
        let (first, settled) = (bench.measure(scenario, &Solver::karpenter())?, bench.measure(scenario, &karpenter())?);
        let saving = over(ours.sound_cost(), settled.cost());
        cheaper.add_if_finished(&settled, saving);
        validity.add(&ours);
        table.lines.push(vec![
            scenario.clone(),
            format::cost(&first),
            consolidated_cost(&settled),
            count(moves(&settled)),
            format::time(&settled),
            change(saving),
        ]);
    }
    Ok(validity.section(&[cheaper], table))
}

pub fn worn(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut near_best = Target::at_most(0.01, change, "At most 1% over the best known plan");
    let mut cheaper = Target::at_most(-0.10, change, "On the small cluster, 10% under where Karpenter stops");
    let mut equal_moves =
        Target::at_most(-0.03, change, "At least 3% under Karpenter when held to its number of moves");
    let mut speed = Target::at_least(10.0, times, "And ten times as fast");
    let mut settled = Target::at_most(0.0, count, "Repacking the result moves no pod");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Solver", "Cost before", "Cost after", "Moves", "Time"]);
    for scenario in scenarios {
        let free = bench.measure_afresh(scenario, &podpack())?;
        near_best.add(scenario, over(free.sound_cost(), bench.best_known(scenario)));
        validity.add(&free);
        if free.is_valid() {
            let result = applied::give_result(bench, scenario)?;
            settled.add(scenario, moves(&bench.measure(&result, &podpack())?));
        }

        let theirs = bench.measure(scenario, &karpenter())?;
        if bench.known[scenario].karpenter_consolidated.is_some() {
            cheaper.add_if_finished(&theirs, over(free.sound_cost(), theirs.cost()));
        }
        let mut shown = vec![free, theirs.clone()];
        let mut held_figures = (None, None);
        if let Some(budget) = moves(&theirs) {
            let held = bench.measure(scenario, &podpack().with_flag("--max-moves", budget))?;
            held_figures = (over(held.sound_cost(), theirs.cost()), speedup(held.seconds(), &theirs).0);
            validity.add(&held);
            shown.push(held);
        }
        equal_moves.add_if_finished(&theirs, held_figures.0);
        speed.add_against(&theirs, held_figures.1);

        table.lines.extend(shown.iter().map(|measurement| {
            let after = if measurement.by_podpack { format::cost(measurement) } else { consolidated_cost(measurement) };
            let (solver, time) = (format!("`{}`", measurement.solver), format::time(measurement));
            vec![scenario.clone(), solver, cost_before(measurement), after, count(moves(measurement)), time]
        }));
    }
    Ok(validity.section(&[near_best, cheaper, equal_moves, speed, settled], table))
}

pub fn large(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let seconds = bench.effort.long_limit;
    let mut space = Target::at_most(TWO_GIB, memory, "5,000 nodes and 150,000 pods repack in 2 GiB");
    let mut on_time = on_time(seconds);
    let mut warned = Target::at_least(1.0, count, "Warnings about what the cluster without cloud labels lacks");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Cost before", "Cost after", "Moves", "Time", "Peak memory"]);
    for scenario in scenarios {
        let is_dump = scenario == CLUSTER_DUMP;
        let ours = bench.measure(scenario, &if is_dump { podpack() } else { podpack().within(seconds) })?;
        if is_dump {
            warned.add(scenario, ours.median(|sample| Some(sample.warnings.len() as f64)));
        } else {
            space.add(scenario, ours.peak_bytes());
            on_time.add(scenario, lateness(&ours, seconds));
        }
        validity.add(&ours);
        let (after, time, peak) = (format::cost(&ours), format::time(&ours), memory(ours.peak_bytes()));
        table.lines.push(vec![scenario.clone(), cost_before(&ours), after, count(moves(&ours)), time, peak]);
    }
    Ok(validity.section(&[space, on_time, warned], table))
}
