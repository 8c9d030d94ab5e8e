apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: podpack-scheduler
  resourceNamespace: kube-system
# The extender sees only the nodes that the scheduler looked at, and the planned one must be among them.
percentageOfNodesToScore: 100
profiles:
  - schedulerName: podpack
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    nodeCacheCapable: true
    # Pods are scheduled as usual while the extender is down.
    ignorable: true
    httpTimeout: 2s
