{{- range $name := include "setpoint.providers" . | fromJsonArray }}
{{- $values := get $.Values.providers $name }}
{{- $args := list "serve" "provider" $name }}
{{- range $values.plugins }}{{ $args = append $args (printf "--plugin=%s" .) }}{{ end }}
{{- $env := dict
  "SETPOINT_TLS_CLIENT_CA" "/etc/setpoint/tls/ca.crt"
  "SETPOINT_PROVIDER_TOKEN_FILE" "/etc/setpoint/tokens/provider-token" }}
{{- $files := dict "tokens" (list (include "setpoint.tokensSecret" $) "provider-token") }}
{{- if $values.serviceAccountName }}
{{- /* No Pod gets a token automatically, so this one mounts its own where Kubernetes would. */}}
{{- $values = mergeOverwrite (deepCopy $.Values.defaults) (deepCopy $values) }}
{{- $ca := dict "name" "kube-root-ca.crt" "items" (list (dict "key" "ca.crt" "path" "ca.crt")) }}
{{- $sources := list (dict "serviceAccountToken" (dict "path" "token")) (dict "configMap" $ca) }}
{{- $volume := dict "name" "service-account" "projected" (dict "sources" $sources) }}
{{- $mount := dict "name" "service-account" "mountPath" "/var/run/secrets/kubernetes.io/serviceaccount" "readOnly" true }}
{{- $_ := set $values "volumes" (prepend ($values.volumes | default list) $volume) }}
{{- $_ := set $values "volumeMounts" (prepend ($values.volumeMounts | default list) $mount) }}
{{- end }}
{{- if eq $name "terraform" }}
{{- /* The defaults are merged first, because a list of the provider's own would replace theirs. */}}
{{- $values = mergeOverwrite (deepCopy $.Values.defaults) (deepCopy $values) }}
{{- $cache := dict "name" "plugin-cache" "emptyDir" dict }}
{{- with $values.existingCacheClaim }}
{{- $cache = dict "name" "plugin-cache" "persistentVolumeClaim" (dict "claimName" .) }}
{{- end }}
{{- $volumes := list $cache }}
{{- $mounts := list (dict "name" "plugin-cache" "mountPath" "/var/cache/setpoint") }}
{{- $_ := set $env "SETPOINT_PLUGIN_CACHE" "/var/cache/setpoint/plugins" }}
{{- with $values.mirror }}{{ $_ := set $env "SETPOINT_PLUGIN_MIRROR" . }}{{ end }}
{{- with $values.lockFile }}
{{- $lock := list $ "plugin-lock" }}
{{- $volumes = append $volumes (dict "name" "plugin-lock" "configMap" (dict "name" (include "setpoint.nameOf" $lock))) }}
{{- $mounts = append $mounts (dict "name" "plugin-lock" "mountPath" "/etc/setpoint/plugin-lock" "readOnly" true) }}
{{- $_ := set $env "SETPOINT_PLUGIN_LOCK_FILE" "/etc/setpoint/plugin-lock/terraform.lock.hcl" }}
{{- /* The bridge reads the file only when it starts. */}}
{{- $_ := set $values "podAnnotations" (merge (dict "setpoint.dev/plugin-lock" (sha256sum .)) ($values.podAnnotations | default dict)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "setpoint.metadata" $lock | nindent 2 }}
data:
  terraform.lock.hcl: {{ toJson . }}
{{- end }}
{{- $_ := set $values "volumes" (concat $volumes ($values.volumes | default list)) }}
{{- $_ := set $values "volumeMounts" (concat $mounts ($values.volumeMounts | default list)) }}
{{- end }}
---
{{ include "setpoint.service" (dict "root" $ "component" (printf "provider-%s" $name) "role" "provider" "values" $values "args" $args "env" $env "files" $files "port" 7410) }}
{{- end }}
