# The built-in mapping of hashicorp/vault. Most writes to Vault replace what is at their path.
# A read, unlike an import, looks in the namespace that the spec gives.
plugin: vault
config: {singleTenant: true}
types:
  vault_mount: {holdsData: true, refusesDuplicates: true}
  vault_auth_backend: {refusesDuplicates: true}
  # The plugin reads a policy that does not exist as an empty one.
  vault_policy:
    lookup: {read: "{name}", names: [name, namespace], absentWhen: {policy: "^$"}}
  # Version 1 of the key-value store keeps no earlier value, and version 2 may be set to keep none.
  vault_generic_secret:
    lookup: {read: "{path}", names: [path, namespace]}
    content: {attribute: data_json, unreadIf: disable_read}
  vault_kv_secret:
    lookup: {read: "{path}", names: [path, namespace]}
    content: {attribute: data_json}
  vault_kv_secret_v2:
    lookup: {read: "{mount}/data/{name}", names: [mount, name, namespace]}
    holdsData: true
    content: {fingerprint: metadata.version, unreadIf: disable_read}
    expires: [{limits: [custom_metadata.max_versions]}, {limits: [custom_metadata.delete_version_after]}]
  # Its create changes the settings of a mount that exists.
  vault_kv_secret_backend_v2:
    lookup: {names: [mount, namespace]}
    expires: [{limits: [max_versions]}, {limits: [delete_version_after]}]
