{{- /* Checks that values.schema.json cannot express, or for which it gives no clear message. */}}
{{- $tls := .Values.tls }}
{{- if and $tls.mutual (not $tls.enabled) }}
{{- fail "tls.mutual needs tls.enabled" }}
{{- end }}
{{- if values $tls.existingSecrets | compact }}
{{- range concat (include "setpoint.roles" . | fromJsonArray) (ternary (list "client") list $tls.mutual) }}
{{- if not (get $tls.existingSecrets .) }}
{{- fail (printf "tls.existingSecrets.%s is empty; the services must trust each other, so name a Secret for each or for none" .) }}
{{- end }}
{{- end }}
{{- end }}

{{- if and .Values.secrets.earlierSealKeys (not .Values.secrets.existingSealKey) }}
{{- fail "secrets.earlierSealKeys needs secrets.existingSealKey: name a Secret with the keys seal-key and earlier-seal-keys" }}
{{- end }}
{{- if and .Release.IsUpgrade (not .Values.secrets.existingSealKey) }}
{{- $name := include "setpoint.sealSecret" . }}
{{- if and (lookup "apps/v1" "Deployment" .Release.Namespace (include "setpoint.nameOf" (list . "state"))) (not (lookup "v1" "Secret" .Release.Namespace $name)) }}
{{- fail (printf "the Secret %s is not there, and a new sealing key would not open the store; set secrets.existingSealKey to a Secret that has the key" $name) }}
{{- end }}
{{- end }}

{{- with .Values.providers.terraform }}
{{- if and .enabled (not .plugins) }}
{{- fail "providers.terraform.plugins is empty; list each plugin as NAMESPACE/NAME@VERSION, or by its path in the image or a volume" }}
{{- end }}
{{- end }}
{{- if and .Values.playground.enabled (not (and .Values.providers.postgres.enabled .Values.providers.nats.enabled)) }}
{{- fail "playground.enabled needs the providers postgres and nats" }}
{{- end }}
{{- with .Values.worker.autoscaling }}
{{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) }}
{{- fail "worker.autoscaling.minReplicas is more than maxReplicas" }}
{{- end }}
{{- end }}
{{- if and .Values.notifier.enabled .Values.notifier.allowedHosts (not (include "setpoint.runsNotifier" .)) }}
{{- fail "the notifier service needs secrets.existingNotifierToken next to secrets.existingTokens, and tls.existingSecrets.notifier next to the other tls.existingSecrets" }}
{{- end }}
