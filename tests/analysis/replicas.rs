//! `--replicas min|max`.

use podpack_testbed::objects::{Object, deployment, object};
use serde_json::{Value, json};

use crate::fixtures::{autoscaler, cloud, each, on, running, running_node};

fn pods(bound: &str, objects: &[Value]) -> Value {
    on(&format!("solve -o json --replicas {bound}"), &[&cloud(), objects].concat()).json()["summary"]["pods"].take()
}

#[test]
fn only_autoscaled_workloads_go_to_their_bounds() {
    let objects = [deployment("web", 4, "1"), autoscaler("web", 2, 9), deployment("fixed", 1, "1")];
    assert_eq!([pods("min", &objects), pods("max", &objects), pods("max --scale 2", &objects)], [3, 10, 20]);
    // A HorizontalPodAutoscaler leaves a workload at zero alone.
    assert_eq!(pods("max", &[deployment("web", 0, "1"), autoscaler("web", 2, 9)]), 0);
}

#[test]
fn keda_wakes_a_workload_unless_it_is_paused() {
    let scaler = object("keda.sh/v1alpha1", "ScaledObject", "web").spec(
        json!({"scaleTargetRef": {"name": "web"}, "minReplicaCount": 2, "idleReplicaCount": 0, "maxReplicaCount": 7}),
    );
    let paused = scaler.clone().metadata(json!({"annotations": {"autoscaling.keda.sh/paused": "true"}}));
    assert_eq!(pods("max", &[deployment("web", 0, "1"), scaler]), 7);
    assert_eq!(pods("max", &[deployment("web", 3, "1"), paused]), 3);
}

#[test]
fn running_pods_count_and_those_over_the_minimum_end() {
    let web = running(&deployment("web", 4, "2"), &["one", "one", "two", "two"]);
    let others = [running_node("one", "a"), running_node("two", "b"), vec![autoscaler("web", 2, 6)]].concat();
    // With its Deployment and without.
    for objects in [[&others, &web[..]].concat(), [&others, &web[2..]].concat()] {
        assert_eq!(pods("max", &objects), 2);
        let at_night = on("repack -o json --replicas min", &[cloud(), objects].concat()).json();
        assert_eq!(each(&at_night["removals"], "node"), ["two"]);
    }
}

#[test]
fn without_an_autoscaler_it_warns() {
    let plan = on("solve -o json --replicas max", &[cloud(), vec![deployment("web", 1, "1")]].concat()).json();
    assert_eq!(each(&plan["warnings"], "code"), ["OptionHasNoEffect"]);
}
