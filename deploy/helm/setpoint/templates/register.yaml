{{- $self := list . "register" -}}
{{- $files := dict "tokens" (list (include "setpoint.tokensSecret" .) "admin-token") -}}
{{- $args := list "setup" "register" (printf "--server=%s:7400" (include "setpoint.host" (list . "state"))) "--token-file=/etc/setpoint/tokens/admin-token" -}}
{{- if not .Values.tls.enabled -}}
{{- $args = append $args "--insecure" -}}
{{- else if .Values.tls.mutual -}}
{{- $_ := set $files "tls" (list (include "setpoint.tlsSecret" (list . "client")) "ca.crt" "tls.crt" "tls.key") -}}
{{- $args = concat $args (list "--tls-ca=/etc/setpoint/tls/ca.crt" "--tls-cert=/etc/setpoint/tls/tls.crt" "--tls-key=/etc/setpoint/tls/tls.key") -}}
{{- else -}}
{{- $_ := set $files "tls" (list (include "setpoint.tlsSecret" (list . "state")) "ca.crt") -}}
{{- $args = append $args "--tls-ca=/etc/setpoint/tls/ca.crt" -}}
{{- end -}}
{{- range include "setpoint.providers" . | fromJsonArray -}}
{{- $args = append $args (printf "--provider=%s=%s:7410" . (include "setpoint.host" (list $ (printf "provider-%s" .)))) -}}
{{- end -}}
{{- if .Values.playground.enabled -}}
{{- $_ := set $files "playground" (list (include "setpoint.nameOf" (list . "playground")) "playground-postgres-url" "playground-password" "playground-nats-url" "ca.crt") -}}
{{- $args = append $args "--playground=/etc/setpoint/playground" -}}
{{- end -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "setpoint.metadata" $self | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "setpoint.labels" $self | nindent 8 }}
        {{- with .Values.defaults.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.defaults.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      restartPolicy: Never
      {{- include "setpoint.restrictedPod" (list . 65532) | nindent 6 }}
      {{- include "setpoint.placement" .Values.defaults | indent 6 }}
      containers:
        - name: register
          image: {{ quote .Values.image }}
          {{- include "setpoint.restrictedContainer" . | nindent 10 }}
          args:
            {{- toYaml $args | nindent 12 }}
          resources: {{ toJson .Values.defaults.resources }}
          volumeMounts:
            {{- include "setpoint.mounts" $files | indent 12 }}
      volumes:
        {{- include "setpoint.volumes" $files | indent 8 }}
