apiVersion: apps/v1
kind: Deployment
metadata:
  name: podpack-scheduler
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: podpack-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podpack-scheduler}
    spec:
      serviceAccountName: podpack-scheduler
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: steer
          image: podpack
          args: [steer]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: kube-scheduler
          image: registry.k8s.io/kube-scheduler
          command: [kube-scheduler, --config=/etc/scheduler/config.yaml]
          resources:
            requests: {cpu: 200m, memory: 512Mi}
          securityContext: *confined
          livenessProbe:
            httpGet: {path: /livez, port: 10259, scheme: HTTPS}
            initialDelaySeconds: 15
          readinessProbe:
            httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
          volumeMounts:
            - {name: config, mountPath: /etc/scheduler, readOnly: true}
      volumes:
        - name: config
          configMap: {name: podpack-scheduler-config}
