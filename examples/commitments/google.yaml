# A resource-based commitment for 40 N2 vCPUs with 160 GiB, which is ten n2-standard-4, and a flexible one.
# The amounts are examples; take yours from the billing console.
apiVersion: podpack.dev/v1
kind: Commitment
metadata: {name: n2-resources}
spec:
  region: us-central1
  requirements:
  - key: node.kubernetes.io/instance-type
    operator: In
    values: [n2-standard-2, n2-standard-4, n2-standard-8, n2-standard-16, n2-standard-32]
  hourly: 1.224     # the fees for the vCPUs and the memory together
  nodes: 10
  sizeOf: n2-standard-4
---
apiVersion: podpack.dev/v1
kind: Commitment
metadata: {name: flexible}
spec:
  hourly: 3.60      # what is paid, after the discount: it covers $5 an hour at list prices
  discount: 28%
