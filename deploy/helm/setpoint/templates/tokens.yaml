{{- if not .Values.secrets.existingTokens }}
{{- $secret := dict "root" . "component" "tokens" "keys" (list "admin-token" "worker-token" "provider-token" "notifier-token") "data" dict }}
{{- include "setpoint.lookupOrGenerate" $secret }}
{{- include "setpoint.keptSecret" $secret }}
{{- end }}
