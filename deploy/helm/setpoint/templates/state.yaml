{{- $env := dict
  "SETPOINT_DATABASE_URL_FILE" "/etc/setpoint/postgres/url"
  "SETPOINT_ADMIN_TOKEN_FILE" "/etc/setpoint/tokens/admin-token"
  "SETPOINT_WORKER_TOKEN_FILE" "/etc/setpoint/tokens/worker-token"
  "SETPOINT_SEAL_KEY_FILE" "/etc/setpoint/seal/seal-key" -}}
{{- $files := dict
  "postgres" (list (.Values.postgres.existingSecret | default (include "setpoint.nameOf" (list . "postgres"))))
  "tokens" (list (include "setpoint.tokensSecret" .) "admin-token" "worker-token")
  "seal" (list (include "setpoint.sealSecret" .) "seal-key") -}}
{{- if .Values.secrets.earlierSealKeys -}}
{{- $_ := set $env "SETPOINT_EARLIER_SEAL_KEYS_FILE" "/etc/setpoint/seal/earlier-seal-keys" -}}
{{- $_ := set $files "seal" (append $files.seal "earlier-seal-keys") -}}
{{- end -}}
{{- if .Values.tls.mutual -}}
{{- $_ := set $env "SETPOINT_TLS_CLIENT_CA" "/etc/setpoint/tls/ca.crt" -}}
{{- end -}}
{{- $state := dict "root" . "component" "state" "role" "state" "values" .Values.state "args" (list "serve" "state") "env" $env "files" $files "port" 7400 "httpPort" 7470 -}}
{{- include "setpoint.useBus" $state -}}
{{- if include "setpoint.runsNotifier" . }}{{ include "setpoint.useNotifierToken" $state }}{{ end -}}
{{ include "setpoint.service" $state }}
---
{{ include "setpoint.userService" (dict "root" . "component" "api" "to" "state" "values" .Values.state.service "port" 7400 "httpPort" (and (include "setpoint.apiHasHTTP" .) 7470)) }}
