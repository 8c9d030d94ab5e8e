//! Bad usage and bad input are exit status 2, with a message that leads to the fault.

use std::fs;

use podpack_testbed::Run;
use serde_json::json;

use crate::fixtures::{deployment, on, podpack, podpack_with, web};

#[track_caller]
fn assert_refused(run: &Run, mentions: &[&str]) {
    assert_eq!((run.status, &*run.stdout), (2, ""), "{}", run.stderr);
    for word in mentions {
        assert!(run.stderr.contains(word), "no {word:?} in {}", run.stderr);
    }
}

fn solve_file(content: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shop.yaml");
    fs::write(&path, content).unwrap();
    podpack_with(&["solve", "-f", path.to_str().unwrap()], "")
}

#[test]
fn a_broken_file_is_named() {
    assert_refused(&solve_file("kind: Pod\nmetadata: {name: [\n"), &["shop.yaml", "line"]);
    assert_refused(&podpack("solve -f no-such-file.yaml", ""), &["no-such-file.yaml"]);
}

#[test]
fn a_bad_quantity_has_its_file_object_and_field() {
    let run = solve_file(&deployment("web", 1, "two").to_string());
    assert_refused(&run, &["shop.yaml", "Deployment default/web", "containers[0].resources.requests", "cpu", "two"]);
}

#[test]
fn an_unknown_operator_has_its_file_object_and_field() {
    let mut workload = deployment("web", 1, "1");
    let terms = json!([{"matchExpressions": [{"key": "tier", "operator": "Among", "values": ["web"]}]}]);
    workload["spec"]["template"]["spec"]["affinity"] =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    let run = solve_file(&workload.to_string());
    assert_refused(&run, &["shop.yaml", "Deployment default/web", "matchExpressions[0]", "operator", "Among"]);
}

#[test]
fn a_flag_out_of_range_is_named() {
    for flag in [
        "--headroom=101",
        "--discount=NaN",
        "--scale=-1",
        "--node-fee=inf",
        "--threads=0",
        "--rounds=0",
        "--max-pods-per-node=0",
        "--time-limit=soon",
        "--time-limit=-1s",
        "--now=yesterday",
        "--sold-out=a:b:c:d",
        "--catalog=aws-nowhere-1",
    ] {
        assert_refused(&on(&format!("solve {flag}"), &web(1)), &[flag.split('=').next().unwrap()]);
    }
}

#[test]
fn no_input_is_an_error_that_says_how_to_give_some() {
    assert_refused(&podpack("solve", ""), &["-f PATH"]);
}

#[test]
fn an_error_passes_no_escape_sequence_to_the_terminal() {
    let run = solve_file(&deployment("web\x1b[2J", 1, "two\x1b[2J").to_string());
    assert_refused(&run, &["web"]);
    assert!(!run.stderr.contains('\x1b'));
}
