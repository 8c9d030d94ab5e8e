//! The provider cases and example manifests under `../shared`.

use std::fs;
use std::path::{Path, PathBuf};

use podpack_testbed::objects::deployment;
use podpack_testbed::{run, shared_path};
use serde_json::Value;

use crate::PODPACK;

/// Whether `actual` has what `expected` states. Lists pair up in any order.
fn agrees(expected: &Value, actual: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields.iter().all(|(key, value)| agrees(value, &actual[key])),
        Value::Array(items) => {
            let mut left: Vec<&Value> = actual.as_array().into_iter().flatten().collect();
            let paired = |item| left.iter().position(|other| agrees(item, other)).map(|at| left.remove(at)).is_some();
            items.iter().all(paired) && left.is_empty()
        }
        Value::Number(number) => number.as_f64().zip(actual.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-6),
        _ => expected == actual,
    }
}

fn check(file: &Path, expected: &Value) -> Result<(), String> {
    let mut args: Vec<&str> = expected["args"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    args.extend(["-f", file.to_str().unwrap(), "-o", if expected["fleets"].is_null() { "json" } else { "fleets" }]);
    let ran = run(PODPACK, &args, "");
    let output: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
    let mentions = |words: &Value, text: &str| {
        words
            .as_array()
            .unwrap()
            .iter()
            .all(|word| text.to_lowercase().contains(&word.as_str().unwrap().to_lowercase()))
    };
    for (key, value) in expected.as_object().unwrap() {
        let holds = match key.as_str() {
            "args" => !ran.stderr.contains("bug in podpack"),
            "exit" => *value == ran.status,
            "fleets" => agrees(value, &output),
            "removals" => agrees(value, &crate::each(&output[key], "node").into()),
            "errorMentions" => mentions(value, &ran.stderr),
            "unschedulableMentions" => mentions(value, &output["unschedulable"].to_string()),
            _ => agrees(value, &output[key]),
        };
        if !holds {
            return Err(format!("{}: {key} should be {value}\n{}\n{}", file.display(), output[key], ran.stderr));
        }
    }
    Ok(())
}

#[test]
fn every_provider_case_has_its_expected_answer() {
    check_all("providers.expected.json");
}

#[test]
fn every_case_from_the_field_has_its_expected_answer() {
    check_all("field.expected.json");
}

#[test]
fn every_case_with_commitments_has_its_expected_answer() {
    check_all("bill.expected.json");
}

fn check_all(answers: &str) {
    let Some(cases) = shared_path("cases") else { return };
    let expected: Value = serde_json::from_slice(&fs::read(cases.join(answers)).unwrap()).unwrap();
    let outcomes =
        expected.as_object().unwrap().iter().map(|(name, case)| check(&cases.join(format!("{name}.yaml")), case));
    let failures: Vec<_> = outcomes.filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| files_under(entry.unwrap().path())).collect()
    } else {
        vec![path]
    }
}

#[test]
fn every_example_gives_a_valid_plan_or_names_the_field() {
    let Some(data) = shared_path("data") else { return };
    for folder in ["karpenter-aws", "karpenter-ibm", "cluster-api-aws", "eks-operator", "eksctl"] {
        let ibm_catalog = data.join("catalogs/ibm-us-south.json");
        for file in files_under(data.join("manifests").join(folder)) {
            let mut args = vec!["solve", "--strategy", "fast", "-o", "json", "-f", "-", "-f", file.to_str().unwrap()];
            if folder == "karpenter-ibm" {
                args.extend(["--catalog", ibm_catalog.to_str().unwrap()]);
            }
            let ran = run(PODPACK, &args, deployment("probe", 3, "500m").to_string());
            let names_field = [": spec.", ": metadata."].iter().any(|field| ran.stderr.contains(field));
            let is_valid = matches!(ran.status, 0 | 3) && !ran.stderr.contains("bug in podpack");
            assert!(is_valid || ran.status == 2 && names_field, "{}: {}", file.display(), ran.stderr);
            if folder == "karpenter-aws" {
                let wants_spot = ran.stdout.contains("capacity-type=spot; the embedded catalog is on-demand only");
                assert!(wants_spot || ran.json()["summary"]["placed"].as_u64() >= Some(3), "{}", file.display());
            }
        }
    }
}
