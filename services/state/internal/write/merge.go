package write

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func appliedBy(m *admission.Manifest, live *store.Record) *storev1.Applied {
	applied := &storev1.Applied{
		Spec:        m.Given,
		Labels:      slices.Sorted(maps.Keys(m.Labels)),
		Annotations: slices.Sorted(maps.Keys(m.Annotations)),
		Finalizers:  m.Finalizers,
		SecretKeys:  slices.Sorted(maps.Keys(m.Values)),
	}
	if len(m.Values) == 0 {
		applied.SecretKeys = live.GetApplied().GetSecretKeys()
	}
	return applied
}

// LastApplied returns what the last apply declared, with its spec spelled out.
func LastApplied(r *store.Record) *storev1.Applied {
	applied := &storev1.Applied{}
	proto.Merge(applied, r.GetApplied())
	applied.Spec = cmp.Or(applied.GetSpec(), r.Declared())
	return applied
}

// merge returns what an apply of m makes of live.
func (e *Editor) merge(live *store.Record, m *admission.Manifest) (*admission.Manifest, []fault.Violation, error) {
	last, meta := LastApplied(live), live.Meta()
	merged := *m
	merged.Labels = merge.Map(meta.GetLabels(), last.GetLabels(), m.Labels)
	merged.Annotations = merge.Map(meta.GetAnnotations(), last.GetAnnotations(), m.Annotations)
	merged.Finalizers = merge.Set(live.UserFinalizers(), last.GetFinalizers(), m.Finalizers)
	if name, named := meta.GetAnnotations()[manifest.ExternalName]; named && live.Bound() {
		merged.Annotations[manifest.ExternalName] = cmp.Or(m.Annotations[manifest.ExternalName], name)
	}
	if live.GetPausedByCommand() {
		merged.Annotations[manifest.Paused] = "true"
	}
	if m.Kind.Name == catalog.Secret {
		values, err := graph.Values(e.Key, live)
		if err != nil {
			return nil, nil, err
		}
		// A Secret that was exported without its values must not lose them.
		if merged.Values = values; len(m.Values) > 0 {
			merged.Values = merge.Map(values, last.GetSecretKeys(), m.Values)
		}
	} else if liveSpec := live.Declared(); last.GetSpec() != liveSpec {
		var specs [3]map[string]any
		for i, text := range []string{liveSpec, last.GetSpec(), m.Given} {
			var err error
			if specs[i], err = jsondoc.ParseObject(text); err != nil {
				return nil, nil, err
			}
		}
		merged.Spec = jsondoc.Encode(merge.Spec(specs[0], specs[1], specs[2]))
	}
	if merged.Spec == m.Spec && len(merged.Values) == len(m.Values) && len(merged.Labels) == len(m.Labels) && userAnnotations(merged.Annotations) == userAnnotations(m.Annotations) {
		return &merged, nil, nil
	}
	// Others have added to the resource, so the whole is checked again.
	checked, violations := admission.Check(e.Tx.Kinds(), merged.Resource())
	return checked, violations, nil
}

// userAnnotations counts the annotations that the server does not add by itself.
func userAnnotations(annotations map[string]string) int {
	count := 0
	for name := range annotations {
		if !admission.IsView(name) && name != manifest.ExternalName {
			count++
		}
	}
	return count
}

// WithoutLateValues returns m, which was made from live's manifest, without the
// values of late initialisation that it merely carries along. Those that are
// mentioned count as declared.
func WithoutLateValues(live *store.Record, m *admission.Manifest, mentioned map[string]any) (*admission.Manifest, error) {
	late, err := graph.LateValues(live)
	if err != nil || len(late) == 0 {
		return m, err
	}
	spec, forProvider, err := catalog.ParseSpec(m.Spec)
	if err != nil {
		return nil, err
	}
	for name, value := range late {
		if _, named := mentioned[name]; !named && jsondoc.Encode(forProvider[name]) == jsondoc.Encode(value) {
			delete(forProvider, name)
		}
	}
	declared := *m
	declared.Spec = jsondoc.Encode(spec)
	return &declared, nil
}
