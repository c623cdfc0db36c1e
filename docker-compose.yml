# All of Setpoint on one machine: `docker compose up`. docs/guides/install.md has the rest.
#
# The service `secrets` makes every key, password and certificate, and each other service
# mounts a volume with only its own. They belong to root and the group 65532.

name: setpoint

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  group_add: ["65532"]
  depends_on: &after-secrets
    secrets: {condition: service_completed_successfully}
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-health: &health
  interval: 5s
  timeout: 6s
  retries: 6
  start_period: 2m

x-setpoint: &setpoint
  <<: *confined
  image: &image ${SETPOINT_IMAGE:-setpoint:local}
  pull_policy: never # The service `secrets` builds it, unless the engine has it.
  read_only: true
  stop_grace_period: 45s
  healthcheck: &ready
    <<: *health
    test: [CMD, setpoint, setup, probe, --tls-ca, /secrets/ca.crt, "https://localhost:7490/readyz"]

x-environment: &environment
  SETPOINT_TLS_CERT: /secrets/tls.crt
  SETPOINT_TLS_KEY: /secrets/tls.key
  SETPOINT_HEALTH_LISTEN: ":7490"
  SETPOINT_LOG_LEVEL: ${SETPOINT_LOG_LEVEL:-info}
  OTEL_EXPORTER_OTLP_ENDPOINT: https://jaeger:4317
  OTEL_EXPORTER_OTLP_CERTIFICATE: /secrets/ca.crt
  OTEL_TRACES_EXPORTER: ${SETPOINT_TRACES:-otlp}
  # Docker passes that lookup on to outside servers, and the first spans would time out behind it.
  GRPC_ENABLE_TXT_SERVICE_CONFIG: "false"

x-state: &state
  <<: *setpoint
  command: [serve, state]
  environment:
    <<: *environment
    SETPOINT_LISTEN: ":7400"
    SETPOINT_HTTP_LISTEN: ":7470"
    SETPOINT_DATABASE_URL_FILE: /secrets/database-url
    SETPOINT_NATS_URL_FILE: /secrets/nats-url
    SETPOINT_NATS_CA: /secrets/ca.crt
    SETPOINT_ADMIN_TOKEN_FILE: /secrets/admin-token
    SETPOINT_WORKER_TOKEN_FILE: /secrets/worker-token
    SETPOINT_NOTIFIER_TOKEN_FILE: /secrets/notifier-token
    SETPOINT_SEAL_KEY_FILE: /secrets/seal-key
    SETPOINT_EARLIER_SEAL_KEYS_FILE: /secrets/earlier-seal-keys
    SETPOINT_POLL: ${SETPOINT_POLL:-}
  volumes: ["secrets-state:/secrets:ro"]
  networks:
    default: {aliases: [state]}
    bus: {aliases: [state]}
    store: {}
  depends_on:
    <<: *after-secrets
    postgres: {condition: service_healthy}
    nats: {condition: service_healthy}

x-provider: &provider
  <<: *setpoint
  environment: &provider-environment
    <<: *environment
    SETPOINT_LISTEN: ":7410"
    SETPOINT_TLS_CLIENT_CA: /secrets/ca.crt
    SETPOINT_PROVIDER_TOKEN_FILE: /secrets/provider-token
  volumes: ["secrets-provider:/secrets:ro"]

x-postgres: &postgres
  <<: *confined
  image: ${POSTGRES_IMAGE:-postgres:17.6}
  user: "999:999"
  command:
    - postgres
    - --hba_file=/etc/setpoint/pg_hba.conf
    - --ssl=on
    - --ssl_cert_file=/secrets/tls.crt
    - --ssl_key_file=/secrets/tls.key
  shm_size: 256m
  stop_signal: SIGINT # SIGTERM would wait for every client to leave.
  stop_grace_period: 60s
  healthcheck:
    <<: *health
    # Over TCP, since the server that makes the first database has only a socket.
    test: [CMD, pg_isready, --host, 127.0.0.1]

x-nats: &nats
  <<: *confined
  image: ${NATS_IMAGE:-nats:2.15.3}
  command: [--config, /secrets/nats.conf, --jetstream, --store_dir, /data, --tls, --tlscert, /secrets/tls.crt, --tlskey, /secrets/tls.key]
  read_only: true
  healthcheck:
    <<: *health
    test: [CMD, /probe/setpoint, setup, probe, "http://127.0.0.1:8222/healthz"]

services:
  secrets:
    image: *image
    pull_policy: never
    build:
      context: .
      target: ${SETPOINT_TARGET:-source}
      args:
        GO_IMAGE: ${GO_IMAGE:-golang:1.26.8}
        VERSION: ${SETPOINT_VERSION:-devel}
    command: [setup, secrets, /secrets, --probe, /probe/setpoint]
    user: "0:65532" # New volumes belong to root.
    cap_add: [DAC_OVERRIDE] # A restored vault belongs to whoever copied it in.
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    network_mode: none
    volumes:
      - vault:/secrets/vault
      - secrets-state:/secrets/state
      - secrets-worker:/secrets/worker
      - secrets-provider:/secrets/provider
      - secrets-console:/secrets/console
      - secrets-notifier:/secrets/notifier
      - secrets-cli:/secrets/cli
      - secrets-postgres:/secrets/postgres
      - secrets-nats:/secrets/nats
      - secrets-playground-postgres:/secrets/playground-postgres
      - secrets-playground-nats:/secrets/playground-nats
      - secrets-jaeger:/secrets/jaeger
      - secrets-prometheus:/secrets/prometheus
      - secrets-grafana:/secrets/grafana
      - probe:/probe

  # The store and the bus are on networks that no provider joins.
  postgres:
    <<: *postgres
    environment: {POSTGRES_USER: setpoint, POSTGRES_PASSWORD_FILE: /secrets/password, PGUSER: setpoint}
    networks: [store]
    volumes:
      - store:/var/lib/postgresql/data
      - secrets-postgres:/secrets:ro
      - ./deploy/compose/pg_hba.conf:/etc/setpoint/pg_hba.conf:ro,z

  nats:
    <<: *nats
    networks: [bus]
    volumes: ["bus:/data", "secrets-nats:/secrets:ro", "probe:/probe:ro"]

  # Two services rather than two replicas of one, so that each keeps its published port.
  state:
    <<: *state
    ports: ["127.0.0.1:${STATE_PORT:-7400}:7400", "127.0.0.1:${STATE_HTTP_PORT:-7470}:7470"]

  state-2:
    <<: *state
    ports: ["127.0.0.1:${STATE_2_PORT:-7401}:7400", "127.0.0.1:${STATE_2_HTTP_PORT:-7471}:7470"]

  worker:
    <<: *setpoint
    command: [serve, worker]
    deploy: {replicas: 2}
    environment:
      <<: *environment
      SETPOINT_SERVER: state:7400
      SETPOINT_TLS_CA: /secrets/ca.crt
      SETPOINT_NATS_URL_FILE: /secrets/nats-url
      SETPOINT_NATS_CA: /secrets/ca.crt
      SETPOINT_WORKER_TOKEN_FILE: /secrets/worker-token
      SETPOINT_PROVIDER_TOKEN_FILE: /secrets/provider-token
    volumes: ["secrets-worker:/secrets:ro"]
    networks: [default, bus]
    # This also stops workers first, while they can still report.
    depends_on:
      state: {condition: service_healthy}
      state-2: {condition: service_healthy}

  provider-postgres:
    <<: *provider
    command: [serve, provider, postgres]

  provider-nats:
    <<: *provider
    command: [serve, provider, nats]

  provider-kubernetes:
    <<: *provider
    command: [serve, provider, kubernetes]

  provider-compose:
    <<: *provider
    command: [serve, provider, compose]

  provider-workloads:
    <<: *provider
    command: [serve, provider, workloads]

  provider-sim:
    <<: *provider
    command: [serve, provider, sim, --journal, /home/setpoint/sim.journal]
    volumes: ["secrets-provider:/secrets:ro", "sim:/home/setpoint"]

  # TERRAFORM_PLUGINS=hashicorp/random@3.9.0,hashicorp/tls@4.3.0 docker compose --profile terraform up
  provider-terraform:
    <<: *provider
    profiles: [terraform]
    command: [serve, provider, terraform]
    environment:
      <<: *provider-environment
      SETPOINT_PLUGIN: ${TERRAFORM_PLUGINS:-}
      SETPOINT_PLUGIN_MIRROR: ${TERRAFORM_PLUGIN_MIRROR:-}
      SETPOINT_PLUGIN_CACHE: /home/setpoint/plugins
    volumes: ["secrets-provider:/secrets:ro", "terraform:/home/setpoint"]
    tmpfs: ["/tmp:mode=1777"] # Each plugin process has its home folder and its socket there.
    healthcheck:
      <<: *ready
      start_period: 10m # It answers once it has downloaded the plugins.

  register-terraform:
    <<: *setpoint
    profiles: [terraform]
    command: [setup, register, --provider=terraform=provider-terraform:7410, --health-listen=127.0.0.1:7490]
    environment: &admin-environment
      SETPOINT_SERVER: state:7400
      SETPOINT_TOKEN_FILE: /secrets/admin-token
      SETPOINT_TLS_CA: /secrets/ca.crt
    volumes: ["secrets-cli:/secrets:ro"]
    healthcheck:
      <<: *health
      test: [CMD, setpoint, setup, probe, "http://127.0.0.1:7490/readyz"]
    depends_on:
      worker: {condition: service_healthy}
      provider-terraform: {condition: service_healthy}

  # Its pages are plain HTTP, since no browser trusts the generated authority. Its calls to state have TLS.
  console:
    <<: *setpoint
    command: [serve, console]
    environment:
      SETPOINT_LISTEN: ":7480"
      SETPOINT_HEALTH_LISTEN: ":7490"
      SETPOINT_INSECURE: "true"
      SETPOINT_LOG_LEVEL: ${SETPOINT_LOG_LEVEL:-info}
      SETPOINT_SERVER: state:7400
      SETPOINT_TLS_CA: /secrets/ca.crt
      SETPOINT_SESSION_KEY_FILE: /secrets/session-key
      SETPOINT_TRACE_URL: http://127.0.0.1:${JAEGER_PORT:-16686}
    ports: ["127.0.0.1:${CONSOLE_PORT:-7480}:7480"]
    volumes: ["secrets-console:/secrets:ro"]
    healthcheck:
      <<: *health
      test: [CMD, setpoint, setup, probe, "http://127.0.0.1:7490/readyz"]

  # NOTIFIER_ALLOWED_HOSTS=hooks.slack.com docker compose up
  notifier:
    <<: *setpoint
    command: [serve, notifier]
    environment:
      <<: *environment
      SETPOINT_SERVER: state:7400
      SETPOINT_TLS_CA: /secrets/ca.crt
      SETPOINT_NOTIFIER_TOKEN_FILE: /secrets/notifier-token
      SETPOINT_ALLOWED_HOSTS: ${NOTIFIER_ALLOWED_HOSTS:-}
      SETPOINT_CONSOLE_URL: http://127.0.0.1:${CONSOLE_PORT:-7480}
    volumes: ["secrets-notifier:/secrets:ro"]
    depends_on:
      state: {condition: service_healthy}
      state-2: {condition: service_healthy}

  # The playground is what the examples act on.
  playground-postgres:
    <<: *postgres
    environment: {POSTGRES_PASSWORD_FILE: /secrets/password}
    ports: ["127.0.0.1:${PLAYGROUND_POSTGRES_PORT:-7432}:5432"]
    volumes:
      - playground-postgres:/var/lib/postgresql/data
      - secrets-playground-postgres:/secrets:ro
      - ./deploy/compose/pg_hba.conf:/etc/setpoint/pg_hba.conf:ro,z

  playground-nats:
    <<: *nats
    ports: ["127.0.0.1:${PLAYGROUND_NATS_PORT:-7422}:4222"]
    volumes: ["playground-nats:/data", "secrets-playground-nats:/secrets:ro", "probe:/probe:ro"]

  # This registers the providers, is healthy from then on, and stays for `docker compose exec`.
  cli:
    <<: *setpoint
    command:
      - setup
      - register
      - --provider=postgres=provider-postgres:7410
      - --provider=nats=provider-nats:7410
      - --provider=kubernetes=provider-kubernetes:7410
      - --provider=compose=provider-compose:7410
      - --provider=workloads=provider-workloads:7410
      - --provider=sim=provider-sim:7410
      - --playground=/secrets
      - --health-listen=127.0.0.1:7490
      - --message
      - |
        Setpoint is running. Try it with nothing installed:
          docker compose exec cli setpoint apply -f examples/quickstart --wait
        Or point your own setpoint at it:
          mkdir -p .setpoint/compose && chmod 700 .setpoint/compose && docker compose cp cli:/secrets/. .setpoint/compose
          setpoint context set compose --server 127.0.0.1:${STATE_PORT:-7400},127.0.0.1:${STATE_2_PORT:-7401} --token-file .setpoint/compose/admin-token --tls-ca .setpoint/compose/ca.crt
          setpoint context use compose
        HTTP API:   https://127.0.0.1:${STATE_HTTP_PORT:-7470} (with that admin-token and ca.crt)
        Console:    http://127.0.0.1:${CONSOLE_PORT:-7480} (sign in with the token that this prints: docker compose exec cli setpoint token create --role admin)
        Jaeger:     http://127.0.0.1:${JAEGER_PORT:-16686}
        Prometheus: http://127.0.0.1:${PROMETHEUS_PORT:-9090}
        Grafana:    http://127.0.0.1:${GRAFANA_PORT:-3000} (the password of admin is in .setpoint/compose/grafana-password)
    environment: *admin-environment
    working_dir: /setpoint
    volumes: ["secrets-cli:/secrets:ro", "./examples:/setpoint/examples:ro,z"]
    healthcheck:
      <<: *health
      test: [CMD, setpoint, setup, probe, "http://127.0.0.1:7490/readyz"]
    depends_on:
      worker: {condition: service_healthy}
      console: {condition: service_healthy}
      notifier: {condition: service_healthy}
      provider-postgres: {condition: service_healthy}
      provider-nats: {condition: service_healthy}
      provider-kubernetes: {condition: service_healthy}
      provider-compose: {condition: service_healthy}
      provider-workloads: {condition: service_healthy}
      provider-sim: {condition: service_healthy}
      playground-postgres: {condition: service_healthy}
      playground-nats: {condition: service_healthy}

  # Nothing depends on these three.
  jaeger:
    <<: *confined
    image: ${JAEGER_IMAGE:-jaegertracing/all-in-one:1.74.0}
    environment:
      COLLECTOR_OTLP_GRPC_HOST_PORT: ":4317"
      COLLECTOR_OTLP_GRPC_TLS_ENABLED: "true"
      COLLECTOR_OTLP_GRPC_TLS_CERT: /secrets/tls.crt
      COLLECTOR_OTLP_GRPC_TLS_KEY: /secrets/tls.key
      MEMORY_MAX_TRACES: "50000"
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    volumes: ["secrets-jaeger:/secrets:ro", "probe:/probe:ro"]
    healthcheck:
      <<: *health
      test: [CMD, /probe/setpoint, setup, probe, "http://127.0.0.1:14269/"]

  prometheus:
    <<: *confined
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/etc/setpoint/prometheus.yaml, --storage.tsdb.path=/prometheus, --enable-feature=exemplar-storage]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - prometheus:/prometheus
      - secrets-prometheus:/secrets:ro
      - probe:/probe:ro
      - ./deploy/prometheus:/etc/setpoint:ro,z
    healthcheck:
      <<: *health
      test: [CMD, /probe/setpoint, setup, probe, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.2.0}
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - secrets-grafana:/secrets:ro
      - probe:/probe:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro,z
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro,z
      - ./deploy/grafana/dashboards:/etc/setpoint/dashboards:ro,z
    healthcheck:
      <<: *health
      test: [CMD, /probe/setpoint, setup, probe, "http://127.0.0.1:3000/api/health"]

networks:
  default: {}
  store: {internal: true}
  bus: {internal: true}

volumes:
  vault: {} # It has the sealing key. Back it up, apart from the store.
  store: {}
  bus: {}
  sim: {}
  terraform: {}
  playground-postgres: {}
  playground-nats: {}
  prometheus: {}
  grafana: {}
  # These are filled again from the vault at each start.
  probe: {}
  secrets-state: {}
  secrets-worker: {}
  secrets-provider: {}
  secrets-console: {}
  secrets-notifier: {}
  secrets-cli: {}
  secrets-postgres: {}
  secrets-nats: {}
  secrets-playground-postgres: {}
  secrets-playground-nats: {}
  secrets-jaeger: {}
  secrets-prometheus: {}
  secrets-grafana: {}
