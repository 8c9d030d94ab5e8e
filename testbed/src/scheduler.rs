//! The configuration of a kube-scheduler under test.

use serde_json::{Value, json};

/// How the scheduler ranks the nodes that pass its filters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scoring {
    #[default]
    LeastAllocated,
    MostAllocated,
}

#[derive(Clone, Debug, Default)]
pub struct Scheduler {
    pub scoring: Scoring,
    /// An entry of the configuration's `extenders`, such as `{"urlPrefix": ..., "filterVerb": "filter"}`.
    pub extender: Option<Value>,
}

impl Scheduler {
    /// A `KubeSchedulerConfiguration` that looks at every node and never preempts.
    pub fn configuration(&self) -> Value {
        let resources = json!([{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}]);
        let strategy = json!({"type": format!("{:?}", self.scoring), "resources": resources});
        json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "percentageOfNodesToScore": 100,
            "podInitialBackoffSeconds": 1,
            "podMaxBackoffSeconds": 1,
            "extenders": self.extender.as_slice(),
            "profiles": [{
                "schedulerName": "default-scheduler",
                "plugins": {"postFilter": {"disabled": [{"name": "*"}]}},
                "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}],
            }],
        })
    }
}
