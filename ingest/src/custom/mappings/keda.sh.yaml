apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: scaled-job}
spec:
  group: keda.sh
  kinds: [ScaledJob]
  suspended: =string(metadata.annotations['autoscaling.keda.sh/paused']) == 'true'
  variables:
    job: =spec.jobTargetRef
    least: =first(spec.minReplicaCount, 0)
    # Without a maximum, KEDA starts up to 100 jobs beyond the minimum.
    most: =first(spec.maxReplicaCount, least + 100)
  podSets:
  - replicas: =min(least, most)
    maxReplicas: =most
    size: =min(first(job.parallelism, 1), first(job.completions, job.parallelism, 1))
    labels:
      scaledjob.keda.sh/name: =name
    template: =job.template
