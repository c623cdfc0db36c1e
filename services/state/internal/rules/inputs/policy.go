package inputs

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/schema"
)

func policy(kind *catalog.Kind, e catalog.Envelope) *workerv1.Policy {
	p := &workerv1.Policy{NoCreate: !e.May(catalog.Create), NoUpdate: !e.May(catalog.Update), Replace: e.Replace(), Ignored: e.Ignored(kind)}
	p.ObserveOnly = e.ObserveOnly()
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

// mayWithhold reports whether a provider can do without a field once the thing
// exists. A field that is absent is not managed, so any provider then leaves it be.
// The others are sent, and are safe because no difference in them is.
func mayWithhold(shape *schema.Shape, path string) bool {
	steps, _ := fieldpath.ParsePattern(path) // It was admitted.
	required := false
	for _, step := range steps {
		if step.IsIndex {
			return false
		}
		if required, shape = shape.Requires(step.Key), shape.Member(step.Key); shape.Immutable() || shape.Sensitive() {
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
	changed := map[string]any{}
	for _, name := range kind.IdentityFields() {
		v := spec[name]
		if v == nil {
			v = kind.ForProvider().Member(name).Default()
		}
		if v != nil {
			changed[name] = v
		}
	}
	return jsondoc.Encode(changed), nil
}
