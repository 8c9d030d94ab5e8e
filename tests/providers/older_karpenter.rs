//! v1alpha5 Provisioners and v1beta1 NodePools.

use podpack_model::ConsolidationPolicy;
use podpack_model::keys::{ARCH, INSTANCE_TYPE, PROVISIONER};
use podpack_testbed::objects::*;
use serde_json::{Value, json};

use crate::{each, ec2_catalog, plan, read};

fn provisioner(spec: Value) -> Value {
    object("karpenter.sh/v1alpha5", "Provisioner", "old").spec(spec)
}

#[test]
fn the_aws_defaults_apply_only_to_a_provisioner_known_to_be_on_aws() {
    let launched = |spec: Value| {
        let plan = plan("solve", &[ec2_catalog(), provisioner(spec), pod("a", "1")]);
        ["instanceType", "capacityType"].map(|field| each(&plan["nodes"], field).concat())
    };
    let any_arch = requirement(ARCH, "Exists", &[]);
    assert_eq!(launched(json!({"providerRef": {"name": "absent"}})), ["t4g.large", "spot"]);
    assert_eq!(launched(json!({"provider": {}, "requirements": [any_arch]})), ["m5.large", "on-demand"]);
    let any_type = requirement(INSTANCE_TYPE, "Exists", &[]);
    assert_eq!(launched(json!({"provider": {}, "requirements": [any_arch, any_type]})), ["t4g.large", "on-demand"]);
}

#[test]
fn a_provisioner_consolidates_only_if_it_says_so() {
    let specs = [json!({}), json!({"ttlSecondsAfterEmpty": 30}), json!({"consolidation": {"enabled": true}})];
    let policies = specs.map(|spec| read(&[provisioner(spec)]).pools[0].disruption.consolidation);
    assert_eq!(
        policies,
        [ConsolidationPolicy::Never, ConsolidationPolicy::WhenEmpty, ConsolidationPolicy::WhenEmptyOrUnderutilized]
    );
}

#[test]
fn a_provisioner_owns_its_labelled_nodes_and_reads_the_old_annotations() {
    let node = node("n", "a", 2).labels(json!({PROVISIONER: "old"}));
    let pod = pod("a", "1").on("n").metadata(json!({"annotations": {"karpenter.sh/do-not-evict": "true"}}));
    let old = read(&[
        provisioner(json!({})).with(json!({"status": {"resources": {"cpu": "1", "pods": "99"}}})),
        node.clone(),
        pod.clone(),
    ]);
    assert_eq!((old.nodes[0].pool, old.nodes[0].pods[0].do_not_disrupt), (Some(0), true));
    assert_eq!(["cpu", "pods"].map(|name| old.pools[0].usage.get(name)), [2000, 99]);
    assert!(!read(&[pool("new"), node, pod]).nodes[0].pods[0].do_not_disrupt);
}

#[test]
fn a_provisioner_may_not_set_a_kubernetes_label() {
    let closed = |key: &str| read(&[provisioner(json!({"labels": {key: "x"}}))]).pools[0].closed.is_some();
    assert_eq!(["kubernetes.io/role", "node.kubernetes.io/role", "team"].map(closed), [true, false, false]);
}

#[test]
fn a_v1beta1_pool_holds_the_kubelet_settings() {
    let spec = json!({"nodeClassRef": {"name": "default"}, "kubelet": {"maxPods": 7}});
    let snapshot = read(&[object("karpenter.sh/v1beta1", "NodePool", "beta").template(spec)]);
    assert!(snapshot.pools[0].catalog.types.iter().all(|kind| kind.allocatable.get("pods") == 7));
}
