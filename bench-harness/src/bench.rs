//! Measures a solver on a scenario, and validates each plan that it prints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use podpack_ingest::catalog_object;
use podpack_model::{Plan, Settings, Snapshot};
use serde::Deserialize;
use tempfile::TempDir;

use crate::effort::Effort;
use crate::files;
use crate::programs::Programs;
use crate::report::format;
use crate::results::{Measurement, Sample};
use crate::scenario::{self, Input, Known};
use crate::solver::{Solver, Task};
use crate::watch::{Usage, watch};

pub struct Bench {
    pub effort: Effort,
    pub programs: Programs,
    pub known: BTreeMap<String, Known>,
    pub measurements: Vec<Measurement>,
    /// The scenario and solver of each measurement that need not be taken again.
    current: BTreeSet<(String, String)>,
    /// Scenarios that are given as files, not found by name.
    given: BTreeMap<String, Input>,
    /// Only the last, since a snapshot can take gigabytes.
    loaded: Option<Rc<Loaded>>,
    scratch: TempDir,
}

pub struct Loaded {
    name: String,
    /// With the embedded catalog as a file where it is used, since the peers have none of their own.
    pub input: Input,
    pub snapshot: Snapshot,
}

/// What the Karpenter peer adds to a Plan's summary.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PeerSummary {
    moves: Option<usize>,
    stopped: bool,
}

#[derive(Deserialize)]
struct PeerPlan {
    #[serde(default)]
    summary: PeerSummary,
}

impl Bench {
    /// Of the `earlier` measurements, those that a peer finished stand; the others are taken again when asked for.
    pub fn new(effort: Effort, earlier: Vec<Measurement>) -> Result<Self> {
        let stands = |old: &&Measurement| {
            let had_its_time = !old.stopped() || old.seconds().is_some_and(|had| had >= 0.9 * effort.peer_limit);
            old.solver.starts_with("karpenter") && old.failure.is_none() && had_its_time
        };
        let current = earlier.iter().filter(stands).map(|old| (old.scenario.clone(), old.solver.clone())).collect();
        Ok(Self {
            effort,
            programs: Programs::locate()?,
            known: scenario::known_scenarios()?,
            measurements: earlier,
            current,
            given: BTreeMap::new(),
            loaded: None,
            scratch: TempDir::new()?,
        })
    }

    pub fn scratch(&self, file: &str) -> PathBuf {
        self.scratch.path().join(file)
    }

    /// Where the last solver that ran left its plan.
    pub fn plan_path(&self) -> PathBuf {
        self.scratch("plan.json")
    }

    pub fn give(&mut self, name: &str, input: Input) {
        self.given.insert(name.into(), input);
    }

    pub fn best_known(&self, scenario: &str) -> Option<f64> {
        self.known.get(scenario)?.best_known
    }

    pub fn load(&mut self, name: &str) -> Result<Rc<Loaded>> {
        if let Some(loaded) = self.loaded.take().filter(|loaded| loaded.name == name) {
            return Ok(self.loaded.insert(loaded).clone());
        }
        let mut input = match self.given.get(name) {
            Some(input) => input.clone(),
            None => scenario::locate(name, self.scratch.path())?,
        };
        let snapshot = files::read_snapshot(input.paths.iter().chain(&input.catalogs))?;
        if snapshot.default_catalog {
            let path = self.scratch("catalog.json");
            if !path.exists() {
                files::write_text(&path, &catalog_object(&scenario::default_catalog()).to_string())?;
            }
            input.catalogs.push(path);
        }
        Ok(self.loaded.insert(Rc::new(Loaded { name: name.into(), input, snapshot })).clone())
    }

    /// Runs the solver unless this run already has. A solver that fails is a result, not an error.
    pub fn measure(&mut self, scenario: &str, solver: &Solver) -> Result<Measurement> {
        let label = solver.label();
        let taken = self.measurements.iter().find(|old| old.is_of(scenario, &label));
        match taken.filter(|_| self.current.contains(&(scenario.into(), label.clone()))) {
            Some(measurement) => Ok(measurement.clone()),
            None => self.measure_afresh(scenario, solver),
        }
    }

    pub fn measure_afresh(&mut self, scenario: &str, solver: &Solver) -> Result<Measurement> {
        let loaded = self.load(scenario)?;
        let (mut samples, mut failure) = (Vec::new(), None);
        let repeats = if solver.time_limit.is_some() { 1 } else { self.effort.repeats };
        let mut spent = 0.0;
        while samples.len() < repeats as usize && spent < self.effort.repeat_for && failure.is_none() {
            match self.sample(&loaded, solver) {
                Ok(sample) => {
                    spent += if sample.stopped { f64::INFINITY } else { sample.wall_seconds };
                    samples.push(sample);
                }
                Err(error) => (samples, failure) = (Vec::new(), Some(format::printable(&format!("{error:#}")))),
            }
        }
        let snapshot = &loaded.snapshot;
        let running = || snapshot.nodes.iter().map(|node| node.pods.len()).sum();
        let measurement = Measurement {
            scenario: scenario.into(),
            solver: solver.label(),
            task: solver.task,
            by_podpack: solver.is_podpack(),
            pods: if snapshot.pending.is_empty() { running() } else { snapshot.pending.len() },
            samples,
            failure,
        };
        let (cost, time) = (format::cost(&measurement), format::time(&measurement));
        eprintln!("{scenario}, {}: {cost} in {time} {}", measurement.solver, measurement.fault().unwrap_or_default());
        self.measurements.retain(|old| !old.is_of(scenario, &measurement.solver));
        self.measurements.push(measurement.clone());
        self.current.insert((scenario.into(), solver.label()));
        Ok(measurement)
    }

    fn sample(&self, loaded: &Loaded, solver: &Solver) -> Result<Sample> {
        let command = solver.command(&self.programs, &loaded.input, self.effort.peer_limit)?;
        let usage = watch(&self.programs, &command, &self.plan_path(), solver.patience(self.effort.peer_limit))?;
        let sample = Sample {
            solve_seconds: usage.wall_seconds,
            wall_seconds: usage.wall_seconds,
            cpu_seconds: usage.cpu_seconds,
            peak_bytes: usage.peak_bytes,
            warnings: usage.stderr.lines().map(format::printable).take(20).collect(),
            ..Sample::default()
        };
        if usage.timed_out && !solver.is_podpack() {
            return Ok(Sample { stopped: true, ..sample });
        }
        check_exit(&usage)?;
        judge(&self.plan_path(), &loaded.snapshot, solver.task, sample)
    }
}

pub fn check_exit(usage: &Usage) -> Result<()> {
    const PODS_UNPLACED: i32 = 3;
    ensure!(!usage.timed_out, "no answer after {:.0} s", usage.wall_seconds);
    let ending = usage.status.map_or("ended by a signal".into(), |status| format!("exit status {status}"));
    let said = usage.stderr.lines().take(4).collect::<Vec<_>>().join(" ");
    ensure!(matches!(usage.status, Some(0 | PODS_UNPLACED)), "{ending}: {said}");
    Ok(())
}

fn judge(plan_path: &Path, snapshot: &Snapshot, task: Task, mut sample: Sample) -> Result<Sample> {
    let text = files::read_text(plan_path)?;
    let plan: Plan = serde_json::from_str(&text).context("the output is not a Plan in JSON")?;
    let peer = serde_json::from_str::<PeerPlan>(&text)?.summary;
    let summary = &plan.summary;
    sample.stopped = peer.stopped;
    if summary.solve_seconds > 0.0 {
        sample.solve_seconds = summary.solve_seconds;
    }
    if peer.stopped && plan.removals.is_none() {
        return Ok(sample);
    }

    let verdict = podpack_validators::validate(snapshot, &plan, &Settings::default());
    let removed: BTreeSet<_> = plan.removals.iter().flatten().map(|removal| &removal.node).collect();
    let cost_without = |removed: &BTreeSet<_>| -> f64 {
        let kept = snapshot.nodes.iter().filter(|node| !removed.contains(&node.name));
        kept.filter_map(|node| node.price).sum::<podpack_model::Price>().dollars()
    };
    let is_repack = task == Task::Repack;
    let at_list_prices = verdict.hourly_cost + if is_repack { cost_without(&removed) } else { 0.0 };
    let (cost, lower_bound) =
        (verdict.hourly_bill.unwrap_or(at_list_prices), summary.resulting_lower_bound.or(summary.lower_bound));
    Ok(Sample {
        cost: Some(cost),
        cost_before: is_repack.then(|| cost_without(&BTreeSet::new())),
        lower_bound,
        gap: (summary.same_preferences_lower_bound.or(lower_bound))
            .filter(|bound| *bound > 0.0)
            .map(|bound| cost / bound - 1.0),
        reference_cost: summary.reference_hourly_cost,
        moves: peer.moves.unwrap_or_else(|| plan.placements.iter().filter(|placed| placed.from.is_some()).count()),
        unplaced: verdict.unplaced,
        preferences_given_up: verdict.preferences_given_up,
        violations: verdict.violations.len(),
        first_violation: verdict.violations.first().map(|violation| format::printable(&violation.to_string())),
        ..sample
    })
}
