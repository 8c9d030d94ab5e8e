//! The time around a solve: reading a large dump, then validating and writing its plan.

use std::fs::File;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use podpack_model::{Plan, Settings};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::target::{Target, Validity};
use crate::bench::{Bench, check_exit};
use crate::report::format::{memory, percent, ratio, seconds, times};
use crate::results::{Section, Spread, Table};
use crate::solver::Solver;
use crate::{files, scenario, watch};

#[derive(clap::Args)]
pub struct ProbeArgs {
    dump: PathBuf,
    plan: PathBuf,
}

/// Times are seconds.
#[derive(Serialize, Deserialize)]
struct Probe {
    read: f64,
    peak_bytes_after_reading: u64,
    validate: f64,
    write: f64,
    skip: f64,
}

pub fn reading(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut speed = Target::at_least(0.5, times, "Reading has at least half the speed of serde_json skipping the file");
    let mut space = Target::at_most(0.25, percent, "Its peak memory is at most a quarter of the file's size");
    let mut after = Target::at_most(1.0, times, "Validating and writing together take no longer than reading");
    let mut validity = Validity::default();
    let mut table = Table::new(&["Scenario", "File", "Skipping", "Reading", "Peak memory", "Validating", "Writing"]);
    for scenario in scenarios {
        let solved = bench.measure_afresh(scenario, &Solver::podpack("fast"))?;
        validity.add(&solved);
        if !solved.is_valid() {
            continue;
        }
        let dump = bench.load(scenario)?.input.paths[0].clone();
        let size = Some(dump.metadata()?.len() as f64);
        let probes = probe_repeatedly(bench, dump)?;
        let median = |value: fn(&Probe) -> f64| Spread::of(probes.iter().map(value)).map(|spread| spread.median);
        let (read, skip) = (median(|probe| probe.read), median(|probe| probe.skip));
        let peak = median(|probe| probe.peak_bytes_after_reading as f64);
        speed.add(scenario, ratio(skip, read));
        space.add(scenario, ratio(peak, size));
        after.add(scenario, ratio(median(|probe| probe.validate + probe.write), read));
        let (validate, write) = (seconds(median(|probe| probe.validate)), seconds(median(|probe| probe.write)));
        table.lines.push(vec![
            scenario.clone(),
            memory(size),
            seconds(skip),
            seconds(read),
            memory(peak),
            validate,
            write,
        ]);
    }
    Ok(validity.section(&[speed, space, after], table))
}

fn probe_repeatedly(bench: &Bench, dump: PathBuf) -> Result<Vec<Probe>> {
    const HUNG: f64 = 900.0;
    let command = [bench.programs.harness(), "time-reading".into(), dump, bench.plan_path()].map(Into::into);
    let output = bench.scratch("probe.json");
    let probe = |_| {
        check_exit(&watch::watch(&bench.programs, &command, &output, HUNG)?)?;
        files::read_json(&output)
    };
    (0..bench.effort.repeats).map(probe).collect()
}

/// Runs in a process of its own, whose peak memory is then the reader's.
pub fn probe(args: &ProbeArgs) -> Result<()> {
    // Parsed now, so that it is not timed as part of the dump.
    scenario::default_catalog();
    let (snapshot, read) = timed(|| files::read_snapshot([&args.dump]))?;
    let (_, peak_bytes_after_reading) = watch::resources_used(libc::RUSAGE_SELF);

    let plan: Plan = files::read_json(&args.plan)?;
    let (_, validate) = timed(|| Ok(podpack_validators::validate(&snapshot, &plan, &Settings::default())))?;
    let mut out: BufWriter<File> = BufWriter::new(tempfile::tempfile()?);
    let (_, write) = timed(|| {
        serde_json::to_writer_pretty(&mut out, &plan)?;
        Ok(out.flush()?)
    })?;

    let bytes = std::fs::read(&args.dump)?;
    let (_, skip) = timed(|| Ok(serde_json::from_slice::<IgnoredAny>(&bytes)?))?;
    Ok(serde_json::to_writer(std::io::stdout(), &Probe { read, peak_bytes_after_reading, validate, write, skip })?)
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let value = black_box(work()?);
    Ok((value, start.elapsed().as_secs_f64()))
}
