# `recommend` only says what could be saved, and gets no permission to change the cluster. `apply` carries plans out.
mode: recommend
# The pause between two rounds.
interval: 5m
# How long a node is left alone after it starts, and after pods are moved to it.
settle: 5m
# Karpenter's settings.batchIdleDuration, within which cheaper nodes are launched for pending pods. 0s leaves them to it.
batchIdle: 1s
# When the cluster may be changed, in UTC, such as [{schedule: "0 22 * * 1-5", duration: 8h}]. With none, at any time.
windows: []
# The most evictions within any evictionWindow. With null there is no cap.
maxEvictions: null
evictionWindow: 1h
# The dollars that each eviction is charged, and how soon the saving must cover a plan's charges.
evictionPrice: 0.05
payback: 24h
# The solver's threads.
threads: 2
# An InstanceCatalog, and any Commitments, as text: --set-file objects=catalog.yaml. Without it, prices are the embedded
# catalog's. A ConfigMap holds at most 1 MiB; mount a larger file with extraVolumes, and name it in extraArgs.
objects: ""
# Any other flags of `podpack operate`, such as [--min-saving=2].
extraArgs: []

image:
  repository: podpack
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads. Another takes over, and cleans up, if it dies in the middle of a run.
replicas: 2
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# The default prefers nodes that Karpenter does not manage, since a node that runs one of these pods is never repacked.
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      preference:
        matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]
podAnnotations: {}
extraVolumes: []
extraVolumeMounts: []

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
# A ConfigMap with the Grafana dashboard, labelled for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
