//! A small cluster that Karpenter cannot make cheaper and podpack can, and runs of `apply` on it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use podpack_model::keys::{CAPACITY_TYPE, INSTANCE_TYPE};
use podpack_testbed::objects::{
    Object, catalog, daemon_set, deployment, instance_type, name_of, object, pool, requirement,
};
use podpack_testbed::{ControlPlane, node_class, wait_until};
use serde_json::{Value, json};

use crate::process::{PATIENCE, Process};

pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const NODES: &str = "/api/v1/nodes";
pub const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";
pub const POOL: &str = "/apis/karpenter.sh/v1/nodepools/main";
/// Two such pods fit a `small` node, and eight a `big` one. Karpenter never replaces one node with several.
pub const HALF_A_SMALL_NODE: &str = "1800m";

pub struct World {
    pub plane: ControlPlane,
    /// Has the shipped roles and no more, so no run can delete a pod or a node.
    pub kubeconfig: PathBuf,
}

impl World {
    pub fn start() -> Result<Self> {
        Self::start_with(&[])
    }

    pub fn start_with(karpenters_flags: &[&str]) -> Result<Self> {
        let types = [instance_type("small", 4, 0.1), instance_type("spare", 4, 0.11), instance_type("big", 16, 1.0)];
        let plane = ControlPlane::start_with_tuned_karpenter(&catalog(&types), 1, karpenters_flags)?;
        let agent = daemon_set("agent", "100m").template(json!({"priorityClassName": "system-node-critical"}));
        plane.api.create_all(&[
            pool("main")
                .template(json!({"nodeClassRef": node_class()}))
                .spec(json!({"disruption": {"consolidateAfter": "0s"}})),
            agent,
        ])?;
        for roles in [include_str!("../../deploy/rbac.yaml"), include_str!("../../deploy/apply-rbac.yaml")] {
            plane.kubectl(&["create", "-f", "-"], roles)?;
        }
        let kubeconfig = account(&plane, "applier", &["podpack-reader", "podpack-apply"])?;
        let binding = ["--namespace=kube-system", "--role=podpack-apply", "--serviceaccount=default:applier"];
        plane.kubectl(&[&["create", "rolebinding", "applier"], &binding[..]].concat(), "")?;
        Ok(Self { plane, kubeconfig })
    }

    /// Replaces all workloads and nodes with these workloads, running on `big` nodes, under a pool budget of one.
    pub fn reset(&self, objects: &[Value], pods: usize) -> Result<()> {
        self.release_pods()?;
        self.set_start_time("0s")?;
        self.set_sold_out("")?;
        self.plane.kubectl(&["delete", "deployments,statefulsets,jobs,poddisruptionbudgets", "--all"], "")?;
        self.wait_until("the old pods to go", || Ok(self.workload_pods()?.is_empty()))?;
        // Without their finalizers, since Karpenter takes five seconds over each drain.
        for collection in [CLAIMS, NODES] {
            for path in
                self.plane.api.list(collection)?.iter().map(|object| format!("{collection}/{}", name_of(object)))
            {
                self.plane
                    .api
                    .delete(&path)
                    .and_then(|_| self.plane.api.patch(&path, &json!({"metadata": {"finalizers": null}})))
                    .ok();
            }
            self.wait_until("the old nodes to go", || Ok(self.plane.api.list(collection)?.is_empty()))?;
        }

        let allow = |types: &[&str], nodes: &str| {
            let template = json!({"spec": {"requirements": [requirement(INSTANCE_TYPE, "In", types)]}});
            self.plane
                .api
                .patch(POOL, &json!({"spec": {"template": template, "disruption": {"budgets": [{"nodes": nodes}]}}}))
        };
        allow(&["big"], "0")?;
        self.plane.api.create_all(objects)?;
        self.wait_until_ready(pods)?;
        self.wait_until("the nodes to be initialized", || Ok(self.plane.api.list(CLAIMS)?.iter().all(is_ready)))?;
        allow(&["big", "small", "spare"], "1").map(drop)
    }

    /// One `big` node with the three pods of the StatefulSet `db`, which two `small` nodes can take.
    pub fn reset_to_one_node(&self) -> Result<()> {
        self.reset(&[stateful_set("db", 3)], 3)
    }

    /// Keeps each pod that is evicted from going, so that a run stays in the middle of steering its replacement.
    pub fn hold_pods(&self) -> Result<()> {
        self.set_finalizers(&json!(["example.com/hold"]))
    }

    pub fn release_pods(&self) -> Result<()> {
        self.set_finalizers(&Value::Null)
    }

    fn set_finalizers(&self, finalizers: &Value) -> Result<()> {
        for pod in self.workload_pods()?.iter().filter(|pod| pod["metadata"]["finalizers"] != *finalizers) {
            self.plane
                .api
                .patch(&format!("{PODS}/{}", name_of(pod)), &json!({"metadata": {"finalizers": finalizers}}))?;
        }
        Ok(())
    }

    /// While a pool allows spot, Karpenter asks for that in a node's place, and this cloud has none.
    pub fn allow_only_on_demand(&self) -> Result<()> {
        let template = json!({"spec": {"requirements": [requirement(CAPACITY_TYPE, "In", &["on-demand"])]}});
        self.plane.api.patch(POOL, &json!({"spec": {"template": template}})).map(drop)
    }

    /// Returns once admission answers "hands off" to a new toleration. It needs a pod to try that on.
    pub fn refuse_tolerations(&self) -> Result<()> {
        let (version, pods) = ("admissionregistration.k8s.io/v1", self.workload_pods()?);
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]});
        let check =
            json!({"expression": "object.spec.tolerations == oldObject.spec.tolerations", "message": "hands off"});
        self.plane.api.create_all(&[
            object(version, "ValidatingAdmissionPolicy", "fixed")
                .spec(json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]})),
            object(version, "ValidatingAdmissionPolicyBinding", "fixed")
                .spec(json!({"policyName": "fixed", "validationActions": ["Deny"]})),
        ])?;
        let mut tolerations = pods[0]["spec"]["tolerations"].as_array().cloned().unwrap_or_default();
        tolerations.push(json!({"key": "trial", "operator": "Exists"}));
        let (path, trial) =
            (format!("{PODS}/{}?dryRun=All", name_of(&pods[0])), json!({"spec": {"tolerations": tolerations}}));
        self.wait_until("the policy", || Ok(self.plane.api.patch(&path, &trial).is_err()))
    }

    pub fn set_budgets(&self, budgets: Value) -> Result<()> {
        self.plane.api.patch(POOL, &json!({"spec": {"disruption": {"budgets": budgets}}})).map(drop)
    }

    /// How long a new pod takes to become Ready.
    pub fn set_start_time(&self, time: &str) -> Result<()> {
        self.annotate("/api/v1/namespaces/default", "testbed.podpack.dev/start-time", time)
    }

    pub fn set_sold_out(&self, types: &str) -> Result<()> {
        self.annotate("/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses/default", "testbed.podpack.dev/sold-out", types)
    }

    pub fn annotate(&self, path: &str, key: &str, value: &str) -> Result<()> {
        self.plane.api.patch(path, &json!({"metadata": {"annotations": {key: value}}})).map(drop)
    }

    pub fn workload_pods(&self) -> Result<Vec<Value>> {
        self.plane.api.list(&format!("{PODS}?labelSelector=app!%3Dagent"))
    }

    pub fn wait_until(&self, what: &str, is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        wait_until(what, PATIENCE, is_done)
    }

    pub fn wait_until_ready(&self, pods: usize) -> Result<()> {
        self.wait_until(&format!("{pods} Ready pods"), || {
            Ok(self.workload_pods()?.iter().filter(|pod| is_ready(pod)).count() == pods)
        })
    }

    /// The nodes' instance types, sorted.
    pub fn fleet(&self) -> Result<Vec<String>> {
        let nodes = self.plane.api.list(NODES)?;
        let mut types: Vec<String> = nodes
            .iter()
            .filter_map(|node| node["metadata"]["labels"][INSTANCE_TYPE].as_str())
            .map(Into::into)
            .collect();
        types.sort();
        Ok(types)
    }

    /// Nothing of a run is left on a node or a NodeClaim, and its lease is gone.
    #[track_caller]
    pub fn assert_clean(&self) -> Result<()> {
        for path in [NODES, CLAIMS, "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"] {
            for mut object in self.plane.api.list(path)? {
                object["metadata"]["managedFields"].take();
                // A NodeClaim's spec cannot be changed, and its taints count only until its node is registered.
                if let Some(taints) = object["spec"]["taints"].as_array_mut().filter(|_| path == CLAIMS) {
                    taints.retain(|taint| !is_dedication(taint));
                }
                let text = object.to_string();
                assert!(
                    ["podpack", "do-not-disrupt", "unschedulable"].iter().all(|mark| !text.contains(mark)),
                    "{text}"
                );
            }
        }
        Ok(())
    }

    pub fn spawn(&self, flags: &[&str]) -> Result<Process> {
        self.spawn_with(&self.kubeconfig, flags)
    }

    pub fn spawn_with(&self, kubeconfig: &Path, flags: &[&str]) -> Result<Process> {
        let [kubeconfig, catalog] = [kubeconfig, &self.plane.catalog()].map(|path| path.display().to_string());
        Process::start(&[&["apply", "--kubeconfig", &kubeconfig, "--catalog", &catalog], flags].concat())
    }

    /// Holds the pods, and returns once `apply` has evicted one and waits for its replacement with every node tainted.
    pub fn spawn_until_steering(&self, kubeconfig: &Path, flags: &[&str]) -> Result<Process> {
        self.hold_pods()?;
        let apply = self.spawn_with(kubeconfig, &[&["--yes"], flags].concat())?;
        apply.wait_until("an eviction", || Ok(self.workload_pods()?.iter().any(is_deleting)))?;
        assert!(self.plane.api.list(NODES)?.iter().all(|node| has_taint(node, "podpack.dev/steer")));
        Ok(apply)
    }
}

/// The kubeconfig of a new service account with these ClusterRoles.
pub fn account(plane: &ControlPlane, name: &str, roles: &[&str]) -> Result<PathBuf> {
    plane.kubectl(&["create", "serviceaccount", name], "")?;
    for role in roles {
        let (binding, subject) = (format!("{name}-{role}"), format!("--serviceaccount=default:{name}"));
        plane.kubectl(&["create", "clusterrolebinding", &binding, "--clusterrole", role, &subject], "")?;
    }
    plane.kubeconfig_for(name, plane.kubectl(&["create", "token", name], "")?.trim())
}

pub fn stateful_set(name: &str, replicas: usize) -> Value {
    deployment(name, replicas, HALF_A_SMALL_NODE)
        .with(json!({"kind": "StatefulSet"}))
        .spec(json!({"podManagementPolicy": "Parallel"}))
}

/// A Deployment of one pod that fills a `big` node and may not be disrupted.
pub fn pinned_pod() -> Value {
    let annotations = json!({"karpenter.sh/do-not-disrupt": "true"});
    deployment("pinned", 1, "15").spec(json!({"template": {"metadata": {"annotations": annotations}}}))
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    !is_deleting(object) && conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

pub fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"].as_array().into_iter().flatten().any(|taint| taint["key"] == key)
}

pub fn is_dedication(taint: &Value) -> bool {
    taint["key"].as_str().is_some_and(|key| key.starts_with("podpack.dev/dedicated-"))
}
