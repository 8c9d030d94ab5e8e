//! `karpenter.sh/disruption-cost` in a repack.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::{planned, read};

const OWN: &str = "karpenter.sh/disruption-cost";
const OLDER: &str = "controller.kubernetes.io/pod-deletion-cost";

#[test]
fn it_overrules_the_deletion_cost_even_when_malformed() {
    let cost = |annotations: Value| {
        read(&[pod("a", "1").metadata(json!({"annotations": annotations}))]).pending[0].deletion_cost
    };
    let cases = [json!({OLDER: "5"}), json!({OWN: "-7", OLDER: "5"}), json!({OWN: "1.5", OLDER: "5"})];
    assert_eq!(cases.map(cost), [5, -7, 0]);
}

#[test]
fn the_pods_that_cost_least_to_disrupt_move_first() {
    for costs in [[30, 10, 20], [10, 20, 30], [20, 30, 10]] {
        let mut objects = vec![catalog(&[instance_type("large", 8, 1.0)]), pool("general"), node("spare", "a", 8)];
        for (name, cost) in ["a", "b", "c"].into_iter().zip(costs) {
            objects.extend(managed(node(name, "a", 8), "general", "large"));
            let annotated = pod(&format!("p{cost}"), "1").metadata(json!({"annotations": {OWN: cost.to_string()}}));
            objects.push(annotated.on(name));
        }
        let moved = |most: &str| {
            let plan = planned(&["repack", "--max-moves", most], &objects);
            Vec::from_iter(plan.placements.iter().map(|placement| placement.pod.to_string()))
        };
        assert_eq!(moved("3"), ["default/p10", "default/p20", "default/p30"]);
        assert_eq!(moved("1"), ["default/p10"]);
    }
}
