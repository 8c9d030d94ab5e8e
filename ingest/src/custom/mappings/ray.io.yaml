apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: ray}
spec:
  group: ray.io
  kinds: [RayCluster, RayService, RayJob]
  suspended: =spec.suspend || status.jobDeploymentStatus in ['Complete', 'Failed', 'ValidationFailed']
  variables:
    cluster: "=kind == 'RayCluster' ? spec : first(spec.rayClusterConfig, spec.rayClusterSpec)"
    started: =first(status.rayClusterName, status.activeServiceStatus.rayClusterName, '')
    clusterName: "=started == '' ? name : started"
    autoscaled: =first(cluster.enableInTreeAutoscaling, false)
    submission: "=kind == 'RayJob' ? first(spec.submissionMode, 'K8sJobMode') : ''"
    submitter: {name: ray-job-submitter, resources: {requests: {cpu: 500m, memory: 200Mi}}}
  podSets:
  - if: =cluster != {}
    name: =name + '-head'
    labels: {ray.io/cluster: =clusterName, ray.io/node-type: head}
    template:
    - =cluster.headGroupSpec.template
    - if: =autoscaled
      spec:
        containers:
        - name: autoscaler
          resources: "=first(cluster.autoscalerOptions.resources, {'requests': {'cpu': '500m', 'memory': '512Mi'}})"
    - if: =submission == 'SidecarMode'
      spec: {containers: [=submitter]}
  - forEach: =cluster.workerGroupSpecs
    variables:
      least: =first(item.minReplicas, 0)
      most: =first(item.maxReplicas, 2147483647)
    if: =!first(item.suspend, false)
    name: =name + '-' + string(first(item.groupName, 'worker'))
    # The autoscaler sets the replicas of the RayCluster, and not of the service or job that made it.
    replicas: "=autoscaled && started != '' ? least : max(least, min(first(item.replicas, 0), most))"
    minReplicas: "=autoscaled ? least : null"
    maxReplicas: "=!autoscaled ? null : most == 2147483647 ? 'unlimited' : most"
    size: =first(item.numOfHosts, 1)
    labels: {ray.io/cluster: =clusterName, ray.io/node-type: worker, ray.io/group: =item.groupName}
    template: =item.template
  - if: =submission == 'K8sJobMode'
    name: =name + '-submitter'
    madeBy: Job
    labels: {job-name: =name}
    template: "=first(spec.submitterPodTemplate, {'spec': {'containers': [submitter]}})"
