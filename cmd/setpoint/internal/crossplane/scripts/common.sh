# field NAMESPACE OBJECT JSONPATH prints a part of an object, or nothing if the object does not exist.
field() {
  kubectl get --ignore-not-found --namespace="$1" -o jsonpath="$3" -- "$2"
}

# merge NAMESPACE OBJECT PATCH
merge() {
  kubectl patch --namespace="$1" --type=merge -p "$3" -- "$2"
}

# present NAMESPACE OBJECT UID says whether an object exists. It ends the script if that is not the exported one.
present() {
  found=$(field "$1" "$2" '{.metadata.uid}') || exit
  if [ -z "$found" ]; then
    printf '%s does not exist\n' "$2"
    return 1
  fi
  if [ -n "$3" ] && [ "$found" != "$3" ]; then
    printf '%s is not the object that was exported; check the context of kubectl, or export again\n' "$2" >&2
    exit 1
  fi
}

# composite NAMESPACE OBJECT UID lets go of a composite resource, after those above it and their claim.
composite() (
  present "$1" "$2" "$3" || exit 0
  composes=$(field "$1" "$2" '{.spec.resourceRefs}{.spec.crossplane.resourceRefs}')
  if [ -z "$composes" ]; then
    printf '%s is not a composite resource and is left alone; keep it from creating anything again\n' "$2" >&2
    exit 0
  fi
  owner=$(field "$1" "$2" \
    '{range .metadata.ownerReferences[?(@.controller==true)]}{.kind} {.apiVersion} {.name} {.uid}{end}')
  read -r kind version name uid <<END
$owner
END
  if [ -n "$name" ]; then
    composite "$1" "$kind.${version%/*}/$name" "$uid"
  fi
  claim=$(field "$1" "$2" \
    '{.spec.claimRef.kind} {.spec.claimRef.apiVersion} {.spec.claimRef.name} {.spec.claimRef.namespace}')
  read -r kind version name namespace <<END
$claim
END
  if [ -n "$name" ] && present "$namespace" "$kind.${version%/*}/$name" ''; then
    let_go "$namespace" "$kind.${version%/*}/$name"
  fi
  let_go "$1" "$2"
)
