use podpack_model::PreferencePolicy;
use podpack_model::keys::ZONE;

use super::*;

#[test]
fn pods_and_daemons_must_fit() {
    let case = given(&[pod("web", "1500m"), pod("api", "1m"), daemon_set("agent", "500m")]);
    case.accepts(&all_on(small("a"), &["web"]));
    case.rejects(Rule::Resources, &all_on(small("a"), &["web", "api"]));
    given(&[daemon_set("agent", "3")]).rejects(Rule::Resources, &all_on(small("a"), &[]));

    let gpu = container("1").with(json!({"resources": {"limits": {"nvidia.com/gpu": "1"}}}));
    let case = given(&[pod("train", "1").spec(json!({"containers": [gpu]}))]);
    case.rejects(Rule::Resources, &all_on(large("a"), &["train"]));
}

#[test]
fn a_type_holds_room_for_a_daemon_of_any_of_its_zones() {
    let zonal = daemon_set("agent", "1").template(json!({"nodeSelector": {ZONE: "b"}}));
    given(&[pod("web", "2"), zonal]).rejects(Rule::Resources, &all_on(small("a"), &["web"]));
    let elsewhere = daemon_set("agent", "1").template(json!({"nodeSelector": {ZONE: "c"}}));
    given(&[pod("web", "2"), elsewhere]).accepts(&all_on(small("a"), &["web"]));
}

#[test]
fn a_running_node_holds_room_for_each_daemon_once() {
    let objects = [node("old", "a", 2), daemon_set("agent", "1"), pod("web", "1"), pod("api", "1")];
    let bound = pod("agent-1", "1").on("old").owned_by("DaemonSet", "agent");
    for case in [given(&objects), given(&[&objects[..], &[bound]].concat())] {
        case.accepts(&plan(&[], &[("web", "old")]));
        case.rejects(Rule::Resources, &plan(&[], &[("web", "old"), ("api", "old")]));
    }
}

#[test]
fn a_selector_reads_aliases_on_new_nodes_and_labels_as_they_are_on_running_ones() {
    let web = pod("web", "1").spec(json!({"nodeSelector": {"failure-domain.beta.kubernetes.io/zone": "a"}}));
    let case = given(&[web, node("old", "a", 2)]);
    case.accepts(&all_on(small("a"), &["web"]));
    case.rejects(Rule::NodeSelector, &all_on(small("b"), &["web"]));
    case.rejects(Rule::NodeSelector, &plan(&[], &[("web", "old")]));
}

#[test]
fn any_required_node_term_will_do() {
    let web = pod("web", "1").spec(node_affinity(&[term(ZONE, "In", &["a"]), term("cores", "Gt", &["4"])]));
    let with_cores = |name, cores| node(name, "b", 2).labels(json!({"cores": cores}));
    let case = given(&[web, with_cores("four", "4"), with_cores("five", "5")]);
    case.accepts(&all_on(small("a"), &["web"]));
    case.gives_up(0, &plan(&[], &[("web", "five")]));
    case.rejects(Rule::NodeAffinity, &all_on(small("b"), &["web"]));
    case.rejects(Rule::NodeAffinity, &plan(&[], &[("web", "four")]));
}

#[test]
fn taints_need_tolerations_but_startup_taints_do_not() {
    let starting = json!({"startupTaints": [{"key": "starting", "effect": "NoSchedule"}]});
    let wrong_value = json!({"tolerations": [{"key": "dedicated", "value": "false"}]});
    for effect in ["NoSchedule", "NoExecute"] {
        let pool = pool("general").template(tainted("dedicated", effect)).template(starting.clone());
        let case =
            given(&[pool, pod("web", "1").spec(tolerating("dedicated")), pod("api", "1").spec(wrong_value.clone())]);
        case.accepts(&all_on(small("a"), &["web"]));
        case.rejects(Rule::Taint, &all_on(small("a"), &["api"]));
    }
}

#[test]
fn cordoned_and_deleting_nodes_take_no_pods() {
    let cordoned = node("cordoned", "a", 2).spec(json!({"unschedulable": true}));
    let deleting = node("deleting", "a", 2).metadata(json!({"deletionTimestamp": "2020-01-01T00:00:00Z"}));
    let case = given(&[pod("web", "1"), cordoned, deleting]);
    case.rejects(Rule::NodeUnschedulable, &plan(&[], &[("web", "cordoned")]));
    case.rejects(Rule::NodeUnschedulable, &plan(&[], &[("web", "deleting")]));
}

#[test]
fn a_pod_whose_resource_claim_is_missing_may_not_be_placed() {
    let web = pod("web", "1").spec(json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}));
    given(&[web]).rejects(Rule::RefusedPod, &all_on(small("a"), &["web"]));
}

#[test]
fn host_ports_clash_by_number_and_protocol() {
    let listener = |name, port, protocol| pod(name, "").spec(listening("100m", port, protocol));
    let agent = daemon_set("agent", "").template(listening("100m", 90, "TCP"));
    let case = given(&[
        listener("web", 80, "TCP"),
        listener("api", 80, "TCP"),
        listener("dns", 80, "UDP"),
        listener("log", 90, "TCP"),
        agent,
    ]);
    case.accepts(&all_on(small("a"), &["web", "dns"]));
    case.rejects(Rule::HostPort, &all_on(small("a"), &["web", "api"]));
    case.rejects(Rule::HostPort, &all_on(small("a"), &["log"]));
}

#[test]
fn a_volume_must_be_reachable() {
    let [bound, volume] = bound_claim("bound", &["c", "a"]);
    let pods = [pod("old", "1").spec(mounting("bound")), pod("fresh", "1").spec(mounting("unbound"))];
    let case = given(&[&pods[..], &[bound, volume, claim("unbound", "in-a"), storage_class("in-a", &["a"])]].concat());
    case.accepts(&all_on(small("a"), &["old", "fresh"]));
    case.rejects(Rule::VolumeTopology, &all_on(small("b"), &["old"]));
    case.rejects(Rule::VolumeTopology, &all_on(small("b"), &["fresh"]));
}

#[test]
fn attach_limits_count_distinct_claims_on_running_and_new_nodes() {
    let user = |name, claim| pod(name, "100m").spec(mounting(claim));
    let case = given(&[
        catalog(&[instance_type("small", 2, 0.1).with(json!({"volumeLimits": {DRIVER: 1}}))]),
        node("old", "a", 2),
        attach_limit("old", 1),
        storage_class("disk", &[]),
        claim("shared", "disk"),
        claim("own", "disk"),
        user("one", "shared"),
        user("two", "shared"),
        user("three", "own"),
    ]);
    case.accepts(&all_on(small("a"), &["one", "two"]));
    case.rejects(Rule::VolumeLimit, &all_on(small("a"), &["one", "three"]));
    case.rejects(Rule::VolumeLimit, &plan(&[], &[("one", "old"), ("three", "old")]));
}

#[test]
fn a_single_pod_claim_has_one_user() {
    let [claim, volume] =
        bound_claim("data", &["a"]).map(|object| object.spec(json!({"accessModes": ["ReadWriteOncePod"]})));
    let case = given(&[claim, volume, pod("one", "1").spec(mounting("data")), pod("two", "1").spec(mounting("data"))]);
    case.accepts(&all_on(small("a"), &["one"]));
    case.rejects(Rule::VolumeInUse, &all_on(small("a"), &["one", "two"]));
}

#[test]
fn node_preferences_are_counted_and_only_the_taint_survives_ignoring_them() {
    let discouraging = pool("general").template(tainted("spare", "PreferNoSchedule"));
    let mut case = given(&[discouraging, pod("web", "1").spec(preferred_nodes(term(ZONE, "In", &["a"])))]);
    case.gives_up(1, &all_on(small("a"), &["web"]));
    case.gives_up(2, &all_on(small("b"), &["web"]));
    case.settings.preferences = PreferencePolicy::Ignore;
    case.gives_up(1, &all_on(small("b"), &["web"]));
}
