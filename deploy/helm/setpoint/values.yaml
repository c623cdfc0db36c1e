# docs/guides/install.md explains how to install, size and upgrade. An "existing" Secret is one
# that you keep in the release's namespace; where none is named, the chart makes its own.

# No image is published: build one with `docker build`, and push it where the cluster can pull it.
image: setpoint:local
imagePullPolicy: IfNotPresent
imagePullSecrets: []

clusterDomain: cluster.local
logLevel: info
# Variables of every Setpoint service, by name: any SETPOINT_ or OTEL_ setting.
env: {}

secrets:
  # Has the key seal-key, and with earlierSealKeys also earlier-seal-keys.
  existingSealKey: ""
  earlierSealKeys: false
  # Has the keys admin-token, worker-token and provider-token.
  existingTokens: ""
  # Has the key notifier-token, and may be the same Secret. With existingTokens, the notifier runs only if this is set.
  existingNotifierToken: ""
  # Has the key session-key, which encrypts the console's cookies. With TLS, the console can do without.
  existingSessionKey: ""

tls:
  # false turns TLS off between Setpoint's services, for a mesh that encrypts their traffic.
  enabled: true
  # Providers always demand a client certificate. With this, state and the console do too.
  mutual: false
  # More names for the certificate of state, by which it is reached from outside.
  extraNames: []
  extraIPs: []
  # Each has tls.crt, tls.key and ca.crt, as cert-manager writes them. Name all or none;
  # console is needed only if it is enabled, and client only with mutual. Without notifier, that service does not run.
  existingSecrets: {state: "", worker: "", provider: "", console: "", notifier: "", client: ""}

# The store. Without existingSecret, one Postgres is bundled, for trials.
postgres:
  # Has the key url. Its other keys are files in /etc/setpoint/postgres, for sslrootcert and the like.
  existingSecret: ""
  image: postgres:17.6
  size: 8Gi
  resources:
    requests: {cpu: 100m, memory: 256Mi}

# The bus. Without existingSecret, one NATS is bundled, for trials.
nats:
  # Has the key url.
  existingSecret: ""
  # The keys of that Secret that hold these files, where it has them.
  keys: {ca: "", cert: "", key: "", creds: ""}
  image: nats:2.15.3
  size: 1Gi
  resources:
    requests: {cpu: 50m, memory: 64Mi}

# A second Postgres and a second NATS for the examples to act on. They use the images above.
playground:
  enabled: false

# For the bundled servers. Without it, their data ends with their Pods.
persistence:
  enabled: true
  storageClass: ""

# A new Pod serves for settleSeconds before an old one is stopped, and that one serves for
# delaySeconds more. Together they give clients time to find the new one through DNS.
drain:
  settleSeconds: 15
  delaySeconds: 5

# The defaults of every service. A service's own section overrides them.
defaults:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  env: {}
  envFrom: []
  args: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  initContainers: []
  volumes: []
  volumeMounts: []

state:
  resources:
    requests: {cpu: 200m, memory: 256Mi}
  # The address for people and node agents. Workers use a headless Service.
  service:
    type: ClusterIP
    annotations: {}
  # A Service of the type ClusterIP also has the HTTP API, on port 7470. One of another type has it only with this.
  # First make sure that whatever protects port 7400, such as a load balancer's TLS, covers 7470 too.
  publishHTTP: false

worker:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targetCPUUtilizationPercentage: 70

# The web console has no token of its own: each person signs in with theirs.
console:
  enabled: true
  # Jaeger's base URL as a browser reaches it, for links to traces.
  traceURL: ""
  # More names for its certificate.
  extraNames: []
  service:
    type: ClusterIP
    annotations: {}

# Sends the messages of Notifiers.
notifier:
  enabled: true
  # The only hosts that it calls, such as hooks.slack.com. docs/reference/notifications.md has the other forms.
  allowedHosts: []
  # The console's base URL as a browser reaches it, for the links in messages.
  consoleURL: ""

providers:
  postgres: {enabled: true}
  nats: {enabled: true}
  kubernetes:
    enabled: true
    # A ServiceAccount of yours in this namespace, for ProviderConfigs with inCluster. Whoever may write a
    # ProviderConfig can use its rights. Without it, the provider has no credentials of its own.
    serviceAccountName: ""
  compose: {enabled: true}
  workloads: {enabled: true}
  terraform:
    enabled: false
    replicas: 1
    # Each is [HOST/]NAMESPACE/NAME@VERSION, such as hashicorp/random@3.9.0, or a path in the image or in a volume.
    # For a private registry, give TF_TOKEN_host with envFrom.
    plugins: []
    # The URL of a network mirror to download from, in place of the plugins' registries.
    mirror: ""
    # The text of a .terraform.lock.hcl, as --set-file gives it. It must list each plugin that is downloaded.
    lockFile: ""
    # A PersistentVolumeClaim that keeps the downloads, and that two Pods can mount during an upgrade.
    # Without it, each new Pod downloads its plugins again.
    existingCacheClaim: ""
    # Only for plugins that need a C library or other programs.
    image: ""
    resources:
      requests: {cpu: 100m, memory: 512Mi}

networkPolicy:
  enabled: true
  # Who else may reach the API and the console, as NetworkPolicy peers. Empty means anyone.
  clients: []
  # Who may reach the health and metrics port. Empty means any Pod of the cluster.
  monitors: []

# For the Prometheus Operator. It scrapes each replica, under the job names that the alert rules use.
podMonitor:
  enabled: false
  labels: {}
