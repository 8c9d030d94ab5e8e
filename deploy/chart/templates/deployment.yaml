{{- $name := include "podpack.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podpack.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "podpack.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "podpack.labels" . | nindent 8 }}
      annotations:
        # It must not evict itself. Karpenter still may.
        podpack.dev/stay: "true"
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # For cleaning up after a run that it has to stop.
      terminationGracePeriodSeconds: 120
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{ toJson (merge (dict) (.Values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux")) }}
      affinity: {{ toJson .Values.affinity }}
      tolerations:
      # A successor must get past the taints of a leader that died, in order to lift them.
      - {key: podpack.dev/steer, operator: Exists, effect: NoSchedule}
      {{- range .Values.tolerations }}
      - {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "podpack.selector" . | nindent 12 }}
      containers:
      - name: podpack
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - operate
        - --listen=0.0.0.0:8080
        - --namespace={{ .Release.Namespace }}
        - --mode={{ .Values.mode }}
        - --interval={{ .Values.interval }}
        - --settle={{ .Values.settle }}
        - --batch-idle={{ .Values.batchIdle }}
        - --eviction-price={{ .Values.evictionPrice }}
        - --payback={{ .Values.payback }}
        - --threads={{ .Values.threads }}
        {{- if not (kindIs "invalid" .Values.maxEvictions) }}
        - --max-evictions={{ int64 .Values.maxEvictions }}
        - --eviction-window={{ .Values.evictionWindow }}
        {{- end }}
        {{- range .Values.windows }}
        - {{ printf "--window=%s;%s" .schedule .duration | quote }}
        {{- end }}
        {{- if .Values.objects }}
        - --filename=/etc/podpack/objects.yaml
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports: [{name: http, containerPort: 8080}]
        resources: {{ toJson .Values.resources }}
        readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
        livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts:
        {{- if .Values.objects }}
        - {name: objects, mountPath: /etc/podpack, readOnly: true}
        {{- end }}
        {{- range .Values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      {{- if .Values.objects }}
      - {name: objects, configMap: {name: {{ $name }}-objects}}
      {{- end }}
      {{- range .Values.extraVolumes }}
      - {{ toJson . }}
      {{- end }}
{{- with .Values.objects }}
---
# It is read again for each plan, so a change needs no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-objects
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "podpack.labels" $ | nindent 4 }}
data:
  objects.yaml: {{ toJson . }}
{{- end }}
