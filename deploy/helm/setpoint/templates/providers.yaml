{{- range $name := include "setpoint.providers" . | fromJsonArray }}
{{- $values := get $.Values.providers $name }}
{{- $args := list "serve" "provider" $name }}
{{- range $values.plugins }}{{ $args = append $args (printf "--plugin=%s" .) }}{{ end }}
{{- $env := dict
  "SETPOINT_TLS_CLIENT_CA" "/etc/setpoint/tls/ca.crt"
  "SETPOINT_PROVIDER_TOKEN_FILE" "/etc/setpoint/tokens/provider-token" }}
{{- $files := dict "tokens" (list (include "setpoint.tokensSecret" $) "provider-token") }}
---
{{ include "setpoint.service" (dict "root" $ "component" (printf "provider-%s" $name) "role" "provider" "values" $values "args" $args "env" $env "files" $files "port" 7410) }}
{{- end }}
