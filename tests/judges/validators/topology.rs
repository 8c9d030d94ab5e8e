use podpack_model::keys::{HOSTNAME, ZONE};

use super::*;

/// Three pending pods, `web-0` to `web-2`.
fn web(rules: Value) -> Value {
    deployment("web", 3, "100m").template(rules)
}

/// Places `web-0` and on in this order, on `a1` and `a2` in zone `a` and `b1` in zone `b`. Only nodes in use are launched.
fn onto(nodes: &[&str]) -> Value {
    let used = ["a1", "a2", "b1"].into_iter().filter(|name| nodes.contains(name));
    let launches: Vec<Value> = used.map(|name| launch(name, "small", &name[..1])).collect();
    let placements: Vec<_> = ["web-0", "web-1", "web-2"].into_iter().zip(nodes.iter().copied()).collect();
    plan(&launches, &placements)
}

fn zone_spread(changes: Value) -> Value {
    spreading(&[spread("web", ZONE).with(changes)])
}

fn pool_in_a() -> Value {
    pool("general").template(json!({"requirements": [requirement(ZONE, "In", &["a"])]}))
}

#[test]
fn spread_is_judged_at_each_placement_and_not_at_the_end() {
    let case = given(&[web(zone_spread(json!({})))]);
    case.accepts(&onto(&["a1", "b1", "a1"]));
    case.rejects(Rule::TopologySpread, &onto(&["a1", "a2", "b1"]));
}

#[test]
fn hostname_spread_has_a_minimum_of_zero() {
    let case = given(&[web(spreading(&[spread("web", HOSTNAME)]))]);
    case.accepts(&onto(&["a1", "a2", "b1"]));
    case.rejects(Rule::TopologySpread, &onto(&["a1", "a2", "a1"]));
}

#[test]
fn an_empty_zone_is_a_domain_only_if_it_has_a_node_or_the_pod_could_get_one_there() {
    let (pods, crowded) = (web(zone_spread(json!({}))), onto(&["a1", "a1"]));
    given(std::slice::from_ref(&pods)).rejects(Rule::TopologySpread, &crowded);
    given(&[pods.clone(), pool_in_a()]).accepts(&crowded);
    given(&[pods.clone(), pool_in_a(), node("old", "b", 2)]).rejects(Rule::TopologySpread, &crowded);
    given(&[pods.clone(), pool_in_a(), pool("other").template(tainted("other", "NoSchedule"))]).accepts(&crowded);

    let in_zone = |name, cpu, zone| instance_type(name, cpu, 0.1).with(json!({"offerings": [offering(zone, 0.1)]}));
    given(&[pods, catalog(&[in_zone("small", 2, "a"), in_zone("tiny", 1, "b")]), daemon_set("agent", "1")])
        .accepts(&crowded);
}

#[test]
fn too_few_domains_make_the_minimum_zero() {
    let case = given(&[web(zone_spread(json!({"minDomains": 3})))]);
    case.accepts(&onto(&["a1", "b1"]));
    case.rejects(Rule::TopologySpread, &onto(&["a1", "b1", "a1"]));
}

#[test]
fn the_policies_decide_which_nodes_count() {
    let crowded = onto(&["a1", "a1"]);
    let pinned =
        |policy| web(zone_spread(json!({"nodeAffinityPolicy": policy})).with(json!({"nodeSelector": {ZONE: "a"}})));
    given(&[pinned("Honor"), node("old", "b", 2)]).accepts(&crowded);
    given(&[pinned("Ignore"), node("old", "b", 2)]).rejects(Rule::TopologySpread, &crowded);

    let beside_a_taint = |policy| {
        let old = node("old", "b", 2).spec(tainted("other", "NoSchedule"));
        given(&[web(zone_spread(json!({"nodeTaintsPolicy": policy}))), pool_in_a(), old])
    };
    beside_a_taint("Honor").accepts(&crowded);
    beside_a_taint("Ignore").rejects(Rule::TopologySpread, &crowded);
}

#[test]
fn spread_counts_live_pods_of_its_own_namespace() {
    let beside = |changes: Value| {
        let pending = pod("web-0", "1").spec(zone_spread(json!({})));
        given(&[pending, node("old", "a", 2), pod("web-old", "1").on("old").metadata(changes)])
    };
    beside(json!({})).rejects(Rule::TopologySpread, &onto(&["a1"]));
    beside(json!({"namespace": "other"})).accepts(&onto(&["a1"]));
    beside(json!({"deletionTimestamp": "2020-01-01T00:00:00Z"})).accepts(&onto(&["a1"]));
}

#[test]
fn a_node_without_the_key_fails_every_kind_of_rule() {
    let terms = [pod_term("web", "rack")];
    for (rule, rules) in [
        (Rule::TopologySpread, spreading(&[spread("web", "rack")])),
        (Rule::PodAffinity, required("podAffinity", &terms)),
        (Rule::PodAntiAffinity, required("podAntiAffinity", &terms)),
    ] {
        given(&[web(rules)]).rejects(rule, &onto(&["a1"]));
    }
}

#[test]
fn only_the_first_of_a_group_that_attracts_itself_may_start_anywhere() {
    let case = given(&[web(required("podAffinity", &[pod_term("web", ZONE)]))]);
    case.accepts(&onto(&["a1", "a2"]));
    case.rejects(Rule::PodAffinity, &onto(&["a1", "b1"]));
}

#[test]
fn affinity_needs_one_pod_that_is_there_already_and_matches_every_term() {
    let drawn_to = |apps: &[&str]| {
        let terms: Vec<Value> = apps.iter().map(|app| pod_term(app, HOSTNAME)).collect();
        given(&[pod("web", "1").spec(required("podAffinity", &terms)), pod("cache", "1"), pod("queue", "1")])
    };
    drawn_to(&["cache"]).accepts(&all_on(large("a"), &["cache", "web"]));
    drawn_to(&["cache"]).rejects(Rule::PodAffinity, &all_on(large("a"), &["web", "cache"]));
    drawn_to(&["cache", "queue"]).rejects(Rule::PodAffinity, &all_on(large("a"), &["cache", "queue", "web"]));
}

#[test]
fn anti_affinity_holds_in_both_directions() {
    let loner = pod("loner", "1").spec(required("podAntiAffinity", &[pod_term("web", ZONE)]));
    let case = given(&[loner.clone(), pod("web-0", "1")]);
    case.rejects(Rule::PodAntiAffinity, &all_on(large("a"), &["web-0", "loner"]));
    case.rejects(Rule::PodAntiAffinity, &all_on(large("a"), &["loner", "web-0"]));

    let case = given(&[loner.on("old"), node("old", "a", 2), pod("web-0", "1")]);
    case.accepts(&onto(&["b1"]));
    case.rejects(Rule::PodAntiAffinity, &onto(&["a1"]));
}

#[test]
fn selectors_without_a_listed_value_and_other_namespaces_are_found_too() {
    let everyone = json!({"labelSelector": term("app", "Exists", &[]), "namespaceSelector": {}, "topologyKey": ZONE});
    let stranger = pod("stranger", "1").on("old").metadata(json!({"namespace": "other"}));
    let case = given(&[web(required("podAntiAffinity", &[everyone])), node("old", "a", 2), stranger]);
    case.accepts(&onto(&["b1"]));
    case.rejects(Rule::PodAntiAffinity, &onto(&["a1"]));
}

#[test]
fn the_daemons_of_new_nodes_count_as_pods() {
    let agent = daemon_set("agent", "100m").template(json!({"nodeSelector": {ZONE: "a"}}));
    let case = given(&[web(required("podAntiAffinity", &[pod_term("agent", HOSTNAME)])), agent]);
    case.accepts(&onto(&["b1"]));
    case.rejects(Rule::PodAntiAffinity, &onto(&["a1"]));
}

#[test]
fn a_node_that_lacks_the_key_of_one_soft_spread_keeps_none() {
    let soft = |key| spread("web", key).with(json!({"whenUnsatisfiable": "ScheduleAnyway"}));
    given(&[web(spreading(&[soft(HOSTNAME), soft("example.com/rack")]))]).gives_up(6, &onto(&["a1", "b1", "a2"]));
}

#[test]
fn each_soft_term_of_each_pod_is_one_preference() {
    let rules = zone_spread(json!({"whenUnsatisfiable": "ScheduleAnyway"}))
        .with(preferred("podAntiAffinity", pod_term("web", HOSTNAME)));
    let case = given(&[web(rules)]);
    case.gives_up(0, &onto(&["a1", "b1", "a2"]));
    case.gives_up(1, &onto(&["a1", "b1", "a1"]));
    case.gives_up(4, &onto(&["a1", "a1", "a1"]));
    given(&[web(preferred("podAffinity", pod_term("web", ZONE)))]).gives_up(1, &onto(&["a1", "b1", "a2"]));
}
