use podpack_testbed::Run;

use crate::{assert_refused, podpack};

fn solve(object: &str, flags: &[&str]) -> Run {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web}]}}";
    podpack(&[&["solve", "-f", "-", "--strategy", "reference"], flags].concat(), format!("---\n{pod}\n---\n{object}"))
}

fn node(labels: &str) -> String {
    format!("{{apiVersion: v1, kind: Node, metadata: {{name: one, labels: {{{labels}}}}}}}")
}

fn pool(zones: &str) -> String {
    let requirement = format!("{{key: topology.kubernetes.io/zone, operator: In, values: [{zones}]}}");
    let spec = format!("{{template: {{spec: {{requirements: [{requirement}]}}}}}}");
    format!("{{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {{name: main}}, spec: {spec}}}")
}

#[test]
fn another_region_or_cloud_is_refused_with_the_commands_that_import_it() {
    for (object, command) in [
        (node("topology.kubernetes.io/region: eu-west-1"), "fetch aws --region eu-west-1"),
        (node("failure-domain.beta.kubernetes.io/zone: us-gov-west-1a"), "fetch aws --region us-gov-west-1"),
        (node("topology.kubernetes.io/zone: europe-west4-b"), "import gcp --region europe-west4"),
        (
            node("kubernetes.azure.com/mode: user, topology.kubernetes.io/region: eastus2"),
            "import azure --region eastus2",
        ),
        (node("ibm-cloud.kubernetes.io/zone: us-east-1"), "import ibm --region REGION"),
        (
            "{apiVersion: v1, kind: Node, metadata: {name: one}, spec: {providerID: 'gce://project/zone/one'}}".into(),
            "import gcp",
        ),
        (
            "{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: one, region: eu-north-1}}".into(),
            "fetch aws --region eu-north-1",
        ),
        (pool("us-west-2a, us-west-2b"), "fetch aws --region us-west-2"),
    ] {
        assert_refused(&solve(&object, &[]), &[command, "aws-us-east-1", "--catalog"]);
    }
}

#[test]
fn a_cluster_that_could_be_in_us_east_1_is_planned() {
    for object in [
        node("topology.kubernetes.io/region: us-east-1, topology.kubernetes.io/zone: us-east-1-bos-1a"),
        node("topology.kubernetes.io/zone: rack-1-a"),
        pool("us-east-1a, us-west-2a"),
    ] {
        let run = solve(&object, &[]);
        assert_eq!(run.status, 0, "{}", run.stderr);
    }
}

#[test]
fn naming_the_embedded_catalog_overrides_the_check() {
    let run = solve(&node("topology.kubernetes.io/region: eu-west-1"), &["--catalog", "aws-us-east-1"]);
    assert_eq!(run.status, 0, "{}", run.stderr);
}
