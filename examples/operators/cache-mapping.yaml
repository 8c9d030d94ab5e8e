apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: caches}
spec:
  group: example.com
  kinds: [Cache]
  podSets:
  - replicas: =first(spec.shards, 1)
    template:
      spec:
        containers: [{name: cache, resources: =spec.resources}]
