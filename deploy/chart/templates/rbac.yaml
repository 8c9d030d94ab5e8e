{{- $name := include "podpack.name" . }}
{{- $globalName := include "podpack.globalName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podpack.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $globalName }}
  labels: {{- include "podpack.labels" . | nindent 4 }}
rules:
{{ .Files.Get "files/read-rules.yaml" }}
{{- if eq .Values.mode "apply" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [karpenter.sh]
  resources: [nodeclaims]
  verbs: [create, delete, get, patch]
{{- end }}
---
{{ include "podpack.binding" (dict "root" . "kind" "ClusterRole" "name" $globalName) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "podpack.labels" . | nindent 4 }}
rules:
# RBAC cannot limit a creation by name.
- apiGroups: [""]
  resources: [configmaps, events]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [podpack-operate]
  verbs: [get, patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podpack-operate]
  verbs: [delete, get, update]
---
{{ include "podpack.binding" (dict "root" . "kind" "Role" "name" $name "namespace" .Release.Namespace) }}
{{- if eq .Values.mode "apply" }}
---
# The lease that keeps a run apart from any `podpack apply`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $globalName }}
  namespace: kube-system
  labels: {{- include "podpack.labels" . | nindent 4 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podpack-apply]
  verbs: [delete, get, update]
---
{{ include "podpack.binding" (dict "root" . "kind" "Role" "name" $globalName "namespace" "kube-system") }}
{{- end }}
