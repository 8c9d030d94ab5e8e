//! The memory of `podpack operate` as it watches a large cluster whose pods come and go, and plans for it.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use podpack_testbed::{Server, wait_until};
use serde_json::json;

use super::mock_api::MockApi;
use super::target::Target;
use crate::bench::Bench;
use crate::report::format::{change, count, memory, seconds};
use crate::results::{Section, Table};
use crate::{files, scenario};

/// The first half lets the allocator reach its working size.
const ROUNDS: usize = 8;
const LONGEST_ROUND: Duration = Duration::from_mins(15);

pub fn watching(bench: &mut Bench, scenarios: &[String]) -> Result<Section> {
    let mut peak = Target::at_most(f64::from(1 << 30), memory, "operate watches and plans in 1 GiB");
    let mut growth = Target::at_most(0.05, change, "its peak grows by at most 5% in the second half of the rounds");
    let mut lists = Target::at_most(0.0, count, "it lists nothing a second time, though some watches fail");
    let mut table =
        Table::new(&["Scenario", "Round", "Ended after", "Pods replaced", "Memory", "Peak", "Further lists"]);
    for name in scenarios {
        let folder = bench.scratch("");
        let (api, address) = MockApi::start(&scenario::locate(name, &folder)?.paths[0])?;
        let kubeconfig = json!({
            "clusters": [{"name": "mock", "cluster": {"server": format!("http://{address}")}}],
            "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
            "current-context": "mock",
        });
        files::write_text(&bench.scratch("kubeconfig"), &kubeconfig.to_string())?;
        files::write_text(&bench.scratch("podpack.log"), "")?;
        let args = ["operate", "--kubeconfig=kubeconfig", "--listen=127.0.0.1:0", "--interval=5s", "--time-limit=10s"];
        let (mut operate, started) = (Server::start(bench.programs.podpack()?, &args, &folder)?, Instant::now());
        let mut peaks = Vec::new();
        for round in 1..=ROUNDS {
            wait_until("a round", LONGEST_ROUND, || {
                operate.check().and_then(|()| Ok(plans_made(&operate.log)? >= round))
            })?;
            let [now, most] = ["VmRSS:", "VmHWM:"].map(|field| resident_bytes(operate.id(), field));
            peaks.push(most?);
            table.lines.push(vec![
                name.clone(),
                round.to_string(),
                seconds(Some(started.elapsed().as_secs_f64())),
                count(Some(api.replacements.load(Relaxed) as f64)),
                memory(Some(now?)),
                memory(peaks.last().copied()),
                api.further_lists().to_string(),
            ]);
        }
        peak.add(name, peaks.last().copied());
        growth.add(name, Some(peaks[ROUNDS - 1] / peaks[ROUNDS / 2 - 1] - 1.0));
        lists.add(name, Some(api.further_lists() as f64));
    }
    Ok(Section {
        findings: [peak, growth, lists].iter().filter_map(Target::finding).collect(),
        table,
        ..Section::default()
    })
}

fn plans_made(log: &Path) -> Result<usize> {
    let log = files::read_text(log)?;
    ensure!(!log.contains(r#""phase":"Failed""#), "{log}");
    Ok(log.matches(r#""phase":"SavingOnOffer""#).count() + log.matches(r#""phase":"NothingToDo""#).count())
}

fn resident_bytes(process: u32, field: &str) -> Result<f64> {
    let status = files::read_text(Path::new(&format!("/proc/{process}/status")))?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<f64>().ok());
    Ok(1024.0 * kibibytes.with_context(|| format!("/proc gives no {field}"))?)
}
