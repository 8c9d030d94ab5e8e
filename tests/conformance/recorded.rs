//! Decisions recorded from Karpenter's scheduler on the situations of its own test suites.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use podpack_testbed::objects::list;
use podpack_testbed::{run, shared_path};
use rayon::prelude::*;
use serde_json::{Value, json};

#[test]
fn the_reference_decides_as_karpenter_did() {
    let Some(path) = shared_path("conformance/karpenter-v1.14.1.jsonl.gz") else { return };
    let lines = BufReader::new(GzDecoder::new(File::open(path).unwrap())).lines();
    let cases: Vec<Value> = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    let faults: Vec<String> =
        cases.par_iter().filter_map(|case| Some(format!("{}: {}", case["id"], check(case).err()?))).collect();
    assert!(
        !cases.is_empty() && faults.is_empty(),
        "{} of {} differ:\n{}",
        faults.len(),
        cases.len(),
        faults.join("\n")
    );
}

fn check(case: &Value) -> Result<(), String> {
    let mut args = vec!["solve", "-f", "-", "--strategy", "reference", "--rounds", "1", "-o", "json"];
    args.extend(items(&case["args"]).iter().map(text));
    let solved = run(env!("CARGO_BIN_EXE_podpack"), &args, list(items(&case["items"])));
    if !matches!(solved.status, 0 | 3) {
        return Err(format!("exit status {}: {}", solved.status, solved.stderr));
    }
    let plan = solved.json();
    let mut pods_on = BTreeMap::<&str, Vec<&str>>::new();
    for placement in items(&plan["placements"]) {
        pods_on.entry(text(&placement["node"])).or_default().push(text(&placement["pod"]));
    }
    let claims: Vec<Value> = items(&plan["nodes"]).iter().map(|node| as_claim(node, &mut pods_on)).collect();
    let existing = pods_on.iter().flat_map(|(node, pods)| pods.iter().map(move |pod| (*pod, *node)));
    for (key, expected) in case["expect"].as_object().unwrap() {
        let found = match &**key {
            "claims" => json!(claims),
            "existing" => json!(existing.clone().collect::<BTreeMap<_, _>>()),
            "unschedulable" => sorted(items(&plan["unschedulable"]).iter().map(|entry| text(&entry["pod"]))),
            _ => plan["summary"][key].clone(),
        };
        let agrees = match &**key {
            "claims" => pair_off(items(expected), &claims),
            "unschedulable" => found == sorted(items(expected).iter().map(text)),
            "hourlyCost" => {
                let (found, expected) = (found.as_f64().unwrap(), expected.as_f64().unwrap());
                (found - expected).abs() <= 1e-6 * expected.max(1.0)
            }
            _ => found == *expected,
        };
        if !agrees {
            return Err(format!("{key} is {found}, not {expected}"));
        }
    }
    Ok(())
}

/// Takes the node's pods out of `pods_on`.
fn as_claim(node: &Value, pods_on: &mut BTreeMap<&str, Vec<&str>>) -> Value {
    let pods = pods_on.remove(text(&node["name"])).unwrap_or_default();
    json!({
        "nodePool": node["nodePool"],
        "podCount": pods.len(),
        "pods": sorted(pods.into_iter()),
        "instanceTypes": sorted(items(&node["alternatives"]).iter().chain([&node["instanceType"]]).map(text)),
        "zones": node["zone"],
        "capacityTypes": node["capacityType"],
    })
}

/// Whether there is a perfect matching, found by augmenting paths.
fn pair_off(expected: &[Value], found: &[Value]) -> bool {
    fn augment(at: usize, suits: &[Vec<usize>], seen: &mut [bool], owners: &mut [Option<usize>]) -> bool {
        suits[at].iter().any(|&claim| {
            let is_free = !std::mem::replace(&mut seen[claim], true)
                && owners[claim].is_none_or(|owner| augment(owner, suits, seen, owners));
            owners[claim] = if is_free { Some(at) } else { owners[claim] };
            is_free
        })
    }
    let agree = |expected: &Value, found: &Value| {
        expected.as_object().unwrap().iter().all(|(key, value)| match &**key {
            "zones" | "capacityTypes" => items(value).contains(&found[key]),
            _ => *value == found[key],
        })
    };
    let suits: Vec<Vec<usize>> =
        expected.iter().map(|expected| (0..found.len()).filter(|&at| agree(expected, &found[at])).collect()).collect();
    let mut owners = vec![None; found.len()];
    expected.len() == found.len()
        && (0..expected.len()).all(|at| augment(at, &suits, &mut vec![false; found.len()], &mut owners))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn sorted<'a>(texts: impl Iterator<Item = &'a str>) -> Value {
    let mut texts: Vec<&str> = texts.collect();
    texts.sort_unstable();
    json!(texts)
}
