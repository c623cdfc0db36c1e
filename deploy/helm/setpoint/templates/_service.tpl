{{/*
One Setpoint service: its Deployment, its disruption budget and, if it serves gRPC, a headless
Service, whose name has an address for each replica. It takes a dict of:

  root       the chart's context
  component  the end of its name
  role       state, worker, provider, console or notifier: whose certificate it has, and its scrape job
  values     its part of values.yaml
  args, env  how it is started
  files      see setpoint.volumes
  port       where it listens, if it does
  httpPort   where it serves the HTTP API, if it does
*/}}
{{- define "setpoint.service" -}}
{{- $root := .root -}}
{{- $self := list $root .component -}}
{{- $tls := $root.Values.tls -}}
{{- $values := mergeOverwrite (deepCopy $root.Values.defaults) (deepCopy .values) -}}
{{- $env := merge (dict "SETPOINT_HEALTH_LISTEN" ":7490" "SETPOINT_LOG_LEVEL" $root.Values.logLevel) .env -}}
{{- if .port }}{{ $_ := set $env "SETPOINT_LISTEN" (printf ":%d" .port) }}{{ end -}}
{{- if .httpPort }}{{ $_ := set $env "SETPOINT_HTTP_LISTEN" (printf ":%d" .httpPort) }}{{ end -}}
{{- if $tls.enabled -}}
{{- $_ := set .files "tls" (list (include "setpoint.tlsSecret" (list $root .role)) "tls.crt" "tls.key" "ca.crt") -}}
{{- $env = merge $env (dict "SETPOINT_TLS_CERT" "/etc/setpoint/tls/tls.crt" "SETPOINT_TLS_KEY" "/etc/setpoint/tls/tls.key") -}}
{{- else -}}
{{- $env = omit $env "SETPOINT_TLS_CA" "SETPOINT_TLS_CLIENT_CA" -}}
{{- $_ := set $env "SETPOINT_INSECURE" "true" -}}
{{- end -}}
{{- $scheme := ternary "HTTPS" "HTTP" $tls.enabled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "setpoint.metadata" $self | nindent 2 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $values) }}
  replicas: {{ $values.replicas }}
  {{- end }}
  minReadySeconds: {{ ternary 0 $root.Values.drain.settleSeconds (empty .port) }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "setpoint.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "setpoint.labels" $self | nindent 8 }}
        setpoint.dev/role: {{ .role }}
        {{- with $values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "setpoint.restrictedPod" (list $root 65532) | nindent 6 }}
      {{- with $values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- include "setpoint.placement" $values | indent 6 }}
      {{- /* A provider's writes get 20 s, a worker has 10 s to collect them, and a plugin must then exit. */}}
      terminationGracePeriodSeconds: {{ add 45 $root.Values.drain.delaySeconds }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "setpoint.selector" $self | nindent 14 }}
      {{- with $values.initContainers }}
      initContainers: {{ toJson . }}
      {{- end }}
      containers:
        - name: {{ .role }}
          image: {{ $values.image | default $root.Values.image | quote }}
          {{- include "setpoint.restrictedContainer" $root | nindent 10 }}
          args: {{ concat .args $values.args | toJson }}
          env:
            {{- range $name, $value := mergeOverwrite $env $root.Values.env $values.env }}
            - {name: {{ quote $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
            {{- end }}
          {{- with $values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: health, containerPort: 7490}
            {{- with .port }}
            - {name: main, containerPort: {{ . }}}
            {{- end }}
            {{- with .httpPort }}
            - {name: rest, containerPort: {{ . }}}
            {{- end }}
          {{- /* State may wait for its store, or migrate it, before it answers. */}}
          startupProbe:
            httpGet: {path: /healthz, port: health, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: health, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if and .port $root.Values.drain.delaySeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ $root.Values.drain.delaySeconds }}}
          {{- end }}
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- include "setpoint.mounts" .files | indent 12 }}
            {{- range $values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- include "setpoint.volumes" .files | indent 8 }}
        {{- range $values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "setpoint.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "setpoint.selector" $self | nindent 6 }}
{{- with and (ne .role "console") .port }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "setpoint.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  {{- if eq $.role "provider" }}
  {{- /* A worker must find a replica that is stopping, to collect the results of its writes. */}}
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "setpoint.selector" $self | nindent 4 }}
  ports:
    - {name: main, port: {{ . }}}
    {{- with $.httpPort }}
    - {name: rest, port: {{ . }}}
    {{- end }}
{{- end }}
{{- end -}}

{{/* The Service .component, by which people reach .port and .httpPort of the Pods of .to. Its type and annotations are in .values. */}}
{{- define "setpoint.userService" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "setpoint.metadata" (list .root .component) | nindent 2 }}
  {{- with .values.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .values.type }}
  selector:
    {{- include "setpoint.selector" (list .root .to) | nindent 4 }}
  ports:
    - {name: main, port: {{ .port }}}
    {{- with .httpPort }}
    - {name: rest, port: {{ . }}}
    {{- end }}
{{- end -}}
