{{/* What the Pod Security Standard "restricted" asks of a Pod. It takes (list $ USER). */}}
{{- define "setpoint.restrictedPod" -}}
automountServiceAccountToken: false
{{- /* A Service named setpoint would otherwise define SETPOINT_ variables. */}}
enableServiceLinks: false
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "setpoint.restrictedContainer" -}}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* Where a Pod may run, from a service's values. */}}
{{- define "setpoint.placement" -}}
{{- range $field, $value := pick . "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{/*
A Pod's files are a dict from a folder in /etc/setpoint to (list SECRET KEY...).
It sees only the keys that are listed, or all if none is.
*/}}
{{- define "setpoint.volumes" -}}
{{- range $folder, $source := . }}
- name: {{ $folder }}
  secret:
    secretName: {{ first $source | quote }}
    defaultMode: 288 # 0440
    {{- with rest $source }}
    items:
      {{- range uniq . }}
      - {key: {{ quote . }}, path: {{ quote . }}}
      {{- end }}
    {{- end }}
{{- end }}
{{- end -}}

{{- define "setpoint.mounts" -}}
{{- range $folder, $_ := . }}
- {name: {{ $folder }}, mountPath: /etc/setpoint/{{ $folder }}, readOnly: true}
{{- end }}
{{- end -}}

{{/* Adds the bus to the env and files of a service that is about to be rendered. */}}
{{- define "setpoint.useBus" -}}
{{- $nats := .root.Values.nats -}}
{{- $source := list ($nats.existingSecret | default (include "setpoint.nameOf" (list .root "nats"))) "url" -}}
{{- $_ := set .env "SETPOINT_NATS_URL_FILE" "/etc/setpoint/nats/url" -}}
{{- range $flag, $key := ternary (dict "ca" "ca.crt") $nats.keys (empty $nats.existingSecret) -}}
{{- if $key -}}
{{- $source = append $source $key -}}
{{- $_ := set $.env (printf "SETPOINT_NATS_%s" (upper $flag)) (printf "/etc/setpoint/nats/%s" $key) -}}
{{- end -}}
{{- end -}}
{{- $_ := set .files "nats" $source -}}
{{- end -}}

{{/* Adds the notifier's token in the same way. */}}
{{- define "setpoint.useNotifierToken" -}}
{{- $secret := .root.Values.secrets.existingNotifierToken | default (include "setpoint.tokensSecret" .root) -}}
{{- $_ := set .env "SETPOINT_NOTIFIER_TOKEN_FILE" "/etc/setpoint/notifier/notifier-token" -}}
{{- $_ := set .files "notifier" (list $secret "notifier-token") -}}
{{- end -}}
