apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: kafka-node-pool}
spec:
  group: kafka.strimzi.io
  kinds: [KafkaNodePool]
  related:
    kafka:
      kind: Kafka
      name: =metadata.labels['strimzi.io/cluster']
  variables:
    cluster: =first(metadata.labels['strimzi.io/cluster'], 'kafka')
    pod: =first(spec.template.pod, kafka.spec.kafka.template.pod)
    roles: =first(spec.roles, [])
  podSets:
  - name: =cluster + '-' + name
    replicas: =first(spec.replicas, 0)
    labels:
      strimzi.io/cluster: =cluster
      strimzi.io/pool-name: =name
    template:
    - metadata: =pod.metadata
      spec: =podFields(pod)
    - metadata:
        labels:
          strimzi.io/kind: Kafka
          strimzi.io/name: =cluster + '-kafka'
          strimzi.io/component-type: kafka
          strimzi.io/broker-role: ='broker' in roles
          strimzi.io/controller-role: ='controller' in roles
          app.kubernetes.io/name: kafka
          app.kubernetes.io/instance: =cluster
      spec:
        containers: [{name: kafka, resources: =spec.resources}]
    volumeClaimTemplates: >-
      =first(spec.storage.volumes, [spec.storage]).filter(disk, disk.type == 'persistent-claim').map(disk, {
        'metadata': {'name': has(disk.id) ? 'data-' + string(disk.id) : 'data'},
        'spec': {'accessModes': ['ReadWriteOnce'], ?'storageClassName': disk[?'class'],
          'resources': {'requests': {?'storage': disk[?'size']}}}})
