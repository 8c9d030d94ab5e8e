apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: knative-service}
spec:
  group: serving.knative.dev
  kinds: [Service]
  variables:
    notes: =spec.template.metadata.annotations
    least: =int(first(notes['autoscaling.knative.dev/min-scale'], notes['autoscaling.knative.dev/minScale'], 0))
    most: =int(first(notes['autoscaling.knative.dev/max-scale'], notes['autoscaling.knative.dev/maxScale'], 0))
  podSets:
  - replicas: =least
    maxReplicas: "=most > 0 ? most : 'unlimited'"
    madeBy: Deployment
    labels:
      serving.knative.dev/service: =name
    template:
    - metadata: =spec.template.metadata
      spec: =podFields(spec.template.spec)
    - spec:
        containers:
        - name: queue-proxy
          resources:
            requests:
              cpu: =first(notes['queue.sidecar.serving.knative.dev/cpu-resource-request'], '25m')
              memory: =notes['queue.sidecar.serving.knative.dev/memory-resource-request']
              ephemeral-storage: =notes['queue.sidecar.serving.knative.dev/ephemeral-storage-resource-request']
  notModelled:
  - if: =notes.exists(key, key.lowerAscii().matches('/resource-?percentage$'))
    message: the sidecar's resource-percentage is not modelled, so it counts as 25m of CPU
