# A reservation for ten Standard_D4s_v5 with instance size flexibility, and a savings plan for compute.
# The amounts are examples; take yours from Cost Management.
apiVersion: podpack.dev/v1
kind: Commitment
metadata: {name: dsv5-reservation}
spec:
  region: eastus
  requirements:     # the size flexibility group
  - key: node.kubernetes.io/instance-type
    operator: In
    values: [Standard_D2s_v5, Standard_D4s_v5, Standard_D8s_v5, Standard_D16s_v5, Standard_D32s_v5]
  hourly: 1.185     # the price of the term, over its hours
  nodes: 10
  sizeOf: Standard_D4s_v5
---
apiVersion: podpack.dev/v1
kind: Commitment
metadata: {name: savings-plan}
spec:
  hourly: 2
  rates:            # from the price sheet; a type without a rate is not covered
    Standard_D4s_v5: 0.132
    Standard_D8s_v5: 0.264
    Standard_E4s_v5: 0.174
