# A Secret and a ConfigMap for the application of app-database.yaml, in the namespace shop of a Kubernetes cluster.
# They need the ProviderConfig that docs/guides/app-secrets.md sets up.
apiVersion: kubernetes.setpoint.dev/v1
kind: Secret
metadata:
  name: storefront-login
spec:
  forProvider:
    namespace: shop
    type: kubernetes.io/basic-auth
    labels: {app.kubernetes.io/name: storefront}
    stringData:
      username: {$from: secret/storefront, key: username}
      password: {$from: secret/storefront, key: password}
      pgpass:
        $join: ["*:*:*:", {$from: secret/storefront, key: username}, ":", {$from: secret/storefront, key: password}]
---
apiVersion: kubernetes.setpoint.dev/v1
kind: ConfigMap
metadata:
  name: storefront-settings
spec:
  forProvider:
    namespace: shop
    labels: {app.kubernetes.io/name: storefront}
    data:
      LOG_LEVEL: info
      EVENT_STREAM: {$from: appdatabase/storefront, path: status.stream}
