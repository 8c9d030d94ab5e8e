apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: elasticsearch}
spec:
  group: elasticsearch.k8s.elastic.co
  kinds: [Elasticsearch]
  podSets:
  - forEach: =spec.nodeSets
    variables:
      pod: =item.podTemplate.spec
      main: =pod.containers.filter(each, each.name == 'elasticsearch')[0]
      cluster:
        elasticsearch.k8s.elastic.co/cluster-name: =name
      set: =name + '-es-' + string(item.name)
      own:
        elasticsearch.k8s.elastic.co/cluster-name: =name
        elasticsearch.k8s.elastic.co/statefulset-name: =set
      zone: =first(item.zoneAwareness.topologyKey, 'topology.kubernetes.io/zone')
    name: =set
    replicas: =first(item.count, 0)
    madeBy: StatefulSet
    labels: =own
    template:
    - metadata:
        labels: {common.k8s.elastic.co/type: elasticsearch}
      spec:
        initContainers:
        - {name: elastic-internal-init-filesystem, resources: {requests: {cpu: 100m, memory: 50Mi}}}
        containers:
        - name: elasticsearch
          resources:
            if: =first(main.resources.requests, main.resources.limits, item.resources) == {}
            requests: {memory: 2Gi}
        affinity:
          if: =!has(pod.affinity)
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: =cluster}}
        topologySpreadConstraints:
        - if: =has(item.zoneAwareness) && !first(pod.topologySpreadConstraints, []).exists(each, each.topologyKey == zone)
          topologyKey: =zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: =own}
    - =item.podTemplate
    - spec:
        containers: [{name: elasticsearch, resources: =item.resources}]
    volumeClaimTemplates: >-
      =first(item.volumeClaimTemplates, first(pod.volumes, []).exists(each, each.name == 'elasticsearch-data') ? [] : [{
        'metadata': {'name': 'elasticsearch-data'},
        'spec': {'accessModes': ['ReadWriteOnce'], 'resources': {'requests': {'storage': '1Gi'}}}}])
  notModelled:
  - if: =spec.nodeSets.exists(each, has(each.zoneAwareness) && has(each.zoneAwareness.zones))
    message: zoneAwareness.zones is not modelled, so the pods may be planned in other zones
