//! A scenario on a real control plane, with this program as its workloads' controllers and its cloud.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpStream;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use podpack_model::{Plan, PlannedNode, Snapshot, Text};
use podpack_testbed::objects::{self, Object, name_of, namespace_of, object};
use podpack_testbed::{
    ControlPlane, Manifests, Scheduler, Scoring, Server, free_port, planned_node, pod_path, wait_until,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const SLOTS: &str = "podpack.dev/slots";
const PATIENCE: Duration = Duration::from_mins(15);
/// Long enough for every refused pod to come out of the scheduler's one-second backoff.
const BACKOFF: Duration = Duration::from_millis(2500);
/// Their replicas are played as pods, and would otherwise be planned twice.
const WORKLOADS: [&str; 7] =
    ["Pod", "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "CronJob"];

pub struct Cluster<'a> {
    _steer: Option<(Server, TempDir)>,
    plane: ControlPlane,
    snapshot: &'a Snapshot,
    /// What a solver is shown besides the pods.
    objects: Vec<Value>,
    pods: BTreeMap<Text, Pod>,
    /// Of the nodes whose cost counts.
    prices: BTreeMap<Text, f64>,
    annotated: BTreeSet<Text>,
    rng: Rng,
}

struct Pod {
    /// Unbound. The API server holds it only while it has a node or is being scheduled.
    manifest: Value,
    node: Option<Text>,
    /// The DaemonSet that it belongs to.
    daemon_set: Option<Text>,
}

impl<'a> Cluster<'a> {
    /// Sets up the running nodes, with those that `plan` removes cordoned. `steer` is the podpack to steer with.
    pub fn start(
        given: &[Value],
        snapshot: &'a Snapshot,
        plan: &Plan,
        scoring: Scoring,
        steer: Option<&Path>,
        seed: u64,
    ) -> Result<Self> {
        let manifests = Manifests::new(given);
        let mut cordons = Plan::default();
        cordons.removals.clone_from(&plan.removals);
        let mut plane = ControlPlane::start()?;
        plane.create_cluster(&manifests, snapshot, &cordons)?;
        plane.start_daemons(&manifests)?;

        let address = format!("127.0.0.1:{}", free_port()?);
        let steer = steer.map(|podpack| start_steer(podpack, &address, &plane)).transpose()?;
        let extender = json!({
            "urlPrefix": format!("http://{address}"), "filterVerb": "filter", "nodeCacheCapable": true, "httpTimeout": "1m",
        });
        plane.start_scheduler(&Scheduler { scoring, extender: steer.is_some().then_some(extender) })?;

        let running = snapshot.nodes.iter().flat_map(|node| node.pods.iter().map(|pod| (pod, Some(node.name.clone()))));
        let pods = running.chain(snapshot.pending.iter().map(|pod| (pod, None))).map(|(pod, node)| {
            let daemon_set = pod.owner.as_ref().filter(|_| pod.belongs_to_node()).map(|owner| owner.name.clone());
            Ok((pod.id.clone(), Pod { manifest: manifests.pod(pod)?.0, node, daemon_set }))
        });
        let counted = snapshot.nodes.iter().filter(|_| plan.removals.is_some());
        Ok(Self {
            _steer: steer,
            plane,
            snapshot,
            objects: given
                .iter()
                .filter(|object| WORKLOADS.iter().all(|kind| object["kind"] != *kind))
                .cloned()
                .collect(),
            pods: pods.collect::<Result<_>>()?,
            prices: counted.filter_map(|node| Some((node.name.clone(), node.price?.dollars()))).collect(),
            annotated: BTreeSet::new(),
            rng: Rng::with_seed(seed),
        })
    }

    pub fn pending(&self) -> usize {
        self.pods.values().filter(|pod| pod.node.is_none()).count()
    }

    pub fn hourly_cost(&self) -> f64 {
        let workers = self.pods.values().filter(|pod| pod.daemon_set.is_none());
        let used: BTreeSet<&Text> = workers.filter_map(|pod| pod.node.as_ref()).collect();
        used.into_iter().filter_map(|node| self.prices.get(node)).sum()
    }

    /// The cluster as a solver's input. The daemons of new nodes are left for the solver to expect.
    pub fn to_list(&self) -> String {
        let pods = self.pods.values().map(|pod| {
            let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
            match (pod.manifest.clone(), &pod.node, &pod.daemon_set) {
                (pod, None, _) => pod.with(json!({"status": {"phase": "Pending", "conditions": [refused]}})),
                (pod, Some(node), None) => pod.on(node),
                (pod, Some(node), Some(daemon_set)) => pod.on(node).owned_by("DaemonSet", daemon_set),
            }
        });
        objects::list(&self.objects.iter().cloned().chain(pods).collect::<Vec<_>>())
    }

    /// Gives the nodes that exist their part of `slots`, and takes away those of an earlier plan.
    pub fn replace_slots(&mut self, slots: &BTreeMap<String, String>) -> Result<()> {
        for node in self.objects.iter().filter(|object| object["kind"] == "Node").map(name_of) {
            let claim =
                self.snapshot.nodes.iter().find(|known| &*known.name == node).and_then(|known| known.claim.as_deref());
            let slots = slots.get(claim.unwrap_or(node));
            if self.annotated.remove(node) || slots.is_some() {
                self.plane.api.patch(&node_path(node), &json!({"metadata": {"annotations": {SLOTS: slots}}}))?;
            }
            self.annotated.extend(slots.map(|_| node.into()));
        }
        Ok(())
    }

    /// Creates nodes with their slots, and waits until their daemons are bound.
    pub fn launch<'s>(&mut self, nodes: impl Iterator<Item = (PlannedNode, Option<&'s String>)>) -> Result<()> {
        let mut created = Vec::new();
        for (planned, slots) in nodes {
            let [mut node, volumes] = planned_node(self.snapshot, &planned)?;
            node["spec"]["providerID"] = format!("testbed://{}", planned.name).into();
            if let Some(slots) = slots {
                node["metadata"]["annotations"][SLOTS] = slots.as_str().into();
                self.annotated.insert(planned.name.clone());
            }
            created.extend([node, volumes]);
            self.prices.insert(planned.name, planned.price);
        }
        self.plane.api.create_all(&created)?;
        self.objects.extend(created);
        wait_until("the daemons", PATIENCE, || {
            let has_pods = |status: &Value| status["currentNumberScheduled"] == status["desiredNumberScheduled"];
            Ok(self.settle()?.is_empty()
                && self.plane.api.list("/apis/apps/v1/daemonsets")?.iter().all(|daemons| has_pods(&daemons["status"])))
        })
    }

    /// Evicts the nodes' pods, whose replacements become pending, and removes the nodes.
    pub fn drain(&mut self, nodes: &[Text]) -> Result<()> {
        let is_drained = |pod: &Pod| pod.node.as_ref().is_some_and(|node| nodes.contains(node));
        for pod in self.pods.values_mut().filter(|pod| is_drained(pod) && pod.daemon_set.is_none()) {
            let eviction = object("policy/v1", "Eviction", name_of(&pod.manifest))
                .with(json!({"deleteOptions": {"gracePeriodSeconds": 0}}));
            self.plane.api.post(&format!("{}/eviction", pod_path(&pod.manifest)), &eviction)?;
            pod.node = None;
        }
        self.pods.retain(|_, pod| !is_drained(pod));
        for node in nodes {
            self.plane.api.delete(&node_path(node))?;
            self.objects.retain(|object| match object["kind"].as_str() {
                Some("Node") => name_of(object) != &**node,
                Some("NodeClaim") => object["status"]["nodeName"] != **node,
                _ => true,
            });
        }
        Ok(())
    }

    /// Creates the pending pods in random order, and takes back those that find no node. They then arrive in random
    /// order next time too, and not while the next nodes are only partly there.
    pub fn schedule_pending(&mut self) -> Result<()> {
        let pending = self.pods.values().filter(|pod| pod.node.is_none());
        let mut arrivals: Vec<Value> = pending.map(|pod| pod.manifest.clone()).collect();
        self.rng.shuffle(&mut arrivals);
        self.plane.api.create_all(&arrivals)?;
        for id in self.settle()? {
            ensure!(self.pods.contains_key(&*id), "the daemon {id} has no room on its node");
            self.plane.api.delete(&pod_path(&self.pods[&*id].manifest))?;
        }
        for bound in self.plane.api.list("/api/v1/pods")? {
            if let Some(pod) = self.pods.get_mut(&*id_of(&bound)) {
                pod.node = bound["spec"]["nodeName"].as_str().map(Text::from);
            }
        }
        Ok(())
    }

    /// Waits until the scheduler binds no more, and gives the pods that are left.
    fn settle(&mut self) -> Result<Vec<String>> {
        let mut before = None;
        loop {
            self.wait_for_queue()?;
            let left: Vec<String> =
                self.plane.api.list("/api/v1/pods?fieldSelector=spec.nodeName%3D")?.iter().map(id_of).collect();
            if before.replace(left.len()) == Some(left.len()) {
                return Ok(left);
            }
            thread::sleep(BACKOFF);
        }
    }

    /// The queue is first in, first out, so once a new pod is refused all before it have been tried, however slow
    /// the machine is.
    fn wait_for_queue(&mut self) -> Result<()> {
        let marker = objects::pod("end-of-queue", "1m").spec(json!({"nodeSelector": {"podpack.dev/no-node": "true"}}));
        self.plane.api.create(&marker)?;
        wait_until("the scheduler's queue", PATIENCE, || {
            self.plane.check()?;
            Ok(self.plane.api.get(&pod_path(&marker))?["status"]["conditions"].is_array())
        })?;
        self.plane.api.delete(&pod_path(&marker)).map(drop)
    }
}

fn start_steer(podpack: &Path, address: &str, plane: &ControlPlane) -> Result<(Server, TempDir)> {
    let folder = TempDir::new()?;
    let kubeconfig = format!("--kubeconfig={}", plane.kubeconfig().display());
    let mut server =
        Server::start(podpack, &["steer", "--listen", address, "--patience=1h", &kubeconfig], folder.path())?;
    wait_until("podpack steer", PATIENCE, || server.check().map(|()| TcpStream::connect(address).is_ok()))?;
    Ok((server, folder))
}

fn node_path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}

fn id_of(pod: &Value) -> String {
    format!("{}/{}", namespace_of(pod), name_of(pod))
}
