package manifest

import apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"

// The core kinds that hold values for other resources.
const (
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
)

// TopLevelFields returns the fields that a kind's manifests have in place of a spec, as in Kubernetes. The API and the
// store keep them as the members of the spec, so they are merged, compared and rolled back like any other.
func TopLevelFields(apiVersion, kind string) []string {
	switch {
	case apiVersion == "v1" && kind == ConfigMapKind:
		return []string{"data", "binaryData", "immutable"}
	case apiVersion == "v1" && kind == SecretKind:
		return []string{"type", "immutable"}
	default:
		return nil
	}
}

// SpecPath returns the path at which a kind's manifests show the members of its spec.
func SpecPath(apiVersion, kind string) string {
	if TopLevelFields(apiVersion, kind) != nil {
		return ""
	}
	return "spec"
}

// HasKeys reports whether r is a Secret or a ConfigMap.
func HasKeys(r *apiv1.Resource) bool {
	return r.GetApiVersion() == "v1" && (r.GetKind() == SecretKind || r.GetKind() == ConfigMapKind)
}
