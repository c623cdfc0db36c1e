package fields

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/diff"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/model/spelling"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Patched returns the fields of r's spec that its last apply did not declare. It leaves out the values that
// Setpoint itself has added, and redacts credentials.
func Patched(tx rules.Reader, r *store.Record) ([]*apiv1.FieldChange, error) {
	kind := tx.KindOf(r)
	if kind.Name == catalog.Secret {
		return patchedKeys(tx, r), nil
	}
	if r.GetApplied().GetSpec() == "" || kind.Builtin.CompletesSpec {
		return nil, nil
	}
	applied, err := jsondoc.ParseObject(spelling.ShowSpec(r.GetApplied().GetSpec()))
	if err != nil {
		return nil, err
	}
	if s, err := kind.Schema(); err == nil && kind.Defaulted() {
		s.Shape.FillDefaults(applied)
	}
	declared, err := jsondoc.ParseObject(spelling.ShowSpec(r.Declared()))
	if err != nil {
		return nil, err
	}
	added := slices.DeleteFunc(diff.Between(kind.SpecPath(), applied, declared), func(c *apiv1.FieldChange) bool {
		return c.GetBefore() != ""
	})
	redact.Changes(kind, added)
	return added, nil
}

// patchedKeys returns the keys of a Secret that its last apply did not declare, if that apply had any values.
func patchedKeys(tx rules.Reader, secret *store.Record) []*apiv1.FieldChange {
	applied := secret.GetApplied().GetSecretKeys()
	if len(applied) == 0 || ownership.SecretOwner(tx, secret) != nil {
		return nil
	}
	added := maps.Clone(secret.GetValueGenerations())
	for _, name := range applied {
		delete(added, name)
	}
	return diff.Values(nil, added)
}
