//! How time and memory follow threads and size.

use anyhow::Result;

use super::target::{Target, Validity, speedup};
use crate::bench::Bench;
use crate::cores;
use crate::report::format::{self, memory, percent, ratio, times};
use crate::results::{Measurement, Section, Table};
use crate::solver::Solver;

pub const MILLION: &str = "even-1000000@1";
pub const TWO_GIB: f64 = (2u64 << 30) as f64;

pub fn threads(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut gain = Target::at_least(1.7, times, "Two threads give 1.7 times the speed of one");
    let mut same = Target::at_most(0.0, percent, "And a plan of the same cost");
    let mut validity = Validity::default();
    let mut table =
        Table::new(&["Scenario", "One thread", "Two threads", "Speed-up", "Traced, two", "Traced, sixteen"]);
    for scenario in scenarios {
        let mut on = |threads| bench.measure(scenario, &Solver::podpack("optimize").with_flag("--threads", threads));
        let (one, two) = (on(1)?, on(2)?);
        let factor = ratio(one.seconds(), two.seconds());
        gain.add(scenario, factor);
        same.add(scenario, format::over(two.cost(), one.cost()).map(f64::abs));
        validity.add(&one);
        validity.add(&two);
        let loaded = bench.load(scenario)?;
        let [on_two, on_sixteen] = [2, 16].map(|count| cores::speedup(&loaded.snapshot, count).ok());
        table.lines.push(vec![
            scenario.clone(),
            format::time(&one),
            format::time(&two),
            times(factor),
            times(on_two),
            times(on_sixteen),
        ]);
    }
    Ok(validity.section(&[gain, same], table))
}

pub fn growth(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut time = Target::at_most(12.0, times, "Ten times the pods take at most 12 times the time");
    let mut space = Target::at_most(12.0, times, "And at most 12 times the memory");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Strategy", "Time", "Growth", "Peak memory", "Growth", "Gap to bound"]);
    let mut smaller: [Option<Measurement>; 2] = [None, None];
    for scenario in scenarios {
        for (strategy, smaller) in ["fast", "optimize"].into_iter().zip(&mut smaller) {
            let ours = bench.measure(scenario, &Solver::podpack(strategy))?;
            let tenth = smaller.take().filter(|smaller| smaller.pods * 10 == ours.pods);
            let grew = |value: fn(&Measurement) -> Option<f64>| ratio(value(&ours), value(tenth.as_ref()?));
            let (slower, larger) = (grew(Measurement::seconds), grew(Measurement::peak_bytes));
            if tenth.is_some() {
                time.add(&format!("{scenario}, {strategy}"), slower);
                space.add(&format!("{scenario}, {strategy}"), larger);
            }
            validity.add(&ours);
            table.lines.push(vec![
                scenario.clone(),
                format!("`{strategy}`"),
                format::time(&ours),
                times(slower),
                memory(ours.peak_bytes()),
                times(larger),
                percent(ours.gap()),
            ]);
            *smaller = Some(ours);
        }
    }
    Ok(validity.section(&[time, space], table))
}

pub fn large(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let yardstick = if bench.known.is_empty() { "fleet-20000@1" } else { "fleet-20000" };
    let mut space = Target::at_most(TWO_GIB, memory, "A million pods in 50,000 workloads fit in 2 GiB");
    let mut speed =
        Target::at_least(1.0, times, format!("`optimize` plans them faster than Karpenter plans {yardstick}"));
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "Pods", "Cost", "Gap to bound", "Time", "Peak memory"]);
    for scenario in scenarios {
        let ours = bench.measure(scenario, &Solver::podpack("optimize"))?;
        if scenario == MILLION {
            let karpenter = bench.measure(yardstick, &Solver::karpenter())?;
            space.add(scenario, ours.peak_bytes());
            speed.add_against(&karpenter, speedup(ours.seconds(), &karpenter).0);
        }
        validity.add(&ours);
        table.lines.push(vec![
            scenario.clone(),
            ours.pods.to_string(),
            format::cost(&ours),
            percent(ours.gap()),
            format::time(&ours),
            memory(ours.peak_bytes()),
        ]);
    }
    Ok(validity.section(&[space, speed], table))
}
