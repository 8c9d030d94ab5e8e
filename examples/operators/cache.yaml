apiVersion: example.com/v1
kind: Cache
metadata: {name: sessions, namespace: data}
spec:
  shards: 6
  resources: {requests: {cpu: 500m, memory: 6Gi}}
