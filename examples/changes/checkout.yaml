# A pull request's version of the shop's checkout service: 16 replicas in place of 12, each with 4Gi in place of 3Gi.
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 16
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: checkout}}
      containers:
      - name: checkout
        image: registry.example.com/shop/checkout:1.0
        resources: {requests: {cpu: "1", memory: 4Gi}}
