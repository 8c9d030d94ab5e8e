apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders, namespace: data}
spec:
  instances: 3
  resources: {requests: {cpu: "2", memory: 8Gi}}
  affinity: {podAntiAffinityType: required}
  storage: {size: 100Gi}
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: nightly, namespace: data}
spec:
  type: Python
  driver: {cores: 1, memory: 4g}
  executor: {instances: 4, cores: 4, memory: 10g}
  dynamicAllocation: {enabled: true, minExecutors: 2, maxExecutors: 20}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
