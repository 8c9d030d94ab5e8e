apiVersion: v2
name: podpack
description: Keeps a Karpenter cluster on its cheapest nodes, or says what that would save
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [karpenter, bin-packing, cost]
