{{- $deployment := include "toolbelt.file" (list $ "manager/deployment.yaml") | fromYaml }}
{{- $pod := $deployment.spec.template }}
{{- $manager := first $pod.spec.containers }}
{{- $name := include "toolbelt.name" . }}

{{- $args := $manager.args }}
{{- if ne $name "toolbelt" }}{{ $args = append $args (printf "--webhook-name=%s" $name) }}{{ end }}
{{- range .Values.watchNamespaces }}{{ $args = append $args (printf "--watch-namespace=%s" .) }}{{ end }}
{{- range $key, $value := .Values.adapterEnv }}
{{- $args = append $args (printf "--adapter-env=%s=%s" $key (replace "$" "$$" $value)) }}
{{- end }}

{{- $_ := set $deployment.spec "replicas" .Values.replicas }}
{{- $_ := set $pod.spec "serviceAccountName" $name }}
{{- $_ := set $manager "args" (concat $args .Values.extraArgs) }}
{{- $_ := set $manager "env" (concat $manager.env .Values.extraEnv) }}
{{- range $key, $value := pick .Values "image" "imagePullPolicy" "resources" }}
{{- if $value }}{{ $_ := mergeOverwrite $manager (dict $key $value) }}{{ end }}
{{- end }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}{{ $_ := mergeOverwrite $pod.spec (dict $key $value) }}{{ end }}
{{- end }}
{{- range $key, $value := dict "labels" .Values.podLabels "annotations" .Values.podAnnotations }}
{{- if $value }}{{ $_ := merge $pod.metadata (dict $key $value) }}{{ end }}
{{- end }}
{{ toYaml $deployment }}
---
{{ include "toolbelt.file" (list $ "manager/service.yaml") }}
---
{{ include "toolbelt.file" (list $ "manager/disruption-budget.yaml") }}
