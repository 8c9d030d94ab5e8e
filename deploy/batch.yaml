# `podpack batch` as an Indexed Job. It wants a ReadWriteMany claim named podpack-batch, with the clusters under
# clusters/, and writes their plans under plans/.
apiVersion: batch/v1
kind: Job
metadata:
  name: podpack-batch
spec:
  completionMode: Indexed
  # Must equal --shards.
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
    # Bad input and pods without a place would only happen again. The shard's other plans are written all the same.
    - {action: FailIndex, onExitCodes: {operator: In, values: [2, 3]}}
    - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: podpack
        image: podpack:0.1.0
        args: [batch, --filename=/data/clusters, --out=/data/plans, --shards=4, --threads=4]
        resources:
          requests: {cpu: "4", memory: 4Gi}
          limits: {memory: 4Gi}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: podpack-batch}}]
