package catalog

import (
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
)

// ValuePath returns the path of a reference's value in the manifest of the resource with the key k. It is "" for a
// Secret, whose values are not in its manifest.
func ValuePath(k string, ref reference.Reference) string {
	switch kind, _, _ := key.Split(k); {
	case kind != ConfigMap:
		return ref.Path
	case ref.Whole():
		return "data"
	default:
		return fieldpath.Key("data", ref.Key)
	}
}
