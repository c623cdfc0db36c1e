package write

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// SetSpec gives next a declared spec. Only Update can store a record whose declared spec has changed.
func SetSpec(next *store.Record, declared string) {
	next.Resource.Spec, next.DeclaredSpec = declared, ""
}

// CopySpec is like SetSpec, for the spec of another record together with the values that it only shows.
func CopySpec(next, from *store.Record) {
	next.Resource.Spec, next.DeclaredSpec = from.GetResource().GetSpec(), from.GetDeclaredSpec()
}

// ShowLateValues shows the values of late initialisation in the spec of next, a managed resource, in place of any
// earlier ones. It leaves out the fields that are declared or once were.
//
// The values are only shown. If they were sent to the provider, adopting an external resource would start to manage
// every field of it.
func ShowLateValues(next *store.Record, late map[string]any) error {
	declared := next.Declared()
	SetSpec(next, declared)
	if len(late) == 0 {
		return nil
	}
	spec, forProvider, err := catalog.ParseSpec(declared)
	if err != nil {
		return err
	}
	for name, value := range late {
		if _, given := forProvider[name]; !given && !slices.Contains(next.GetPreviouslyDeclared(), name) {
			forProvider[name] = value
		}
	}
	// The spec must stay small enough to be exported and applied again.
	if shown := jsondoc.Encode(spec); shown != declared && len(shown) < limits.ResourceBytes*9/10 {
		next.Resource.Spec, next.DeclaredSpec = shown, declared
	}
	return nil
}

// WithoutLateValues returns m, which was made from live's manifest, without the values of late initialisation that
// it merely repeats. The fields in mentioned count as declared.
func (w *Writer) WithoutLateValues(
	live *store.Record, m *admission.Manifest, mentioned map[string]any,
) (_ *admission.Manifest, err error) {
	if live.GetDeclaredSpec() == "" {
		return m, nil
	}
	declared := *m
	name := fmt.Sprintf("late values beside %q", slices.Sorted(maps.Keys(mentioned)))
	declared.Spec, err = Precomputed(w, name, m.Kind, live, m.Spec, func() (string, error) {
		return withoutLateValues(live, m.Spec, mentioned)
	})
	if err != nil || declared.Spec == m.Spec || !spelling.OccursIn(m.Spec) {
		return &declared, err
	}
	// One of those values may have taken precedence over a Ref or a Selector for its field.
	again, violations, err := w.CheckEdited(m.Kind, declared.Resource())
	var refusal fault.List
	refusal.Add(0, key.Short(m.Key), violations...)
	if err = cmp.Or(err, refusal.Err()); err != nil || again.Spec == declared.Spec {
		return &declared, err
	}
	declared.Spec, declared.Given, declared.References = again.Spec, again.Given, again.References
	return &declared, nil
}

func withoutLateValues(live *store.Record, text string, mentioned map[string]any) (string, error) {
	late, err := fields.LateValues(live)
	if err != nil {
		return "", err
	}
	spec, forProvider, err := catalog.ParseSpec(text)
	if err != nil {
		return "", err
	}
	for name, value := range late {
		if _, named := mentioned[name]; !named && jsondoc.Encode(forProvider[name]) == jsondoc.Encode(value) {
			delete(forProvider, name)
		}
	}
	return jsondoc.Encode(spec), nil
}

// WithSpec returns a copy of r's resource that has another spec, for validation.
func WithSpec(r *store.Record, spec string) *apiv1.Resource {
	resource := proto.CloneOf(r.GetResource())
	resource.Spec = spec
	return resource
}

// LastApplied returns what the last apply declared, with its spec spelled out.
func LastApplied(r *store.Record) *storev1.Applied {
	applied := &storev1.Applied{}
	proto.Merge(applied, r.GetApplied())
	applied.Spec = cmp.Or(applied.GetSpec(), r.Declared())
	return applied
}

// CheckVersion returns a violation if a write was made against a version other than r's. R is nil if the resource
// has been deleted.
func CheckVersion(r *store.Record, version string) []fault.Violation {
	if version == "" || version == r.Meta().GetResourceVersion() {
		return nil
	}
	what := "changed"
	if r == nil {
		what = "was deleted"
	}
	return []fault.Violation{{
		Reason: fault.Conflict, Field: "metadata.resourceVersion",
		Problem: fmt.Sprintf("the resource %s since it was read; get it again and reapply your change", what),
	}}
}
