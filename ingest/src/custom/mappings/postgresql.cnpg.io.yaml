apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: cloudnative-pg}
spec:
  group: postgresql.cnpg.io
  kinds: [Cluster]
  suspended: =metadata.annotations['cnpg.io/hibernation'] == 'on'
  variables:
    rules: =spec.affinity
    own: {cnpg.io/cluster: =name, cnpg.io/podRole: instance}
    apart:
      topologyKey: =first(rules.topologyKey, 'kubernetes.io/hostname')
      labelSelector: {matchLabels: =own}
    how: "=first(rules.enablePodAntiAffinity, true) ? first(rules.podAntiAffinityType, 'preferred') : 'none'"
    disks:
    - {name: pgdata, of: =spec.storage}
    - {name: wal, of: =spec.walStorage}
  podSets:
  - replicas: =first(spec.instances, 1)
    labels: =own
    template:
    - metadata: =spec.inheritedMetadata
      spec:
        containers: [{name: postgres, resources: =spec.resources}]
        nodeSelector: =rules.nodeSelector
        tolerations: =rules.tolerations
        topologySpreadConstraints: =spec.topologySpreadConstraints
        priorityClassName: =spec.priorityClassName
        schedulerName: =spec.schedulerName
        affinity:
          nodeAffinity: =rules.nodeAffinity
          podAffinity: =rules.additionalPodAffinity
          podAntiAffinity: =rules.additionalPodAntiAffinity
    - if: =how == 'required'
      spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [=apart]}}}
    - if: =how == 'preferred'
      spec:
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: =apart}]
    volumeClaimTemplates: >-
      =disks.filter(disk, has(disk.of)).map(disk, {
        'metadata': {'name': disk.name},
        'spec': merge(first(disk.of.pvcTemplate), {'accessModes': ['ReadWriteOnce'],
          ?'storageClassName': disk.of[?'storageClass'], 'resources': {'requests': {?'storage': disk.of[?'size']}}})})
