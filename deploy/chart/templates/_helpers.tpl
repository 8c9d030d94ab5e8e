{{- define "podpack.name" -}}
{{ ternary .Release.Name (printf "%s-podpack" .Release.Name) (contains "podpack" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's namespace, which two releases of one name must not share. */}}
{{- define "podpack.globalName" -}}
{{ include "podpack.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "podpack.selector" -}}
app.kubernetes.io/name: podpack-operate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "podpack.labels" -}}
{{ include "podpack.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Binds the role of this kind and name to the release's ServiceAccount. */}}
{{- define "podpack.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "podpack.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ quote .name }}}
subjects:
- {kind: ServiceAccount, name: {{ include "podpack.name" .root }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}
