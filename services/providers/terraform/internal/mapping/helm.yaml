# The built-in mapping of hashicorp/helm.
# A chart's values often include passwords, and so does everything that is rendered from them.
plugin: helm
config: {singleTenant: true}
types:
  helm_release:
    masked: [values, value, manifest, resources, notes, args]
dataSources:
  - names: [helm_template]
    masked: [values, value, manifest, manifests, notes, args]
