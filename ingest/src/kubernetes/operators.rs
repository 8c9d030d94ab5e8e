//! Custom resources that lead to pods which the input may not show.

use ahash::HashSet;

use super::kinds::Objects;
use crate::error::Place;
use crate::syntax::{Field, Object};
use crate::warnings::Warnings;
use podpack_model::{Owner, Text, WarningCode};

/// The end of an API group, with some of its kinds.
type Kinds = [(&'static str, &'static [&'static str])];

/// Kinds that run pods even where their spec says nothing of replicas or containers.
const RUN_PODS: &Kinds = &[
    ("acid.zalan.do", &["postgresql"]),
    ("argoproj.io", &["ArgoCD", "CronWorkflow", "EventBus", "EventSource", "Rollout", "Sensor", "Workflow"]),
    ("clickhouse.altinity.com", &["ClickHouseInstallation"]),
    ("flink.apache.org", &["FlinkDeployment"]),
    ("grafana.integreatly.org", &["Grafana"]),
    ("install.istio.io", &["IstioOperator"]),
    ("k8s.elastic.co", &["Agent", "ApmServer", "Beat", "Elasticsearch", "Kibana", "Logstash"]),
    ("kafka.strimzi.io", &["Kafka", "KafkaConnect", "KafkaMirrorMaker2", "KafkaNodePool"]),
    ("kubevirt.io", &["VirtualMachine", "VirtualMachineInstance"]),
    ("mongodbcommunity.mongodb.com", &["MongoDBCommunity"]),
    ("monitoring.coreos.com", &["Alertmanager", "Prometheus", "PrometheusAgent", "ThanosRuler"]),
    ("opentelemetry.io", &["OpenTelemetryCollector"]),
    ("postgresql.cnpg.io", &["Cluster", "Pooler"]),
    ("rabbitmq.com", &["RabbitmqCluster"]),
    ("serving.kserve.io", &["InferenceService"]),
    ("sparkoperator.k8s.io", &["ScheduledSparkApplication", "SparkApplication"]),
    ("tekton.dev", &["PipelineRun", "TaskRun"]),
];

/// Kinds that install manifests from a chart or a repository.
const INSTALL_MANIFESTS: &Kinds = &[
    ("argoproj.io", &["Application", "ApplicationSet"]),
    ("fleet.cattle.io", &["Bundle", "GitRepo"]),
    ("fluxcd.io", &["HelmRelease", "Kustomization"]),
    ("fluxcd.controlplane.io", &["FluxInstance", "ResourceSet"]),
    ("helm.cattle.io", &["HelmChart"]),
    ("helm.crossplane.io", &["Release"]),
    ("kappctrl.k14s.io", &["App"]),
    ("operators.coreos.com", &["Subscription"]),
    ("packaging.carvel.dev", &["PackageInstall"]),
    ("template.openshift.io", &["Template"]),
];

/// The ends of groups in which replicas are machines or cloud services, and containers are patterns to match.
const GROUPS_WITHOUT_PODS: [&str; 10] = [
    ".k8s.io",
    "cluster.x-k8s.io",
    "cnrm.cloud.google.com",
    "crossplane.io",
    "gatekeeper.sh",
    "jetstream.nats.io",
    "kyverno.io",
    "machine.openshift.io",
    "services.k8s.aws",
    "upbound.io",
];

/// The ends of kinds whose replicas are copies of data, or that only describe pods for others to make.
const KINDS_WITHOUT_PODS: [&str; 10] =
    ["Bucket", "Class", "Index", "Policy", "Queue", "ServingRuntime", "Stream", "Template", "Topic", "Volume"];

#[derive(Clone, Copy)]
pub enum Role {
    /// An operator makes pods, or workloads, that it owns.
    RunsPods,
    /// What it installs has no owner reference to it.
    InstallsManifests,
}

pub struct OperatorResource {
    pub place: Place,
    namespace: Text,
    this: Owner,
    role: Role,
    stored: bool,
}

/// How an object of a kind that is not read leads to pods, if it does.
pub fn role_of(object: &Object) -> Option<Role> {
    const DEEPEST_FIELD: u32 = 8;
    let Object { group, kind, spec, .. } = *object;
    let is_among = |kinds: &Kinds| kinds.iter().any(|(end, kinds)| group.ends_with(end) && kinds.contains(&kind));
    let may_run_pods = group.contains('.')
        && !GROUPS_WITHOUT_PODS.iter().any(|end| group.ends_with(end))
        && !KINDS_WITHOUT_PODS.iter().any(|end| kind.ends_with(end));
    if is_among(INSTALL_MANIFESTS) {
        Some(Role::InstallsManifests)
    } else {
        (is_among(RUN_PODS) || may_run_pods && describes_pods(spec, DEEPEST_FIELD)).then_some(Role::RunsPods)
    }
}

/// Whether it holds a count of replicas, containers, or requests of CPU or memory.
fn describes_pods(field: Field, depth: u32) -> bool {
    let within = |child| depth > 0 && describes_pods(child, depth - 1);
    let is_sign = |key, value: Field| match key {
        "replicas" | "replicaCount" => value.integer::<u32>().is_ok_and(|count| count.is_some()),
        "containers" => value.is_list(),
        "requests" => value.is_map() && (value.get("cpu").is_set() || value.get("memory").is_set()),
        _ => false,
    };
    if field.is_list() {
        return field.items().into_iter().flatten().any(within);
    }
    field.is_map() && field.entries().into_iter().flatten().any(|(key, value)| is_sign(key, value) || within(value))
}

impl OperatorResource {
    /// Of an object whose kind is not read, if it leads to pods.
    pub fn of(object: &Object) -> Option<Self> {
        let (role, this) = (role_of(object)?, Owner { kind: object.kind.into(), name: object.name.into() });
        let (place, namespace, stored) = (object.place(), object.namespace(), object.is_stored().unwrap_or(false));
        Some(Self { place, namespace, this, role, stored })
    }
}

/// Warns of each whose pods and workloads are not in the input.
pub fn warn(resources: &[OperatorResource], objects: &Objects, warnings: &mut Warnings) {
    if resources.is_empty() {
        return;
    }
    let of_workloads = objects.workloads.iter().chain(&objects.daemon_sets).map(|w| (&w.namespace, w.owner.as_ref()));
    let of_pods = objects.pods.iter().map(|pod| (pod.namespace(), pod.owner.as_deref()));
    let owners: HashSet<_> = of_workloads.chain(of_pods).collect();
    let is_dump = objects.pods.iter().any(|pod| pod.uid.is_some());
    for OperatorResource { place, namespace, this, role, stored } in resources {
        let kind = &this.kind;
        let message = match role {
            Role::RunsPods if !owners.contains(&(namespace, Some(this))) => {
                format!(
                    "an operator makes pods from this {kind}; they are not planned unless you add them or a PodMapping"
                )
            }
            // A dump of a cluster holds the pods of whatever is installed there.
            Role::InstallsManifests if !(*stored && is_dump) => format!(
                "this {kind} makes pods from manifests kept elsewhere; they are not planned unless you add those manifests"
            ),
            _ => continue,
        };
        warnings.about(WarningCode::UnseenPods, place, "", message);
    }
}
