//! Running, comparing and rendering. These need the `podpack` binary, which `cargo test --workspace` builds.

use serde_json::{Value, json};

use crate::{Folder, harness};

fn run_own_snapshot(folder: &Folder, extra: &[&str]) -> Value {
    let (input, out) = (folder.path("input.yaml"), folder.path("out"));
    let run = harness(&[&["run", "-f", &input, "--out", &out, "--repeats", "2"], extra].concat());
    assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
    serde_json::from_str(&folder.read("out/results.json")).unwrap()
}

fn measurement<'a>(results: &'a Value, solver: &str) -> &'a Value {
    results["measurements"].as_array().unwrap().iter().find(|found| found["solver"] == solver).unwrap()
}

#[test]
fn a_users_solver_is_validated_and_priced_from_the_catalog() {
    let folder = Folder::new();
    let pods = ["four-0", "four-1", "three-0", "three-1", "three-2", "three-3"];
    let overfull = json!({
        "nodes": [{"name": "<b>", "nodePool": "general", "instanceType": "ten", "zone": "a", "capacityType": "on-demand"}],
        "placements": pods.map(|pod| json!({"pod": format!("default/{pod}"), "node": "<b>"})),
    });
    let script = folder.write("cheat.sh", &format!("echo '{overfull}'"));
    let results = run_own_snapshot(&folder, &["--solver", &format!("cheat=sh '{script}'"), "--solver", "broken=false"]);

    let ours = measurement(&results, "optimize")["samples"].as_array().unwrap();
    assert_eq!((ours.len(), &ours[0]["cost"], &ours[0]["violations"]), (2, &json!(2.0), &json!(0)));
    assert!(ours[0]["peakBytes"].as_u64().unwrap() > 0);
    let cheat = &measurement(&results, "cheat")["samples"][0];
    assert_eq!(cheat["cost"], 1.0);
    assert!(cheat["firstViolation"].as_str().unwrap().starts_with("Resources"), "{cheat}");
    assert!(measurement(&results, "broken")["failure"].as_str().unwrap().contains("exit status 1"));
    let page = folder.read("out/index.html");
    assert!(page.contains("<svg") && page.contains("&lt;b&gt;") && !page.contains("<b>"));
}

#[test]
fn a_slow_solver_is_stopped_and_recorded_as_needing_more() {
    let folder = Folder::new();
    let solver = format!("slow=sh '{}'", folder.write("slow.sh", "exec sleep 600"));
    let results = run_own_snapshot(&folder, &["--solver", &solver, "--peer-limit", "200ms"]);
    let samples = measurement(&results, "slow")["samples"].as_array().unwrap();
    assert_eq!((samples.len(), &samples[0]["stopped"], &samples[0]["cost"]), (1, &json!(true), &Value::Null));
    assert!(folder.read("out/index.html").contains("more than"));
}

#[test]
fn a_run_is_compared_and_rendered() {
    let folder = Folder::new();
    let mut results = run_own_snapshot(&folder, &[]);
    let saved = folder.path("out/results.json");
    assert_eq!(harness(&["compare", &saved, &saved]).status, 0);
    results["measurements"][0]["samples"] = json!([{"cost": 2.5}]);
    let dearer = harness(&["compare", &saved, &folder.write("dearer.json", &results.to_string())]);
    assert_eq!(dearer.status, 1);
    assert!(dearer.stdout.contains("| snapshot | optimize | +25.00% |"), "{}", dearer.stdout);

    let manual = folder.write("manual.md", "<!-- results: survey -->\n<!-- end -->\n");
    assert_eq!(harness(&["render", &saved, "--manual", &manual, "--plot", &folder.path("plot.svg")]).status, 0);
    assert!(folder.read("manual.md").contains("| snapshot | `optimize` | 2.000 |"));
}

#[test]
fn a_scenario_that_no_row_has_is_refused() {
    let run = harness(&["run", "--row", "growth", "--scenario", "fleet-7@1", "--out", &Folder::new().path("out")]);
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("fleet-7@1"), "{}", run.stderr);
}
