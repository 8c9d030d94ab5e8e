use std::fs;
use std::os::unix::fs::MetadataExt;

use podpack_testbed::run;
use serde_json::{Value, json};

use crate::podpack;

/// Two types, of which the larger is cheaper by the vCPU, and a daemon that takes an eighth of the larger.
fn cluster(mut objects: Vec<Value>) -> String {
    let kind = |name, cpus: u32, price: f64| {
        json!({"name": name, "capacity": {"cpu": cpus, "memory": format!("{}Gi", cpus * 8), "pods": 100},
               "offerings": [{"zone": "a", "capacityType": "on-demand", "price": price}]})
    };
    objects.extend([
        json!({"apiVersion": "podpack.dev/v1", "kind": "InstanceCatalog", "metadata": {"name": "two"},
               "spec": {"instanceTypes": [kind("small", 4, 0.8), kind("large", 8, 1.0)]}}),
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "main"},
               "spec": {"template": {"spec": {}}, "disruption": {"budgets": [{"nodes": "1"}]}}}),
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"},
               "spec": {"template": {"spec": pod_spec(1)}}}),
    ]);
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

fn pod_spec(cpus: u32) -> Value {
    json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": cpus, "memory": format!("{}Gi", cpus * 8)}}}]})
}

fn pod(namespace: &str, name: &str, cpus: u32) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "spec": pod_spec(cpus)})
}

/// A large node of the pool, with its claim and one pod of one vCPU.
fn running_node(number: usize) -> [Value; 3] {
    let name = format!("node-{number}");
    let labels = json!({
        "karpenter.sh/nodepool": "main", "karpenter.sh/capacity-type": "on-demand", "karpenter.sh/registered": "true",
        "karpenter.sh/initialized": "true", "node.kubernetes.io/instance-type": "large", "topology.kubernetes.io/zone": "a",
    });
    let (metadata, room) = (json!({"name": name, "labels": labels}), json!({"cpu": 8, "memory": "64Gi", "pods": 100}));
    let mut pod = pod("shop", &format!("web-{number}"), 1);
    pod["spec"]["nodeName"] = json!(name);
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": true}]);
    [
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"providerID": name},
               "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}}),
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata, "spec": {},
               "status": {"providerID": name, "nodeName": name}}),
        pod,
    ]
}

fn report(command: &str, objects: Vec<Value>) -> String {
    let run = podpack(&[command, "-f", "-", "-o", "html"], &cluster(objects));
    assert!([0, 3].contains(&run.status), "{}", run.stderr);
    run.stdout
}

/// The page once its script has run, opened with a search for `query`. Any complaint of the browser's fails the test.
fn rendered(html: &str, query: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    fs::write(&page, html).unwrap();
    let (profile, url) =
        (format!("--user-data-dir={}", folder.path().display()), format!("file://{}#find={query}", page.display()));
    let mut args = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--enable-logging=stderr",
        "--dump-dom",
        &profile,
        &url,
    ];
    // Chromium will not start as root with its sandbox.
    if fs::metadata(&page).unwrap().uid() == 0 {
        args.push("--no-sandbox");
    }
    let run = run("chromium", &args, "");
    assert!(run.status == 0 && !run.stderr.contains("CONSOLE"), "{}", run.stderr);
    run.stdout
}

/// The words from the element with this ID to the closing tag `end`, without the markup between them.
fn text(html: &str, id: &str, end: &str) -> String {
    let inside = html.split_once(&format!(r#"id="{id}""#)).unwrap().1.split_once(end).unwrap().0;
    let pieces = inside.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in {text:?}");
}

#[test]
fn the_cost_is_shared_out_among_workloads_daemons_and_idle_room() {
    let html = report("solve", vec![pod("shop", "cart", 4), pod("mail", "relay", 1), pod("mail", "giant", 64)]);
    let cost = text(&html, "cost", "</section>");
    assert_says(&cost, "This plan the nodes shown below $730");
    assert_says(&cost, "Karpenter’s greedy one pod at a time, first fit $730");
    assert_says(&cost, "Lower bound");
    let spend = text(&html, "spend", "</section>");
    assert_says(&spend, "Workloads $456 62% Daemons $91.25 12% Idle room $182 25%");
    assert_says(&spend, "By pool main $730 By namespace shop $365 mail $91.25 By workload cart shop $365");
    assert_says(&text(&html, "unplaced", "</section>"), "1 pod with no place NoInstanceTypeFits");
    assert!(!html.contains("src=") && !html.contains("href=") && !html.contains("url("));

    let page = rendered(&html, "MAIL");
    assert_eq!(text(&page, "found", "</output>"), "1 pod, 1 node, 1 pod with no place");
    assert_says(
        &text(&page, "detail", "</aside>"),
        "CPU 6 of 8 vCPUs Memory 48 of 64 GiB 2 pods, besides daemons mail/relay",
    );
}

#[test]
fn a_repack_shows_its_saving_its_waves_and_where_each_pod_goes() {
    let html = report("repack", (0..3).flat_map(running_node).collect());
    assert_says(&text(&html, "cost", "</section>"), "Now the nodes that run today $2,190");
    assert_says(&text(&html, "waves", "</section>"), "Wave 2 launch 0 nodes drain 1 node move 1 pod");
    let page = rendered(&html, "web-");
    assert_says(&text(&page, "tiles", "<aside"), "Removed main");
    assert_says(&text(&page, "detail", "</aside>"), " from node-");
}

#[test]
fn one_pod_is_found_among_five_thousand_nodes() {
    let page = rendered(&report("solve", (0..5000).flat_map(running_node).collect()), "web-4321");
    assert_eq!(page.matches(r#"<button class="tile dimmed""#).count(), 4999);
    assert_eq!(text(&page, "found", "</output>"), "1 pod, 1 node");
    assert_says(&text(&page, "detail", "</aside>"), "node-4321 large");
}

#[test]
fn names_stay_text() {
    let hostile = r#"</script><!--<script>"'><img src=x onerror=console.log(1)>&amp;"#;
    let mut unplaced = pod(hostile, "picky", 1);
    unplaced["spec"]["nodeSelector"] = json!({hostile: hostile});
    let mut node = running_node(0).map(|object| object.to_string().replace("\"node-0\"", &json!(hostile).to_string()));
    node[0] = node[0].replace("\"a\"", &json!(hostile).to_string());
    let mut objects = Vec::from_iter(node.iter().map(|text| serde_json::from_str(text).unwrap()));
    objects.extend([pod(hostile, hostile, 7), unplaced]);

    let html = report("solve", objects);
    assert!(!html.contains("<img") && !html.contains("<!--"));
    let page = rendered(&html, "onerror");
    let as_text = r#"&lt;/script&gt;&lt;!--&lt;script&gt;"'&gt;&lt;img src=x onerror=console.log(1)&gt;&amp;amp;"#;
    for (id, end) in [("unplaced", "</section>"), ("by-namespace", "</div>"), ("detail", "</aside>")] {
        assert_says(&text(&page, id, end), as_text);
    }
}
