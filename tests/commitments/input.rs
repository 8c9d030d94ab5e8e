//! The Commitment kind: shares, dates, bad input, and the examples.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::fixtures::*;

fn any(spec: Value) -> Value {
    commitment("any", json!({"hourly": 10, "discount": "50%"})).spec(spec)
}

#[test]
fn a_named_share_outranks_the_objects_own_which_outranks_that_of_all() {
    let bill = |flags: &str, spec: Value| plan(&format!("solve {flags}"), &pending(1, &[any(spec)]))["summary"].take();
    assert_near(&bill("--commitment-share 50", json!({}))["hourlyBill"], 5.0);
    assert_near(&bill("--commitment-share 50", json!({"share": "30%"}))["hourlyBill"], 3.0);
    assert_near(&bill("--commitment-share any=20%,50", json!({"share": "30%"}))["hourlyBill"], 2.0);
    assert_eq!(bill("--commitment-share 0", json!({}))["hourlyBill"], Value::Null);
    assert_refused(
        "solve --commitment-share nay=20",
        &pending(1, &[any(json!({}))]),
        "\"nay\", which is no commitment",
    );
}

#[test]
fn only_what_is_in_force_is_billed() {
    for spec in [json!({"end": NOW}), json!({"start": "2026-06-02"})] {
        let plan = plan("solve", &pending(1, &[any(spec)]));
        assert_eq!(plan["summary"]["hourlyBill"], Value::Null);
        assert_eq!(each(&plan["warnings"], "code"), ["CommitmentLeftOut"]);
    }
    let days = |end: &str| plan("solve", &pending(1, &[any(json!({"end": end}))]))["coverage"]["commitments"][0].take();
    assert_eq!(days("2026-08-30")["expiresInDays"], 90);
    assert_eq!(days("2026-08-31")["expiresInDays"], Value::Null);
}

#[test]
fn bad_commitments_name_their_field() {
    for (spec, words) in [
        (json!({"hourly": null}), "Commitment any: spec.hourly: is required"),
        (json!({"hourly": -1}), "spec.hourly"),
        (json!({"discount": 0.4}), "such as 40%"),
        (json!({"discount": "100%"}), "must be under 100%"),
        (json!({"discount": null}), "exactly one of"),
        (json!({"nodes": 2}), "exactly one of"),
        (json!({"discount": null, "nodes": -2}), "spec.nodes"),
        (json!({"discount": null, "rates": {"old": 0}}), "spec.rates.old"),
        (json!({"discount": null, "rates": {}}), "at least one instance type"),
        (json!({"discount": null, "nodes": 2, "sizeOf": "huge"}), "whose size the catalog lacks"),
        (json!({"share": "120%"}), "spec.share"),
        (json!({"end": "soon"}), "spec.end"),
        (json!({"requirements": [requirement("zone", "In", &[])]}), "spec.requirements[0]"),
    ] {
        assert_refused("solve", &pending(1, &[any(spec)]), words);
    }
}

#[test]
fn a_node_without_the_labels_of_its_type_is_covered_by_them() {
    let mut objects = [two_types(), running(1, "old", "1")].concat();
    objects[0]["spec"]["instanceTypes"][0]["labels"]["example.com/family"] = json!(["o"]);
    objects.push(any(json!({"requirements": [requirement("example.com/family", "In", &["o"])]})));
    assert_near(&plan("solve", &objects)["summary"]["hourlyBill"], 10.0);
}

#[test]
fn the_examples_for_google_and_azure_cover_their_families() {
    let examples = [
        ("google", ["n2-standard-4", "n2-standard-8", "e2-standard-4"], 10.0),
        ("azure", ["Standard_D4s_v5", "Standard_D8s_v5", "Standard_E4s_v5"], 10.0),
    ];
    for (cloud, [small, large, other], covered) in examples {
        let types = [instance_type(small, 4, 1.1), instance_type(large, 8, 2.0), instance_type(other, 4, 0.9)];
        let file = format!("{}/examples/commitments/{cloud}.yaml", env!("CARGO_MANIFEST_DIR"));
        let plan = plan(&format!("solve -f {file}"), &[catalog(&types), pool("general"), deployment("web", 6, "7")]);
        assert_eq!(plan["warnings"], json!([]));
        assert_near(&plan["coverage"]["commitments"][0]["coveredHourlyCost"], covered);
        assert!(plan["coverage"]["commitments"][1]["coveredHourlyCost"].as_f64() > Some(0.0));
    }
}
