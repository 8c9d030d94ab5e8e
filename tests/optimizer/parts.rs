//! Pools and pods that share nothing, and the things that keep them from being planned apart.

use podpack_encoder::{Census, independent_parts};
use podpack_model::keys::{HOSTNAME, ZONE};
use podpack_model::{Plan, Settings};
use podpack_solver::{CatalogCache, Options, Strategy};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

fn team_pool(team: &str) -> Value {
    pool(team).template(tainted(team, "NoSchedule")).spec(json!({"template": {"metadata": {"labels": {"team": team}}}}))
}

fn of_team(team: &str) -> Value {
    tolerating(team).with(json!({"nodeSelector": {"team": team}}))
}

fn teams(count: usize) -> Vec<Value> {
    let team = |number: usize| {
        let name = format!("team{number}");
        [team_pool(&name), deployment(&name, 9 + number % 3, "1300m").template(of_team(&name))]
    };
    let types = catalog(&[instance_type("small", 4, 0.11), instance_type("large", 8, 0.2)]);
    [types].into_iter().chain((0..count).flat_map(team)).collect()
}

fn solve(objects: &[Value], strategy: Strategy) -> Plan {
    let (snapshot, options) = (snapshot(objects), Options { strategy, ..Options::default() });
    let plan = podpack_solver::solve(&snapshot, &options, &CatalogCache::default()).unwrap();
    assert_eq!(podpack_validators::validate(&snapshot, &plan, &options.settings).violations.len(), 0);
    plan
}

fn parts(objects: &[Value]) -> usize {
    let snapshot = snapshot(objects);
    independent_parts(&snapshot, &Census::of(&snapshot), &Settings::default(), &CatalogCache::default())
        .map_or(1, |parts| parts.len())
}

#[test]
fn each_team_gets_its_optimum_and_the_bounds_add_up() {
    // Nine pods take a large and a small node, and ten or eleven take two large ones.
    let summary = solve(&teams(30), Strategy::Optimize).summary;
    assert_eq!((summary.placed, summary.hourly_cost, summary.lower_bound), (300, 11.1, Some(11.1)));
    assert_eq!(summary.reference_hourly_cost, Some(solve(&teams(30), Strategy::Reference).summary.hourly_cost));
    assert_eq!(solve(&teams(30), Strategy::Fast).summary.hourly_cost, 11.1);
}

#[test]
fn the_plan_of_many_parts_is_the_same_on_any_number_of_threads() {
    let [one, three] = [1, 3].map(|threads| {
        let workers = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let plan = workers.install(|| solve(&teams(20), Strategy::Optimize));
        (plan.nodes, plan.placements)
    });
    assert_eq!(one, three);
}

#[test]
fn whatever_two_teams_share_ties_them() {
    let with = |more: &[Value]| {
        let objects = [&teams(3)[..], more].concat();
        solve(&objects, Strategy::Optimize);
        parts(&objects)
    };
    let extra = |team: &str, rule: Value| pod(&format!("extra-{team}"), "1").spec(of_team(team)).spec(rule);
    let ignoring_selectors = spread("extra", ZONE).with(json!({"nodeAffinityPolicy": "Ignore"}));
    assert_eq!(with(&[]), 3);
    assert_eq!(with(&[extra("team0", spreading(&[spread("team0", ZONE)]))]), 3);
    assert_eq!(with(&[extra("team0", required("podAntiAffinity", &[pod_term("team1", HOSTNAME)]))]), 3);
    assert_eq!(with(&[extra("team0", required("podAntiAffinity", &[pod_term("team1", ZONE)]))]), 2);
    assert_eq!(with(&[extra("team0", preferred("podAffinity", pod_term("team1", ZONE)))]), 2);
    assert_eq!(with(&[extra("team0", spreading(&[spread("team1", ZONE)]))]), 2);
    assert_eq!(with(&[extra("team0", spreading(&[ignoring_selectors]))]), 1);
    assert_eq!(with(&[pod("anywhere", "1").spec(json!({"tolerations": [{"operator": "Exists"}]}))]), 1);
    let agent = [daemon_set("agent", "100m"), extra("team0", required("podAffinity", &[pod_term("agent", ZONE)]))];
    assert_eq!(with(&agent), 1);
    let [volume, claim] = bound_claim("data", &["a"]);
    assert_eq!(with(&[volume, claim, extra("team0", mounting("data")), extra("team1", mounting("data"))]), 2);
}

#[test]
fn a_reservation_is_used_once_by_all_the_teams_together() {
    let reserved = json!({"capacityType": "reserved", "reservationId": "one", "reservationCapacity": 1});
    let mut objects = teams(3);
    objects[0]["spec"]["instanceTypes"][1]["offerings"][1] = offering("b", 0.0).with(reserved);
    let plan = solve(&objects, Strategy::Optimize);
    assert_eq!(plan.nodes.iter().filter(|node| node.reservation_id.is_some()).count(), 1);
}

#[test]
fn a_running_pod_on_another_teams_node_still_repels() {
    let lone = pod("lone", "1").spec(required("podAntiAffinity", &[pod_term("team0", ZONE)])).on("elsewhere");
    let objects = [teams(2), vec![node("elsewhere", "a", 4), lone]].concat();
    let plan = solve(&objects, Strategy::Optimize);
    assert_eq!((parts(&objects), plan.summary.placed), (2, 19));
    assert!(plan.nodes.iter().all(|node| &*node.node_pool != "team0" || &*node.zone == "b"));
}

#[test]
fn a_new_node_does_not_take_the_name_of_a_node_outside_its_part() {
    let plan = solve(&[teams(2), vec![node("team0-1", "a", 4)]].concat(), Strategy::Optimize);
    assert!(plan.nodes.iter().all(|node| &*node.name != "team0-1"));
}

#[test]
fn a_pod_that_matches_no_pool_is_told_of_the_nearest_however_many_there_are() {
    for count in [3, 80] {
        let stray = pod("stray", "1").spec(json!({"nodeSelector": {"team": "team2"}}));
        let plan = solve(&[teams(count), vec![stray]].concat(), Strategy::Fast);
        let [entry] = &plan.unschedulable[..] else { panic!("{:?}", plan.unschedulable) };
        assert!(entry.message.starts_with("pool team2") && entry.message.contains("taint"), "{}", entry.message);
    }
}
