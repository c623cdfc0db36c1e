# This removes the imported resources from the cluster, with their composite resources and claims. Their external
# resources and their Secrets stay. Run it with sh once Setpoint has taken them over. It can be repeated.
set -eu

sh "$(dirname "$0")/stop-crossplane.sh"

# let_go NAMESPACE OBJECT deletes a paused object, and none of those that it owns. Crossplane does not remove the
# finalizer of a paused object. The finalizer "orphan" is from an earlier run, and must do its work.
let_go() {
  finalizers=$(field "$1" "$2" '{.metadata.finalizers}')
  case $finalizers in
    *'"orphan"'*) ;;
    *) merge "$1" "$2" '{"metadata":{"finalizers":null}}' ;;
  esac
  kubectl delete --cascade=orphan --ignore-not-found --namespace="$1" -- "$2"
}

# managed NAMESPACE OBJECT UID
managed() {
  if present "$1" "$2" "$3"; then
    let_go "$1" "$2"
  fi
}
