//! A cluster of a few hundred pods in which every rule binds, and every pod has a place.

use podpack_model::keys::{ARCH, CAPACITY_TYPE, HOSTNAME, INSTANCE_TYPE, ZONE};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

const ZONES: [&str; 3] = ["a", "b", "c"];
const GPU: &str = "nvidia.com/gpu";

pub fn every_rule() -> Vec<Value> {
    [supply(), running(), node_rules(), request_rules(), topology_rules(), volume_rules()].concat()
}

/// A running cluster of thinly filled nodes, whose pods spread, repel, attract and hold volumes.
pub fn worn() -> Vec<Value> {
    let mut objects = supply();
    for number in 0..12 {
        let (name, zone) = (format!("old-{number}"), ZONES[number % 3]);
        objects.extend(managed(node(&name, zone, 8), "general", "large"));
        let replica = |app: &str, rules| pod(&format!("{app}-{number}"), "500m").on(&name).spec(rules);
        objects.push(replica("web", spreading(&[spread("web", ZONE)])));
        objects.push(replica("agent", json!({})).owned_by("DaemonSet", "agent"));
        if number < 5 {
            objects.push(replica("queue", required("podAntiAffinity", &[pod_term("queue", HOSTNAME)])));
        } else if number < 8 {
            objects.push(replica("worker", required("podAffinity", &[pod_term("queue", ZONE)])));
        } else {
            objects.extend(bound_claim(&name, &[zone]));
            objects.push(replica("db", mounting(&name)));
        }
    }
    objects.push(deployment("fresh", 5, "700m"));
    objects
}

fn supply() -> Vec<Value> {
    let sized = |name, cpu, price: f64| {
        let spot = offering("a", price / 2.0).with(json!({"capacityType": "spot"}));
        let offerings: Value = ZONES.iter().map(|zone| offering(zone, price)).chain([spot]).collect();
        let labels = json!({"example.com/cores": [format!("{cpu}")]});
        instance_type(name, cpu, price)
            .with(json!({"offerings": offerings, "labels": labels, "volumeLimits": {DRIVER: 3}}))
    };
    let mut reserved = sized("medium", 4, 0.19);
    let reservation = json!({"capacityType": "reserved", "reservationId": "r-1", "reservationCapacity": 2});
    reserved["offerings"].as_array_mut().expect("a list").push(offering("b", 0.001).with(reservation));
    let types = [
        sized("small", 2, 0.1),
        reserved,
        sized("large", 8, 0.36).with(json!({"overhead": {"cpu": "200m", "memory": "512Mi"}})),
        sized("arm", 8, 0.3).with(json!({"labels": {ARCH: ["arm64"]}})),
        sized("gpu", 8, 1.0).with(json!({"capacity": {GPU: "2"}})),
    ];
    let needing = |requirements: &[Value]| json!({"requirements": requirements});
    let varied = requirement(INSTANCE_TYPE, "NotIn", &["gpu"]).with(json!({"minValues": 2}));
    vec![
        catalog(&types),
        pool("general").template(needing(&[varied])),
        pool("committed")
            .template(needing(&[requirement(INSTANCE_TYPE, "In", &["large"])]))
            .spec(json!({"weight": 10, "limits": {"cpu": "16"}})),
        pool("gpu")
            .template(needing(&[requirement(INSTANCE_TYPE, "In", &["gpu"])]))
            .template(tainted(GPU, "NoSchedule")),
        pool("racks")
            .template(needing(&[requirement("rack", "In", &["1", "2"])]))
            .template(tainted("spare", "PreferNoSchedule")),
        daemon_set("agent", "")
            .template(listening("100m", 9100, "TCP"))
            .template(json!({"tolerations": [{"operator": "Exists"}]})),
        daemon_set("driver", "300m")
            .template(tolerating(GPU))
            .template(json!({"nodeSelector": {INSTANCE_TYPE: "gpu"}})),
    ]
}

fn running() -> Vec<Value> {
    vec![
        node("roomy", "a", 8),
        attach_limit("roomy", 1),
        node("tainted", "b", 8).spec(tainted("dedicated", "NoSchedule")),
        node("cordoned", "c", 8).spec(json!({"unschedulable": true})),
        pod("loner", "1").on("roomy").spec(required("podAntiAffinity", &[pod_term("plain", HOSTNAME)])),
        pod("store", "1").on("tainted"),
        pod("leaving", "1").on("roomy").metadata(json!({"deletionTimestamp": "2020-01-01T00:00:00Z"})),
    ]
}

fn node_rules() -> Vec<Value> {
    let gpu = container("1").with(json!({"resources": {"limits": {GPU: "1"}}}));
    vec![
        deployment("plain", 60, "300m"),
        deployment("intel", 12, "700m").template(json!({"nodeSelector": {"beta.kubernetes.io/arch": "amd64"}})),
        deployment("racked", 4, "400m").template(json!({"nodeSelector": {"rack": "2"}})),
        deployment("either", 10, "400m")
            .template(node_affinity(&[term(ZONE, "In", &["far"]), term("example.com/cores", "Gt", &["4"])])),
        deployment("steady", 10, "400m").template(node_affinity(&[term(CAPACITY_TYPE, "NotIn", &["spot"])])),
        deployment("fond", 6, "200m").template(preferred_nodes(term(ZONE, "In", &["c"]))),
        deployment("dedicated", 8, "900m").template(tolerating("dedicated")),
        deployment("train", 5, "").template(tolerating(GPU)).template(json!({"containers": [gpu]})),
        deployment("ingress", 5, "").template(listening("200m", 443, "TCP")),
        deployment("quic", 5, "").template(listening("200m", 443, "UDP")),
    ]
}

fn request_rules() -> Vec<Value> {
    let init = |name, cpu| container(cpu).with(json!({"name": name}));
    let sidecar = init("proxy", "300m").with(json!({"restartPolicy": "Always"}));
    let no_requests = json!({"containers": [{"name": "main", "image": "app"}]});
    let defaults = json!({"limits": [{"type": "Container", "defaultRequest": {"cpu": "600m", "memory": "1Gi"}}]});
    let sandbox = json!({"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}, "scheduling": {"nodeSelector": {ARCH: "amd64"}}});
    let limited = json!({"namespace": "limited"});
    vec![
        deployment("meshed", 10, "200m").template(json!({"initContainers": [sidecar, init("migrate", "600m")]})),
        deployment("whole", 6, "100m").template(json!({"resources": {"requests": {"cpu": "800m", "memory": "2Gi"}}})),
        object("v1", "LimitRange", "defaults").metadata(limited.clone()).spec(defaults),
        deployment("defaulted", 8, "").metadata(limited).template(no_requests),
        object("node.k8s.io/v1", "RuntimeClass", "sandbox").with(sandbox),
        deployment("sandboxed", 8, "250m").template(json!({"runtimeClassName": "sandbox"})),
    ]
}

fn topology_rules() -> Vec<Value> {
    let spread_as = |app, key, changes| spreading(&[spread(app, key).with(changes)]);
    let across = pod_term("defaulted", HOSTNAME).with(json!({"namespaces": ["limited"]}));
    let policies = json!({"minDomains": 3, "nodeTaintsPolicy": "Honor", "nodeAffinityPolicy": "Ignore", "matchLabelKeys": ["track"]});
    vec![
        deployment("zonal", 21, "300m")
            .template(spreading(&[spread("zonal", ZONE), spread("zonal", HOSTNAME).with(json!({"maxSkew": 3}))])),
        deployment("strict", 10, "200m")
            .template(spread_as("strict", ZONE, policies))
            .spec(json!({"template": {"metadata": {"labels": {"track": "blue"}}}})),
        deployment("loose", 10, "200m").template(spread_as(
            "loose",
            ZONE,
            json!({"whenUnsatisfiable": "ScheduleAnyway"}),
        )),
        deployment("quorum", 3, "500m").template(required("podAntiAffinity", &[pod_term("quorum", ZONE)])),
        deployment("cache", 6, "500m").template(required("podAntiAffinity", &[pod_term("cache", HOSTNAME)])),
        deployment("shy", 6, "200m")
            .template(required("podAntiAffinity", &[across]))
            .template(preferred("podAntiAffinity", pod_term("shy", HOSTNAME))),
        deployment("client", 8, "200m").template(required("podAffinity", &[pod_term("cache", HOSTNAME)])),
        deployment("reader", 8, "400m").template(required("podAffinity", &[pod_term("store", ZONE)])),
        deployment("herd", 10, "600m").template(required("podAffinity", &[pod_term("herd", ZONE)])),
    ]
}

fn volume_rules() -> Vec<Value> {
    let template = json!({"metadata": {"name": "data"}, "spec": claim("data", "two-zones")["spec"]});
    let stateful = deployment("log", 10, "100m")
        .with(json!({"kind": "StatefulSet"}))
        .spec(json!({"volumeClaimTemplates": [template]}));
    let mut objects = vec![storage_class("two-zones", &["a", "c"]), stateful];
    for number in 0..12 {
        let name = format!("db-{number}");
        let mode = if number < 2 { "ReadWriteOncePod" } else { "ReadWriteOnce" };
        objects
            .extend(bound_claim(&name, &[ZONES[number % 3]]).map(|object| object.spec(json!({"accessModes": [mode]}))));
        objects.push(pod(&name, "100m").spec(mounting(&name)));
    }
    objects
}
