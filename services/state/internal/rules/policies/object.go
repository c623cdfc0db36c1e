package policies

import (
	"maps"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/policy"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// objectOf returns what r declares, as rules see it, or nil if r is nil. The fields with references take their values
// from resolved, and are unknown if that is nil or lacks them.
func objectOf(kind *catalog.Kind, r *store.Record, resolved *workerv1.Managed) (any, error) {
	if r == nil {
		return nil, nil
	}
	spec, err := specOf(kind, r, resolved)
	if err != nil {
		return nil, err
	}
	meta := r.Meta()
	object := map[string]any{
		"apiVersion": kind.APIVersion(), "kind": kind.Title(),
		"metadata": map[string]any{
			"name": meta.GetName(), "namespace": meta.GetNamespace(),
			"labels": meta.GetLabels(), "annotations": meta.GetAnnotations(), "finalizers": r.UserFinalizers(),
		},
	}
	if manifest.TopLevelFields(kind.APIVersion(), kind.Title()) != nil {
		maps.Copy(object, spec)
	} else {
		object["spec"] = spec
	}
	return object, nil
}

func specOf(kind *catalog.Kind, r *store.Record, resolved *workerv1.Managed) (map[string]any, error) {
	text := redact.Spec(kind, r.Declared())
	if text == "" {
		return map[string]any{}, nil
	}
	s, err := kind.Schema()
	if err != nil {
		return nil, err
	}
	spec, err := jsondoc.ParseObject(text)
	if err != nil {
		return nil, err
	}
	spelling.WithoutNotes(spec)
	if forProvider, _ := spec["forProvider"].(map[string]any); resolved.GetForProvider() != "" {
		values, err := jsondoc.ParseObject(resolved.GetForProvider())
		if err != nil {
			return nil, err
		}
		for name, declared := range forProvider {
			if value, known := values[name]; known && reference.MayOccurIn(jsondoc.Encode(declared)) {
				forProvider[name] = value
			}
		}
	}
	converted, _ := schema.ForCEL(s.Shape, spec).(map[string]any)
	if reference.MayOccurIn(text) {
		markUnknown(converted)
	}
	return converted, nil
}

// markUnknown replaces the references within v by unknown values, and reports whether v has to be replaced too. A list
// with a reference as an element is unknown as a whole, because CEL would find that it lacks the value.
func markUnknown(v any) (unknown bool) {
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			unknown = markUnknown(element) || unknown
		}
	case map[string]any:
		if reference.Is(v) {
			return true
		}
		for name, member := range v {
			if markUnknown(member) {
				v[name] = policy.Unknown()
			}
		}
	}
	return unknown
}

// sameButForDeletion reports whether two states of a resource differ at most in what one changes to pause or to delete
// it: the pause annotation, the finalizers and the deletion policy.
func sameButForDeletion(old, next *store.Record) bool {
	if old == nil || old.Key() != next.Key() || !maps.Equal(old.Meta().GetLabels(), next.Meta().GetLabels()) {
		return false
	}
	var annotations [2]map[string]string
	var specs [2]string
	for i, r := range []*store.Record{old, next} {
		annotations[i] = maps.Clone(r.Meta().GetAnnotations())
		delete(annotations[i], manifest.Paused)
		spec, _ := jsondoc.ParseObject(r.Declared()) // A Secret may have none.
		delete(spec, "deletionPolicy")
		specs[i] = jsondoc.Encode(spec)
	}
	return specs[0] == specs[1] && maps.Equal(annotations[0], annotations[1]) &&
		maps.Equal(old.GetValueGenerations(), next.GetValueGenerations())
}
