{{- if .Values.networkPolicy.operator }}
{{ include "toolbelt.file" (list $ "network-policy/operator/policy.yaml") }}
{{- end }}

{{- $policy := include "toolbelt.file" (list $ "network-policy/agents/policy.yaml") | fromYaml }}
{{- range .Values.networkPolicy.agentNamespaces }}
{{- $_ := set $policy.metadata "namespace" . }}
---
{{ toYaml $policy }}
{{- end }}
