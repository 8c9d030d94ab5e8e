//! Plans whose bills can be worked out by hand.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::fixtures::*;

/// It buys five `old` nodes.
fn for_old() -> Value {
    commitment("plan", json!({"requirements": of_types(&["old"]), "hourly": 3, "discount": "40%"}))
}

fn count(plan: &Value, instance_type: &str) -> usize {
    each(&plan["nodes"], "instanceType").into_iter().filter(|name| *name == instance_type).count()
}

#[test]
fn a_commitment_is_filled_before_a_cheaper_type_is_bought() {
    for strategy in ["optimize", "fast"] {
        let plan = plan(&format!("solve --strategy {strategy}"), &pending(30, &[for_old()]));
        assert_eq!((count(&plan, "old"), count(&plan, "new")), (5, 25));
        assert_near(&plan["summary"]["hourlyBill"], 25.5);
        assert_near(&plan["summary"]["hourlyCost"], 27.5);
        assert_near(&plan["summary"]["referenceHourlyBill"], 30.0);
    }
    let bound = plan("solve", &pending(30, &[for_old()]))["summary"]["lowerBound"].as_f64().unwrap();
    assert!((25.45..=25.5).contains(&bound), "{bound}");
}

#[test]
fn the_reference_ignores_commitments_and_is_billed_for_them() {
    let plan = plan("solve --strategy reference", &pending(2, &[for_old()]));
    assert_eq!(count(&plan, "new"), 2);
    assert_near(&plan["summary"]["hourlyBill"], 4.8);
}

#[test]
fn running_nodes_use_the_commitment_first() {
    let plan = plan("solve", &[pending(4, &[for_old()]), running(3, "old", "3")].concat());
    assert_eq!((count(&plan, "old"), count(&plan, "new")), (2, 2));
    assert_near(&plan["summary"]["hourlyBill"], 4.8);
}

#[test]
fn what_is_left_covers_a_part_of_a_node() {
    // $0.30 is left for a sixth: half of it is covered, and the other half is cheaper than a `new`.
    let plan = plan("solve", &pending(12, &[for_old().spec(json!({"hourly": 3.3}))]));
    assert_eq!(count(&plan, "old"), 6);
    assert_near(&plan["summary"]["hourlyBill"], 3.3 + 0.5 + 6.0 * 0.9);
}

#[test]
fn counts_apply_first_and_then_the_deepest_discount() {
    let reserved = commitment("z", json!({"requirements": of_types(&["old"]), "hourly": 0.5, "nodes": 1}));
    let rates = commitment("a", json!({"hourly": 0.86, "rates": {"old": 0.5, "new": 0.72}}));
    let cluster = [two_types(), running(2, "old", "3"), running(2, "new", "3"), vec![reserved, rates]].concat();
    let plan = plan("solve", &cluster);
    assert_near(&plan["summary"]["hourlyBill"], 0.5 + 0.86 + 1.5 * 0.9);
    assert_eq!(each(&plan["coverage"]["commitments"], "name"), ["z", "a"]);
}

#[test]
fn spot_and_fees_are_never_covered() {
    let any = commitment("any", json!({"hourly": 10, "discount": "50%"}));
    let mut spot = instance_type("old", 4, 1.0);
    spot["offerings"] = json!([{"zone": "a", "capacityType": "spot", "price": 0.3}]);
    let on_spot = plan("solve", &[catalog(&[spot]), pool("general"), pod("web", "1"), any.clone()]);
    assert_near(&on_spot["summary"]["hourlyBill"], 10.3);
    assert_near(&plan("solve --node-fee 0.1", &pending(2, &[any]))["summary"]["hourlyBill"], 10.2);
}

#[test]
fn a_discount_on_every_price_is_one_on_commitments_too() {
    assert_near(&plan("solve --discount 10", &pending(10, &[for_old()]))["summary"]["hourlyBill"], 0.9 * 7.5);
}

#[test]
fn a_repack_moves_onto_what_is_paid_for_although_list_prices_rise() {
    let plan = plan("repack", &[two_types(), running(12, "new", "3"), vec![for_old()]].concat());
    assert_eq!((count(&plan, "old"), count(&plan, "new"), each(&plan["removals"], "node").len()), (5, 0, 5));
    assert_near(&plan["summary"]["currentHourlyBill"], 3.0 + 12.0 * 0.9);
    assert_near(&plan["summary"]["resultingHourlyBill"], 3.0 + 7.0 * 0.9);
    assert_near(&plan["summary"]["resultingHourlyCost"], 5.0 + 7.0 * 0.9);
    assert_near(&plan["currentCoverage"]["unusedHourly"], 3.0);
    assert_near(&plan["coverage"]["unusedHourly"], 0.0);
}

#[test]
fn a_repack_stops_where_the_bill_stops_falling() {
    let plan = plan("repack", &[two_types(), running(6, "old", "1"), vec![for_old()]].concat());
    assert_eq!(each(&plan["removals"], "node").len(), 1);
    assert_near(&plan["summary"]["resultingHourlyBill"], 3.0);
    assert_near(&plan["summary"]["resultingLowerBound"], 3.0);
}

#[test]
fn a_covered_node_lists_no_type_that_would_lose_its_cover() {
    let plan = plan("solve", &pending(6, &[for_old()]));
    for node in plan["nodes"].as_array().unwrap() {
        assert_eq!(node["alternatives"], if node["instanceType"] == "old" { json!([]) } else { json!(["old"]) });
    }
    let claims = podpack("solve -o nodeclaims -f -", &pending(2, &[for_old()]));
    assert!(claims.stdout.contains("old") && !claims.stdout.contains("new\n"), "{}", claims.stdout);
}

#[test]
fn min_values_that_put_the_cover_at_risk_earn_a_warning() {
    let demand = json!({"key": "node.kubernetes.io/instance-type", "operator": "Exists", "minValues": 2});
    let mut objects = pending(2, &[for_old()]);
    objects[1] = pool("general").template(json!({"requirements": [demand]}));
    let plan = plan("solve", &objects);
    assert_eq!(count(&plan, "old"), 2);
    assert!(each(&plan["warnings"], "code").contains(&&json!("CoverageAtRisk")), "{plan:#}");
}

#[test]
fn the_validator_rejects_a_wrong_bill() {
    let objects = pending(2, &[for_old()]);
    let (mut plan, file) = (plan("solve", &objects), tempfile::NamedTempFile::new().unwrap());
    let mut validate = |bill: f64| {
        plan["summary"]["hourlyBill"] = bill.into();
        std::fs::write(&file, plan.to_string()).unwrap();
        podpack(&format!("validate -o json -f - --plan {}", file.path().display()), &objects)
    };
    assert_near(&validate(3.0).json()["hourlyBill"], 3.0);
    let wrong = validate(2.0);
    assert!(wrong.status == 1 && wrong.stdout.contains("summary.hourlyBill is 2"), "{}", wrong.stdout);
}

#[test]
fn the_library_plans_for_its_share() {
    let mut options = podpack::SnapshotOptions::default();
    options.commitment_shares = vec!["plan=40".into()];
    let mut builder = podpack::Snapshot::builder_with(&options).unwrap();
    builder.read("input", list(&pending(3, &[for_old()])).as_bytes()).unwrap();
    let plan = podpack::Solver::new().solve(&builder.build().unwrap(), &Default::default()).unwrap().plan;
    assert_near(&plan.summary.paid().into(), 1.2 + 0.9);
    assert_near(&plan.coverage.unwrap().covered_hourly_cost.into(), 2.0);
}

#[test]
fn a_pod_that_is_added_to_an_earlier_plan_uses_what_is_left() {
    let (earlier, file) = (plan("solve", &pending(4, &[for_old()])), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, earlier.to_string()).unwrap();
    let later = plan(&format!("solve --from {}", file.path().display()), &pending(6, &[for_old()]));
    assert_near(&later["summary"]["hourlyBill"], 3.9);
    let placements = later["placements"].as_array().unwrap();
    assert!(earlier["placements"].as_array().unwrap().iter().all(|placed| placements.contains(placed)), "{later:#}");
}

#[test]
fn a_node_that_is_paid_for_says_so() {
    let plan = plan("repack --stays", &[two_types(), running(2, "old", "1"), vec![for_old()]].concat());
    assert_eq!(each(&plan["stays"], "reason"), ["Covered", "Covered"]);
}

#[test]
fn the_nodes_that_outlast_a_lost_zone_keep_their_cover() {
    let in_b = deployment("held", 2, "3").template(json!({"nodeSelector": {"topology.kubernetes.io/zone": "b"}}));
    let plan = plan("solve --lose-zone a", &pending(2, &[for_old(), in_b]));
    assert_near(&plan["summary"]["hourlyBill"], 3.0);
}
