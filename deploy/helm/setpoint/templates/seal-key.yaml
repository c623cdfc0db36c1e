{{- if not .Values.secrets.existingSealKey }}
{{- /* It is immutable, since any other key would not decrypt the store. */}}
{{- $secret := dict "root" . "component" "seal-key" "keys" (list "seal-key") "data" dict "immutable" true }}
{{- include "setpoint.lookupOrGenerate" $secret }}
{{- include "setpoint.keptSecret" $secret }}
{{- end }}
