apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: rollout}
spec:
  group: argoproj.io
  kinds: [Rollout]
  podSets:
  - replicas: =first(spec.replicas, 1)
    madeBy: ReplicaSet
    template: =spec.template
    workloadRef:
      kind: =spec.workloadRef.kind
      name: =spec.workloadRef.name
      scaledDown: =spec.workloadRef.scaleDown in ['onsuccess', 'progressively']
    labels:
      rollouts-pod-template-hash: =first(status.currentPodHash, 'new')
    # The hash tells its pods from those of a Deployment with the same selector.
    selector:
      if: =has(spec.selector.matchLabels) || has(spec.selector.matchExpressions)
      matchLabels: =spec.selector.matchLabels
      matchExpressions: >-
        =first(spec.selector.matchExpressions, []) + [{'key': 'rollouts-pod-template-hash', 'operator': 'Exists'}]
