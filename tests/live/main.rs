//! `podpack snapshot`, `--kubeconfig` and `--context`, against a real API server on loopback.

mod commands;
mod fields;
mod network;

use std::fs;
use std::path::Path;

use anyhow::Result;
use podpack_testbed::{ControlPlane, free_port};
use serde_json::{Value, json};

use crate::commands::{against, assert_refused, plan_of, snapshot, solve};

const CLUSTER: &str = concat!(include_str!("cluster.yaml"), "---\n", include_str!("groups.yaml"));

/// One test, since each control plane takes seconds to start.
#[test]
fn a_live_cluster_is_read() -> Result<()> {
    let plane = ControlPlane::start()?;
    let admin = plane.kubeconfig();
    assert!(snapshot(&admin, &[]).contains("kube-system"), "a cluster without Karpenter's CRDs is read");

    plane.install_karpenter_crds()?;
    for kind in [
        "cluster.x-k8s.io/v1beta1/MachineDeployment",
        "infrastructure.cluster.x-k8s.io/v1beta2/AWSMachineTemplate",
        "keda.sh/v1alpha1/ScaledObject",
    ] {
        install_schemaless_crd(&plane, kind)?;
    }
    plane.kubectl(&["apply", "--validate=false", "-f", "-"], CLUSTER)?;
    it_gives_the_plan_of_its_manifests(&admin);
    a_snapshot_holds_nothing_private(&admin);
    a_snapshot_keeps_the_commitments_that_it_is_given(&admin)?;
    the_shipped_role_is_enough_and_a_lesser_one_is_named(&plane)?;
    contexts_and_exec_credentials_are_honoured(&plane)?;
    network::proxies_are_chosen_as_kubectl_chooses_them(&plane)?;
    a_long_list_is_read_to_its_end(&plane)
}

fn install_schemaless_crd(plane: &ControlPlane, group_version_kind: &str) -> Result<()> {
    let [group, version, kind] = group_version_kind.split('/').collect::<Vec<_>>()[..] else { unreachable!() };
    let (plural, schema) =
        (format!("{}s", kind.to_lowercase()), json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    let versions = json!([{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
    plane.install_crds(&[json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions},
    })])
}

fn it_gives_the_plan_of_its_manifests(admin: &Path) {
    let expected = solve(CLUSTER);
    assert_eq!([&expected["summary"]["placed"], &expected["summary"]["newNodes"]], [8, 6]);
    let live = plan_of(against(admin, &["solve", "-o", "json"]));
    assert_eq!([&live["summary"], &live["scale"]], [&expected["summary"], &expected["scale"]]);
    assert_eq!(solve(&snapshot(admin, &[])), live);
    assert_eq!(solve(&snapshot(admin, &["-o", "yaml"])), live);
    assert_eq!(solve(&snapshot(admin, &["--anonymize"]))["summary"], live["summary"]);
    assert_eq!(plan_of(against(admin, &["repack", "-o", "json"]))["summary"]["placed"], 8);
}

fn a_snapshot_keeps_the_commitments_that_it_is_given(admin: &Path) -> Result<()> {
    let reserved =
        json!({"ReservedInstancesId": "secret", "State": "active", "InstanceType": "m5.large", "InstanceCount": 9});
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, json!({"ReservedInstances": [reserved]}).to_string())?;
    let path = file.path().to_string_lossy();
    let live = plan_of(against(admin, &["solve", "-o", "json", "-f", &path]));
    assert!(live["summary"]["hourlyBill"].is_number());
    assert_eq!(solve(&snapshot(admin, &["-f", &path])), live);
    let anonymized = snapshot(admin, &["--anonymize", "-f", &path]);
    assert!(!anonymized.contains("secret"));
    assert_eq!(solve(&anonymized)["summary"], live["summary"]);
    Ok(())
}

fn a_snapshot_holds_nothing_private(admin: &Path) {
    let plain = snapshot(admin, &[]);
    assert!(plain.contains("secretweb") && !plain.contains("hush") && !plain.contains("secretkeys"), "{plain}");
    let anonymized = snapshot(admin, &["--anonymize"]);
    for private in ["secret", "hush", "10-20-30", "10.20.30"] {
        assert!(!anonymized.contains(private), "{private} is in {anonymized}");
    }
}

fn the_shipped_role_is_enough_and_a_lesser_one_is_named(plane: &ControlPlane) -> Result<()> {
    let account = |name: &str, role: &str| {
        plane.kubectl(&["create", "-f", "-"], &role.replace("podpack-reader", name))?;
        plane.kubectl(&["create", "serviceaccount", name], "")?;
        let subject = format!("--serviceaccount=default:{name}");
        plane.kubectl(&["create", "clusterrolebinding", name, "--clusterrole", name, &subject], "")?;
        plane.kubeconfig_for(name, plane.kubectl(&["create", "token", name], "")?.trim())
    };
    let role = include_str!("../../deploy/rbac.yaml");
    assert_eq!(snapshot(&account("reader", role)?, &[]), snapshot(&plane.kubeconfig(), &[]));

    let older = against(&account("older", &role.replace(" resourceclaims,", ""))?, &["snapshot"]);
    assert!(older.status == 0 && older.stderr.contains("list resourceclaims.resource.k8s.io"), "{}", older.stderr);

    let lesser = account("lesser", &role.replace(" pods,", "").replace(" nodepools,", ""))?;
    assert_refused(&against(&lesser, &["snapshot"]), "in all namespaces: pods, nodepools.karpenter.sh.");
    assert_refused(&against(&plane.kubeconfig_for("stranger", "expired")?, &["solve"]), "refused the credentials");
    Ok(())
}

fn contexts_and_exec_credentials_are_honoured(plane: &ControlPlane) -> Result<()> {
    let mut config: Value = serde_json::from_slice(&fs::read(plane.kubeconfig())?)?;
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": config["users"][0]["user"]});
    let exec = |command| json!({"exec": {"apiVersion": version, "command": command, "args": [credential.to_string()], "interactiveMode": "Never"}});
    config["users"] = json!([{"name": "plugin", "user": exec("echo")}, {"name": "broken", "user": exec("false")}]);
    let context = |user| json!({"name": user, "context": {"cluster": "testbed", "user": user}});
    (config["contexts"], config["current-context"]) = (json!([context("plugin"), context("broken")]), json!("broken"));
    let file = tempfile::NamedTempFile::new()?;
    serde_json::to_writer(&file, &config)?;

    assert!(snapshot(file.path(), &["--context", "plugin"]).contains("secretweb"));
    assert_refused(&against(file.path(), &["snapshot"]), "exec");
    assert_refused(&against(file.path(), &["snapshot", "--context", "typo"]), "[plugin, broken]");
    Ok(())
}

fn a_long_list_is_read_to_its_end(plane: &ControlPlane) -> Result<()> {
    let spec = json!({"containers": [{"name": "main", "image": "main"}]});
    let pod = |number| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("many-{number}")}, "spec": spec});
    plane.api.create_all(&Vec::from_iter((0..520).map(pod)))?;
    assert_eq!(snapshot(&plane.kubeconfig(), &[]).matches("\"many-").count(), 520);
    Ok(())
}

#[test]
fn a_cluster_that_cannot_be_reached_is_named() -> Result<()> {
    let server = format!("http://127.0.0.1:{}", free_port()?);
    let file = network::kubeconfig_of(&server)?;
    assert_refused(&against(file.path(), &["snapshot"]), &format!("cannot read the cluster at {server}"));
    assert_refused(&against(Path::new("no-such-kubeconfig"), &["snapshot"]), "no-such-kubeconfig");
    Ok(())
}
