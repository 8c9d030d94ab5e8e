//! A repack that starts from an earlier one.

use std::collections::BTreeSet;
use std::sync::Arc;

use podpack_model::keys::ZONE;
use podpack_model::{Plan, RepackSettings, Snapshot};
use podpack_solver::{Charges, Options};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::fixtures::*;

fn from(snapshot: &Snapshot, earlier: &Plan, gap: Option<f64>) -> Plan {
    let options = Options { earlier: Some(Arc::new(earlier.clone())), gap, seed: 7, ..Options::default() };
    repack_with(snapshot, &options, &RepackSettings::default())
}

fn places(plan: &Plan) -> BTreeSet<(&str, &str)> {
    plan.placements.iter().map(|placement| (&*placement.pod, &*placement.node)).collect()
}

/// Large nodes that each hold one pod, all of different sizes.
fn worn(count: usize) -> Snapshot {
    let names: Vec<String> = (0..count).map(|number| format!("old-{number:02}")).collect();
    let nodes: Vec<_> = names.iter().map(|name| (&**name, "a", "large")).collect();
    let pod_on = |(at, name): (usize, &String)| pod(&format!("app{at}-0"), &format!("{}m", 700 + 130 * at)).on(name);
    cluster(&nodes, names.iter().enumerate().map(pod_on))
}

#[test]
fn an_unchanged_cluster_keeps_its_plan_whatever_the_seed() {
    let earlier = repack(&worn(30));
    let later = from(&worn(30), &earlier, None);
    assert_eq!((removed(&later), places(&later)), (removed(&earlier), places(&earlier)));
}

#[test]
fn a_smaller_repack_stands_unless_another_saves_more_than_the_gap() {
    let earlier = within_moves(&worn(30), 12);
    assert_eq!(places(&from(&worn(30), &earlier, Some(0.9))), places(&earlier));
    assert!(cost(&from(&worn(30), &earlier, None)) <= 1.01 * cost(&repack(&worn(30))));
}

#[test]
fn a_spread_keeps_its_places_though_its_pods_move_zone_by_zone() {
    let zones = ["a", "a", "a", "b", "b", "b"].into_iter().enumerate();
    let web = |(at, zone)| pod(&format!("web-{at}"), "1500m").on(zone).spec(spreading(&[spread("web", ZONE)]));
    let snapshot = cluster(&[("a", "a", "large"), ("b", "b", "large")], zones.clone().map(web));
    let new = |(at, zone)| {
        let name = format!("new-{at}");
        json!({"name": name, "nodePool": "general", "instanceType": "small", "zone": zone, "capacityType": "on-demand"})
    };
    let step = |(at, zone)| json!({"pod": format!("default/web-{at}"), "from": zone, "node": format!("new-{at}")});
    let earlier = serde_json::from_value(json!({
        "nodes": Value::from_iter(zones.clone().map(new)),
        "placements": Value::from_iter(zones.map(step)),
        "removals": [{"node": "a"}, {"node": "b"}],
    }));
    let earlier: Plan = earlier.unwrap();
    assert_eq!(places(&from(&snapshot, &earlier, Some(9.0))), places(&earlier));
}

#[test]
fn where_moves_are_charged_an_earlier_plan_gives_up_at_most_a_tenth_of_the_saving() {
    let moves_after = |earlier_moves| {
        let (earlier, charges) = (within_moves(&sparse(30), earlier_moves), Charges { eviction: 0.001, overlap: 0.0 });
        let options = Options { earlier: Some(Arc::new(earlier)), gap: Some(9.0), charges, ..Options::default() };
        moves(&repack_with(&sparse(30), &options, &RepackSettings::default()))
    };
    let [few, most] = [5, moves(&repack(&sparse(30))) - 1];
    assert_eq!([moves_after(few) > few, moves_after(most) > most], [true, false]);
}

#[test]
fn a_node_that_may_no_longer_go_stays() {
    let (mut snapshot, earlier) = (worn(12), repack(&worn(12)));
    let protected = removed(&earlier)[0];
    named(&mut snapshot, protected).do_not_disrupt = true;
    assert!(!removed(&from(&snapshot, &earlier, Some(0.9))).contains(&protected));
}
