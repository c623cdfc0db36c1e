# The built-in mapping of hashicorp/helm. A chart's values often have passwords among them, and so has all that is rendered from them.
plugin: helm
config: {singleTenant: true}
types:
  helm_release:
    masked: [values, value, manifest, resources, notes, args]
