//! What claims mean for a pod.

use podpack_model::keys::ZONE;
use podpack_model::{NodeTerm, Pod};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::{assert_warns, only_pod, read};

fn mounting_pod(objects: &[Value]) -> Pod {
    only_pod(&[objects, &[pod("a", "1").spec(mounting("data"))]].concat())
}

fn zones(terms: &[NodeTerm]) -> Vec<&str> {
    terms.iter().flat_map(|term| &term.labels).flat_map(|rule| &rule.values).map(|zone| &**zone).collect()
}

#[test]
fn a_pod_is_refused_for_a_claim_that_cannot_bind() {
    let [one, other] = bound_claim("data", &["a"]);
    let (bound, volume) = if one["kind"] == "PersistentVolume" { (other, one) } else { (one, other) };
    let immediate = storage_class("fast", &[]).with(json!({"volumeBindingMode": null}));
    let cases = [
        (vec![], "no PersistentVolumeClaim default/data"),
        (vec![claim("data", "fast")], "no StorageClass fast"),
        (vec![claim("data", "")], "has no storage class"),
        (vec![claim("data", "fast"), immediate], "Immediate"),
        (vec![bound.clone()], "no PersistentVolume "),
        (vec![bound.clone().metadata(json!({"annotations": null})), volume.clone()], "bind-completed"),
        (vec![bound.clone().metadata(json!({"deletionTimestamp": crate::NOW})), volume.clone()], "being deleted"),
    ];
    for (objects, cause) in cases {
        let message = &mounting_pod(&objects).refusal.unwrap().message;
        assert!(message.contains(cause), "{message}");
    }
    let pod = mounting_pod(&[bound, volume.labels(json!({"failure-domain.beta.kubernetes.io/zone": "a__b"}))]);
    let topology = &pod.volumes[0].topology;
    assert_eq!(
        (pod.refusal.is_none(), zones(&topology.terms), zones(&topology.kubernetes_only[0])),
        (true, vec!["a"], vec!["a", "b"])
    );
}

#[test]
fn a_claim_template_takes_its_existing_claim_or_the_default_class() {
    let set = deployment("db", 2, "1")
        .with(json!({"kind": "StatefulSet", "spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}}));
    let default = json!({"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}, "provisioner": "kubernetes.io/aws-ebs"});
    let snapshot =
        read(&[[set.clone(), storage_class("usual", &["b"]).with(default)], bound_claim("data-db-0", &["a"])].concat());
    let [kept, fresh] = [0, 1].map(|at| &snapshot.pending[at].volumes[0]);
    assert_eq!((zones(&kept.topology.terms), zones(&fresh.topology.terms)), (vec!["a"], vec!["b"]));
    assert_eq!((&*fresh.claim, fresh.driver.as_deref()), ("default/data-db-1", Some("ebs.csi.aws.com")));

    let alone = read(&[set]);
    assert!(alone.pending.iter().all(|pod| pod.refusal.is_none() && pod.volumes[0].topology.terms.is_empty()));
    assert_warns(&alone, "fit any zone");
}

#[test]
fn storage_capacity_narrows_a_new_volume() {
    let room = |zone: &str, size: &str| {
        let fields =
            json!({"storageClassName": "fast", "capacity": size, "nodeTopology": {"matchLabels": {ZONE: zone}}});
        object("storage.k8s.io/v1", "CSIStorageCapacity", zone).with(fields)
    };
    let pod = mounting_pod(&[
        claim("data", "fast")
            .spec(json!({"accessModes": ["ReadWriteOncePod"], "resources": {"requests": {"storage": "5Gi"}}})),
        storage_class("fast", &[]).with(json!({"provisioner": "disk"})),
        object("storage.k8s.io/v1", "CSIDriver", "disk").spec(json!({"storageCapacity": true})),
        room("a", "1Gi"),
        room("b", "9Gi"),
    ]);
    assert_eq!((zones(&pod.volumes[0].topology.kubernetes_only[0]), pod.volumes[0].single_pod), (vec!["b"], true));
}
