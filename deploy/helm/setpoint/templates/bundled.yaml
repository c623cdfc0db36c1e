{{- /* One server each, with no standby and no backup: for trials. */}}
{{- range $component := include "setpoint.bundled" . | fromJsonArray }}
{{- $self := list $ $component }}
{{- $postgres := hasSuffix "postgres" $component }}
{{- $playground := hasPrefix "playground" $component }}
{{- $values := ternary $.Values.postgres $.Values.nats $postgres }}
{{- $login := include "setpoint.nameOf" (list $ (ternary "playground" $component $playground)) }}
{{- $files := dict
  "tls" (list (printf "%s-tls" (include "setpoint.nameOf" $self)) "tls.crt" "tls.key")
  "login" (ternary (list $login "password" "pg_hba.conf") (list $login "nats.conf") $postgres) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "setpoint.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "setpoint.selector" $self | nindent 4 }}
  ports:
    - {name: main, port: {{ ternary 5432 4222 $postgres }}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "setpoint.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ include "setpoint.nameOf" $self }}
  replicas: 1
  selector:
    matchLabels:
      {{- include "setpoint.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- /* Without the chart's version, so that an upgrade leaves the server running. */}}
      labels:
        {{- include "setpoint.selector" $self | nindent 8 }}
    spec:
      {{- include "setpoint.restrictedPod" (list $ (ternary 999 65532 $postgres)) | nindent 6 }}
      {{- include "setpoint.placement" $.Values.defaults | indent 6 }}
      containers:
        - name: server
          image: {{ quote $values.image }}
          {{- include "setpoint.restrictedContainer" $ | nindent 10 }}
          resources: {{ toJson $values.resources }}
          {{- if $postgres }}
          {{- $user := ternary "postgres" "setpoint" $playground }}
          args:
            - postgres
            - --hba_file=/etc/setpoint/login/pg_hba.conf
            - --ssl=on
            - --ssl_cert_file=/etc/setpoint/tls/tls.crt
            - --ssl_key_file=/etc/setpoint/tls/tls.key
          env:
            - {name: POSTGRES_USER, value: {{ $user }}}
            - {name: PGUSER, value: {{ $user }}}
            - {name: POSTGRES_PASSWORD_FILE, value: /etc/setpoint/login/password}
            - {name: PGDATA, value: /data/postgres}
          ports:
            - {name: main, containerPort: 5432}
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1]}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- else }}
          args:
            - --config=/etc/setpoint/login/nats.conf
            - --jetstream
            - --store_dir=/data
            - --http_port=8222
            - --tls
            - --tlscert=/etc/setpoint/tls/tls.crt
            - --tlskey=/etc/setpoint/tls/tls.key
          ports:
            - {name: main, containerPort: 4222}
          readinessProbe:
            httpGet: {path: /healthz, port: 8222}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- end }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if $postgres }}
            - {name: tmp, mountPath: /var/run/postgresql}
            {{- end }}
            {{- include "setpoint.mounts" $files | indent 12 }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- include "setpoint.volumes" $files | indent 8 }}
  {{- if not $.Values.persistence.enabled }}
        - {name: data, emptyDir: {}}
  {{- else }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $.Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $values.size }}}
  {{- end }}
{{- end }}
