//! Setting a snapshot and a plan's nodes up on a control plane.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use podpack_model::{Plan, Snapshot};
use serde_json::{Value, json};

use crate::objects::{Object, name_of, namespace_of, object};
use crate::{ControlPlane, Manifests, planned_node, running_node, wait_until};

const PATIENCE: Duration = Duration::from_secs(300);

pub fn pod_path(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", namespace_of(pod), name_of(pod))
}

impl ControlPlane {
    /// Creates the namespaces, storage, running nodes and their pods, and the plan's nodes. Removed nodes are cordoned.
    pub fn create_cluster(&self, manifests: &Manifests, snapshot: &Snapshot, plan: &Plan) -> Result<()> {
        let api = &self.api;
        for namespace in manifests.namespaces() {
            // The API server makes some namespaces itself.
            let labels = json!({"metadata": {"labels": namespace["metadata"]["labels"]}});
            api.create(&namespace)
                .or_else(|_| api.patch(&format!("/api/v1/namespaces/{}", name_of(&namespace)), &labels))?;
        }
        let removed: HashSet<_> = plan.removals.iter().flatten().map(|removal| &removal.node).collect();
        let mut objects = [manifests.storage(), manifests.of_kind("RuntimeClass")].concat();
        objects.extend(snapshot.nodes.iter().flat_map(|node| running_node(node, removed.contains(&node.name))));
        for node in &plan.nodes {
            objects.extend(planned_node(snapshot, node)?);
        }
        for pod in &snapshot.pending {
            objects.extend(manifests.pod(pod)?.1);
        }
        api.create_all(&objects)?;

        let (mut running, mut terminating) = (Vec::new(), Vec::new());
        for (node, pod) in snapshot.nodes.iter().flat_map(|node| node.pods.iter().map(move |pod| (node, pod))) {
            running.push(manifests.pod(pod)?.0.spec(json!({"nodeName": node.name})));
            terminating
                .extend(running.last().filter(|_| pod.terminating).map(|pod| (pod_path(pod), name_of(pod).to_owned())));
        }
        api.create_all(&running)?;
        // With no kubelet to finish it, an eviction leaves a pod terminating for good.
        for (path, name) in terminating {
            api.post(&format!("{path}/eviction"), &object("policy/v1", "Eviction", &name))?;
        }
        // Only now, since the running pods have been through admission once.
        api.create_all(&manifests.of_kind("LimitRange"))
    }

    /// Lets the real DaemonSet controller decide which daemons each new node gets, and waits until it has
    /// created them. It keeps running, and so serves nodes that come later too.
    pub fn start_daemons(&mut self, manifests: &Manifests) -> Result<()> {
        let daemon_sets = manifests.daemon_sets();
        if daemon_sets.is_empty() {
            return Ok(());
        }
        self.api.create_all(&daemon_sets)?;
        self.start_controller_manager(&["daemonset"])?;
        wait_until("the daemons", PATIENCE, || {
            self.check()?;
            let has_pods = |status: &Value| {
                status["observedGeneration"] == 1
                    && status["currentNumberScheduled"] == status["desiredNumberScheduled"]
            };
            Ok(self.api.list("/apis/apps/v1/daemonsets")?.iter().all(|daemons| has_pods(&daemons["status"])))
        })
    }

    /// Stands in for the CSI provisioner, which makes a volume once the scheduler has named its node.
    pub fn provision_claims(&self, pod: &Value) -> Result<()> {
        let api = &self.api;
        let volumes = pod["spec"]["volumes"].as_array().into_iter().flatten();
        for name in volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str()) {
            let path = format!("/api/v1/namespaces/{}/persistentvolumeclaims/{name}", namespace_of(pod));
            let claim = api.get(&path)?;
            let (spec, volume) =
                (&claim["spec"], format!("pvc-{}", claim["metadata"]["uid"].as_str().unwrap_or_default()));
            if spec["volumeName"].is_string() {
                continue;
            }
            wait_until("a claim's node", PATIENCE, || {
                Ok(api.get(&path)?["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string())
            })?;
            let class = api.get(&format!(
                "/apis/storage.k8s.io/v1/storageclasses/{}",
                spec["storageClassName"].as_str().unwrap_or_default()
            ))?;
            api.create(&object("v1", "PersistentVolume", &volume).spec(json!({
                "capacity": spec["resources"]["requests"],
                "accessModes": spec["accessModes"],
                "csi": {"driver": class["provisioner"], "volumeHandle": volume},
            })))?;
            let bound = json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": volume}});
            api.patch(&path, &bound)?;
        }
        Ok(())
    }
}
