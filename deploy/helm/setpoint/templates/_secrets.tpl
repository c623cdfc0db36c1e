{{/*
Fills .data with what the Secret .component holds in the cluster, and makes a random
value for each of .keys that it lacks.
*/}}
{{- define "setpoint.recall" -}}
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
