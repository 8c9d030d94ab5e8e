//! `podpack check` on changes whose cost can be worked out by hand. A CPU of [`cloud`] costs 25 cents an hour.

use podpack_testbed::Run;
use podpack_testbed::objects::{
    Object, bound_claim, catalog, container, daemon_set, deployment, instance_type, mounting, object, pod, pod_term,
    required, requirement, storage_class,
};
use serde_json::{Value, json};

use crate::fixtures::{
    autoscaler, cloud, each, file_of, items, number, on, on_demand_pool, running, running_node, stateful_set,
};

fn run(flags: &str, base: &[Value], change: &[Value]) -> Run {
    let change = file_of(change);
    on(&format!("check {flags} --change {}", change.path().display()), base)
}

#[track_caller]
fn check(base: &[Value], change: &[Value]) -> Value {
    run("-o json", base, change).json()
}

/// The floor that keeps every request from being free moves a figure by up to 2%.
#[track_caller]
fn assert_adds(check: &Value, expected: f64) {
    let change = number(&check["summary"]["hourlyCostChange"]);
    assert!((change - expected).abs() <= 0.02 * expected.abs(), "not {expected}: {check:#}");
}

fn with(more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    cloud().into_iter().chain(more).collect()
}

/// Two nodes that run these objects.
fn dump(objects: Vec<Value>) -> Vec<Value> {
    [cloud(), running_node("one", "a"), running_node("two", "b"), objects].concat()
}

fn web() -> Vec<Value> {
    running(&deployment("web", 4, "1"), &["one", "one", "two", "two"])
}

fn pods_of(objects: &mut [Value]) -> impl Iterator<Item = &mut Value> {
    objects.iter_mut().filter(|object| object["kind"] == "Pod")
}

#[test]
fn idle_room_has_a_price_and_launches_are_told_apart() {
    let fits = check(&with([deployment("web", 6, "1")]), &[deployment("web", 7, "1")]);
    assert_adds(&fits, 0.25);
    assert_eq!((&fits["summary"]["hourlyCostBefore"], &fits["summary"]["newNodes"]), (&json!(2.0), &json!(0)));
    assert_eq!(fits["workloads"][0]["name"], "default/web");

    let overflows = check(&with([deployment("web", 8, "1")]), &[deployment("web", 9, "1")]);
    assert_adds(&overflows, 0.25);
    assert_eq!(each(&overflows["nodes"], "instanceType"), ["four"]);
}

#[test]
fn a_pod_that_keeps_a_node_to_itself_pays_for_all_of_it() {
    assert_adds(&check(&with([deployment("big", 4, "3")]), &[deployment("big", 5, "3")]), 1.0);
    let apart = required("podAntiAffinity", &[pod_term("solo", "kubernetes.io/hostname")]);
    let solo = |replicas| deployment("solo", replicas, "2").template(apart.clone());
    assert_adds(&check(&with([solo(4)]), &[solo(5)]), 1.0);
    // Among enough other pods, it needs no node of its own.
    assert_adds(&check(&with([solo(4), deployment("web", 100, "1")]), &[solo(5)]), 0.5);
}

#[test]
fn a_pod_is_priced_in_the_heaviest_pool_that_has_room() {
    let only = |name: &str| json!({"requirements": [requirement("node.kubernetes.io/instance-type", "In", &[name])]});
    let base = |replicas| {
        let first = on_demand_pool("first").template(only("dear")).spec(json!({"weight": 10, "limits": {"cpu": "12"}}));
        let types = catalog(&[instance_type("cheap", 4, 1.0), instance_type("dear", 4, 2.0)]);
        vec![types, first, on_demand_pool("second").template(only("cheap")), deployment("web", replicas, "1")]
    };
    assert_adds(&check(&base(4), &[deployment("web", 5, "1")]), 0.5);
    assert_adds(&check(&base(16), &[deployment("web", 17, "1")]), 0.25);
}

#[test]
fn a_manifest_over_a_dump_replaces_its_old_pods() {
    let larger = check(&dump(web()), &[deployment("web", 4, "2")]);
    assert_adds(&larger, 1.0);
    // The new pods fit only because the old ones are gone.
    assert_eq!((&larger["summary"]["newNodes"], &larger["workloads"][0]["podsAfter"]), (&json!(0), &json!(4)));
    assert_eq!(check(&dump(web()), &[deployment("web", 5, "2")])["summary"]["newNodes"], 1);
    assert_adds(&check(&dump(web()), &[deployment("web", 1, "1")]), -0.75);
}

#[test]
fn a_dump_of_pods_alone_is_enough() {
    let pods = dump(web().split_off(2));
    assert_adds(&check(&pods, &[deployment("web", 4, "2")]), 1.0);
    assert_adds(&check(&pods, &[deployment("web", 4, "1")]), 0.0);
}

#[test]
fn what_admission_added_to_the_running_pods_stays() {
    let mut objects = web();
    for pod in pods_of(&mut objects) {
        pod["spec"]["containers"] = json!([container("1500m"), container("500m").with(json!({"name": "proxy"}))]);
    }
    let base = dump(objects);
    let new_image =
        deployment("web", 4, "1").template(json!({"containers": [container("1").with(json!({"image": "v2"}))]}));
    assert_eq!(check(&base, &[new_image])["workloads"], json!([]));
    assert_adds(
        &check(&base, &[deployment("web", 4, "1").template(json!({"tolerations": [{"operator": "Exists"}]}))]),
        0.0,
    );
    assert_adds(&check(&base, &[deployment("web", 4, "500m")]), -1.0);
}

#[test]
fn replicas_that_the_manifest_leaves_to_the_cluster_stay() {
    let mut unstated = deployment("web", 1, "1");
    unstated["spec"]["replicas"].take();
    assert_adds(&check(&dump(web()), &[unstated]), 0.0);
    let autoscaled = dump([web(), vec![autoscaler("web", 2, 10)]].concat());
    assert_adds(&check(&autoscaled, &[deployment("web", 2, "1")]), 0.0);
    assert_adds(&check(&autoscaled, &[autoscaler("web", 6, 10)]), 0.5);
    assert_adds(&check(&autoscaled, &[autoscaler("web", 1, 3)]), -0.25);
    assert_adds(&run("-o json --replicas max", &autoscaled, &[autoscaler("web", 2, 12)]).json(), 0.5);
}

#[test]
fn a_stateful_set_keeps_its_volumes_and_ends_its_last_pods() {
    let mut objects = running(&stateful_set("db", 2, "1"), &["one", "two"]);
    pods_of(&mut objects).zip(0..).for_each(|(pod, at)| *pod = pod.take().spec(mounting(&format!("data-db-{at}"))));
    objects.extend([bound_claim("data-db-0", &["b"]), bound_claim("data-db-1", &["b"])].concat());
    let base = dump([objects, vec![storage_class("disk", &[])]].concat());
    assert_eq!(each(&check(&base, &[stateful_set("db", 2, "4")])["nodes"], "zone"), ["b"]);
    assert_adds(&check(&base, &[stateful_set("db", 1, "1")]), -0.25);
}

#[test]
fn a_cron_job_counts_as_one_run_even_from_a_cluster() {
    let job = |cpu| {
        let template = json!({"template": {"spec": {"containers": [container(cpu)]}}});
        object("batch/v1", "CronJob", "report").spec(json!({"schedule": "@daily", "jobTemplate": {"spec": template}}))
    };
    let base = dump([web(), vec![job("1").metadata(json!({"uid": "1"}))]].concat());
    assert_adds(&check(&base, &[job("1")]), 0.0);
    assert_adds(&check(&base, &[job("2")]), 0.25);
}

#[test]
fn a_deleted_workload_takes_its_pods_with_it() {
    let old = file_of(&[deployment("web", 4, "1")]);
    let delete = format!("-o json --delete {}", old.path().display());
    assert_adds(&on(&format!("check {delete}"), &dump(web())).json(), -1.0);
    assert_adds(&run(&delete, &dump(web()), &[deployment("web", 4, "1")]).json(), 0.0);
    let renamed = run(&delete, &dump(web()), &[deployment("site", 4, "1")]).json();
    assert_adds(&renamed, 0.0);
    assert_eq!(each(&renamed["workloads"], "name"), ["default/site", "default/web"]);
}

#[test]
fn a_daemon_is_paid_for_on_every_node() {
    let base = dump([web(), running(&daemon_set("logs", "100m"), &["one", "two"])].concat());
    // A node's dollar buys 4 CPUs and 8Gi, which count as one more.
    let larger = check(&base, &[daemon_set("logs", "600m")]);
    assert_adds(&larger, 2.0 * 0.5 / 5.0);
    assert_eq!(
        (&larger["workloads"][0]["kind"], &larger["workloads"][0]["podsAfter"]),
        (&json!("DaemonSet"), &json!(2))
    );
    assert_adds(&check(&base, &[daemon_set("logs", "100m")]), 0.0);
}

#[test]
fn a_changed_pool_reprices_its_pods_and_replaces_its_nodes() {
    let mut base = dump(web());
    base[0] = catalog(&[instance_type("four", 4, 1.0), instance_type("dear", 4, 3.0), instance_type("tiny", 0, 0.1)]);
    let only = |name| {
        let rule = requirement("node.kubernetes.io/instance-type", "In", &[name]);
        [on_demand_pool("general").template(json!({"requirements": [rule]}))]
    };
    let dearer = check(&base, &only("dear"));
    assert_adds(&dearer, 2.0);
    assert_eq!(each(&dearer["nodes"], "instanceType"), ["dear"]);
    let stranding = check(&base, &only("tiny"));
    assert_adds(&stranding, 0.0);
    assert_eq!(items(&stranding["unschedulable"]).len(), 4);
}

#[test]
fn only_the_pods_that_the_change_strands_are_named() {
    let base = with([deployment("web", 2, "1"), deployment("giant", 1, "64")]);
    assert_eq!(run("", &base, &[deployment("web", 3, "1")]).status, 0);
    let stranding = run("-o json --max-increase 0", &base, &[deployment("web", 2, "5"), deployment("giant", 2, "64")]);
    assert_eq!(stranding.status, 3);
    let stranding = stranding.json();
    assert_eq!(each(&stranding["unschedulable"], "pod"), ["default/giant-1", "default/web-0", "default/web-1"]);
    // Pods that can no longer run are no saving.
    assert_adds(&stranding, 0.0);
    assert_eq!(each(&stranding["warnings"], "code"), ["PodsNotPriced"]);

    let mut limited = with([deployment("web", 4, "1")]);
    limited[1]["spec"]["limits"] = json!({"cpu": "4"});
    assert_eq!(each(&check(&limited, &[deployment("web", 5, "1")])["unschedulable"], "reason"), ["LimitExceeded"]);
}

#[test]
fn a_commitment_changes_no_figure_and_that_is_said() {
    let paid = object("podpack.dev/v1", "Commitment", "paid").spec(json!({"hourly": 5, "discount": "40%"}));
    let check = check(&with([deployment("web", 4, "1"), paid]), &[deployment("web", 5, "1")]);
    assert_adds(&check, 0.25);
    assert_eq!(each(&check["warnings"], "code"), ["ListPrices"]);
}

#[test]
fn the_threshold_is_dollars_a_month() {
    let status = |limit: &str, replicas| {
        run(&format!("--max-increase {limit}"), &with([deployment("web", 4, "1")]), &[deployment("web", replicas, "1")])
            .status
    };
    assert_eq!([status("175", 5), status("185", 5), status("0", 4), status("0", 3)], [1, 0, 0, 0]);
}

#[test]
fn a_manifest_without_a_namespace_is_noticed() {
    let base = with([deployment("web", 4, "1").metadata(json!({"namespace": "shop"}))]);
    assert!(run("", &base, &[deployment("web", 4, "1")]).stderr.contains("--namespace"));
    assert_adds(&run("-o json -n shop", &base, &[deployment("web", 4, "1")]).json(), 0.0);
}

#[test]
fn a_bad_change_is_refused_with_its_place() {
    let refused = run("", &cloud(), &[deployment("web", 1, "two")]);
    assert!(refused.status == 2 && refused.stderr.contains("Deployment default/web: spec.template"), "{refused:?}");
    assert_eq!(run("", &cloud(), &[deployment("web", 1, "1"), deployment("web", 2, "1")]).status, 2);
    assert_eq!(on("check --change -", &cloud()).status, 2);
    assert_eq!(run("--lose-zone a", &cloud(), &[deployment("web", 1, "1")]).status, 2);
    assert!(run("", &cloud(), &[]).stderr.contains("the change holds no objects"));
}

#[test]
fn names_stay_text_in_markdown() {
    let name = "a|b`c<img src=x>[d](e)\n# @team";
    let stranded = pod("x", "64").metadata(json!({"name": name})).spec(json!({"nodeSelecter": {}}));
    let markdown = run("-o markdown", &cloud(), &[stranded, deployment("@team", 1, "1")]).stdout;
    assert!(["<img", "[d]", "a|b", "b`c", "\n# "].iter().all(|markup| !markdown.contains(markup)), "{markdown}");
    assert_eq!(markdown.matches("@team").count(), markdown.matches("`default/@team`").count());
    let rows: Vec<&str> = markdown.lines().filter(|line| line.starts_with('|')).collect();
    assert!(rows.len() == 4 && rows.iter().all(|row| row.matches('|').count() == 5), "{markdown}");
}

#[test]
fn a_comment_stays_within_what_github_takes() {
    let change: Vec<Value> =
        (0..60).map(|at| pod(&format!("{at}{}", "<".repeat(250)), &format!("{}", 5 + at))).collect();
    assert!(run("-o markdown", &cloud(), &change).stdout.chars().count() < 65_000);
}
