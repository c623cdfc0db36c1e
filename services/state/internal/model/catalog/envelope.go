package catalog

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// DefaultConfig is the name of the ProviderConfig that a resource uses if it names none.
const DefaultConfig = "default"

// Envelope is the part of a spec that all managed kinds share.
type Envelope struct {
	// ForProvider is JSON text.
	ForProvider                string  `json:"-"`
	ProviderConfigRef          NameRef `json:"providerConfigRef"`
	WriteConnectionSecretToRef NameRef `json:"writeConnectionSecretToRef"`
	DeletionPolicy             string  `json:"deletionPolicy"`
	// ManagementPolicies is nil if the field is absent, which allows everything. The empty list allows nothing.
	ManagementPolicies []string `json:"managementPolicies"`
	IgnoreFields       []string `json:"ignoreFields"`
	ReplacePolicy      string   `json:"replacePolicy"`
	IfMissing          string   `json:"ifMissing"`
}

// The management policies.
const (
	Everything     = "*"
	Observe        = "Observe"
	Create         = "Create"
	Update         = "Update"
	Delete         = "Delete"
	LateInitialize = "LateInitialize"
)

// WriteFields returns the fields of a spec that say how an external resource is written. A read-only kind has none of
// them.
func WriteFields() []string {
	return []string{"deletionPolicy", "ifMissing", "ignoreFields", "managementPolicies", "replacePolicy"}
}

// NameRef names a resource, which is in the same namespace unless it says otherwise.
type NameRef struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// From returns the name as a resource of a namespace stores it: alone if it is in that namespace, and otherwise as
// NAMESPACE/NAME.
func (r NameRef) From(namespace string) string {
	if r.Namespace == "" || r.Namespace == namespace {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// ParseEnvelope reads the spec of a stored managed resource.
func ParseEnvelope(spec string) (Envelope, error) {
	// This runs for every pass and every drift check, and encoding/json would scan forProvider twice only to copy
	// it. A stored spec is known to be valid JSON.
	forProvider := gjson.Get(spec, "forProvider")
	if len(spec) == len(`{"forProvider":}`)+len(forProvider.Raw) && forProvider.Exists() {
		return Envelope{ForProvider: forProvider.Raw}, nil
	}
	if forProvider.Index > 0 {
		spec = spec[:forProvider.Index] + "0" + spec[forProvider.Index+len(forProvider.Raw):]
	}
	e := Envelope{ForProvider: forProvider.Raw}
	if err := json.Unmarshal([]byte(spec), &e); err != nil {
		return Envelope{}, fmt.Errorf("read a stored spec: %w", err)
	}
	return e, nil
}

// ParseSpec parses the spec of a stored managed resource. It also returns the spec's forProvider, which is not a
// copy.
func ParseSpec(text string) (spec, forProvider map[string]any, err error) {
	if spec, err = jsondoc.ParseObject(text); err != nil {
		return nil, nil, fmt.Errorf("read a stored spec: %w", err)
	}
	forProvider, _ = spec["forProvider"].(map[string]any)
	return spec, forProvider, nil
}

// May reports whether the management policies allow an action.
func (e Envelope) May(policy string) bool {
	return e.ManagementPolicies == nil || slices.Contains(e.ManagementPolicies, policy) ||
		slices.Contains(e.ManagementPolicies, Everything)
}

// ObserveOnly reports whether the policies allow no write.
func (e Envelope) ObserveOnly() bool { return !e.May(Create) && !e.May(Update) && !e.May(Delete) }

// Orphan reports whether a delete leaves the external resource in place. Either the deletion policy or the
// management policies can say so.
func (e Envelope) Orphan() bool { return e.DeletionPolicy == "Orphan" || !e.May(Delete) }

// Consents reports whether the spec explicitly allows the external resource to be destroyed.
func (e Envelope) Consents() bool { return e.DeletionPolicy == Delete }

// Replace reports whether a change to an immutable field replaces the external resource.
func (e Envelope) Replace() bool { return e.ReplacePolicy == "Replace" }

// NotRequired returns the paths of the fields that a spec may omit because it only observes its external resource.
func (e Envelope) NotRequired(k *Kind, forProvider map[string]any) (paths []string) {
	// An empty list of policies pauses the resource, and does not make it observe-only.
	if !k.Traits().GetWatchesWithoutRequired() || len(e.ManagementPolicies) == 0 || e.May(Create) || e.May(Update) {
		return nil
	}
	for _, name := range k.ForProvider().Fields() {
		if forProvider[name] == nil && !slices.Contains(k.IdentityFields(), name) {
			paths = append(paths, fieldpath.Key("forProvider", name))
		}
	}
	return paths
}

// Ignored returns the paths within forProvider that other systems manage.
func (e Envelope) Ignored(kind *Kind) []string {
	var paths []string
	for _, given := range e.IgnoreFields {
		paths = append(paths, IgnoredPath(kind, given))
	}
	return paths
}

// IgnoredPath returns an entry of ignoreFields as a canonical path within forProvider. The entry may be relative to
// the manifest, to spec or to forProvider.
func IgnoredPath(kind *Kind, given string) string {
	steps, err := fieldpath.ParsePattern(given)
	if err != nil {
		return given
	}
	for _, outer := range []string{"spec", "forProvider"} {
		if len(steps) > 1 && steps[0].Key == outer && !kind.ForProvider().Declares(outer) {
			steps = steps[1:]
		}
	}
	path := ""
	// Ignoring every element of a list is the same as ignoring the list.
	for len(steps) > 1 && steps[len(steps)-1].Index == fieldpath.Every {
		steps = steps[:len(steps)-1]
	}
	for _, step := range steps {
		switch {
		case step.Index == fieldpath.Every:
			path += "[*]"
		case step.IsIndex:
			path = fieldpath.Index(path, step.Index)
		default:
			path = fieldpath.Key(path, step.Key)
		}
	}
	return path
}

// Address returns the address in the spec of a stored Provider.
func Address(spec string) (string, error) {
	var provider struct {
		Address string `json:"address"`
	}
	if err := json.Unmarshal([]byte(spec), &provider); err != nil {
		return "", fmt.Errorf("read a stored spec: %w", err)
	}
	return provider.Address, nil
}
