# `podpack serve` as a Deployment. It wants a Secret named podpack-token, whose key `token` is the bearer token.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podpack
  labels: {app.kubernetes.io/name: podpack}
spec:
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/name: podpack}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podpack}
    spec:
      automountServiceAccountToken: false
      # Longer than --max-time, so that running solves are answered.
      terminationGracePeriodSeconds: 120
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app.kubernetes.io/name: podpack}}
      containers:
      - name: podpack
        image: podpack:0.1.0
        args: [serve, --listen=0.0.0.0:8080, --token-file=/etc/podpack/token, --threads=4, --max-time=1m]
        ports: [{name: http, containerPort: 8080}]
        resources:
          requests: {cpu: "4", memory: 4Gi}
          limits: {memory: 8Gi}
        readinessProbe: {httpGet: {path: /healthz, port: http}}
        livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
        # The Service needs a moment to stop sending requests here.
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: token, mountPath: /etc/podpack, readOnly: true}]
      volumes: [{name: token, secret: {secretName: podpack-token}}]
---
apiVersion: v1
kind: Service
metadata:
  name: podpack
  labels: {app.kubernetes.io/name: podpack}
spec:
  selector: {app.kubernetes.io/name: podpack}
  ports: [{name: http, port: 8080, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podpack
  labels: {app.kubernetes.io/name: podpack}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/name: podpack}}
