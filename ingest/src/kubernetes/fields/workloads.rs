//! What makes pods, what limits their eviction, and what admission adds to them.

use super::nodes::CLAIM;
use super::pods::{POD, SPREAD};
use crate::schema::Shape::{self, Amounts, Condition, Fields, Labels, Plain, PriorityClass};
use crate::schema::common::{CONDITIONS, METADATA, REFERENCE, SELECTOR};

const WORKLOAD_SPEC: Shape = Fields(&[
    ("replicas", Plain),
    ("parallelism", Plain),
    ("completions", Plain),
    ("completionMode", Plain),
    ("suspend", Plain),
    ("ordinals", Plain),
    ("selector", SELECTOR),
    ("template", POD),
    ("volumeClaimTemplates", CLAIM),
]);

const WORKLOAD_STATUS: Shape =
    Fields(&[("succeeded", Plain), ("active", Plain), ("completionTime", Plain), ("conditions", CONDITIONS)]);

pub const WORKLOAD: Shape = Fields(&[("metadata", METADATA), ("spec", WORKLOAD_SPEC), ("status", WORKLOAD_STATUS)]);

pub const REPLICATION_CONTROLLER: Shape =
    Fields(&[("metadata", METADATA), ("spec", Fields(&[("selector", Labels), ("..", WORKLOAD_SPEC)]))]);

pub const CRON_JOB: Shape =
    Fields(&[("metadata", METADATA), ("spec", Fields(&[("suspend", Plain), ("jobTemplate", WORKLOAD)]))]);

const AUTOSCALER_SPEC: Shape = Fields(&[
    ("scaleTargetRef", REFERENCE),
    ("minReplicas", Plain),
    ("maxReplicas", Plain),
    ("minReplicaCount", Plain),
    ("maxReplicaCount", Plain),
    ("idleReplicaCount", Plain),
]);

/// A HorizontalPodAutoscaler or a KEDA ScaledObject.
pub const AUTOSCALER: Shape = Fields(&[("metadata", METADATA), ("spec", AUTOSCALER_SPEC)]);

const BUDGET_SPEC: Shape = Fields(&[
    ("selector", SELECTOR),
    ("minAvailable", Plain),
    ("maxUnavailable", Plain),
    ("unhealthyPodEvictionPolicy", Plain),
]);

const BUDGET_STATUS: Shape = Fields(&[
    ("observedGeneration", Plain),
    ("disruptionsAllowed", Plain),
    ("currentHealthy", Plain),
    ("desiredHealthy", Plain),
    ("expectedPods", Plain),
]);

pub const POD_BUDGET: Shape = Fields(&[("metadata", METADATA), ("spec", BUDGET_SPEC), ("status", BUDGET_STATUS)]);

pub const SERVICE: Shape = Fields(&[("metadata", METADATA), ("spec", Fields(&[("selector", Labels)]))]);

const PLUGIN: Shape = Fields(&[("name", Plain), ("args", Fields(&[("defaultConstraints", SPREAD)]))]);
pub const SCHEDULER_CONFIGURATION: Shape = Fields(&[("profiles", Fields(&[("pluginConfig", PLUGIN)]))]);

pub const NAMESPACE: Shape = Fields(&[("metadata", METADATA)]);

const LIMITS: Shape =
    Fields(&[("type", Plain), ("default", Amounts), ("defaultRequest", Amounts), ("min", Amounts), ("max", Amounts)]);

pub const LIMIT_RANGE: Shape = Fields(&[("metadata", METADATA), ("spec", Fields(&[("limits", LIMITS)]))]);

pub const RUNTIME_CLASS: Shape = Fields(&[
    ("metadata", METADATA),
    ("overhead", Fields(&[("podFixed", Amounts)])),
    ("scheduling", Fields(&[("nodeSelector", Labels), ("tolerations", Condition)])),
]);

pub const PRIORITY_CLASS: Shape = Fields(&[
    ("metadata", Fields(&[("name", PriorityClass), ("..", METADATA)])),
    ("value", Plain),
    ("globalDefault", Plain),
]);
