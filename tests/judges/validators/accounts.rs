use super::*;

#[test]
fn names_must_mean_something() {
    let case = given(&[pod("web", "1"), node("old", "a", 2)]);
    case.accepts(&plan(&[], &[("web", "old")]));
    case.rejects(Rule::UnknownPod, &plan(&[], &[("ghost", "old")]));
    case.rejects(Rule::UnknownNode, &plan(&[], &[("web", "ghost")]));
    case.rejects(Rule::UnknownNode, &json!({"removals": [{"node": "ghost"}]}));
    case.rejects(Rule::DuplicateNode, &plan(&[launch("old", "small", "a")], &[("web", "old")]));
    case.rejects(Rule::DuplicateNode, &plan(&[small("a"), small("b")], &[("web", "new")]));
}

#[test]
fn every_pod_is_listed_once() {
    let case = given(&[pod("web", "1"), pod("api", "1")]);
    let giving_up = |pod: &str| json!({"unschedulable": [{"pod": format!("default/{pod}")}]});
    case.accepts(&all_on(large("a"), &["web"]).with(giving_up("api")));
    case.rejects(Rule::Accounting, &all_on(large("a"), &["web", "api", "web"]));
    case.rejects(Rule::Accounting, &all_on(large("a"), &["web", "api"]).with(giving_up("api")));
    case.rejects(Rule::Accounting, &giving_up("api"));
    case.rejects(Rule::Accounting, &all_on(large("a"), &["web"]).with(json!({"summary": {"pods": 2}})));
}

#[test]
fn a_bare_plan_may_leave_pods_out_and_is_priced_from_the_catalog() {
    let verdict = given(&[pod("web", "1"), pod("api", "1")]).verdict(&all_on(large("a"), &["web"]));
    assert_eq!((verdict.is_valid(), verdict.unplaced, verdict.hourly_cost), (true, 1, 0.3));
}

#[test]
fn stated_prices_and_totals_must_be_right() {
    let case = given(&[pod("web", "1")]);
    let totals = json!({"summary": {"pods": 1, "placed": 1, "newNodes": 1, "hourlyCost": 0.1}});
    let right = all_on(small("a").with(json!({"price": 0.1})), &["web"]).with(totals);
    case.accepts(&right);
    case.rejects(Rule::Price, &all_on(small("a").with(json!({"price": 0.09})), &["web"]));
    for field in ["pods", "placed", "newNodes", "hourlyCost"] {
        case.rejects(Rule::Summary, &right.clone().with(json!({"summary": {field: 2}})));
    }
}
