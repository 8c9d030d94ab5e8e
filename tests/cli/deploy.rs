//! The manifests that we ship.

use podpack_testbed::{ControlPlane, run};
use serde_json::Value;

use crate::fixtures::{SHOP, items, podpack_with};

#[test]
fn a_real_api_server_accepts_them_and_the_program_knows_their_flags() {
    let cluster = ControlPlane::start().unwrap();
    let kubectl = |args: &[&str]| cluster.kubectl(args, "").unwrap();
    kubectl(&["label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"]);
    for name in ["service", "batch"] {
        let manifest = format!("{}/deploy/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        kubectl(&["apply", "--validate=strict", "--warnings-as-errors", "-f", &manifest]);
    }
    let workloads: Value = serde_json::from_str(&kubectl(&["get", "deployments,jobs", "-o", "json"])).unwrap();
    assert_eq!(items(&workloads["items"]).len(), 2);
    for workload in items(&workloads["items"]) {
        let args = items(&workload["spec"]["template"]["spec"]["containers"][0]["args"]);
        let args: Vec<&str> = args.iter().filter_map(Value::as_str).chain(["--help"]).collect();
        assert_eq!(podpack_with(&args, "").status, 0, "{args:?}");
    }

    cluster.install_karpenter_crds().unwrap();
    kubectl(&["create", "namespace", "shop"]);
    kubectl(&["create", "namespace", "platform"]);
    kubectl(&["apply", "--validate=strict", "-f", SHOP]);
}

#[test]
fn the_chart_has_the_defaults_of_operate() {
    let chart = run("helm", &["template", concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart")], "");
    assert_eq!(chart.status, 0, "{}", chart.stderr);
    let help = podpack_with(&["operate", "--help"], "").stdout;
    for flag in ["--mode", "--interval", "--settle", "--batch-idle", "--eviction-price", "--payback"] {
        let (_, described) = help.split_once(&format!("  {flag} <")).unwrap();
        let default = described.split("[default: ").nth(1).unwrap().split(']').next().unwrap();
        assert!(chart.stdout.contains(&format!("- {flag}={default}\n")), "{flag} is {default} outside the chart");
    }
}
