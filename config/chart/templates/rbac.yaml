{{- range list "role" "operator" "users" }}
---
{{ include "toolbelt.file" (list $ (printf "rbac/%s.yaml" .)) }}
{{- end }}

{{- $binding := include "toolbelt.file" (list $ "rbac/role-binding.yaml") | fromYaml }}
{{- range .Values.watchNamespaces }}
---
{{ mergeOverwrite $binding (dict "kind" "RoleBinding" "metadata" (dict "namespace" .)) | toYaml }}
{{- else }}
---
{{ toYaml $binding }}
{{- end }}
