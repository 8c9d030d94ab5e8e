use podpack_model::keys::{NODE_POOL, ZONE};
use podpack_validators::{check_weights, compare};

use super::*;

impl Case {
    fn keeps_weights(&self, plan: &Value, reference: Option<&Value>) -> bool {
        self.accepts(plan);
        let violations = check_weights(&self.snapshot, &parse(plan), reference.map(parse).as_ref(), &self.settings);
        assert!(violations.iter().all(|violation| violation.rule == Rule::Weight));
        violations.is_empty()
    }

    fn is_worse(&self, plan: &Value, reference: &Value) -> bool {
        let violation = compare(&self.snapshot, &parse(plan), &parse(reference), &self.settings);
        violation.is_some_and(|violation| violation.rule == Rule::WorseThanReference)
    }
}

fn heavy() -> Value {
    pool("heavy").spec(json!({"weight": 10}))
}

fn heavy_node() -> Value {
    launch("other", "small", "a").with(json!({"nodePool": "heavy"}))
}

#[test]
fn a_lighter_node_needs_a_pod_that_no_heavier_pool_could_take() {
    let keeps_weights = |heavy: Value, rules: Value| {
        given(&[pool("general"), heavy, pod("web", "1").spec(rules)]).keeps_weights(&all_on(small("a"), &["web"]), None)
    };
    assert!(!keeps_weights(heavy(), json!({})));
    assert!(keeps_weights(pool("equal"), json!({})));
    assert!(keeps_weights(heavy().spec(json!({"limits": {"cpu": "1"}})), json!({})));
    assert!(keeps_weights(heavy().template(tainted("spare", "PreferNoSchedule")), json!({})));
    assert!(keeps_weights(heavy(), preferred_nodes(term(NODE_POOL, "In", &["general"]))));
    let trading_one_preference_for_another = preferred_nodes(term(NODE_POOL, "In", &["heavy"]));
    assert!(keeps_weights(heavy().template(tainted("spare", "PreferNoSchedule")), trading_one_preference_for_another));
}

#[test]
fn a_spread_can_send_a_pod_to_a_lighter_pool() {
    let only_in_a = heavy().template(json!({"requirements": [requirement(ZONE, "In", &["a"])]}));
    let case =
        given(&[pool("general"), only_in_a, deployment("web", 2, "1").template(spreading(&[spread("web", ZONE)]))]);
    assert!(case.keeps_weights(&plan(&[heavy_node(), small("b")], &[("web-0", "other"), ("web-1", "new")]), None));
}

#[test]
fn a_lighter_pool_gets_no_more_cpu_than_the_reference_gave_it() {
    let pinned = pod("pinned", "1").spec(json!({"nodeSelector": {NODE_POOL: "general"}}));
    let case = given(&[pool("general"), heavy(), pinned, pod("web", "1")]);
    let together = all_on(small("a"), &["pinned", "web"]);
    let apart = plan(&[small("a"), heavy_node()], &[("pinned", "new"), ("web", "other")]);
    assert!(case.keeps_weights(&together, Some(&together)));
    assert!(!case.keeps_weights(&together, Some(&apart)));
    assert!(case.is_worse(&together, &apart));
}

#[test]
fn a_pod_gives_way_only_to_an_equal_or_a_higher_priority() {
    let urgent = pod("urgent", "1").spec(json!({"priority": 10}));
    let case = given(&[deployment("web", 2, "1"), deployment("tiny", 2, "100m"), urgent]);
    let placing = |pods: &[&str]| all_on(large("a"), pods);
    assert!(!case.is_worse(&placing(&["web-1"]), &placing(&["web-0"])));
    assert!(!case.is_worse(&placing(&["urgent"]), &placing(&["web-0", "web-1"])));
    assert!(case.is_worse(&placing(&["tiny-0", "tiny-1"]), &placing(&["web-0"])));
    assert!(case.is_worse(&placing(&["web-0", "web-1"]), &placing(&["urgent"])));
}

#[test]
fn only_more_pods_excuse_a_lost_preference_or_a_higher_cost() {
    let case = given(&[pod("web", "1").spec(preferred_nodes(term(ZONE, "In", &["a"]))), pod("api", "1")]);
    let best_first = [
        all_on(large("b"), &["web", "api"]),
        all_on(small("a"), &["web"]),
        all_on(large("a"), &["web"]),
        all_on(large("b"), &["web"]),
    ];
    for pair in best_first.windows(2) {
        assert!(case.is_worse(&pair[1], &pair[0]) && !case.is_worse(&pair[0], &pair[1]), "{pair:#?}");
    }
    assert!(case.is_worse(&all_on(large("a"), &["web"]), &all_on(small("b"), &["web"])));
}
