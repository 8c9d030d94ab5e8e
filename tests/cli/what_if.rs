//! Each what-if flag changes the best plan as it should. Without any, four pods take two `small` nodes for $0.20.

use std::collections::BTreeSet;

use serde_json::json;

use crate::fixtures::{assert_cost, catalog_of, deployment, instance_type, items, on, plan, pool, web};

#[test]
fn scale_multiplies_replicas() {
    let plan = plan("--scale 2.5", &web(4));
    assert_eq!(plan["summary"]["pods"], 10);
    assert_cost(&plan, 0.5);
}

#[test]
fn headroom_keeps_room_free_in_the_reference_too() {
    // A small node now holds one pod, and a medium one three.
    let plan = plan("--headroom 20%", &web(4));
    assert_cost(&plan, 0.35);
    assert_eq!(plan["summary"]["referenceHourlyCost"], 0.6);
}

#[test]
fn a_cap_on_pods_takes_more_nodes() {
    assert_cost(&plan("--max-pods-per-node 1", &web(4)), 0.4);
}

#[test]
fn a_discount_lowers_every_price() {
    assert_cost(&plan("--discount 25", &web(4)), 0.15);
}

#[test]
fn a_fee_for_each_node_favours_larger_ones() {
    assert_cost(&plan("--node-fee 0.1", &web(4)), 0.35);
}

#[test]
fn sold_out_offerings_are_avoided() {
    assert_cost(&plan("--sold-out small", &web(4)), 0.25);
    let elsewhere = plan("--sold-out small:a", &web(4));
    assert_cost(&elsewhere, 0.2);
    assert!(items(&elsewhere["nodes"]).iter().all(|node| node["zone"] == "b"));

    let run = on("solve -o json --sold-out *:a --sold-out *:b:on-demand", &web(4));
    assert_eq!((run.status, &run.json()["unschedulable"][0]["reason"]), (3, &json!("OfferingUnavailable")));
}

#[test]
fn a_cap_on_the_spot_share_spreads_over_types_and_zones() {
    let types = [("one", 0.01), ("two", 0.02)].map(|(name, price)| {
        let mut kind = instance_type(name, 2, price);
        kind["offerings"].as_array_mut().unwrap().iter_mut().for_each(|offer| offer["capacityType"] = "spot".into());
        kind
    });
    let objects = [catalog_of(&types), pool(json!([])), deployment("web", 8, "1")];
    assert_cost(&plan("", &objects), 0.04);
    let spread = plan("--max-spot-share 25", &objects);
    assert_cost(&spread, 0.06);
    let markets = items(&spread["nodes"]).iter().map(|node| format!("{} {}", node["instanceType"], node["zone"]));
    assert_eq!(markets.collect::<BTreeSet<_>>().len(), 4);
}

#[test]
fn ignoring_preferences_saves_what_they_cost() {
    let mut objects = web(4);
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}});
    let apart = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]});
    objects[2]["spec"]["template"]["spec"]["affinity"] = json!({"podAntiAffinity": apart});
    assert_cost(&plan("", &objects), 0.4);
    assert_cost(&plan("--preferences ignore", &objects), 0.2);
}
