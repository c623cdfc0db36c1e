package inputs

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

func policy(kind *catalog.Kind, e catalog.Envelope) *workerv1.Policy {
	p := &workerv1.Policy{
		NoCreate: !e.May(catalog.Create), NoUpdate: !e.May(catalog.Update), ObserveOnly: e.ObserveOnly(),
		Replace: e.Replace(), Ignored: e.Ignored(kind),
	}
	switch e.IfMissing {
	case "Hold":
		p.IfMissing = workerv1.IfMissing_IF_MISSING_HOLD
	case "Recreate":
		p.IfMissing = workerv1.IfMissing_IF_MISSING_RECREATE
	}
	for _, path := range p.GetIgnored() {
		if !kind.Traits().GetKeepsIgnored() && mayWithhold(kind.ForProvider(), path) {
			p.Withheld = append(p.Withheld, path)
		}
	}
	return p
}

// mayWithhold reports whether an ignored field can be left out of the spec that a provider gets once the external
// resource exists. Every provider leaves an absent field alone. Required, immutable and sensitive fields are still
// sent, which is safe because a difference in an ignored field never leads to a write.
func mayWithhold(shape *schema.Shape, path string) bool {
	steps, _ := fieldpath.ParsePattern(path) // Admission has validated it.
	required := false
	for _, step := range steps {
		if step.IsIndex {
			return false
		}
		required = shape.Requires(step.Key)
		shape = shape.Member(step.Key)
		if shape.Immutable() || shape.Sensitive() {
			return false
		}
	}
	return !required
}

// location returns the identity fields of a forProvider, or "" if its kind has none.
func location(kind *catalog.Kind, forProvider string) (string, error) {
	if len(kind.IdentityFields()) == 0 {
		return "", nil
	}
	spec, err := jsondoc.ParseObject(forProvider)
	if err != nil {
		return "", err
	}
	identity := map[string]any{}
	for _, name := range kind.IdentityFields() {
		v := spec[name]
		if v == nil {
			v = kind.ForProvider().Member(name).Default()
		}
		if v != nil {
			identity[name] = v
		}
	}
	return jsondoc.Encode(identity), nil
}
