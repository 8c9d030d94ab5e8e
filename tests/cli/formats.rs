//! The Plan as JSON and as YAML.

use serde_json::{Value, json};

use crate::fixtures::{assert_cost, catalog, deployment, items, on, plan, pool, web, without_timing};

#[test]
fn json_has_the_fields_that_scripts_rely_on() {
    let plan = plan("", &web(8));
    assert_eq!((&plan["apiVersion"], &plan["kind"]), (&json!("podpack.dev/v1"), &json!("Plan")));
    assert_cost(&plan, 0.4);
    let summary = &plan["summary"];
    assert_eq!([&summary["pods"], &summary["placed"], &summary["newNodes"]], [8, 8, 4]);
    assert_eq!(summary["referenceHourlyCost"], 0.6);
    assert_eq!(
        (&plan["nodes"][0]["nodePool"], &plan["nodes"][0]["instanceType"]),
        (&json!("general"), &json!("small"))
    );
    assert_eq!(items(&plan["placements"]).len(), 8);
    assert_eq!(plan["unschedulable"], json!([]));
}

#[test]
fn yaml_says_the_same_as_json() {
    let yaml: Value = serde_saphyr::from_str(&on("solve -o yaml", &web(5)).stdout).unwrap();
    assert_eq!(without_timing(yaml), without_timing(plan("", &web(5))));
}

/// kubectl reads YAML 1.1, in which all of these would be booleans, numbers or dates if they were bare.
#[test]
fn yaml_quotes_label_values_that_look_like_other_types() {
    for value in ["on", "no", "y", "true", "null", "010", "0x1F", "1e3", "1_000", "1.0", "2026-01-01"] {
        let pool = pool(json!([{"key": "team", "operator": "In", "values": [value, "zzz"]}]));
        let mut workload = deployment("web", 1, "1");
        workload["spec"]["template"]["spec"]["nodeSelector"] = json!({"team": value});
        let yaml = on("solve -o yaml", &[catalog(), pool, workload]).stdout;
        assert!(yaml.contains(&format!("team: \"{value}\"")) || yaml.contains(&format!("team: '{value}'")), "{yaml}");
    }
}

#[test]
fn a_pod_without_a_place_is_exit_3_with_the_rest_planned() {
    let run = on("solve -o json", &[web(2), vec![deployment("giant", 1, "64")]].concat());
    assert_eq!(run.status, 3);
    assert_cost(&run.json(), 0.1);
    assert_eq!(run.json()["unschedulable"][0]["pod"], "default/giant-0");
}
