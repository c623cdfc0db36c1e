{{- if not .Values.secrets.existingSealKey }}
{{- /* Immutable, so that a rendering that cannot see the cluster is refused rather than believed. */}}
{{- $secret := dict "root" . "component" "seal-key" "keys" (list "seal-key") "data" dict "immutable" true }}
{{- include "setpoint.recall" $secret }}
{{- include "setpoint.keptSecret" $secret }}
{{- end }}
