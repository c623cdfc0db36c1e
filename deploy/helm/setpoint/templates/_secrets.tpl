{{/*
Fails unless this rendering can read the cluster. One that cannot, as in helm template and Argo CD,
would generate new keys and passwords each time. A lookup of a list is empty only in that case.
*/}}
{{- define "setpoint.requireCluster" -}}
{{- if not (lookup "v1" "Secret" .Release.Namespace "") -}}
{{- $needed := list -}}
{{- if not .Values.secrets.existingSealKey }}{{ $needed = append $needed "secrets.existingSealKey" }}{{ end -}}
{{- if not .Values.secrets.existingTokens }}{{ $needed = append $needed "secrets.existingTokens" }}{{ end -}}
{{- if include "setpoint.generatesSessionKey" . }}{{ $needed = append $needed "secrets.existingSessionKey" }}{{ end -}}
{{- if and .Values.tls.enabled (not .Values.tls.existingSecrets.state) -}}
{{- $needed = append $needed "tls.existingSecrets" -}}
{{- end -}}
{{- if not .Values.postgres.existingSecret }}{{ $needed = append $needed "postgres.existingSecret" }}{{ end -}}
{{- if not .Values.nats.existingSecret }}{{ $needed = append $needed "nats.existingSecret" }}{{ end -}}
{{- if .Values.playground.enabled }}{{ $needed = append $needed "playground.enabled=false" }}{{ end -}}
{{- fail (cat
  "this rendering cannot read the cluster, so it would replace the generated keys and passwords with new ones."
  "Use helm install or helm upgrade, with --dry-run=server for a preview."
  "For helm template or Argo CD, keep the Secrets yourself and set" (join ", " $needed)) -}}
{{- end -}}
{{- end -}}

{{/* Is not empty if the console needs a generated session key. With TLS, it derives one from its TLS key. */}}
{{- define "setpoint.generatesSessionKey" -}}
{{- if and .Values.console.enabled (not .Values.tls.enabled) (not .Values.secrets.existingSessionKey) }}true{{ end -}}
{{- end -}}

{{/*
Fills .data with what the Secret .component holds in the cluster, and makes a random
value for each of .keys that it lacks.
*/}}
{{- define "setpoint.lookupOrGenerate" -}}
{{- include "setpoint.requireCluster" .root -}}
{{- $old := lookup "v1" "Secret" .root.Release.Namespace (include "setpoint.nameOf" (list .root .component)) | default dict -}}
{{- range $key, $value := $old.data }}{{ $_ := set $.data $key (b64dec $value) }}{{ end -}}
{{- range .keys }}{{ if not (get $.data .) }}{{ $_ := set $.data . (randAlphaNum 48) }}{{ end }}{{ end -}}
{{- end -}}

{{/*
A Secret of .data that outlives the release, as the store's volume does. Installing again
under the same name takes it back.
*/}}
{{- define "setpoint.keptSecret" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "setpoint.metadata" (list .root .component) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- if .immutable }}
immutable: true
{{- end }}
data:
  {{- range $key, $value := .data }}
  {{ $key }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end -}}

{{/*
The Secret with a certificate from .ca for .names and .ips. It lasts two years, and an
upgrade replaces it after one, or when the names or the authority have changed.
*/}}
{{- define "setpoint.certificate" -}}
{{- $self := list .root (printf "%s-tls" .component) -}}
{{- $old := lookup "v1" "Secret" .root.Release.Namespace (include "setpoint.nameOf" $self) | default dict -}}
{{- $subject := list .ca.Cert .names .ips | toJson | sha256sum -}}
{{- $renew := dig "metadata" "annotations" "setpoint.dev/renew-after" "" $old -}}
{{- $data := $old.data -}}
{{- if or (ne $subject (dig "metadata" "annotations" "setpoint.dev/subject" "" $old)) (lt $renew (date "2006-01-02" now)) -}}
{{- $new := genSignedCert .component .ips .names 730 .ca -}}
{{- $data = dict "tls.crt" (b64enc $new.Cert) "tls.key" (b64enc $new.Key) "ca.crt" (b64enc .ca.Cert) -}}
{{- $renew = now | dateModify "8760h" | date "2006-01-02" -}}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "setpoint.metadata" $self | nindent 2 }}
  annotations:
    setpoint.dev/subject: {{ quote $subject }}
    setpoint.dev/renew-after: {{ quote $renew }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end -}}
