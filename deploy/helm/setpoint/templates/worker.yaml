{{- $env := dict
  "SETPOINT_SERVER" (printf "%s:7400" (include "setpoint.host" (list . "state")))
  "SETPOINT_TLS_CA" "/etc/setpoint/tls/ca.crt"
  "SETPOINT_WORKER_TOKEN_FILE" "/etc/setpoint/tokens/worker-token"
  "SETPOINT_PROVIDER_TOKEN_FILE" "/etc/setpoint/tokens/provider-token" -}}
{{- $files := dict "tokens" (list (include "setpoint.tokensSecret" .) "worker-token" "provider-token") -}}
{{- $worker := dict "root" . "component" "worker" "role" "worker" "values" .Values.worker "args" (list "serve" "worker") "env" $env "files" $files -}}
{{- include "setpoint.useBus" $worker -}}
{{ include "setpoint.service" $worker }}
{{- with .Values.worker.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "setpoint.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "setpoint.nameOf" (list $ "worker") }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage }}}
{{- end }}
{{- end }}
