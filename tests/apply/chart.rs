//! The Helm chart, installed by the real helm, and `operate` run as its pods would run it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use podpack_testbed::{free_port, run};
use serde_json::{Value, json};

use crate::process::Process;
use crate::world::World;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");
pub const NAMESPACE: &str = "podpack";

pub struct Release<'a> {
    world: &'a World,
    /// Of the chart's ServiceAccount.
    kubeconfig: PathBuf,
}

impl<'a> Release<'a> {
    /// Installs the chart in a namespace that admits only restricted pods.
    pub fn install(world: &'a World) -> Result<Self> {
        let plane = &world.plane;
        plane.kubectl(&["create", "namespace", NAMESPACE], "")?;
        plane.kubectl(&["label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted"], "")?;
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        plane.install_crds(&[json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
            "spec": {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": open}}],
            },
        })])?;
        let mut release = Self { world, kubeconfig: PathBuf::new() };
        release.upgrade(json!({"serviceMonitor": {"enabled": true}, "dashboard": {"enabled": true}}))?;
        let token = plane.kubectl(&["create", "token", "podpack", "--namespace", NAMESPACE], "")?;
        release.kubeconfig = plane.kubeconfig_for("operator", token.trim())?;
        Ok(release)
    }

    /// Replaces the release's values.
    pub fn upgrade(&self, mut values: Value) -> Result<()> {
        // No kubelet would run its pods, and Karpenter must not launch nodes for them.
        values["nodeSelector"] = json!({"node.kubernetes.io/instance-type": "none"});
        (values["interval"], values["settle"]) = ("1s".into(), "0s".into());
        if values["objects"].is_null() {
            values["objects"] = std::fs::read_to_string(self.world.plane.catalog())?.into();
        }
        let kubeconfig = format!("--kubeconfig={}", self.world.plane.kubeconfig().display());
        let args = ["upgrade", "--install", "podpack", CHART, "--namespace", NAMESPACE, "--values=-", &kubeconfig];
        let helm = run("helm", &args, values.to_string());
        ensure!(helm.status == 0, "{}", helm.stderr);
        Ok(())
    }

    pub fn get(&self, group_version: &str, resource: &str) -> Result<Value> {
        self.world.plane.api.get(&format!("/{group_version}/namespaces/{NAMESPACE}/{resource}"))
    }

    /// Runs the Deployment's command, with its mounted file beside the kubeconfig and its port on loopback.
    pub fn start_replica(&self, more_flags: &[&str]) -> Result<Replica> {
        let (address, objects) =
            (format!("127.0.0.1:{}", free_port()?), self.kubeconfig.with_file_name("objects.yaml"));
        std::fs::write(
            &objects,
            self.get("api/v1", "configmaps/podpack-objects")?["data"]["objects.yaml"].as_str().unwrap(),
        )?;
        let mut deployment = self.get("apis/apps/v1", "deployments/podpack")?;
        let mut args: Vec<String> =
            serde_json::from_value(deployment["spec"]["template"]["spec"]["containers"][0]["args"].take())?;
        for arg in &mut args {
            *arg =
                arg.replace("0.0.0.0:8080", &address).replace("/etc/podpack/objects.yaml", &objects.to_string_lossy());
        }
        args.retain(|arg| !more_flags.iter().any(|flag| flag.split('=').next() == arg.split('=').next()));
        args.extend(more_flags.iter().map(|&flag| flag.into()));
        args.push(format!("--kubeconfig={}", self.kubeconfig.display()));
        Ok(Replica { process: Process::start(&args)?, address })
    }

    pub fn status(&self) -> Result<Value> {
        let stored = self.get("api/v1", "configmaps/podpack-operate")?;
        Ok(serde_json::from_str(stored["data"]["status.json"].as_str().context("no status")?)?)
    }

    pub fn event_reasons(&self) -> Result<Vec<String>> {
        let mut events = self.get("api/v1", "events?fieldSelector=involvedObject.name%3Dpodpack-operate")?;
        let events: Vec<Value> = serde_json::from_value(events["items"].take())?;
        Ok(events.iter().filter_map(|event| event["reason"].as_str()).map(Into::into).collect())
    }
}

pub struct Replica {
    pub process: Process,
    address: String,
}

impl Replica {
    pub fn get(&self, path: &str) -> Result<String> {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        Ok(agent.get(format!("http://{}{path}", self.address)).call()?.body_mut().read_to_string()?)
    }

    /// Each sample, by its name and labels.
    pub fn metrics(&self) -> Result<BTreeMap<String, f64>> {
        let text = self.get("/metrics")?;
        let samples = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
        samples.map(|(name, value)| Ok((name.into(), value.parse()?))).collect()
    }

    /// Zero if there is none.
    pub fn metric(&self, name: &str) -> Result<f64> {
        Ok(self.metrics()?.get(&format!("podpack_operate_{name}")).copied().unwrap_or_default())
    }

    /// Waits until this many more rounds have ended so.
    pub fn wait_for_rounds(&self, outcome: &str, count: u32) -> Result<()> {
        self.process.wait_for_words("leading")?;
        let rounds = || self.metric(&format!("rounds_total{{outcome=\"{outcome}\"}}"));
        let wanted = rounds()? + f64::from(count);
        self.process.wait_until(outcome, || Ok(rounds()? >= wanted))
    }

    pub fn stop(self) -> Result<()> {
        self.process.signal("TERM");
        self.process.ends_with(0, "").map(drop)
    }
}

/// Each rule of the rendered roles, as `NAMESPACE/RESOURCE.GROUP/NAME VERB`.
fn grants(manifests: &str) -> BTreeSet<String> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(manifests).unwrap();
    let texts = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap_or_default();
    let mut grants = BTreeSet::new();
    for role in objects.iter().filter(|object| object["rules"].is_array()) {
        let namespace = role["metadata"]["namespace"].as_str().unwrap_or_default();
        for rule in role["rules"].as_array().unwrap() {
            let (group, name) = (texts(&rule["apiGroups"]).concat(), texts(&rule["resourceNames"]).concat());
            for resource in texts(&rule["resources"]) {
                grants.extend(
                    texts(&rule["verbs"]).iter().map(|verb| format!("{namespace}/{resource}.{group}/{name} {verb}")),
                );
            }
        }
    }
    grants
}

#[test]
fn each_mode_gets_only_the_permissions_that_it_uses() {
    let [recommend, apply] = ["--set=mode=recommend", "--set=mode=apply"]
        .map(|mode| grants(&run("helm", &["template", CHART, "--namespace=own", mode], "").stdout));
    let (own, elsewhere): (BTreeSet<_>, BTreeSet<_>) =
        recommend.iter().cloned().partition(|rule| rule.starts_with("own/"));
    let lists = grants(include_str!("../../deploy/rbac.yaml"));
    let watches = lists.iter().map(|rule| rule.replace(" list", " watch")).collect();
    assert_eq!(elsewhere, &lists | &watches);
    assert!(own.iter().all(|rule| rule.ends_with("/ create") || rule.contains("/podpack-operate ")), "{own:?}");
    assert_eq!(apply, &recommend | &grants(include_str!("../../deploy/apply-rbac.yaml")));
}

#[test]
fn helm_refuses_a_mistaken_value_and_keeps_a_cap_of_zero() {
    for value in ["mode=aply", "interval=5", "maxEviction=3", "maxEvictions=-1"] {
        assert_ne!(run("helm", &["template", CHART, "--set", value], "").status, 0, "{value}");
    }
    assert!(run("helm", &["template", CHART, "--set=maxEvictions=0"], "").stdout.contains("--max-evictions=0\n"));
    assert_eq!(run("helm", &["lint", "--strict", CHART], "").status, 0);
}
