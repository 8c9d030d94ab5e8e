# An online shop's stateless services. The ones that customers wait for are spread over zones.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: shop}
spec:
  replicas: 6
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: gateway}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: gateway}}}
      containers:
      - name: gateway
        image: registry.example.com/shop/gateway:1.0
        resources: {requests: {cpu: "1", memory: 512Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront, namespace: shop}
spec:
  replicas: 36
  selector: {matchLabels: {app: storefront}}
  template:
    metadata: {labels: {app: storefront}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: storefront}}
      containers:
      - name: storefront
        image: registry.example.com/shop/storefront:1.0
        resources: {requests: {cpu: 500m, memory: 768Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: catalog, namespace: shop}
spec:
  replicas: 18
  selector: {matchLabels: {app: catalog}}
  template:
    metadata: {labels: {app: catalog}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: catalog}}
      containers:
      - name: catalog
        image: registry.example.com/shop/catalog:1.0
        resources: {requests: {cpu: 750m, memory: 2Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 12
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
        resources: {requests: {cpu: "1", memory: 3Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recommendations, namespace: shop}
spec:
  replicas: 14
  selector: {matchLabels: {app: recommendations}}
  template:
    metadata: {labels: {app: recommendations}}
    spec:
      containers:
      - name: recommendations
        image: registry.example.com/shop/recommendations:1.0
        resources: {requests: {cpu: "2", memory: 11Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: thumbnails, namespace: shop}
spec:
  replicas: 24
  selector: {matchLabels: {app: thumbnails}}
  template:
    metadata: {labels: {app: thumbnails}}
    spec:
      containers:
      - name: thumbnails
        image: registry.example.com/shop/thumbnails:1.0
        resources: {requests: {cpu: 1800m, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: order-worker, namespace: shop}
spec:
  replicas: 40
  selector: {matchLabels: {app: order-worker}}
  template:
    metadata: {labels: {app: order-worker}}
    spec:
      containers:
      - name: order-worker
        image: registry.example.com/shop/order-worker:1.0
        resources: {requests: {cpu: 250m, memory: 1536Mi}}
