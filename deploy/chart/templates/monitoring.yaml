{{- $name := include "podpack.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podpack.labels" . | nindent 4 }}
spec:
  selector: {{- include "podpack.selector" . | nindent 4 }}
  ports: [{name: http, port: 8080, targetPort: http}]
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson (merge (include "podpack.labels" . | fromYaml) .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "podpack.selector" . | nindent 6 }}
  endpoints: [{port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}]
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson (merge (include "podpack.labels" . | fromYaml) .Values.dashboard.labels) }}
data:
  podpack.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
