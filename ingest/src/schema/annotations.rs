//! The annotations that a snapshot keeps.

use podpack_model::keys;

/// The annotations that tell the cluster autoscaler of a node group's GPU resource, labels and taints.
pub const GPU_TYPE: &str = "capacity.cluster-autoscaler.kubernetes.io/gpu-type";
pub const GROUP_LABELS: &str = "capacity.cluster-autoscaler.kubernetes.io/labels";
pub const GROUP_TAINTS: &str = "capacity.cluster-autoscaler.kubernetes.io/taints";

/// The annotations that planning reads, and whether their values name something of the user's.
const ANNOTATIONS: &[(&str, bool)] = &[
    ("karpenter.sh/do-not-disrupt", false),
    ("karpenter.sh/disruption-cost", false),
    ("karpenter.sh/do-not-evict", false),
    ("karpenter.sh/do-not-consolidate", false),
    ("karpenter.sh/nodepool-hash", false),
    ("karpenter.sh/nodepool-hash-version", false),
    ("karpenter.sh/provisioner-hash", false),
    ("karpenter.k8s.aws/ec2nodeclass-hash", false),
    ("karpenter.k8s.aws/ec2nodeclass-hash-version", false),
    ("karpenter.k8s.aws/nodeclass-hash", false),
    ("karpenter.k8s.aws/nodetemplate-hash", false),
    ("karpenter-ibm.sh/nodeclass-hash", false),
    ("karpenter-ibm.sh/nodeclass-hash-version", false),
    ("karpenter-ibm.sh/image-id", true),
    ("karpenter-ibm.sh/subnet-id", true),
    ("karpenter-ibm.sh/security-group-ids", true),
    ("controller.kubernetes.io/pod-deletion-cost", false),
    ("pv.kubernetes.io/bind-completed", false),
    ("storageclass.kubernetes.io/is-default-class", false),
    ("storageclass.beta.kubernetes.io/is-default-class", false),
    ("volume.beta.kubernetes.io/storage-class", true),
    ("volume.kubernetes.io/selected-node", true),
    ("kubernetes.io/config.mirror", true),
    ("cluster.x-k8s.io/owner-name", true),
    ("cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size", false),
    ("cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size", false),
    ("capacity.cluster-autoscaler.kubernetes.io/cpu", false),
    ("capacity.cluster-autoscaler.kubernetes.io/memory", false),
    ("capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk", false),
    ("capacity.cluster-autoscaler.kubernetes.io/maxPods", false),
    ("capacity.cluster-autoscaler.kubernetes.io/gpu-count", false),
    (GPU_TYPE, true),
    (GROUP_LABELS, true),
    (GROUP_TAINTS, true),
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", false),
    ("cluster-autoscaler.kubernetes.io/scale-down-disabled", false),
    ("autoscaling.keda.sh/paused", false),
    ("autoscaling.keda.sh/paused-replicas", false),
    ("helm.sh/hook", false),
    ("argocd.argoproj.io/hook", false),
];

pub fn is_read_annotation(key: &str) -> bool {
    keys::INJECTORS.contains(&key) || ANNOTATIONS.iter().any(|&(known, _)| known == key)
}

pub fn annotation_is_private(key: &str) -> bool {
    !ANNOTATIONS.contains(&(key, false))
}
