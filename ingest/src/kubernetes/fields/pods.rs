//! Every field of a pod's spec.

use crate::schema::Shape::{self, Address, Amounts, Condition, Fields, Key, Labels, Name, Plain, PriorityClass, Table};
use crate::schema::common::{CONDITIONS, METADATA, NODE_TERM, NODE_TERMS, PRESENT, RESOURCES, SELECTOR};
use crate::schema::{FieldTable, Unmodelled, unmodelled};

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// A table whose fields are all read.
macro_rules! all_read {
    ($($field:expr),+ $(,)?) => { Table(&FieldTable { read: &[$($field),+], ..FieldTable::EMPTY }) };
}

pub const POD: Shape = Fields(&[("metadata", METADATA), ("spec", POD_SPEC), ("status", POD_STATUS)]);

pub const POD_SPEC: Shape = Table(&FieldTable {
    read: &[
        ("containers", CONTAINER),
        ("initContainers", CONTAINER),
        ("nodeName", Name),
        ("nodeSelector", Labels),
        ("affinity", AFFINITY),
        ("tolerations", Condition),
        ("topologySpreadConstraints", SPREAD),
        ("resources", RESOURCES),
        ("overhead", Amounts),
        ("hostNetwork", Plain),
        ("priority", Plain),
        ("priorityClassName", PriorityClass),
        ("runtimeClassName", Name),
        ("schedulingGates", Fields(&[("name", Key)])),
        ("resourceClaims", RESOURCE_CLAIM),
        ("volumes", VOLUME),
        ("os", OS),
        ("serviceAccount", Name),
        ("serviceAccountName", Name),
    ],
    harmless: &[
        "activeDeadlineSeconds",
        "automountServiceAccountToken",
        "dnsConfig",
        "dnsPolicy",
        "enableServiceLinks",
        // They may have neither resources nor ports.
        "ephemeralContainers",
        "hostAliases",
        "hostIPC",
        "hostPID",
        "hostUsers",
        "hostname",
        "hostnameOverride",
        "imagePullSecrets",
        // No plan counts on preemption.
        "preemptionPolicy",
        "readinessGates",
        "restartPolicy",
        "securityContext",
        "setHostnameAsFQDN",
        "shareProcessNamespace",
        "subdomain",
        "terminationGracePeriodSeconds",
    ],
    unmodelled: &[
        unmodelled("schedulerName", Name, "so the pod is planned by the default scheduler's rules")
            .unless(&["default-scheduler"]),
        unmodelled("schedulingGroup", PRESENT, GANG),
        // What Kubernetes 1.35 calls `schedulingGroup`.
        unmodelled("workloadRef", PRESENT, GANG),
        unmodelled("evictionResponders", PRESENT, "so a repack assumes that nothing delays the pod's eviction"),
    ],
});

const GANG: &str = "so the pod is planned without the rules of its group";

/// The scheduler ignores it, but the kubelet of another system refuses the pod.
const OS: Shape = Table(&FieldTable {
    unmodelled: &[unmodelled("name", Plain, "so only a rule on kubernetes.io/os keeps the pod off Linux nodes")
        .unless(&["linux"])],
    ..FieldTable::EMPTY
});

const CLAIM_TARGET: Shape = all_read![("resourceClaimName", Name), ("resourceClaimTemplateName", Name)];
/// Until Kubernetes 1.31 the target stood under `source`.
const RESOURCE_CLAIM: Shape = all_read![("name", Name), ("source", CLAIM_TARGET), ("..", CLAIM_TARGET)];
const CLAIM_STATUS: Shape = Fields(&[("name", Name), ("resourceClaimName", Name)]);

pub const CONTAINER: Shape = Table(&FieldTable {
    read: &[("name", Name), ("resources", RESOURCES), ("restartPolicy", Plain), ("ports", PORT)],
    harmless: &[
        "args",
        "command",
        "env",
        "envFrom",
        "image",
        "imagePullPolicy",
        "lifecycle",
        "livenessProbe",
        "readinessProbe",
        "resizePolicy",
        "restartPolicyRules",
        "securityContext",
        "startupProbe",
        "stdin",
        "stdinOnce",
        "terminationMessagePath",
        "terminationMessagePolicy",
        "tty",
        "volumeDevices",
        "volumeMounts",
        "workingDir",
    ],
    unmodelled: &[],
});

const PORT: Shape = Table(&FieldTable {
    read: &[("containerPort", Plain), ("hostPort", Plain), ("hostIP", Address), ("protocol", Plain)],
    harmless: &["name"],
    unmodelled: &[],
});

const AFFINITY: Shape =
    all_read![("nodeAffinity", NODE_AFFINITY), ("podAffinity", POD_AFFINITY), ("podAntiAffinity", POD_AFFINITY)];

const NODE_AFFINITY: Shape =
    all_read![(REQUIRED, NODE_TERMS), (PREFERRED, all_read![("weight", Plain), ("preference", NODE_TERM)])];

const POD_AFFINITY: Shape =
    all_read![(REQUIRED, POD_TERM), (PREFERRED, all_read![("weight", Plain), ("podAffinityTerm", POD_TERM)])];

const POD_TERM: Shape = all_read![
    ("topologyKey", Key),
    ("labelSelector", SELECTOR),
    ("namespaces", Name),
    ("namespaceSelector", SELECTOR),
    ("matchLabelKeys", Key),
    ("mismatchLabelKeys", Key),
];

pub const SPREAD: Shape = all_read![
    ("topologyKey", Key),
    ("labelSelector", SELECTOR),
    ("matchLabelKeys", Key),
    ("maxSkew", Plain),
    ("minDomains", Plain),
    ("whenUnsatisfiable", Plain),
    ("nodeAffinityPolicy", Plain),
    ("nodeTaintsPolicy", Plain),
];

const VOLUME: Shape = Table(&FieldTable {
    read: &[
        ("name", Name),
        ("persistentVolumeClaim", CLAIM_SOURCE),
        ("ephemeral", all_read![("volumeClaimTemplate", Fields(&[("metadata", METADATA), ("spec", CLAIM_SPEC)]))]),
    ],
    // Nothing is attached for these, and the scheduler counts no size limit as a request.
    harmless: &[
        "projected",
        "configMap",
        "secret",
        "emptyDir",
        "hostPath",
        "downwardAPI",
        "azureFile",
        "cephfs",
        "csi",
        "gitRepo",
        "glusterfs",
        "image",
        "nfs",
        "quobyte",
    ],
    unmodelled: &[
        inline_disk("awsElasticBlockStore"),
        inline_disk("azureDisk"),
        inline_disk("cinder"),
        inline_disk("fc"),
        inline_disk("flexVolume"),
        inline_disk("flocker"),
        inline_disk("gcePersistentDisk"),
        inline_disk("iscsi"),
        inline_disk("photonPersistentDisk"),
        inline_disk("portworxVolume"),
        inline_disk("rbd"),
        inline_disk("scaleIO"),
        inline_disk("storageos"),
        inline_disk("vsphereVolume"),
    ],
});

const fn inline_disk(name: &'static str) -> Unmodelled {
    unmodelled(name, PRESENT, "so the disk's zone, its attachment and its other users are not counted")
}

const CLAIM_SOURCE: Shape =
    Table(&FieldTable { read: &[("claimName", Name)], harmless: &["readOnly"], unmodelled: &[] });

pub const CLAIM_SPEC: Shape = Table(&FieldTable {
    read: &[("storageClassName", Name), ("volumeName", Name), ("accessModes", Plain), ("resources", RESOURCES)],
    harmless: &["volumeAttributesClassName", "volumeMode"],
    unmodelled: &[
        unmodelled("selector", PRESENT, "so any free volume of the class is taken to suit"),
        unmodelled("dataSource", PRESENT, COPY),
        unmodelled("dataSourceRef", PRESENT, COPY),
    ],
});

const COPY: &str = "so the new volume is not tied to the zone of its source";

const POD_STATUS: Shape = Fields(&[
    ("phase", Plain),
    ("startTime", Plain),
    ("nominatedNodeName", Name),
    ("conditions", CONDITIONS),
    ("resize", Plain),
    ("resourceClaimStatuses", CLAIM_STATUS),
    ("extendedResourceClaimStatus", CLAIM_STATUS),
    ("containerStatuses", CONTAINER_STATUS),
    ("initContainerStatuses", CONTAINER_STATUS),
]);

const CONTAINER_STATUS: Shape = Fields(&[("name", Name), ("resources", RESOURCES), ("allocatedResources", Amounts)]);
