# This stops Crossplane from changing or deleting the imported resources. It deletes nothing, and can be repeated.
# Run it with sh and the cluster's kubectl context, after you have suspended whatever applies these objects from Git.
set -eu

# let_go NAMESPACE OBJECT pauses a composite resource or a claim.
let_go() {
  merge "$1" "$2" '{"metadata":{"annotations":{"crossplane.io/paused":"true"}}}'
  keep_secret "$1" "$2"
}

# managed NAMESPACE OBJECT UID PATCH pauses a managed resource, and makes its policies keep the external resource.
managed() {
  if present "$1" "$2" "$3"; then
    merge "$1" "$2" "$4"
    keep_secret "$1" "$2"
  fi
}

# keep_secret NAMESPACE OBJECT keeps Kubernetes from deleting the connection secret of an object together with that.
keep_secret() (
  secret=$(field "$1" "$2" '{.spec.writeConnectionSecretToRef.name} {.spec.writeConnectionSecretToRef.namespace}')
  read -r name namespace <<END
$secret
END
  if [ -n "$name" ] && present "${namespace:-$1}" "secret/$name" ''; then
    merge "${namespace:-$1}" "secret/$name" '{"metadata":{"ownerReferences":null}}'
  fi
)
