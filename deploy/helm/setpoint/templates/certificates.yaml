{{- /* Everything that needs the certificate authority is in this file, since other files cannot see a newly generated one. */}}
{{- $bundled := include "setpoint.bundled" . | fromJsonArray }}
{{- $ownTLS := and .Values.tls.enabled (not .Values.tls.existingSecrets.state) }}
{{- if or $bundled $ownTLS }}

{{- $authority := dict "root" . "component" "ca" "data" dict }}
{{- include "setpoint.lookupOrGenerate" $authority }}
{{- if not $authority.data }}
{{- $new := genCA "Setpoint CA" 7300 }}
{{- $_ := set $authority "data" (dict "ca.crt" $new.Cert "ca.key" $new.Key) }}
{{- end }}
{{- include "setpoint.keptSecret" $authority }}
{{- $ca := buildCustomCert (get $authority.data "ca.crt" | b64enc) (get $authority.data "ca.key" | b64enc) }}
{{- $loopback := list "127.0.0.1" "::1" }}

{{- if $ownTLS }}
{{- $state := concat (list "state" "localhost") .Values.tls.extraNames }}
{{- range list "state" "api" }}
{{- $state = concat $state (include "setpoint.hosts" (list $ .) | fromJsonArray) }}
{{- end }}
{{- include "setpoint.certificate" (dict "root" . "ca" $ca "component" "state" "names" $state "ips" (concat $loopback .Values.tls.extraIPs)) }}
{{- if .Values.console.enabled }}
{{- $console := concat (list "console" "localhost") .Values.console.extraNames (include "setpoint.hosts" (list . "console") | fromJsonArray) }}
{{- include "setpoint.certificate" (dict "root" . "ca" $ca "component" "console" "names" $console "ips" $loopback) }}
{{- end }}
{{- if include "setpoint.runsNotifier" . }}
{{- include "setpoint.certificate" (dict "root" . "ca" $ca "component" "notifier" "names" (list "notifier") "ips" list) }}
{{- end }}
{{- $providers := list "provider" }}
{{- range keys .Values.providers | sortAlpha }}
{{- $providers = append $providers (include "setpoint.host" (list $ (printf "provider-%s" .))) }}
{{- end }}
{{- include "setpoint.certificate" (dict "root" . "ca" $ca "component" "provider" "names" $providers "ips" list) }}
{{- range ternary (list "worker" "client") (list "worker") .Values.tls.mutual }}
{{- include "setpoint.certificate" (dict "root" $ "ca" $ca "component" . "names" (list .) "ips" list) }}
{{- end }}
{{- end }}

{{- range $bundled }}
{{- include "setpoint.certificate" (dict "root" $ "ca" $ca "component" . "names" (list (include "setpoint.host" (list $ .)) "localhost") "ips" $loopback) }}
{{- end }}

{{- /* The logins of the bundled servers, each with the CA certificate that verifies its server. */}}
{{- $hba := "local all all trust\nhostssl all all all scram-sha-256\n" }}
{{- if has "postgres" $bundled }}
{{- $secret := dict "root" . "component" "postgres" "keys" (list "password") "data" dict }}
{{- include "setpoint.lookupOrGenerate" $secret }}
{{- $_ := mergeOverwrite $secret.data (dict "ca.crt" $ca.Cert "pg_hba.conf" $hba
  "url" (printf "postgres://setpoint:%s@%s:5432/setpoint?sslmode=verify-full&sslrootcert=/etc/setpoint/postgres/ca.crt" $secret.data.password (include "setpoint.host" (list . "postgres")))) }}
{{- include "setpoint.keptSecret" $secret }}
{{- end }}

{{- if has "nats" $bundled }}
{{- $secret := dict "root" . "component" "nats" "keys" (list "password") "data" dict }}
{{- include "setpoint.lookupOrGenerate" $secret }}
{{- $_ := mergeOverwrite $secret.data (dict "ca.crt" $ca.Cert
  "nats.conf" (printf "authorization {user: setpoint, password: %q}\n" $secret.data.password)
  "url" (printf "tls://setpoint:%s@%s:4222" $secret.data.password (include "setpoint.host" (list . "nats")))) }}
{{- include "setpoint.keptSecret" $secret }}
{{- end }}

{{- if .Values.playground.enabled }}
{{- $secret := dict "root" . "component" "playground" "keys" (list "password" "playground-password" "token") "data" dict }}
{{- include "setpoint.lookupOrGenerate" $secret }}
{{- $_ := mergeOverwrite $secret.data (dict "ca.crt" $ca.Cert "pg_hba.conf" $hba
  "nats.conf" (printf "authorization {token: %q}\n" $secret.data.token)
  "playground-postgres-url" (printf "postgres://postgres:%s@%s:5432/postgres?sslmode=verify-full&sslrootcert=/etc/setpoint/playground/ca.crt" $secret.data.password (include "setpoint.host" (list . "playground-postgres")))
  "playground-nats-url" (printf "tls://%s@%s:4222" $secret.data.token (include "setpoint.host" (list . "playground-nats")))) }}
{{- include "setpoint.keptSecret" $secret }}
{{- end }}

{{- end }}
