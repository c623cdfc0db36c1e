{{/* The prefix of every name. It is short enough for the longest suffix and a StatefulSet's hash. */}}
{{- define "setpoint.name" -}}
{{- $name := ternary .Release.Name (printf "%s-setpoint" .Release.Name) (contains "setpoint" .Release.Name) -}}
{{- if gt (len $name) 32 -}}
{{- printf "%s-%s" (trunc 25 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{/* These take (list $ COMPONENT). */}}
{{- define "setpoint.nameOf" -}}
{{- printf "%s-%s" (include "setpoint.name" (first .)) (last .) -}}
{{- end -}}

{{- define "setpoint.host" -}}
{{- $root := first . -}}
{{- printf "%s.%s.svc.%s" (include "setpoint.nameOf" .) $root.Release.Namespace $root.Values.clusterDomain -}}
{{- end -}}

{{- define "setpoint.selector" -}}
app.kubernetes.io/name: setpoint
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "setpoint.labels" -}}
{{- $root := first . -}}
{{ include "setpoint.selector" . }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "setpoint.metadata" -}}
name: {{ include "setpoint.nameOf" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "setpoint.labels" . | nindent 2 }}
{{- end -}}

{{/* The Secret with a role's certificate. */}}
{{- define "setpoint.tlsSecret" -}}
{{- get (first .).Values.tls.existingSecrets (last .) | default (printf "%s-tls" (include "setpoint.nameOf" .)) -}}
{{- end -}}

{{- define "setpoint.sealSecret" -}}
{{- .Values.secrets.existingSealKey | default (include "setpoint.nameOf" (list . "seal-key")) -}}
{{- end -}}

{{- define "setpoint.tokensSecret" -}}
{{- .Values.secrets.existingTokens | default (include "setpoint.nameOf" (list . "tokens")) -}}
{{- end -}}

{{/* Every name of a Service within the cluster, as a JSON list. It takes (list $ COMPONENT). */}}
{{- define "setpoint.hosts" -}}
{{- $name := include "setpoint.nameOf" . -}}
{{- $namespace := (first .).Release.Namespace -}}
{{- list $name (printf "%s.%s" $name $namespace) (printf "%s.%s.svc" $name $namespace) (include "setpoint.host" .) | toJson -}}
{{- end -}}

{{/* Is not empty if the API's Service has the HTTP port. A load balancer's protections may be set for one port only. */}}
{{- define "setpoint.apiHasHTTP" -}}
{{- if or (eq .Values.state.service.type "ClusterIP") .Values.state.publishHTTP }}true{{ end -}}
{{- end -}}

{{/* Is not empty if the notifier service runs. Whoever keeps the tokens or certificates must have named its own. */}}
{{- define "setpoint.runsNotifier" -}}
{{- $hasToken := or (not .Values.secrets.existingTokens) .Values.secrets.existingNotifierToken -}}
{{- $hasCertificate := or (not .Values.tls.existingSecrets.state) .Values.tls.existingSecrets.notifier -}}
{{- if and .Values.notifier.enabled $hasToken $hasCertificate }}true{{ end -}}
{{- end -}}

{{/* The roles that run, as a JSON list. Each has a certificate and a scrape job. */}}
{{- define "setpoint.roles" -}}
{{- $notifier := ternary list (list "notifier") (empty (include "setpoint.runsNotifier" .)) -}}
{{- concat (list "state" "worker" "provider") (ternary (list "console") list .Values.console.enabled) $notifier | toJson -}}
{{- end -}}

{{/* The names of the enabled providers, as a JSON list. */}}
{{- define "setpoint.providers" -}}
{{- $names := list -}}
{{- range $name, $provider := .Values.providers -}}
{{- if $provider.enabled }}{{ $names = append $names $name }}{{ end -}}
{{- end -}}
{{- toJson $names -}}
{{- end -}}

{{/* The bundled servers, as a JSON list. Each name ends in postgres or nats. */}}
{{- define "setpoint.bundled" -}}
{{- $names := list -}}
{{- if not .Values.postgres.existingSecret }}{{ $names = append $names "postgres" }}{{ end -}}
{{- if not .Values.nats.existingSecret }}{{ $names = append $names "nats" }}{{ end -}}
{{- if .Values.playground.enabled }}{{ $names = concat $names (list "playground-postgres" "playground-nats") }}{{ end -}}
{{- toJson $names -}}
{{- end -}}
