//! `podpack explain`.

use podpack_testbed::objects::*;
use podpack_testbed::{Run, run};
use serde_json::{Value, json};

fn cluster() -> Vec<Value> {
    vec![
        catalog(&[instance_type("small", 2, 0.1), instance_type("large", 8, 0.6)]),
        pool("general"),
        pool("special").template(tainted("special", "NoSchedule")),
        deployment("web", 2, "1"),
        pod("huge", "9"),
    ]
}

fn podpack(args: &str, objects: &[Value]) -> Run {
    run(env!("CARGO_BIN_EXE_podpack"), &args.split(' ').collect::<Vec<_>>(), list(objects))
}

#[track_caller]
fn explain(args: &str, objects: &[Value]) -> Value {
    let explained = podpack(&format!("explain {args} --strategy fast -o json -f -"), objects);
    assert_eq!(explained.status, 0, "{}", explained.stderr);
    explained.json()
}

#[track_caller]
fn assert_says(found: &Value, phrase: &str) {
    assert!(found.to_string().contains(phrase), "no `{phrase}` in {found:#}");
}

#[test]
fn a_pod_without_a_place_is_explained_pool_by_pool() {
    let explanation = explain("default/huge", &cluster());
    assert_eq!(explanation["reason"], "NoInstanceTypeFits");
    let pools: Vec<_> =
        explanation["pools"].as_array().unwrap().iter().map(|it| json!([it["name"], it["reason"]])).collect();
    assert_eq!(json!(pools), json!([["general", "NoInstanceTypeFits"], ["special", "TaintNotTolerated"]]));
}

#[test]
fn a_placed_pod_has_its_node_and_its_share_of_the_price() {
    let explanation = explain("web-0", &cluster());
    assert_eq!(explanation["node"], "general-1");
    assert_says(&explanation["summary"], "a new small of pool general");
    assert_says(&explanation["findings"], "its share is 50%, or $0.0500 an hour");
    assert_eq!(explanation["pools"][0].get("reason"), None);
}

#[test]
fn a_new_node_has_its_pods_and_why_no_other_would_do() {
    let explanation = explain("node/general-1", &cluster());
    assert_says(&explanation["findings"], "2 of Deployment default/web");
    assert_says(&explanation["findings"], "2 of 2 cpu (100%)");
    assert_says(&explanation["pools"][0], "no cheaper node");
    assert_says(&explanation["pools"][1], "cannot run there: the pod does not tolerate");
}

#[test]
fn a_saved_plan_is_explained_as_it_is() {
    let saved = tempfile::NamedTempFile::new().unwrap();
    let objects = [&cluster()[..3], &[deployment("web", 4, "1")]].concat();
    std::fs::write(&saved, podpack("solve --strategy reference -o json -f -", &objects).stdout).unwrap();
    let explanation = explain(&format!("web-3 --plan {}", saved.path().display()), &objects);
    assert_says(&explanation["summary"], "a new large");
}

#[test]
fn the_name_may_follow_the_files_and_the_text_fits_a_terminal() {
    let explained = podpack("explain --strategy fast -f - huge", &cluster());
    assert!(explained.stdout.starts_with("default/huge has no place (NoInstanceTypeFits)"), "{explained:?}");
    assert!(explained.stdout.contains("\nPool special: TaintNotTolerated\n"), "{}", explained.stdout);
    assert!(explained.stdout.lines().all(|line| line.len() <= 80));
}

#[test]
fn a_name_that_is_unknown_or_ambiguous_is_an_error_that_offers_others() {
    let unknown = podpack("explain web --strategy fast -f -", &cluster());
    assert_eq!(unknown.status, 2);
    assert!(unknown.stderr.contains("similar names: default/web-0, default/web-1"), "{}", unknown.stderr);

    let twin = pod("huge", "1").metadata(json!({"namespace": "other"}));
    let ambiguous = podpack("explain huge --strategy fast -f -", &[cluster(), vec![twin]].concat());
    assert!(ambiguous.stderr.contains("could be pod/default/huge or pod/other/huge"), "{}", ambiguous.stderr);
}
