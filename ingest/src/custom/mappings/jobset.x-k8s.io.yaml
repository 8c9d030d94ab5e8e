apiVersion: podpack.dev/v1
kind: PodMapping
metadata: {name: jobset}
spec:
  group: jobset.x-k8s.io
  kinds: [JobSet]
  suspended: >-
    =spec.suspend || first(status.terminalState, '') != ''
      || status.conditions.exists(each, each.type in ['Completed', 'Failed'] && each.status == 'True')
  podSets:
  - forEach: =spec.replicatedJobs
    variables:
      job: =item.template.spec
      progress: =status.replicatedJobsStatus.filter(each, each.name == item.name)[0]
    name: =name + '-' + string(item.name)
    replicas: =max(0, first(item.replicas, 1) - first(progress.succeeded, 0))
    size: =min(first(job.parallelism, 1), first(job.completions, job.parallelism, 1))
    madeBy: Job
    labels:
      jobset.sigs.k8s.io/jobset-name: =name
      jobset.sigs.k8s.io/replicatedjob-name: =item.name
    template: =job.template
  notModelled:
  - if: >-
      ='alpha.jobset.sigs.k8s.io/exclusive-topology' in metadata.annotations
        || spec.replicatedJobs.exists(each, 'alpha.jobset.sigs.k8s.io/exclusive-topology' in each.template.metadata.annotations)
    message: exclusive-topology is not modelled, so a job's pods are not planned in a domain of their own
