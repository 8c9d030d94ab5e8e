# Each `expect` is the pods that the object stands for: name, count, CPU and memory.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, resources: {requests: {cpu: 250m}}}]}
expect: [web x1 250m 0Mi]
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: hello}
spec:
  template:
    metadata: {annotations: {autoscaling.knative.dev/minScale: "2", autoscaling.knative.dev/max-scale: "9"}}
    spec: {containerConcurrency: 5, containers: [{image: hello, resources: {limits: {cpu: 1, memory: 1Gi}}}]}
expect: [hello x2 1025m 1024Mi]
most: 9
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: iris}
spec:
  predictor: {minReplicas: 2, maxReplicas: 5, model: {modelFormat: {name: sklearn}, resources: {requests: {cpu: 4}}}}
  transformer: {maxReplicas: 2, containers: [{image: a, resources: {requests: {memory: 512Mi}}}]}
expect: [iris-predictor x2 4025m 2048Mi, iris-transformer x1 1025m 512Mi]
most: 7
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: raw, annotations: {serving.kserve.io/deploymentMode: Standard}}
spec: {predictor: {sklearn: {storageUri: s3://a}}}
expect: [raw-predictor x1 1000m 2048Mi]
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main}
spec:
  replicas: 2
  shards: 3
  resources: {requests: {cpu: 1, memory: 400Mi}}
  thanos: {resources: {requests: {cpu: 100m}}}
  containers: [{name: config-reloader, resources: {requests: {memory: 100Mi}}}]
  storage: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 1Gi}}}}}
expect: [prometheus-main x6 1110m 500Mi]
---
apiVersion: monitoring.coreos.com/v1
kind: Alertmanager
metadata: {name: main}
expect: [alertmanager-main x1 10m 250Mi]
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: brokers, labels: {strimzi.io/cluster: events}}
spec:
  replicas: 3
  roles: [broker]
  resources: {requests: {cpu: 2, memory: 8Gi}}
  storage: {type: jbod, volumes: [{id: 0, type: persistent-claim, size: 100Gi}, {id: 1, type: ephemeral}]}
expect: [events-brokers x3 2000m 8192Mi]
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db}
spec: {instances: 3, resources: {requests: {cpu: 500m, memory: 1Gi}}, storage: {size: 1Gi}, walStorage: {size: 1Gi}}
expect: [db x3 500m 1024Mi]
---
apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: logs}
spec:
  nodeSets:
  - {name: master, count: 3}
  - name: data
    count: 2
    podTemplate: {spec: {containers: [{name: elasticsearch, resources: {limits: {cpu: 4, memory: 16Gi}}}]}}
  - {name: warm, count: 1, resources: {requests: {cpu: 1}}, zoneAwareness: {}}
expect: [logs-es-data x2 4000m 16384Mi, logs-es-master x3 100m 2048Mi, logs-es-warm x1 1000m 50Mi]
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  enableInTreeAutoscaling: true
  headGroupSpec: {template: {spec: {containers: [{name: head, resources: {requests: {cpu: 2}}}]}}}
  workerGroupSpecs:
  - groupName: tpu
    replicas: 1
    minReplicas: 2
    maxReplicas: 4
    numOfHosts: 4
    template: {spec: {containers: [{name: worker, resources: {requests: {cpu: 8}}}]}}
  - {groupName: off, replicas: 5, suspend: true, template: {spec: {containers: [{name: worker}]}}}
expect: [ray-head x1 2500m 512Mi, ray-tpu x8 8000m 0Mi]
most: 17
---
apiVersion: ray.io/v1
kind: RayService
metadata: {name: serve}
spec:
  rayClusterConfig:
    headGroupSpec: {template: {spec: {containers: [{name: head, resources: {requests: {cpu: 2}}}]}}}
    workerGroupSpecs:
    - {groupName: cpu, replicas: 2, maxReplicas: 9, template: {spec: {containers: [{name: w, resources: {requests: {cpu: 1}}}]}}}
expect: [serve-cpu x2 1000m 0Mi, serve-head x1 2000m 0Mi]
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: train}
spec:
  rayClusterSpec: {headGroupSpec: {template: {spec: {containers: [{name: head, resources: {requests: {cpu: 2}}}]}}}}
expect: [train-head x1 2000m 0Mi, train-submitter x1 500m 200Mi]
ended: [{spec: {suspend: true}}, {status: {jobDeploymentStatus: Complete}}]
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: pi}
spec: {type: Scala, driver: {}, executor: {cores: 4, coreRequest: 3500m, memory: 8g}}
expect: [pi-driver x1 1000m 1408Mi, pi-executor x1 3500m 9011Mi]
ended: [{spec: {suspend: true}}, {status: {applicationState: {state: COMPLETED}}}]
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: etl}
spec:
  type: Python
  sparkConf: {spark.executor.pyspark.memory: "512", spark.driver.memory: 2048m}
  driver: {memoryOverhead: "100", sidecars: [{name: log, resources: {requests: {cpu: 100m}}}]}
  executor: {instances: 2, memory: 10G, gpu: {name: nvidia.com/gpu, quantity: 1}}
  dynamicAllocation: {enabled: true, minExecutors: 3, maxExecutors: 10}
expect: [etl-driver x1 1100m 2148Mi, etl-executor x3 1000m 14848Mi]
most: 11
---
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata: {name: stream}
spec:
  flinkConfiguration: {taskmanager.numberOfTaskSlots: "2"}
  jobManager: {resource: {cpu: 0.5, memory: 2048m}}
  taskManager: {resource: {memory: 4Gi}}
  job: {parallelism: 5}
expect: [stream-jobmanager x1 500m 2048Mi, stream-taskmanager x3 2000m 4096Mi]
ended: [{spec: {job: {state: suspended}}}, {status: {jobStatus: {state: FINISHED}}}]
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: llm}
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 4
    leaderTemplate: {spec: {containers: [{name: leader, resources: {requests: {cpu: 1}}}]}}
    workerTemplate: {spec: {containers: [{name: worker, resources: {requests: {cpu: 4}}}]}}
expect: [llm x2 1000m 0Mi, llm-worker x6 4000m 0Mi]
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: sweep}
spec:
  replicatedJobs:
  - name: a
    replicas: 2
    template: {spec: {parallelism: 4, completions: 3, template: {spec: {containers: [{name: a, resources: {requests: {cpu: 1}}}]}}}}
  - name: b
    template: {spec: {template: {spec: {containers: [{name: b, resources: {requests: {cpu: 2}}}]}}}}
expect: [sweep-a x6 1000m 0Mi, sweep-b x1 2000m 0Mi]
ended: [{spec: {suspend: true}}, {status: {terminalState: Completed}}, {status: {conditions: [{type: Failed, status: "True"}]}}]
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: bert}
spec:
  pytorchReplicaSpecs:
    Master: {template: {spec: {containers: [{name: pytorch, resources: {requests: {cpu: 1}}}]}}}
    Worker: {replicas: 3, template: {spec: {containers: [{name: pytorch, resources: {requests: {cpu: 2}}}]}}}
expect: [bert-master x1 1000m 0Mi, bert-worker x3 2000m 0Mi]
ended: [{spec: {runPolicy: {suspend: true}}}, {status: {conditions: [{type: Succeeded, status: "True"}]}}]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: queue}
spec:
  minReplicaCount: 2
  maxReplicaCount: 10
  jobTargetRef: {parallelism: 2, template: {spec: {containers: [{name: job, resources: {requests: {cpu: 1}}}]}}}
expect: [queue x4 1000m 0Mi]
most: 20
ended: [{metadata: {annotations: {autoscaling.keda.sh/paused: "true"}}}]
