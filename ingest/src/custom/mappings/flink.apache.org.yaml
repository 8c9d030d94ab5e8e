apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: flink}
spec:
  group: flink.apache.org
  kinds: [FlinkDeployment]
  suspended: =spec.job.state == 'suspended' || status.jobStatus.state in ['FINISHED', 'FAILED', 'CANCELED']
  variables:
    conf: =spec.flinkConfiguration
    slots: =max(1, first(conf['taskmanager.numberOfTaskSlots'], conf.taskmanager.numberOfTaskSlots, 1))
    stated: =first(spec.job.parallelism, 0)
    parallelism: "=stated > 0 ? stated : int(first(conf['parallelism.default'], conf.parallelism.default, 1))"
  podSets:
  - forEach:
    - {role: jobmanager, of: =spec.jobManager, count: 1, cpu: 1}
    - role: taskmanager
      of: =spec.taskManager
      count: "=has(spec.job) ? (parallelism + slots - 1) / slots : 0"
      cpu: =slots
    variables:
      role: =item.role
      memory: =first(item.of.resource.memory, conf[role + '.memory.process.size'], conf[role].memory.process.size)
    name: =name + '-' + role
    replicas: =first(item.of.replicas, item.count)
    labels: {app: =name, component: =role}
    template:
    - =spec.podTemplate
    - =item.of.podTemplate
    - spec:
        containers:
        - name: flink-main-container
          resources:
            requests:
              cpu: >-
                =first(item.of.resources.requests.cpu, item.of.resources.limits.cpu, item.of.resource.cpu,
                  conf['kubernetes.' + role + '.cpu.amount'], conf['kubernetes.' + role + '.cpu'], item.cpu)
              memory: >-
                =first(item.of.resources.requests.memory, item.of.resources.limits.memory,
                  memory == {} ? null : javaBytes(memory, 'b'))
              ephemeral-storage: =first(item.of.resources.requests['ephemeral-storage'], item.of.resource.ephemeralStorage)
  notModelled:
  - if: =!has(spec.job) && first(spec.taskManager.replicas) == {}
    message: a session cluster starts task managers for the jobs that it is given, and those are not planned
