apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: leader-worker-set}
spec:
  group: leaderworkerset.x-k8s.io
  kinds: [LeaderWorkerSet]
  variables:
    group: =spec.leaderWorkerTemplate
  podSets:
  - replicas: =first(spec.replicas, 1)
    madeBy: StatefulSet
    labels:
      leaderworkerset.sigs.k8s.io/name: =name
      leaderworkerset.sigs.k8s.io/worker-index: "0"
    template: =first(group.leaderTemplate, group.workerTemplate)
    volumeClaimTemplates: =group.volumeClaimTemplates
  - name: =name + '-worker'
    replicas: =first(spec.replicas, 1)
    size: =max(0, first(group.size, 1) - 1)
    labels:
      leaderworkerset.sigs.k8s.io/name: =name
    template: =group.workerTemplate
    volumeClaimTemplates: =group.volumeClaimTemplates
  notModelled:
  - if: =metadata.annotations.exists(key, key.endsWith('exclusive-topology'))
    message: exclusive-topology is not modelled, so a group's pods are not planned in a domain of their own
