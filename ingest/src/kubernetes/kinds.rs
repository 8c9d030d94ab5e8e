//! Kubernetes' own kinds, and the store that they are read into.

use ahash::HashMap;

use super::admission::{self, Policies};
use super::autoscalers::{self, Autoscalers};
use super::budgets::{self, PodBudgetRecord};
use super::default_spreads::DefaultSpreads;
use super::fields::nodes::{CLAIM, CSI_DRIVER, CSI_NODE, NODE, STORAGE_CAPACITY, STORAGE_CLASS, VOLUME};
use super::fields::pods::POD;
use super::fields::workloads::{
    AUTOSCALER, CRON_JOB, LIMIT_RANGE, NAMESPACE, POD_BUDGET, PRIORITY_CLASS, REPLICATION_CONTROLLER, RUNTIME_CLASS,
    SCHEDULER_CONFIGURATION, SERVICE, WORKLOAD,
};
use super::interning::Interner;
use super::nodes::{self, NodeRecord};
use super::pods::{self, PodRecord};
use super::storage::{self, Storage};
use super::workloads::{self, Workload};
use crate::error::Fallible;
use crate::schema::{Kind, Scope, global, namespaced};
use crate::syntax::Object;
use podpack_model::{Resources, Text};

const STORAGE: &str = "storage.k8s.io";

/// In the order in which a cluster is listed. The lists are not of one moment, so owners come before pods, and pods
/// before the nodes and volumes that they name: what is created meanwhile then leaves no pod without them.
pub const KINDS: &[Kind] = &[
    namespaced("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", AUTOSCALER),
    namespaced("keda.sh", "ScaledObject", "scaledobjects", AUTOSCALER),
    namespaced("batch", "CronJob", "cronjobs", CRON_JOB),
    namespaced("batch", "Job", "jobs", WORKLOAD),
    namespaced("apps", "Deployment", "deployments", WORKLOAD),
    namespaced("apps", "ReplicaSet", "replicasets", WORKLOAD),
    namespaced("apps", "StatefulSet", "statefulsets", WORKLOAD),
    namespaced("apps", "DaemonSet", "daemonsets", WORKLOAD),
    namespaced("", "ReplicationController", "replicationcontrollers", REPLICATION_CONTROLLER),
    namespaced("", "Pod", "pods", POD),
    global("", "Node", "nodes", NODE),
    global("", "Namespace", "namespaces", NAMESPACE),
    namespaced("", "LimitRange", "limitranges", LIMIT_RANGE),
    namespaced("", "PersistentVolumeClaim", "persistentvolumeclaims", CLAIM),
    global("", "PersistentVolume", "persistentvolumes", VOLUME),
    namespaced("policy", "PodDisruptionBudget", "poddisruptionbudgets", POD_BUDGET),
    global(STORAGE, "StorageClass", "storageclasses", STORAGE_CLASS),
    global(STORAGE, "CSINode", "csinodes", CSI_NODE),
    global(STORAGE, "CSIDriver", "csidrivers", CSI_DRIVER),
    namespaced(STORAGE, "CSIStorageCapacity", "csistoragecapacities", STORAGE_CAPACITY),
    global("node.k8s.io", "RuntimeClass", "runtimeclasses", RUNTIME_CLASS),
    global("scheduling.k8s.io", "PriorityClass", "priorityclasses", PRIORITY_CLASS),
    Kind { scope: Scope::Unread, ..namespaced("", "Service", "services", SERVICE).optional() },
    global("kubescheduler.config.k8s.io", "KubeSchedulerConfiguration", "", SCHEDULER_CONFIGURATION),
];

/// The records that have been read, in the order of the input.
#[derive(Default)]
pub struct Objects {
    pub pods: Vec<PodRecord>,
    pub workloads: Vec<Workload>,
    pub daemon_sets: Vec<Workload>,
    pub autoscalers: Autoscalers,
    pub pod_budgets: Vec<PodBudgetRecord>,
    pub policies: Policies,
    pub default_spreads: DefaultSpreads,
    pub storage: Storage,
    pub nodes: Vec<NodeRecord>,
    /// From CSINodes, by the name of the node.
    pub volume_limits: HashMap<Text, Resources>,
    pub interner: Interner,
}

impl Objects {
    /// Reads an object of one of [`KINDS`].
    pub fn read(&mut self, object: &Object) -> Fallible<()> {
        match object.kind {
            "Pod" => self.pods.push(pods::read(object, &mut self.interner)?),
            "Deployment" | "ReplicaSet" | "ReplicationController" | "StatefulSet" | "Job" | "CronJob" => {
                if object.kind == "Deployment" {
                    self.default_spreads.read_deployment(object)?;
                }
                self.workloads.push(workloads::read(object, &mut self.interner)?)
            }
            "DaemonSet" => self.daemon_sets.push(workloads::read_template(object, object.spec, &mut self.interner)?),
            "HorizontalPodAutoscaler" => autoscalers::read_horizontal(object, &mut self.autoscalers)?,
            "ScaledObject" => autoscalers::read_scaled_object(object, &mut self.autoscalers)?,
            "PodDisruptionBudget" => self.pod_budgets.push(budgets::read_pod_budget(object)?),
            "Service" => self.default_spreads.read_service(object),
            "KubeSchedulerConfiguration" => self.default_spreads.read_scheduler_configuration(object)?,
            "Namespace" => admission::read_namespace(object, &mut self.policies)?,
            "LimitRange" => admission::read_limit_range(object, &mut self.policies)?,
            "PriorityClass" => admission::read_priority_class(object, &mut self.policies)?,
            "RuntimeClass" => admission::read_runtime_class(object, &mut self.policies)?,
            "PersistentVolumeClaim" => storage::read_claim(object, &mut self.storage)?,
            "PersistentVolume" => storage::read_volume(object, &mut self.storage)?,
            "StorageClass" => storage::read_class(object, &mut self.storage)?,
            "CSIDriver" => storage::read_driver(object, &mut self.storage)?,
            "CSIStorageCapacity" => storage::read_capacity(object, &mut self.storage)?,
            "Node" => self.nodes.push(nodes::read_node(object)?),
            "CSINode" => drop(self.volume_limits.insert(object.name()?, nodes::read_attach_limits(object)?)),
            kind => unreachable!("{kind} is listed and has no reader"),
        }
        Ok(())
    }
}
