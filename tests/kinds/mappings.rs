//! A user's own PodMappings.

use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::{assert_has, pending, read, try_read, yaml};

fn cache() -> Value {
    yaml(include_str!("../../examples/operators/cache.yaml")).remove(0)
}

pub fn mapping(set: Value) -> Value {
    let mut mapping = yaml(include_str!("../../examples/operators/cache-mapping.yaml")).remove(0);
    mapping["spec"]["podSets"][0] = mapping["spec"]["podSets"][0].take().with(set);
    mapping
}

#[test]
fn a_mapping_counts_wherever_it_stands_and_ends_the_warning() {
    assert_has(&read(&[cache()]).warnings[0].message, "PodMapping");
    let own = mapping(json!({}));
    for objects in [vec![cache(), own.clone()], vec![own.clone(), cache(), own, cache()]] {
        let snapshot = read(&objects);
        assert_eq!((pending(&snapshot), snapshot.warnings), (vec!["sessions x6 500m 6144Mi".into()], vec![]));
    }
}

#[test]
fn a_pod_that_the_resource_owns_counts_without_any_labels_and_is_the_model_for_the_rest() {
    let owned = pod("x", "1").on("n").owned_by("Cache", "sessions").metadata(json!({"namespace": "data"}));
    assert_eq!(pending(&read(&[cache(), mapping(json!({})), owned, node("n", "a", 8)])), ["sessions x5 1000m 0Mi"]);
}

#[test]
fn a_mapping_overrules_the_built_in_one() {
    let own = mapping(json!({"replicas": 7})).spec(json!({"group": "postgresql.cnpg.io", "kinds": ["Cluster"]}));
    assert_eq!(pending(&read(&[own, object("postgresql.cnpg.io/v1", "Cluster", "db")])), ["db x7 0m 0Mi"]);
}

#[test]
fn a_bad_mapping_is_refused_with_its_field() {
    let doubling = (0..40).fold("size(a)".to_owned(), |inner, _| format!("cel.bind(a, a + a, {inner})"));
    let cases = [
        (
            json!({"replica": 1}),
            "PodMapping caches: spec.podSets[0].replica: is not a known field; did you mean replicas?",
        ),
        (json!({"replicas": "spec.shards"}), "an expression starts with ="),
        (json!({"replicas": "=spec.shards +"}), "spec.podSets[0].replicas: is not valid CEL, at 1:"),
        (
            json!({"replicas": "=spec.shard"}),
            "Cache data/sessions: under PodMapping caches of input, spec.podSets[0].replicas reads",
        ),
        (json!({"replicas": "=spek.shards"}), "uses spek"),
        (json!({"replicas": "=-1"}), "pod set sessions: replicas: \"-1\" is out of range"),
        (json!({"replicas": 4_000_000_000u32}), "over the limit"),
        (json!({"template": "=spec.pod"}), "spec.podSets[0].template reads a field that is not there"),
        (json!({"template": "=spec.resources"}), "template.spec: is required"),
        (json!({"forEach": "=spec.shards"}), "neither a list nor a map"),
        (json!({"if": "=spec.shards"}), "neither true nor false"),
        (json!({"replicas": format!("=cel.bind(a, 'xx', {doubling})")}), "takes more work than podpack allows"),
        (json!({"replicas": format!("=1{}", " + 1".repeat(2000))}), "spec.podSets[0].replicas"),
        (json!({"replicas": format!("={}1{}", "(".repeat(4000), ")".repeat(4000))}), "spec.podSets[0].replicas"),
    ];
    for (set, words) in cases {
        assert_has(&try_read(&[cache(), mapping(set)]).unwrap_err(), words);
    }
    let second = mapping(json!({})).metadata(json!({"name": "again"}));
    assert_has(&try_read(&[mapping(json!({})), second]).unwrap_err(), "Cache is also mapped by PodMapping caches");
}

#[test]
fn a_bad_resource_is_refused_with_its_name() {
    let odd = cache().spec(json!({"resources": {"requests": {"cpu": "2 cores"}}}));
    let error = try_read(&[odd.clone(), mapping(json!({}))]).unwrap_err();
    assert_has(&error, "Cache data/sessions: pod set sessions: template.spec.containers[0].resources.requests.cpu");
    assert_has(&try_read(&[odd, cache(), mapping(json!({}))]).unwrap_err(), "differs from the version");
}
