//! The latency of a `fast` request to `podpack serve`, HTTP included.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use podpack_model::{Plan, Settings};

use super::target::{Target, Validity, speedup};
use crate::bench::{Bench, Loaded};
use crate::report::format::{self, memory, seconds, times};
use crate::results::{Measurement, Sample, Section, Table};
use crate::solver::{Solver, Task};

const WARM_UPS: usize = 3;
const REQUESTS: usize = 200;
const FEWEST_REQUESTS: usize = 10;

struct Server {
    process: Child,
    url: String,
    agent: ureq::Agent,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

impl Server {
    fn start(bench: &Bench, loaded: &Loaded) -> Result<Self> {
        let address = format!("127.0.0.1:{}", podpack_testbed::free_port()?);
        let mut command = Command::new(bench.programs.podpack()?);
        command.args(["serve", "--listen", &address]).stdout(Stdio::null()).stderr(Stdio::null());
        for catalog in &loaded.input.catalogs {
            command.arg("--catalog").arg(catalog);
        }
        let agent = ureq::Agent::config_builder().proxy(None).build().into();
        let mut server = Self { process: command.spawn()?, url: format!("http://{address}"), agent };
        let start = Instant::now();
        while server.agent.get(format!("{}/healthz", server.url)).call().is_err() {
            ensure!(
                server.process.try_wait()?.is_none() && start.elapsed().as_secs() < 60,
                "the service did not start"
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(server)
    }

    /// The answer, and the seconds until its last byte.
    fn solve(&self, body: &[u8]) -> Result<(Vec<u8>, f64)> {
        let request = self.agent.post(format!("{}/v1/solve?strategy=fast", self.url)).content_type("application/json");
        let start = Instant::now();
        let answer = request.send(body).context("POST /v1/solve")?.body_mut().read_to_vec()?;
        Ok((answer, start.elapsed().as_secs_f64()))
    }
}

pub fn latency(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut speed =
        Target::at_least(100.0, times, "200 pods take under a hundredth of the time of Karpenter's scheduler");
    let mut validity = Validity::default();
    let mut table =
        Table::new(&["Scenario", "Nodes", "Body", "Median", "Slowest", "Requests", "Karpenter's time", "Speed-up"]);
    for scenario in scenarios {
        let loaded = bench.load(scenario)?;
        let body = body(&loaded)?;
        let (samples, failure) = match sample_requests(bench, &loaded, &body) {
            Ok(samples) => (samples, None),
            Err(error) => (Vec::new(), Some(format!("{error:#}"))),
        };
        let (solver, pods) = ("serve".into(), loaded.snapshot.pending.len());
        let ours = Measurement {
            scenario: scenario.clone(),
            solver,
            task: Task::Solve,
            by_podpack: true,
            pods,
            samples,
            failure,
        };
        let karpenter = bench.measure(scenario, &Solver::karpenter())?;
        let (factor, factor_cell) = speedup(ours.seconds(), &karpenter);
        if loaded.snapshot.nodes.is_empty() {
            speed.add_against(&karpenter, factor);
        }
        validity.add(&ours);
        table.lines.push(vec![
            scenario.clone(),
            loaded.snapshot.nodes.len().to_string(),
            memory(Some(body.len() as f64)),
            seconds(ours.seconds()),
            seconds(ours.spread(|sample| Some(sample.solve_seconds)).map(|spread| spread.most)),
            ours.samples.len().to_string(),
            format::time(&karpenter),
            factor_cell,
        ]);
    }
    Ok(validity.section(&[speed], table))
}

fn body(loaded: &Loaded) -> Result<Vec<u8>> {
    let path = &loaded.input.paths[0];
    let stored = std::fs::read(path)?;
    if path.extension().is_none_or(|extension| extension != "gz") {
        return Ok(stored);
    }
    let mut body = Vec::new();
    GzDecoder::new(&*stored).read_to_end(&mut body)?;
    Ok(body)
}

fn sample_requests(bench: &Bench, loaded: &Loaded, body: &[u8]) -> Result<Vec<Sample>> {
    let server = Server::start(bench, loaded)?;
    for _ in 0..WARM_UPS {
        server.solve(body)?;
    }
    let (start, mut answers) = (Instant::now(), Vec::new());
    let in_time = || start.elapsed().as_secs_f64() < bench.effort.repeat_for;
    while answers.len() < FEWEST_REQUESTS || (answers.len() < REQUESTS && in_time()) {
        answers.push(server.solve(body)?);
    }
    let sample = |(answer, solve_seconds): (Vec<u8>, f64)| {
        let plan: Plan = serde_json::from_slice(&answer)?;
        let verdict = podpack_validators::validate(&loaded.snapshot, &plan, &Settings::default());
        Ok(Sample {
            cost: Some(verdict.hourly_cost),
            violations: verdict.violations.len(),
            first_violation: verdict.violations.first().map(ToString::to_string),
            solve_seconds,
            ..Sample::default()
        })
    };
    answers.into_iter().map(sample).collect()
}
