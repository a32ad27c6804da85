{{- $configuration := include "toolbelt.file" (list $ "webhook/webhook.yaml") | fromYaml }}
{{- with .Values.watchNamespaces }}
{{- $watched := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" . }}
{{- $_ := set (first $configuration.webhooks) "namespaceSelector" (dict "matchExpressions" (list $watched)) }}
{{- end }}
{{ toYaml $configuration }}
---
{{ include "toolbelt.file" (list $ "policy/authors.yaml") }}
---
{{ include "toolbelt.file" (list $ "policy/pod-patches.yaml") }}
