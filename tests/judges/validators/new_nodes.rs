use podpack_model::MinValuesPolicy;
use podpack_model::keys::{ARCH, INSTANCE_TYPE, OS, REGION, ZONE};

use super::*;

fn requiring(requirement: Value) -> Value {
    pool("general").template(json!({"requirements": [requirement]}))
}

fn offering_only(offerings: &[Value]) -> Value {
    catalog(&[instance_type("small", 2, 0.1).with(json!({"offerings": offerings}))])
}

fn nodes(count: usize, node: &Value) -> Vec<Value> {
    (0..count).map(|number| node.clone().with(json!({"name": format!("new-{number}")}))).collect()
}

#[test]
fn a_node_needs_a_pool_that_is_open_and_allows_it() {
    let case = given(&[requiring(requirement(ZONE, "In", &["a"]))]);
    case.accepts(&all_on(small("a"), &[]));
    case.rejects(Rule::NodePool, &all_on(small("b"), &[]));
    case.rejects(Rule::NodePool, &all_on(small("a").with(json!({"nodePool": "ghost"})), &[]));

    let unready = pool("general").with(json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}));
    given(&[unready]).rejects(Rule::NodePool, &all_on(small("a"), &[]));
    let mislabelled = pool("general").spec(json!({"template": {"metadata": {"labels": {ARCH: "arm64"}}}}));
    given(&[mislabelled]).rejects(Rule::NodePool, &all_on(small("a"), &[]));
}

#[test]
fn a_type_never_has_a_key_that_only_other_types_carry() {
    let with_gpu = instance_type("large", 8, 0.3).with(json!({"labels": {"example.com/gpu": ["yes"]}}));
    let types = catalog(&[instance_type("small", 2, 0.1), with_gpu]);
    let case = given(&[types, requiring(requirement("example.com/gpu", "In", &["yes"]))]);
    case.accepts(&all_on(large("a"), &[]));
    case.rejects(Rule::NodePool, &all_on(small("a"), &[]));
}

#[test]
fn a_node_needs_an_available_offering() {
    let case = given(&[offering_only(&[offering("a", 0.1), offering("b", 0.1).with(json!({"available": false}))])]);
    case.accepts(&all_on(small("a"), &[]));
    for node in [small("b"), small("c"), large("a"), small("a").with(json!({"capacityType": "spot"}))] {
        case.rejects(Rule::Offering, &all_on(node, &[]));
    }
}

#[test]
fn open_labels_must_be_allowed_and_stated_where_they_are_read() {
    let racks = requiring(requirement("rack", "In", &["1", "2"]));
    let picky = pod("picky", "1").spec(json!({"nodeSelector": {"rack": "2"}}));
    let easy = pod("easy", "1").spec(node_affinity(&[term("rack", "NotIn", &["3"])]));
    let case = given(&[racks, picky, easy]);
    let labelled = |labels: Value| small("a").with(json!({"labels": labels}));
    case.accepts(&all_on(small("a"), &["easy"]));
    case.accepts(&all_on(labelled(json!({"rack": "2"})), &["picky"]));
    case.rejects(Rule::NodeSelector, &all_on(labelled(json!({"rack": "1"})), &["picky"]));
    case.rejects(Rule::NodeLabels, &all_on(small("a"), &["picky"]));
    for labels in [json!({"rack": "3"}), json!({OS: "windows"}), json!({"invented": "yes"})] {
        case.rejects(Rule::NodeLabels, &all_on(labelled(labels), &["easy"]));
    }
}

#[test]
fn a_well_known_key_that_nothing_sets_is_the_plans_to_choose() {
    let case = given(&[pod("web", "1").spec(json!({"nodeSelector": {REGION: "north"}}))]);
    case.accepts(&all_on(small("a").with(json!({"labels": {REGION: "north"}})), &["web"]));
    case.rejects(Rule::NodeSelector, &all_on(small("a"), &["web"]));
}

#[test]
fn limits_count_running_and_planned_nodes() {
    for limits in [json!({"cpu": "6"}), json!({"nodes": "3"})] {
        let [node, claim] = managed(node("old", "a", 2), "general", "small");
        let case = given(&[pool("general").spec(json!({"limits": limits})), node, claim]);
        case.accepts(&plan(&nodes(2, &small("a")), &[]));
        case.rejects(Rule::PoolLimit, &plan(&nodes(3, &small("a")), &[]));
    }
}

#[test]
fn a_reservation_has_one_count_across_pools() {
    let reserved = json!({"capacityType": "reserved", "reservationId": "r-1"});
    let prepaid = offering("a", 0.0).with(reserved.clone()).with(json!({"reservationCapacity": 2}));
    let case = given(&[offering_only(&[prepaid]), pool("general"), pool("other")]);
    let mut nodes = nodes(3, &small("a").with(reserved));
    nodes[0]["nodePool"] = "other".into();
    case.accepts(&plan(&nodes[..2], &[]));
    case.rejects(Rule::Reservation, &plan(&nodes, &[]));
}

#[test]
fn min_values_needs_enough_types_that_hold_the_pods() {
    let varied = requiring(requirement(INSTANCE_TYPE, "Exists", &[]).with(json!({"minValues": 2})));
    let limited = varied.clone().spec(json!({"limits": {"cpu": "4"}}));
    given(&[limited, pod("web", "1")]).rejects(Rule::MinValues, &all_on(small("a"), &["web"]));
    let mut case = given(&[varied, pod("web", "1"), pod("big", "4")]);
    case.accepts(&all_on(small("a"), &["web"]));
    case.accepts(&all_on(small("a").with(json!({"alternatives": ["large"]})), &["web"]));
    case.rejects(Rule::MinValues, &all_on(small("a").with(json!({"alternatives": ["small"]})), &["web"]));
    case.rejects(Rule::MinValues, &all_on(large("a"), &["big"]));
    case.settings.min_values = MinValuesPolicy::BestEffort;
    case.accepts(&all_on(large("a"), &["big"]));
}

#[test]
fn a_type_whose_reservation_other_nodes_use_up_does_not_count_for_min_values() {
    let reserved = |id: &str| json!({"capacityType": "reserved", "reservationId": id});
    let of_one = |name: &str, cpu| {
        let prepaid = offering("a", 0.0).with(reserved(name)).with(json!({"reservationCapacity": 1}));
        instance_type(name, cpu, 0.1).with(json!({"offerings": [prepaid]}))
    };
    let varied = requiring(requirement(INSTANCE_TYPE, "Exists", &[]).with(json!({"minValues": 2})));
    let case = given(&[catalog(&[of_one("small", 2), of_one("large", 8)]), varied, pool("other")]);
    let first = small("a").with(reserved("small"));
    let second = large("a").with(reserved("large")).with(json!({"name": "second", "nodePool": "other"}));
    case.accepts(&plan(std::slice::from_ref(&first), &[]));
    case.rejects(Rule::MinValues, &plan(&[first, second], &[]));
}

#[test]
fn an_alternative_must_hold_the_same_pods() {
    let pinned = pod("pinned", "1").spec(json!({"nodeSelector": {INSTANCE_TYPE: "large"}}));
    let case = given(&[pod("web", "1"), pod("big", "4"), pinned]);
    let listing = |name: &str| large("a").with(json!({"alternatives": [name]}));
    case.accepts(&all_on(listing("small"), &["web"]));
    case.rejects(Rule::Alternative, &all_on(listing("small"), &["big"]));
    case.rejects(Rule::Alternative, &all_on(listing("small"), &["pinned"]));
    case.rejects(Rule::Alternative, &all_on(listing("ghost"), &["web"]));
}

#[test]
fn one_spot_market_holds_no_more_than_its_share_or_one_node() {
    let spot = || json!({"capacityType": "spot"});
    let mut case = given(&[offering_only(&[offering("a", 0.1).with(spot()), offering("b", 0.1).with(spot())])]);
    case.settings.max_spot_share = Some(0.5);
    let market = |zone, name| launch(name, "small", zone).with(spot());
    let nodes = [market("a", "one"), market("b", "two"), market("a", "three"), market("b", "four")];
    case.accepts(&plan(&nodes[..1], &[]));
    case.accepts(&plan(&nodes, &[]));
    case.rejects(Rule::SpotShare, &plan(&nodes[..3], &[]));
}
