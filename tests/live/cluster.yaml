# Words with "hush" must be in no snapshot, and words with "secret" in no anonymized one.
apiVersion: v1
kind: Namespace
metadata: {name: secretshop, labels: {secret.example/team: secretteam}}
---
apiVersion: v1
kind: Secret
metadata: {name: secretkeys, namespace: secretshop}
stringData: {key: hushvalue}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: secretpool}
spec:
  template:
    metadata: {labels: {secret.example/tier: secretgold}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: secretclass}
      taints: [{key: secret.example/only, value: secretapps, effect: NoSchedule}]
      requirements:
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5, c5]}
      - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a, us-east-1b]}
---
apiVersion: v1
kind: Node
metadata:
  name: ip-10-20-30-40.secret.internal
  labels:
    kubernetes.io/hostname: ip-10-20-30-40.secret.internal
    node.kubernetes.io/instance-type: m5.xlarge
    topology.kubernetes.io/zone: us-east-1a
    node-role.kubernetes.io/secretrole: ""
spec: {providerID: "aws:///us-east-1a/i-0secret"}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "58", secret.example/dongle: "1"}
  addresses: [{type: InternalIP, address: 10.20.30.40}]
  conditions: [{type: Ready, status: "True", message: hushmessage}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: secretdisk}
provisioner: ebs.csi.aws.com
parameters: {kmsKeyId: hushkey}
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [us-east-1b]}]}]
---
apiVersion: v1
kind: Pod
metadata:
  name: secretcache
  namespace: secretshop
  labels: {secretapp: secretcache}
  ownerReferences: [{apiVersion: secret.example/v1, kind: Cache, name: secretowner, uid: secretuid, controller: true}]
  annotations: {note: hushnote, karpenter.sh/do-not-disrupt: "true"}
spec:
  nodeName: ip-10-20-30-40.secret.internal
  containers:
  - name: secretmain
    image: hushregistry/cache
    command: [hushcommand]
    args: [--password=hushargument]
    env: [{name: TOKEN, value: hushtoken}]
    ports: [{containerPort: 80, hostPort: 80, hostIP: 10.20.30.40}]
    livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: hushheader}]}}
    resources: {requests: {cpu: "1"}}
  volumes: [{name: keys, secret: {secretName: hushname}}]
---
apiVersion: v1
kind: Pod
metadata: {name: secretdongle, namespace: secretshop}
spec:
  containers: [{name: secretmain, image: hushimage, resources: {limits: {secret.example/dongle: "1"}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: secretweb, namespace: secretshop}
spec:
  replicas: 3
  selector: {matchLabels: {secretapp: secretweb}}
  template:
    metadata: {labels: {secretapp: secretweb}}
    spec:
      nodeSelector: {secret.example/tier: secretgold}
      tolerations: [{key: secret.example/only, value: secretapps}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector: {matchExpressions: [{key: secretapp, operator: In, values: [secretweb]}]}
            namespaceSelector: {matchLabels: {secret.example/team: secretteam}}
      containers:
      - {name: secretmain, image: hushimage, env: [{name: A, value: hushvalue}], resources: {requests: {cpu: 1500m}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: secretdb, namespace: secretshop}
spec:
  replicas: 1
  selector: {matchLabels: {secretapp: secretdb}}
  template:
    metadata: {labels: {secretapp: secretdb}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: secretmain, image: hushimage, resources: {requests: {cpu: "2", memory: 8Gi}}}]
  volumeClaimTemplates:
  - metadata: {name: secretdata}
    spec: {storageClassName: secretdisk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: secretagent, namespace: secretshop}
spec:
  selector: {matchLabels: {secretapp: secretagent}}
  template:
    metadata: {labels: {secretapp: secretagent}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: secretmain, image: hushimage, resources: {requests: {cpu: 500m}}}]
