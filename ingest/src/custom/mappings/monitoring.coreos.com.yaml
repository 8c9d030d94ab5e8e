apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: prometheus}
spec:
  group: monitoring.coreos.com
  kinds: [Prometheus, Alertmanager]
  variables:
    app: =kind.lowerAscii()
    claim: "=has(spec.storage.emptyDir) || has(spec.storage.ephemeral) ? null : spec.storage.volumeClaimTemplate"
  podSets:
  - name: =app + '-' + name
    # An autoscaler of a Prometheus sets its shards, and one of an Alertmanager its replicas.
    replicas: "=kind == 'Prometheus' ? max(1, first(spec.shards, 1)) : first(spec.replicas, 1)"
    size: "=kind == 'Prometheus' ? first(spec.replicas, 1) : 1"
    madeBy: StatefulSet
    labels: "={'app.kubernetes.io/name': app, app: name}"
    template:
    - metadata: =spec.podMetadata
      spec:
        containers:
        - name: =app
          resources: {if: =kind == 'Alertmanager', requests: {memory: 200Mi}}
        - {name: config-reloader, resources: {requests: {cpu: 10m, memory: 50Mi}}}
        - {if: =has(spec.thanos), name: thanos-sidecar, resources: =spec.thanos.resources}
    - metadata:
        labels:
          app.kubernetes.io/instance: =name
          app.kubernetes.io/managed-by: prometheus-operator
          operator.prometheus.io/name: "=kind == 'Prometheus' ? name : null"
      spec:
        containers: [{name: =app, resources: =spec.resources}]
    - spec: =podFields(spec)
    volumeClaimTemplates:
    - if: =has(claim.spec)
      metadata:
        name: =first(claim.metadata.name, app + '-' + name + '-db')
      spec: =claim.spec
