package write

import (
	"fmt"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// checkEdit returns the rules that an edit breaks.
func checkEdit(tx *store.Tx, ed Edit) ([]fault.Violation, error) {
	live, m := ed.Live, ed.Wanted
	var violations []fault.Violation
	// A delete is accepted only when all users are going too. A new user would
	// hold it up for ever.
	had := live.ReferenceKeys()
	if live != nil {
		had = append(had, m.Kind.Source())
	}
	for _, k := range AppendRelated(nil, m) {
		if going := graph.Going(tx, k); len(going) > 0 && !slices.Contains(had, k) {
			violations = append(violations, fault.Violation{
				Reason: fault.BeingDeleted, Field: "spec", Problem: fmt.Sprintf("needs %s, which is being deleted", going[0].ShortName()),
			})
		}
	}
	if m.Kind.Defaulted() {
		broken, err := checkTransition(live, m)
		if live == nil || err != nil {
			return append(violations, broken...), err
		}
		fixed, err := checkFixed(live, m)
		return slices.Concat(violations, broken, fixed), err
	}
	if !live.Bound() {
		return violations, nil
	}
	immutable, err := checkImmutable(tx, ed)
	return slices.Concat(violations, checkBinding(live, m), immutable), err
}

// checkTransition returns the rules of a defined kind's schema that read oldSelf, and that an edit breaks.
func checkTransition(live *store.Record, m *admission.Manifest) (violations []fault.Violation, err error) {
	s, err := m.Kind.Schema()
	if err != nil || !s.HasRules() || live.Declared() == m.Spec {
		return nil, err
	}
	var before any
	if live != nil {
		if before, err = jsondoc.Parse(live.Declared()); err != nil {
			return nil, err
		}
	}
	after, err := jsondoc.Parse(m.Spec)
	for _, problem := range s.CheckTransition(before, after) {
		violations = append(violations, fault.Field(fieldpath.Join("spec", problem.Path), problem.Problem))
	}
	return violations, err
}

// checkBinding refuses an edit that would aim a resource at another thing, and
// so abandon the one that it has.
func checkBinding(live *store.Record, m *admission.Manifest) []fault.Violation {
	var violations []fault.Violation
	const wayOut = "; to manage another thing, declare another resource"
	name, was := m.Annotations[manifest.ExternalName], live.Meta().GetAnnotations()[manifest.ExternalName]
	switch bound := live.GetLedger().GetExternalName(); {
	case name == was || name == bound && name != "":
	case bound == "":
		violations = append(violations, fault.Field(admission.AnnotationPath(manifest.ExternalName),
			"cannot be set while a create is unresolved; use setpoint resolve --external-name"))
	default:
		violations = append(violations, fault.Field(admission.AnnotationPath(manifest.ExternalName),
			fmt.Sprintf("cannot change, since the resource is bound to %q", bound)+wayOut))
	}
	if config := live.ConfigKey(); config != (&store.Record{References: m.References}).ConfigKey() {
		_, _, name := key.Split(config)
		violations = append(violations, fault.Field("spec.providerConfigRef", fmt.Sprintf("cannot change, since the resource is bound through %q", name)+wayOut))
	}
	return violations
}

// Stale returns a violation if a write was made against another version than r's.
func Stale(r *store.Record, version string) []fault.Violation {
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

// AppendRelated adds the keys that saving m will read.
func AppendRelated(keys []string, m *admission.Manifest) []string {
	for _, ref := range m.References {
		keys = append(keys, ref.GetKey())
	}
	if source := m.Kind.Source(); source != "" {
		keys = append(keys, source)
	}
	return keys
}
