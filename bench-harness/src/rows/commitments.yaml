apiVersion: podpack.dev/v1
kind: Commitment
metadata: {name: reserved-m5}
spec: {hourly: 4.84, nodes: 20, sizeOf: m5.2xlarge}
---
apiVersion: podpack.dev/v1
kind: Commitment
metadata: {name: family-c6i}
spec:
  requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}]
  hourly: 5
  discount: 37%
---
apiVersion: podpack.dev/v1
kind: Commitment
metadata: {name: compute}
spec: {hourly: 15, discount: 27%}
