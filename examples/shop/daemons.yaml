# What every node runs, and so what each further node costs in room.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-shipper, namespace: platform}
spec:
  selector: {matchLabels: {app: log-shipper}}
  template:
    metadata: {labels: {app: log-shipper}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: log-shipper
        image: registry.example.com/platform/log-shipper:1.0
        resources: {requests: {cpu: 100m, memory: 256Mi}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-exporter, namespace: platform}
spec:
  selector: {matchLabels: {app: node-exporter}}
  template:
    metadata: {labels: {app: node-exporter}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: node-exporter
        image: registry.example.com/platform/node-exporter:1.0
        resources: {requests: {cpu: 50m, memory: 64Mi}}
