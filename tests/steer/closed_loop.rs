//! Deployments in, bound pods out: the example controller, the service and the extender together.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use podpack_testbed::{Server, free_port, run, wait_until};
use serde_json::{Value, json};

use crate::cluster::{Cluster, PATIENCE, name, serve, template, zone_spread_over};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/controller");
const CONTROLLER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/example-controller");

struct Loop {
    _service: Server,
    service_address: String,
    cluster: Cluster,
}

impl Loop {
    fn start() -> Result<Self> {
        let built = run("go", &["build", "-C", SOURCE, "-o", CONTROLLER, "."], "");
        ensure!(built.status == 0, "{}", built.stderr);
        let mut cluster = Cluster::start()?;
        cluster.plane.start_controller_manager(&["deployment", "replicaset"])?;
        cluster.plane.kubectl(&["apply", "-f", &format!("{SOURCE}/nodepool.yaml")], "")?;
        cluster.restart_steer()?;
        let service_address = format!("127.0.0.1:{}", free_port()?);
        let _service = serve(&["serve", "--listen", &service_address], &service_address, &cluster.folder)?;
        Ok(Self { _service, service_address, cluster })
    }

    /// Runs the controller until `is_done`, which is given its log, and then kills it.
    fn control(&self, flags: &[&str], what: &str, is_done: impl Fn(&str) -> Result<bool>) -> Result<()> {
        let kubeconfig = format!("-kubeconfig={}", self.cluster.plane.kubeconfig().display());
        let service = format!("-podpack=http://{}", self.service_address);
        let args = [&[&kubeconfig, &service, "-batch=200ms"], flags].concat();
        let folder = tempfile::tempdir()?;
        let mut controller = Server::start(CONTROLLER, &args, folder.path())?;
        let log = |controller: &Server| fs::read_to_string(&controller.log);
        let done = wait_until(what, PATIENCE, || controller.check().and_then(|()| is_done(&log(&controller)?)));
        done.map_err(|error| error.context(log(&controller).unwrap_or_default()))
    }

    /// Creates Deployments, and waits until the scheduler has tried `total` pods in all.
    fn deploy(&self, deployments: &[Value], total: usize) -> Result<()> {
        self.cluster.plane.api.create_all(deployments)?;
        wait_until("the pods", PATIENCE, || Ok(self.cluster.pods()?.len() == total))
    }

    fn all_bound(&self) -> Result<bool> {
        Ok(self.cluster.pods()?.values().all(Option::is_some))
    }

    fn claims(&self) -> Result<Vec<Value>> {
        self.cluster.plane.api.list("/apis/karpenter.sh/v1/nodeclaims")
    }

    fn claim_names(&self) -> Result<Vec<String>> {
        self.claims()?.iter().map(name).collect()
    }
}

fn deployment(app: &str, replicas: usize, cpu: &str, memory: &str, rules: Value) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": app}, "spec": {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": app}},
        "template": template(app, cpu, memory, rules),
    }})
}

fn one_to_a_node(app: &str) -> Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

fn slot_count(claim: &Value) -> usize {
    let entries = claim["metadata"]["annotations"]["podpack.dev/slots"].as_str().unwrap().split(',').skip(1);
    entries.map(|entry| entry.split(['=', '@']).nth(1).unwrap().parse::<usize>().unwrap()).sum()
}

#[test]
fn the_cluster_ends_as_planned_despite_restarts_and_a_sold_out_zone() -> Result<()> {
    let mut system = Loop::start()?;
    let services = [
        deployment("web", 90, "300m", "512Mi", zone_spread_over("web")),
        deployment("api", 60, "700m", "1Gi", zone_spread_over("api")),
        deployment("worker", 110, "250m", "2Gi", json!({})),
        deployment("cache", 16, "1", "9Gi", one_to_a_node("cache")),
        deployment("render", 24, "5", "6Gi", json!({})),
    ];
    system.deploy(&services, 300)?;

    // Killed while its nodes are starting, the controller finds every pod provided for.
    system.control(&["-boot-time=1h"], "a plan", |log| Ok(log.contains(r#""msg":"planned""#)))?;
    let planned = system.claim_names()?;
    system.control(&["-boot-time=1h"], "a second look", |log| {
        let launched = system.claims()?.iter().all(|claim| claim["status"]["providerID"].is_string());
        Ok(launched && log.contains("waiting for their planned nodes"))
    })?;
    system.cluster.restart_steer()?;
    system.control(&["-boot-time=0s"], "every pod to bind", |_| {
        Ok(system.all_bound()? && system.claims()?.iter().all(|claim| claim["status"]["nodeName"].is_string()))
    })?;
    assert_eq!(system.claim_names()?, planned, "no node beyond the first plan's");
    let mut held: BTreeMap<String, usize> = BTreeMap::new();
    system.cluster.pods()?.into_values().flatten().for_each(|node| *held.entry(node).or_default() += 1);
    for claim in system.claims()? {
        assert_eq!(held[claim["status"]["nodeName"].as_str().unwrap()], slot_count(&claim), "{claim}");
    }

    // These need new nodes in every zone, and spot is the cheaper everywhere.
    system.deploy(&[deployment("search", 6, "7500m", "40Gi", zone_spread_over("search"))], 306)?;
    system.control(&["-boot-time=0s", "-sold-out=zone-b"], "the replanned pods", |_| system.all_bound())?;
    let claims = system.claims()?.into_iter().filter(|claim| !planned.contains(&name(claim).unwrap()));
    let (launched, failed): (Vec<Value>, Vec<Value>) =
        claims.partition(|claim| claim["status"]["providerID"].is_string());
    let label = |claim: &Value, key: &str| claim["metadata"]["labels"][key].as_str().unwrap().to_owned();
    let mut bought: Vec<String> = launched
        .iter()
        .map(|claim| label(claim, "topology.kubernetes.io/zone") + " " + &label(claim, "karpenter.sh/capacity-type"))
        .collect();
    bought.sort();
    assert_eq!(bought, ["zone-a spot", "zone-b on-demand", "zone-c spot"].map(|kind| [kind; 2]).concat());
    assert_eq!(failed.len(), 2, "the sold-out offering is tried by one plan only");
    Ok(())
}
