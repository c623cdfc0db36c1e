{{- if .Values.podMonitor.enabled }}
{{- range $role := include "setpoint.roles" . | fromJsonArray }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "setpoint.metadata" (list $ $role) | nindent 2 }}
    {{- with $.Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ quote $.Release.Name }}
      setpoint.dev/role: {{ $role }}
  podMetricsEndpoints:
    - port: health
      relabelings:
        - {action: replace, targetLabel: job, replacement: setpoint-{{ $role }}}
        - {action: replace, targetLabel: service, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
      {{- if $.Values.tls.enabled }}
      scheme: https
      tlsConfig:
        serverName: {{ $role }}
        ca:
          secret: {name: {{ include "setpoint.tlsSecret" (list $ $role) }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- end }}
