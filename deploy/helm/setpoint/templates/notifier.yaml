{{- if include "setpoint.runsNotifier" . }}
{{- $env := dict
  "SETPOINT_SERVER" (printf "%s:7400" (include "setpoint.host" (list . "state")))
  "SETPOINT_TLS_CA" "/etc/setpoint/tls/ca.crt" }}
{{- with .Values.notifier.allowedHosts }}{{ $_ := set $env "SETPOINT_ALLOWED_HOSTS" (join "," .) }}{{ end }}
{{- with .Values.notifier.consoleURL }}{{ $_ := set $env "SETPOINT_CONSOLE_URL" . }}{{ end }}
{{- $notifier := dict "root" . "component" "notifier" "role" "notifier" "values" .Values.notifier "args" (list "serve" "notifier") "env" $env "files" dict }}
{{- include "setpoint.useNotifierToken" $notifier }}
{{ include "setpoint.service" $notifier }}
{{- end }}
