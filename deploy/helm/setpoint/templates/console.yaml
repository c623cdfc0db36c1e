{{- if .Values.console.enabled }}
{{- $env := dict
  "SETPOINT_SERVER" (printf "%s:7400" (include "setpoint.host" (list . "state")))
  "SETPOINT_TLS_CA" "/etc/setpoint/tls/ca.crt" }}
{{- with .Values.console.traceURL }}{{ $_ := set $env "SETPOINT_TRACE_URL" . }}{{ end }}
{{- if .Values.tls.mutual }}
{{- /* State accepts the console's certificate, so without this a browser could get in with no certificate of its own. */}}
{{- $_ := set $env "SETPOINT_TLS_CLIENT_CA" "/etc/setpoint/tls/ca.crt" }}
{{- end }}
{{- $files := dict }}
{{- $sessionKey := .Values.secrets.existingSessionKey }}
{{- if include "setpoint.generatesSessionKey" . }}
{{- $sessionKey = include "setpoint.nameOf" (list . "session-key") }}
{{- $secret := dict "root" . "component" "session-key" "keys" (list "session-key") "data" dict }}
{{- include "setpoint.lookupOrGenerate" $secret }}
{{- include "setpoint.keptSecret" $secret }}
{{- end }}
{{- if $sessionKey }}
{{- $_ := set $files "session" (list $sessionKey "session-key") }}
{{- $_ := set $env "SETPOINT_SESSION_KEY_FILE" "/etc/setpoint/session/session-key" }}
{{- end }}
---
{{ include "setpoint.service" (dict "root" . "component" "console" "role" "console" "values" .Values.console "args" (list "serve" "console") "env" $env "files" $files "port" 7480) }}
---
{{ include "setpoint.userService" (dict "root" . "component" "console" "to" "console" "values" .Values.console.service "port" 7480) }}
{{- end }}
