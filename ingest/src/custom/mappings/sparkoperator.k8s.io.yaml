apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: spark-application}
spec:
  group: sparkoperator.k8s.io
  kinds: [SparkApplication]
  suspended: >-
    =spec.suspend || status.applicationState.state in ['COMPLETED', 'FAILED', 'SUBMISSION_FAILED', 'SUCCEEDING', 'FAILING']
  variables:
    conf: =spec.sparkConf
    mebibyte: 1048576
    allocation: =spec.dynamicAllocation
    dynamic: =string(first(allocation.enabled, conf['spark.dynamicAllocation.enabled'], false)) == 'true'
    stated: =first(spec.executor.instances, conf['spark.executor.instances'])
    least: =first(allocation.minExecutors, conf['spark.dynamicAllocation.minExecutors'], 0)
    initial: >-
      =max(least, first(stated, 0), first(allocation.initialExecutors, conf['spark.dynamicAllocation.initialExecutors'], 0))
    python: "=spec.type == 'Python' ? javaBytes(conf['spark.executor.pyspark.memory'], 'm') : 0"
    offHeap: "=string(conf['spark.memory.offHeap.enabled']) == 'true' ? javaBytes(conf['spark.memory.offHeap.size'], 'b') : 0"
  podSets:
  - forEach:
    - if: =first(spec.mode, 'cluster') == 'cluster'
      role: driver
      of: =spec.driver
      replicas: 1
    - role: executor
      of: =spec.executor
      # Once it runs, the driver sets the number.
      replicas: "=!dynamic ? first(stated, 1) : first(status.applicationState.state, '') == 'RUNNING' ? least : initial"
      least: "=dynamic ? least : null"
      most: "=dynamic ? first(allocation.maxExecutors, conf['spark.dynamicAllocation.maxExecutors'], 'unlimited') : null"
      otherMemory: =first(python, 0) + first(offHeap, 0)
    variables:
      role: =item.role
      of: =item.of
      heap: =javaBytes(first(of.memory, conf['spark.' + role + '.memory'], '1g'), 'm') / mebibyte
      factor: >-
        =double(first(conf['spark.' + role + '.memoryOverheadFactor'], spec.memoryOverheadFactor,
          conf['spark.kubernetes.memoryOverheadFactor'], first(spec.type, 'Scala') in ['Scala', 'Java'] ? 0.1 : 0.4))
      overhead: =first(of.memoryOverhead, conf['spark.' + role + '.memoryOverhead'], max(384, int(factor * double(heap))))
    name: =name + '-' + role
    replicas: =item.replicas
    minReplicas: =item.least
    maxReplicas: =item.most
    labels: {sparkoperator.k8s.io/app-name: =name, spark-role: =role}
    template:
    - =of.template
    - metadata: {labels: =of.labels, annotations: =of.annotations}
      spec:
        nodeSelector: =spec.nodeSelector
        volumes: =spec.volumes.filter(volume, of.volumeMounts.exists(mount, mount.name == volume.name))
        containers:
        # Spark takes the first container of a pod template for its own.
        - name: =first(of.template.spec.containers[0].name, 'spark-kubernetes-' + role)
          resources:
            requests:
              cpu: >-
                =first(of.coreRequest, conf['spark.kubernetes.' + role + '.request.cores'], of.cores,
                  conf['spark.' + role + '.cores'], 1)
              memory: =(heap + (javaBytes(overhead, 'm') + first(item.otherMemory, 0)) / mebibyte) * mebibyte
            limits: "={of.gpu.name: of.gpu.quantity}"
    - spec: =podFields(of)
    - spec: {containers: =of.sidecars}
