//! Which nodes go, and what the limits on moves and savings leave of that.

use podpack_model::{Price, RepackSettings, Requirement, Resources, Settings, WarningCode, keys};
use podpack_solver::Options;
use podpack_testbed::objects::*;
use serde_json::json;

use crate::fixtures::*;

#[test]
fn one_wasteful_node_is_split_in_two() {
    let plan = repack(&cluster(&[("old", "a", "large")], [pod("web-0", "4").on("old"), pod("api-0", "2").on("old")]));
    assert_eq!((plan.nodes.len(), plan.summary.current_hourly_cost, cost(&plan)), (2, Some(0.4), 0.32));
    assert_eq!((plan.summary.pods, plan.summary.placed), (2, 2));
}

#[test]
fn a_node_that_would_only_be_launched_again_is_kept() {
    let full = (0..12).map(|number| format!("full-{number}")).collect::<Vec<_>>();
    let nodes: Vec<_> = full.iter().map(|name| (&**name, "b", "large")).chain([("old", "a", "large")]).collect();
    let pods = full.iter().map(|name| pod(&format!("db-{name}"), "8").on(name)).chain([web()]);
    let plan = repack(&cluster(&nodes, pods));
    assert_eq!(removed(&plan), ["old"]);
    assert_stays(&plan, "full-0", "WorthItsPrice", "100% of its CPU");
}

#[test]
fn at_equal_cost_the_node_with_fewer_pods_goes() {
    let pods = [pod("web-0", "1").on("busy"), pod("web-1", "1").on("busy"), pod("api-0", "2").on("calm")];
    let plan = repack(&cluster(&[("busy", "a", "medium"), ("calm", "a", "medium")], pods));
    assert_eq!((removed(&plan), plan.nodes.len()), (vec!["calm"], 0));
}

#[test]
fn a_limit_on_moves_buys_the_largest_saving() {
    let pods = [pod("web-0", "1").on("dear"), pod("api-0", "1").on("cheap")];
    let snapshot = cluster(&[("cheap", "a", "medium"), ("dear", "a", "large")], pods);
    let plan = within_moves(&snapshot, 1);
    assert_eq!((removed(&plan), cost(&plan)), (vec!["dear"], 0.21));
    assert_stays(&plan, "cheap", "MoveLimit", "moves");
    assert_eq!(cost(&within_moves(&snapshot, 0)), 0.61);
}

#[test]
fn the_one_move_allowed_goes_to_a_full_node_if_the_wasteful_ones_have_no_cheaper_type() {
    assert_eq!(removed(&within_moves(&full_among_wasteful("3"), 1)), ["full-0"]);
}

#[test]
fn each_trade_off_is_what_that_limit_saves() {
    let snapshot = sparse(20);
    let plan = repack(&snapshot);
    let parts: Vec<usize> = plan.summary.trade_offs.iter().map(|trade| trade.moves).collect();
    assert_eq!(parts, [10, 4, 2].map(|part| moves(&plan).div_ceil(part)));
    for trade in &plan.summary.trade_offs {
        assert!((8.0 - cost(&within_moves(&snapshot, trade.moves)) - trade.hourly_saving).abs() < 1e-9, "{trade:?}");
    }
}

#[test]
fn under_the_least_saving_only_empty_and_drifted_nodes_go() {
    let nodes = [("old", "a", "large"), ("idle", "a", "small"), ("stale", "a", "small")];
    let mut snapshot = cluster(&nodes, [web(), pod("api-0", "2").on("stale")]);
    named(&mut snapshot, "stale").drift = Some("AMIDrift".into());
    let plan = repack_with(&snapshot, &Options::default(), &RepackSettings { min_saving: 0.9, ..Default::default() });
    assert_eq!(removed(&plan), ["idle", "stale"]);
    assert_stays(&plan, "old", "SmallSaving", "minimum");
}

#[test]
fn a_drifted_node_is_replaced_for_no_saving_within_the_moves() {
    let mut snapshot = cluster(&[("old", "a", "small")], [web()]);
    assert!(removed(&repack(&snapshot)).is_empty());
    snapshot.nodes[0].drift = Some("AMIDrift".into());
    let plan = repack(&snapshot);
    assert_eq!((cost(&plan), &*plan.removals.unwrap()[0].reason), (0.11, "Drifted"));
    assert_stays(&within_moves(&snapshot, 0), "old", "MoveLimit", "drifted");
}

#[test]
fn limits_bind_the_end_state_and_what_is_freed_goes_to_pending_pods() {
    let arm = instance_type("arm", 2, 0.05).with(json!({"labels": {"kubernetes.io/arch": ["arm64"]}}));
    let waiting = pod("job-0", "2").spec(json!({"nodeSelector": {"kubernetes.io/arch": "arm64"}}));
    let mut objects = objects(&[("old", "a", "large")], [web(), waiting, pod("giant-0", "64")]);
    objects[0]["spec"]["instanceTypes"].as_array_mut().unwrap().push(arm);
    let mut snapshot = snapshot(&objects);
    snapshot.pools[0].limits = Resources::from_iter([("cpu", 8000)]);
    let plan = repack(&snapshot);
    assert_eq!((removed(&plan), plan.summary.pods, plan.summary.placed), (vec!["old"], 3, 2));
    assert_eq!(&*plan.unschedulable[0].pod, "default/giant-0");
}

#[test]
fn an_empty_node_is_kept_for_a_pending_pod() {
    let plan = repack(&cluster(&[("idle", "b", "small")], [pod("job-0", "2")]));
    assert_eq!((removed(&plan).len(), &*plan.placements[0].node), (0, "idle"));
}

#[test]
fn the_cap_on_one_spot_market_binds_the_new_nodes() {
    let offerings = ["a", "b"].map(|zone| offering(zone, 0.01).with(json!({"capacityType": "spot"})));
    let spot = instance_type("spare", 2, 0.0).with(json!({"offerings": offerings}));
    let mut objects =
        objects(&[("old", "a", "large")], (0..4).map(|number| pod(&format!("web-{number}"), "2").on("old")));
    objects[0]["spec"]["instanceTypes"].as_array_mut().unwrap().push(spot);
    let options =
        Options { settings: Settings { max_spot_share: Some(0.6), ..Settings::default() }, ..Options::default() };
    assert_eq!(removed(&repack_with(&snapshot(&objects), &options, &Default::default())), ["old"]);
}

#[test]
fn the_bound_and_the_greedy_count_the_nodes_that_must_stay() {
    let pods = (0..4).map(|number| pod(&format!("web-{number}"), "1").on(["old", "other"][number % 2]));
    let mut snapshot = cluster(
        &[("old", "a", "large"), ("other", "a", "large"), ("full", "a", "small")],
        pods.chain([pod("db", "2").on("full")]),
    );
    named(&mut snapshot, "full").do_not_disrupt = true;
    let summary = repack(&snapshot).summary;
    assert_eq!((summary.resulting_hourly_cost, summary.resulting_reference_hourly_cost), (Some(0.32), Some(0.32)));
    assert!(summary.resulting_lower_bound.is_some_and(|bound| (0.31..=0.32).contains(&bound)), "{summary:?}");
}

#[test]
fn a_running_node_that_beats_the_catalog_lowers_the_bound() {
    let mut snapshot = cluster(&[("old", "a", "large")], [pod("web-0", "8").on("old")]);
    named(&mut snapshot, "old").price = Some(Price::from_dollars(0.05));
    assert_eq!(repack(&snapshot).summary.resulting_lower_bound, Some(0.05));
}

#[test]
fn new_nodes_share_the_saving_so_that_no_choice_of_alternatives_undoes_it() {
    let pods = [pod("web-0", "2").on("old"), pod("api-0", "2").on("old"), pod("db-0", "2").on("old")];
    let mut objects = objects(&[("old", "a", "large")], pods);
    let dearer = [("near", 0.13), ("far", 0.14)].map(|(name, price)| instance_type(name, 2, price));
    objects[0]["spec"]["instanceTypes"].as_array_mut().unwrap().extend(dearer);
    // The plan is `medium` and `small`, at 0.32 for 0.4, so each may cost a quarter more.
    let plan = repack(&snapshot(&objects));
    let mut listed: Vec<_> =
        plan.nodes.iter().map(|node| (&*node.instance_type, node.alternatives.join(" "))).collect();
    listed.sort();
    assert_eq!(listed, [("medium", String::new()), ("small", "near".into())]);
}

#[test]
fn a_node_stays_if_min_values_would_allow_a_dearer_replacement() {
    let needing = |types: u32| {
        let mut snapshot = wasteful(web());
        let any_type = Requirement::one_of(keys::INSTANCE_TYPE, TYPES.map(|listed| listed.0));
        snapshot.pools[0].requirements.push(Requirement { min_values: Some(types), ..any_type });
        snapshot
    };
    assert_eq!(repack(&needing(2)).nodes[0].alternatives.join(" "), "medium");
    let mut snapshot = needing(3);
    assert_stays(&repack(&snapshot), "old", "MinValues", "cost more");
    snapshot.nodes[0].drift = Some("AMIDrift".into());
    assert_eq!(repack(&snapshot).nodes[0].alternatives.join(" "), "medium large");
}

#[test]
fn a_penalty_steers_the_choice_and_is_not_on_the_bill() {
    let mut snapshot = cluster(&[("old", "a", "small")], [web()]);
    snapshot.nodes[0].price = Some(Price::from_dollars(0.1));
    assert!(removed(&repack(&snapshot)).is_empty());
    snapshot.nodes[0].penalty = Price::from_dollars(0.05);
    let plan = repack(&snapshot);
    assert_eq!((removed(&plan), plan.summary.current_hourly_cost, cost(&plan)), (vec!["old"], Some(0.1), 0.11));
    assert!(plan.summary.resulting_lower_bound.is_some_and(|bound| bound <= 0.1));
}

#[test]
fn a_warning_says_why_there_is_no_greedy_to_compare_with() {
    let codes = |pod| repack(&wasteful(pod)).warnings.iter().map(|warning| warning.code).collect::<Vec<_>>();
    assert_eq!(codes(web().spec(json!({"nodeSelector": {"example.com/retired": "yes"}}))), [WarningCode::NoReference]);
    assert_eq!(codes(web()), []);
}
