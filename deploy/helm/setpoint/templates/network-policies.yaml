{{- if .Values.networkPolicy.enabled }}
{{- /* These limit who may call each Pod. Where providers and external servers are is not known, so egress is open. */}}
{{- $callers := dict "state" (list "worker" "register") "worker" list }}
{{- if .Values.console.enabled }}
{{- $_ := set $callers "console" list }}
{{- $_ := set $callers "state" (append $callers.state "console") }}
{{- end }}
{{- if include "setpoint.runsNotifier" . }}
{{- $_ := set $callers "notifier" list }}
{{- $_ := set $callers "state" (append $callers.state "notifier") }}
{{- end }}
{{- range include "setpoint.providers" . | fromJsonArray }}
{{- $_ := set $callers (printf "provider-%s" .) (list "worker") }}
{{- end }}
{{- $servers := dict
  "postgres" (list "state")
  "nats" (list "state" "worker")
  "playground-postgres" (list "provider-postgres" "provider-terraform" "register")
  "playground-nats" (list "provider-nats") }}
{{- range include "setpoint.bundled" . | fromJsonArray }}
{{- $_ := set $callers . (get $servers .) }}
{{- end }}
{{- $_ := set $callers "register" list }}

{{- range $component, $allowed := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "setpoint.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "setpoint.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- if ne $component "register" }}
  ingress:
    {{- with $allowed }}
    - ports: [{port: main}]
      from:
        {{- range . }}
        - podSelector:
            matchLabels:
              {{- include "setpoint.selector" (list $ .) | nindent 14 }}
        {{- end }}
    {{- end }}
    {{- if has $component (list "state" "console") }}
    - ports: [{port: main}{{ if eq $component "state" }}, {port: rest}{{ end }}]
      {{- with $.Values.networkPolicy.clients }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
    {{- if not (hasKey $servers $component) }}
    - ports: [{port: health}]
      from: {{ $.Values.networkPolicy.monitors | default (list (dict "namespaceSelector" dict)) | toJson }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
