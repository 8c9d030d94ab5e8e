apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: inference-service}
spec:
  group: serving.kserve.io
  kinds: [InferenceService]
  related:
    runtime: {kind: ServingRuntime, name: =spec.predictor.model.runtime}
    clusterRuntime: {kind: ClusterServingRuntime, name: =spec.predictor.model.runtime}
  variables:
    mode: =first(metadata.annotations['serving.kserve.io/deploymentMode'], status.deploymentMode, 'Knative')
    serverless: =mode in ['Knative', 'Serverless']
  # ModelMesh loads the model into pods that many services share.
  suspended: =mode == 'ModelMesh' || string(metadata.annotations['serving.kserve.io/stop']) == 'true'
  podSets:
  - forEach: =['predictor', 'transformer', 'explainer'].filter(part, part in spec)
    variables:
      part: =spec[item]
      server: >-
        =first(part.model, part.sklearn, part.xgboost, part.tensorflow, part.pytorch, part.triton, part.onnx,
          part.huggingface, part.pmml, part.lightgbm, part.paddle, part.art)
      served: "=item == 'predictor' ? first(runtime.spec, clusterRuntime.spec) : null"
      main: "=server == {} && has(part.containers) ? first(part.containers[0].name) : 'kserve-container'"
      least: =first(part.minReplicas, 1)
      most: =first(part.maxReplicas, 0)
    name: =name + '-' + item
    replicas: =least
    maxReplicas: "=most == 0 && serverless ? 'unlimited' : max(most, least)"
    madeBy: Deployment
    labels: {serving.kserve.io/inferenceservice: =name, component: =item}
    template:
    - metadata: {labels: =metadata.labels, annotations: =metadata.annotations}
      spec:
        containers: [{name: =main, resources: {requests: {cpu: 1, memory: 2Gi}}}]
    - spec: =podFields(served)
    - metadata: {labels: =part.labels, annotations: =part.annotations}
      spec: =podFields(part)
    - spec:
        containers:
        - {name: =main, resources: =server.resources}
        - {if: =serverless, name: queue-proxy, resources: {requests: {cpu: 25m}}}
  notModelled:
  - if: =has(spec.predictor.workerSpec)
    message: predictor.workerSpec is not modelled, so its workers and their GPUs are not planned
