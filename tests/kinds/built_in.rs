//! The kinds that podpack knows.

use podpack_ingest::Replicas;
use podpack_model::{WarningCode, keys};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::{assert_has, cost_change, pending, planned, read, read_at, yaml};

pub fn cases() -> Vec<Value> {
    yaml(include_str!("built_in.yaml"))
}

fn case(name: &str) -> Value {
    cases().into_iter().find(|case| name_of(case) == name).unwrap()
}

fn running(name: &str, labels: Value) -> Value {
    pod(name, "1").labels(labels).on("n")
}

fn lacking(objects: &[Value]) -> Vec<String> {
    pending(&read(&[objects, &[node("n", "a", 64)]].concat()))
}

#[test]
fn each_kind_stands_for_its_pods_with_the_operators_defaults() {
    for case in cases() {
        let snapshot = read(std::slice::from_ref(&case));
        assert_eq!(json!(pending(&snapshot)), case["expect"]);
        let is_about_storage = |code| code == WarningCode::MissingObject;
        assert!(snapshot.warnings.iter().all(|warning| is_about_storage(warning.code)), "{:?}", snapshot.warnings);
    }
}

#[test]
fn what_has_ended_or_is_suspended_or_deleted_adds_nothing() {
    for case in cases() {
        let deleted = json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}});
        for patch in case["ended"].as_array().into_iter().flatten().chain([&deleted]) {
            assert_eq!(lacking(&[case.clone().with(patch.clone())]), [""; 0], "{patch}");
        }
    }
}

#[test]
fn pods_that_exist_with_the_operators_labels_are_not_counted_twice() {
    for case in cases() {
        let made = read(std::slice::from_ref(&case)).pending;
        let labels = |at: usize| made[at].labels.iter().map(|(key, value)| (&**key, &**value)).collect();
        let mut objects: Vec<_> = (0..made.len()).map(|at| running(&format!("made{at}"), labels(at))).collect();
        objects.push(case);
        assert_eq!(lacking(&objects), [""; 0]);
        let fewer = read(&[&objects[1..], &[node("n", "a", 64)]].concat()).pending;
        assert_eq!(Vec::from_iter(fewer.iter().map(|pod| &pod.labels)), [&made[0].labels]);
    }
}

#[test]
fn workloads_that_the_operator_made_stand_for_their_own_replicas() {
    let set = deployment("prometheus-main", 2, "7").with(json!({"kind": "StatefulSet"})).owned_by("Prometheus", "main");
    let one = pod("prometheus-main-0", "7").on("n").owned_by("StatefulSet", "prometheus-main");
    let expected = ["prometheus-main x4 1110m 500Mi", "prometheus-main x1 7000m 0Mi"];
    assert_eq!(lacking(&[case("main"), set, one]), expected);

    // The chain of owners passes through kinds that have no mapping.
    let configuration = object("serving.knative.dev/v1", "Configuration", "hello").owned_by("Service", "hello");
    let revision = object("serving.knative.dev/v1", "Revision", "hello-1").owned_by("Configuration", "hello");
    let served = deployment("hello-1-deployment", 3, "2").owned_by("Revision", "hello-1");
    assert_eq!(lacking(&[case("hello"), configuration, revision, served]), ["hello-1-deployment x3 2000m 0Mi"]);
}

#[test]
fn a_ray_jobs_cluster_counts_once() {
    let job = case("train");
    let cluster = object("ray.io/v1", "RayCluster", "train-x").spec(job["spec"]["rayClusterSpec"].clone());
    let expected = ["train-submitter x1 500m 200Mi", "train-x-head x1 2000m 0Mi"];
    assert_eq!(lacking(&[job, cluster.owned_by("RayJob", "train")]), expected);
}

#[test]
fn a_job_sets_finished_job_is_not_made_again() {
    let labels = json!({"jobset.sigs.k8s.io/jobset-name": "sweep", "jobset.sigs.k8s.io/replicatedjob-name": "a"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container("1")]}});
    let job = |name: &str, succeeded: u32| {
        let spec = json!({"parallelism": 4, "completions": 3, "template": template});
        object("batch/v1", "Job", name).spec(spec).with(json!({"status": {"succeeded": succeeded}}))
    };
    let objects = [case("sweep"), job("sweep-a-0", 3), job("sweep-a-1", 2)];
    assert_eq!(lacking(&objects), ["sweep-a-1 x1 1000m 0Mi", "sweep-b x1 2000m 0Mi"]);
}

#[test]
fn a_rollout_takes_its_template_from_a_deployment_and_follows_its_autoscaler() {
    let rollout = |scale_down: &str| {
        let reference = json!({"kind": "Deployment", "name": "old", "scaleDown": scale_down});
        object("argoproj.io/v1alpha1", "Rollout", "new").spec(json!({"replicas": 3, "workloadRef": reference}))
    };
    let old = deployment("old", 2, "2");
    assert_eq!(lacking(&[rollout("never"), old.clone()]), ["new x3 2000m 0Mi", "old x2 2000m 0Mi"]);
    let bounds = json!({"minReplicas": 5, "maxReplicas": 9, "scaleTargetRef": {"kind": "Rollout", "name": "new"}});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "new").spec(bounds);
    assert_eq!(lacking(&[rollout("onsuccess"), old, autoscaler]), ["new x5 2000m 0Mi"]);
    assert_has(&read(&[rollout("never")]).warnings[0].message, "Deployment old is not in the input");
}

#[test]
fn operators_rules_and_disks_reach_their_pods() {
    let first = |objects: &[Value]| read(objects).pending[0].clone();
    let database = first(&[case("db")]);
    assert_eq!((database.spec.preferred_anti_affinity.len(), database.volumes.len()), (1, 2));
    let apart = case("db").spec(json!({"affinity": {"podAntiAffinityType": "required", "topologyKey": keys::ZONE}}));
    let plan = planned(&["solve"], &[apart, catalog(&[instance_type("large", 8, 1.0)])]);
    assert_eq!((plan.nodes.len(), plan.unschedulable.len()), (2, 1));

    let template = json!({"kafka": {"template": {"pod": tolerating("kafka")}}});
    let broker = first(&[case("brokers"), object("kafka.strimzi.io/v1", "Kafka", "events").spec(template)]);
    assert_eq!((broker.spec.tolerations.len(), broker.volumes.len()), (1, 1));

    let large = json!({"containers": [{"name": "kserve-container", "resources": {"requests": {"memory": "6Gi"}}}]});
    let runtime = object("serving.kserve.io/v1alpha1", "ClusterServingRuntime", "vllm").spec(large);
    let service = case("iris").spec(json!({"predictor": {"model": {"runtime": "vllm"}}}));
    assert_eq!(lacking(&[service, runtime])[0], "iris-predictor x2 4025m 6144Mi");

    let pods = read(&[case("etl"), case("logs")]).pending;
    assert_eq!(pods.iter().map(|pod| pod.spec.requests.get("nvidia.com/gpu")).sum::<i64>(), 3);
    assert_eq!(pods.iter().filter(|pod| !pod.spec.spreads.is_empty()).count(), 1);
}

#[test]
fn a_service_that_starts_at_zero_says_so() {
    let idle = case("hello")
        .spec(json!({"template": {"metadata": {"annotations": {"autoscaling.knative.dev/minScale": "0"}}}}));
    assert_has(&read(&[idle]).warnings[0].message, "starts with no replicas");
}

#[test]
fn each_kind_follows_its_own_bounds() {
    for case in cases() {
        let count = |snapshot: podpack_model::Snapshot| json!(snapshot.pending.len());
        let objects = std::slice::from_ref(&case);
        let most = if case["most"].is_null() { count(read(objects)) } else { case["most"].clone() };
        assert_eq!(count(read_at(Replicas::Max, objects)), most, "{}", name_of(&case));
    }
    let executor = json!({"sparkoperator.k8s.io/app-name": "etl", "spark-role": "executor"});
    let mut dump = Vec::from_iter((0..5).map(|at| running(&format!("e{at}"), executor.clone())));
    dump.extend([node("n", "a", 64), case("etl")]);
    let [least, most] = [Replicas::Min, Replicas::Max].map(|bound| read_at(bound, &dump));
    assert_eq!([least.nodes[0].pods.len(), most.nodes[0].pods.len(), most.pending.len()], [3, 5, 6]);

    let endless = case("raw").metadata(json!({"annotations": {"serving.kserve.io/deploymentMode": "Knative"}}));
    assert_has(&read_at(Replicas::Max, &[endless]).warnings[0].message, "has no maximum");
    let of_cluster = pod("w", "1").owned_by("RayCluster", "ray");
    assert_has(&format!("{:?}", read_at(Replicas::Max, &[of_cluster]).warnings), "the pods of each RayCluster");
}

#[test]
fn a_change_to_a_resource_is_priced_over_its_running_pods() {
    let database = |instances: u32, cpu: &str| {
        let spec = json!({"instances": instances, "resources": {"requests": {"cpu": cpu}}, "affinity": {"enablePodAntiAffinity": false}});
        object("postgresql.cnpg.io/v1", "Cluster", "db").spec(spec)
    };
    let labels = json!({"cnpg.io/cluster": "db", "cnpg.io/podRole": "instance"});
    let containers = json!({"containers": [container("1").with(json!({"name": "postgres"}))]});
    let instance = |at| running(&format!("db-{at}"), labels.clone()).spec(containers.clone()).owned_by("Cluster", "db");
    let mut base = vec![catalog(&[instance_type("large", 8, 0.8)]), pool("general")];
    base.extend((1..=3).map(instance).chain(managed(node("n", "a", 8), "general", "large")));
    for base in [[&base[..], &[database(3, "1")]].concat(), base] {
        let changes =
            [(3, "1"), (4, "1"), (2, "1"), (3, "2")].map(|(count, cpu)| cost_change(&base, &database(count, cpu)));
        assert!(
            changes[0] == 0.0 && changes[1] > 0.0 && changes[2] < 0.0 && changes[3] > 2.0 * changes[1],
            "{changes:?}"
        );
    }
}
