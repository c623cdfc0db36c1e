package access

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/admission"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/rules/secrets"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// MayReveal reports whether one of a principal's roles lets it read the values of the Secret with a key.
func MayReveal(p identity.Principal, secret string) bool {
	return p.As(identity.Admin, identity.Editor, identity.Revealer).May(identity.Reveal, secret)
}

// WithStoredValues returns m with the values that the Secret live has in place of the given ones, except for the keys
// in compared. A plan of the result cannot confirm a guess, whatever the store or a provider does with the values.
func WithStoredValues(
	keys *seal.Ring, live *store.Record, m *admission.Manifest, compared ...string,
) (*admission.Manifest, error) {
	if live == nil || len(m.Values) == 0 {
		return m, nil
	}
	stored, err := secrets.Values(keys, live)
	if err != nil {
		return nil, err
	}
	replaced := *m
	replaced.Values = maps.Clone(m.Values)
	for name := range m.Values {
		if value, has := stored[name]; has && !slices.Contains(compared, name) {
			replaced.Values[name] = value
		}
	}
	return &replaced, nil
}

// NamedSecrets returns the names of the Secrets that r's spec names, which are those that its author must be allowed
// to read.
func NamedSecrets(tx rules.Reader, r *store.Record) []string {
	names := ContainerSecrets(podTemplates(tx, r))
	for _, k := range r.ReferenceKeys() {
		if kind, _, name := key.Split(k); kind == catalog.Secret {
			names = append(names, name)
		}
	}
	return names
}

// podTemplates returns the spec of a composite resource that may have templates for Pods. For any other resource it
// returns nil.
func podTemplates(tx rules.Reader, r *store.Record) any {
	kind := tx.KindOf(r)
	runsProcesses := func(k *catalog.Kind) bool { return k.Builtin.RunsProcesses }
	if !kind.Composite() || !slices.ContainsFunc(tx.Kinds().WithDescendants(kind), runsProcesses) {
		return nil
	}
	spec, _ := jsondoc.Parse(r.Declared()) // It has passed its schema.
	return spec
}

// ContainerSecrets returns the Secrets that are named anywhere in a document in the way that a Pod names them.
func ContainerSecrets(v any) []string {
	return namesIn(v, map[string]string{"secretKeyRef": "name", "secretRef": "name", "secret": "secretName"})
}

// containerConfigMaps is like ContainerSecrets, for ConfigMaps.
func containerConfigMaps(v any) []string {
	return namesIn(v, map[string]string{"configMapKeyRef": "name", "configMapRef": "name", "configMap": "name"})
}

// namesIn returns the names that some fields hold, anywhere in a document. The map gives, for each such field, the
// member that has the name.
func namesIn(v any, fields map[string]string) (names []string) {
	list, _ := v.([]any)
	for _, element := range list {
		names = append(names, namesIn(element, fields)...)
	}
	object, _ := v.(map[string]any)
	for _, field := range slices.Sorted(maps.Keys(object)) {
		member, _ := object[field].(map[string]any)
		if name, named := member[fields[field]].(string); named && fields[field] != "" {
			names = append(names, name)
		}
		names = append(names, namesIn(object[field], fields)...)
	}
	return names
}
