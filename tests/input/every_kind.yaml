# One object of most kinds that are read, for the fuzz tests to damage.
apiVersion: v1
kind: List
items:
- apiVersion: podpack.dev/v1
  kind: InstanceCatalog
  metadata: {name: small}
  spec:
    instanceTypes:
    - name: m5.large
      labels: {kubernetes.io/arch: [amd64], karpenter.k8s.aws/instance-local-nvme: ["75"]}
      capacity: &size {cpu: "2", memory: 8Gi, pods: "29", ephemeral-storage: 20Gi, hugepages-2Mi: "0"}
      overhead: {cpu: 70m, memory: 674Mi}
      volumeLimits: {ebs.csi.aws.com: 25}
      offerings: [{zone: a, capacityType: on-demand, price: 0.1}, {zone: b, capacityType: on-demand, price: 0.1}]
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: general}
  spec:
    limits: {cpu: 100}
    disruption: {consolidateAfter: 1m, budgets: [{nodes: 10%, schedule: "0 9 * * 1-5", duration: 8h, reasons: [Empty]}]}
    template:
      spec:
        nodeClassRef: &class {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        requirements: [{key: rack, operator: Gt, values: ["1"], minValues: 1}]
        startupTaints: &taints [{key: starting, effect: NoSchedule}]
- apiVersion: karpenter.k8s.aws/v1
  kind: EC2NodeClass
  metadata: {name: default}
  spec:
    amiFamily: Bottlerocket
    instanceStorePolicy: RAID0
    blockDeviceMappings: [{deviceName: /dev/xvdb, ebs: {volumeSize: 50Gi}}]
    kubelet: &kubelet {maxPods: 20, podsPerCore: 8, kubeReserved: {cpu: 100m}, evictionHard: {memory.available: 5%}}
  status:
    subnets: [{id: subnet-a, zone: a, zoneID: az1}]
    amis: [{id: ami-1, requirements: []}]
    capacityReservations: [{id: cr-1, instanceType: m5.large, availabilityZone: a, availableInstanceCount: 1}]
- {apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: o}, spec: {priceAdjustment: -10%, capacity: {hugepages-1Gi: 1Gi}}}
- {apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {name: old}, spec: {provider: {amiFamily: AL2}, kubeletConfiguration: *kubelet}}
- {apiVersion: karpenter-ibm.sh/v1alpha1, kind: IBMNodeClass, metadata: {name: vpc}, spec: {zone: a, image: i, kubelet: *kubelet}}
- {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: ibm}, spec: {template: {spec: {nodeClassRef: {kind: IBMNodeClass, name: vpc}}}}}
- apiVersion: karpenter.sh/v1
  kind: NodeClaim
  metadata: {name: general-1, labels: &labels {karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m5.large}}
  spec: {nodeClassRef: *class, startupTaints: *taints}
  status: {providerID: "aws:///a/i-1", imageID: ami-1, capacity: *size, lastPodEventTime: "2026-01-01T00:00:00Z"}
- {apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: general-2, labels: *labels}}
- apiVersion: v1
  kind: Node
  metadata: {name: node-1, labels: {<<: *labels, karpenter.sh/initialized: "true"}}
  spec: {providerID: "aws:///a/i-1", taints: *taints}
  status: {capacity: *size, allocatable: *size}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: node-1}, spec: {drivers: [{name: disk, allocatable: {count: 3}}]}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: disk, volumeBindingMode: WaitForFirstConsumer}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: &claim {storageClassName: fast, resources: {requests: {storage: 1Gi}}}}
- {apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {minAvailable: 50%, selector: &web {matchLabels: {app: web}}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: web-x, labels: {app: web}, annotations: {karpenter.sh/do-not-disrupt: 1h}, ownerReferences: [{kind: StatefulSet, name: web}]}
  spec: {nodeName: node-1, containers: &containers [{name: c, ports: [{hostPort: 80}], resources: {limits: {cpu: 1}}}]}
  status: {startTime: "2026-01-01T00:00:00Z", containerStatuses: [{name: c, resources: {requests: {cpu: 2}}}]}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: web}
  spec:
    replicas: 3
    ordinals: {start: 1}
    selector: *web
    volumeClaimTemplates: [{metadata: {name: own}, spec: *claim}]
    template: &template
      metadata: {labels: {app: web}}
      spec:
        containers: *containers
        nodeSelector: {topology.kubernetes.io/zone: a}
        volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, labelSelector: *web, matchLabelKeys: [app]}]
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: *web, namespaceSelector: *web}}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {template: *template}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {parallelism: 2, completions: 4, template: *template}}
- apiVersion: cluster.x-k8s.io/v1beta1
  kind: MachineDeployment
  metadata:
    name: machines
    annotations:
      cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
      cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "5"
      capacity.cluster-autoscaler.kubernetes.io/memory: 7Gi
      capacity.cluster-autoscaler.kubernetes.io/taints: a=b:NoSchedule
  spec: {replicas: 1, template: {spec: {infrastructureRef: {kind: AWSMachineTemplate, name: t}}}}
- {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, metadata: {name: t}, spec: {template: {spec: {instanceType: m5.large}}}}
- apiVersion: eks.cattle.io/v1
  kind: EKSClusterConfig
  metadata: {name: eks}
  spec:
    kubernetesVersion: "1.30"
    nodeGroups: [{nodegroupName: ranch, version: "1.29", instanceType: m5.large, diskSize: 9, minSize: 0, desiredSize: 1, maxSize: 2}]
  status: {phase: active}
- {apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: c}, nodeGroups: [{name: ng, maxSize: 3, instanceSelector: {vCPUs: 2}}]}
- Subnets: [{SubnetId: subnet-a, AvailabilityZone: a, AvailableIpAddressCount: 9}]
