{{/* The name of the release's objects. */}}
{{- define "toolbelt.name" -}}
{{- ternary .Release.Name (printf "toolbelt-%s" .Release.Name) (hasPrefix "toolbelt" .Release.Name) -}}
{{- end -}}

{{/*
The chart has no manifests of its own: files/ links to those of the kustomize
install. This returns one of them, given (list $ PATH), under the release's names.
*/}}
{{- define "toolbelt.file" -}}
{{- $ := first . -}}
{{- $name := include "toolbelt.name" $ -}}
{{- $text := required (printf "files/%s is missing" (last .)) ($.Files.Get (printf "files/%s" (last .))) -}}
{{- $text = regexReplaceAll `( name: | policyName: | resourceNames: \[|toolbelt-system:)toolbelt` $text (printf "${1}%s" $name) -}}
{{- $text | replace "namespace: toolbelt-system" (printf "namespace: %q" $.Release.Namespace)
  | replace ":toolbelt-system:" (printf ":%s:" $.Release.Namespace) -}}
{{- end -}}
