package managed

import (
	"fmt"

	"github.com/setpoint/setpoint/internal/resource/effect"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/fields"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// checkBinding refuses an edit that would point a resource at another external resource, and so abandon the one
// that it has.
func checkBinding(live *store.Record, m *admission.Manifest) (violations []fault.Violation) {
	const advice = "; to manage another external resource, declare another resource"
	path := admission.AnnotationPath(manifest.ExternalName)
	wanted, current := m.Annotations[manifest.ExternalName], live.Meta().GetAnnotations()[manifest.ExternalName]
	switch bound := live.GetLedger().GetExternalName(); {
	case wanted == current || wanted == bound && wanted != "":
	case bound == "":
		violations = append(violations,
			fault.Field(path, "cannot be set while a create is unresolved; use setpoint resolve --external-name"))
	default:
		violations = append(violations,
			fault.Field(path, fmt.Sprintf("cannot change, since the resource is bound to %q", bound)+advice))
	}
	name := binding.NameInField(live, m.Translation.Naming().NameField)
	if name != "" && name != spelling.NameInSpec(m.Spec) {
		violations = append(violations,
			fault.Field(path, fmt.Sprintf("cannot change, since the resource is bound to %q", name)+advice))
	}
	if config := live.ConfigKey(); config != (&store.Record{References: m.References}).ConfigKey() {
		_, namespace, name := key.Split(config)
		problem := fmt.Sprintf("cannot change, since the resource is bound through %q", name)
		if namespace != live.Namespace() {
			problem += fmt.Sprintf(" of another namespace, which is {name: %s, namespace: %s}", name, namespace)
		}
		violations = append(violations, fault.Field("spec.providerConfigRef", problem+advice))
	}
	return violations
}

// checkImmutable refuses an edit that only a new external resource could satisfy, unless the spec asks for a
// replacement and the replacement has consent. It checks literal values. The worker checks those that come from
// references.
func checkImmutable(w *write.Writer, edit write.Edit) (violations []fault.Violation, err error) {
	live, m := edit.Live, edit.Wanted
	if !live.HasExternal() || live.Deleting() || !edit.SpecChanged() {
		return nil, nil
	}
	envelope, err := catalog.ParseEnvelope(m.Spec)
	if err != nil || !envelope.May(catalog.Update) {
		return nil, err
	}
	changes, err := write.Precomputed(w, "immutable", m.Kind, live, m.Spec, func() ([]fields.ImmutableChange, error) {
		return fields.ImmutableChanges(m.Kind, live, m.Spec, envelope.Ignored(m.Kind))
	})
	if err != nil || len(changes) == 0 {
		return nil, err
	}

	// A request that edits a parent does not show the replacement of a child, so that is held at the child's Mark
	// instead of being refused here.
	consented := edit.Rendered || !consent.JudgeReplace(holds.Subject(w, live), m.Spec, edit.Cause).Refused()
	if envelope.Replace() && consented {
		if envelope.Orphan() {
			return nil, nil
		}
		return deletion.KeptInside(w, binding.NewContents(w), live)
	}
	for _, c := range changes {
		violation := fault.Field(fieldpath.Join("spec.forProvider", c.Path), fields.DescribeImmutable(c.Current, c.Wanted))
		if envelope.Replace() {
			violation.Reason = fault.Protected
			violation.Problem += " without replacing the external resource, which is protected, because it " +
				effect.Protection(m.Kind.Traits(), live.GetLedger()) + "; pass --delete-data to destroy it"
		} else {
			violation.Problem += "; to delete the external resource and create it again, set spec.replacePolicy to Replace"
		}
		violations = append(violations, violation)
	}
	return violations, nil
}
