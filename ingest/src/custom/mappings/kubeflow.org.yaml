apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: pytorch-job}
spec:
  group: kubeflow.org
  kinds: [PyTorchJob]
  suspended: >-
    =spec.runPolicy.suspend
      || status.conditions.exists(each, each.type in ['Succeeded', 'Failed'] && each.status == 'True')
  podSets:
  - forEach: =spec.pytorchReplicaSpecs
    variables:
      role: =item.key.lowerAscii()
      elastic: "=role == 'worker' ? spec.elasticPolicy : null"
    name: =name + '-' + role
    replicas: =max(0, first(item.value.replicas, 1) - first(status.replicaStatuses[item.key].succeeded, 0))
    minReplicas: =elastic.minReplicas
    maxReplicas: =elastic.maxReplicas
    labels:
      training.kubeflow.org/job-name: =name
      training.kubeflow.org/replica-type: =role
    template: =item.value.template
