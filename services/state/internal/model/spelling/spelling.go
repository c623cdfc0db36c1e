// Package spelling translates between a manifest that is written as Crossplane's are and its stored form, which has the
// kind's own name and only ordinary references. What it accepts comes from the provider's Spellings.
//
// The stored spec has one more member, which says how to get the written form back. Only this package reads it. So
// history, rollbacks and watches keep the spelling, and the rest of the service never meets it.
package spelling

import (
	"encoding/json"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

// Member is the member of a stored spec that has its notes.
const Member = "$written"

// OccursIn reports whether a stored spec may have notes.
func OccursIn(spec string) bool { return strings.Contains(spec, `"`+Member+`"`) }

// Naming is how a manifest names its kind and its external resource.
type Naming struct {
	// APIVersion and Kind are empty if they are the kind's own.
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	// NameField is the field of the stored forProvider that has the written external name, after NamePrefix.
	NameField  string `json:"nameField,omitempty"`
	NamePrefix string `json:"namePrefix,omitempty"`
	// IdentifierField is the field of the written forProvider that has the stored external name, which is Identifier.
	IdentifierField string `json:"identifierField,omitempty"`
	Identifier      string `json:"identifier,omitempty"`
}

// notes say how a stored spec differs from the written one. They never have a value that could be a credential, since
// they are not redacted. Their paths start at the spec.
type notes struct {
	Naming
	// Taken has the written members that the stored spec lacks.
	Taken map[string]any `json:"taken,omitempty"`
	// Made has the paths of the values that were made of those members, each with the path of its member.
	Made map[string]string `json:"made,omitempty"`
	// Moved has the written path of each value that is stored at another.
	Moved map[string]string `json:"moved,omitempty"`
	// Overridden has the values of initProvider that forProvider has too. They are JSON text, so that nothing follows a
	// reference in them.
	Overridden map[string]string `json:"overridden,omitempty"`
	// Ignored is the number of entries that were added at the end of ignoreFields.
	Ignored int `json:"ignored,omitempty"`
}

// takeNotes removes the notes from a stored spec.
func takeNotes(spec map[string]any) (n notes) {
	if v := spec[Member]; v != nil {
		delete(spec, Member)
		_ = json.Unmarshal([]byte(jsondoc.Encode(v)), &n) // They were encoded by addTo.
	}
	return n
}

func (n notes) addTo(spec map[string]any) {
	if n.Naming != (Naming{}) || len(n.Taken)+len(n.Made)+len(n.Moved)+len(n.Overridden) > 0 {
		text, _ := json.Marshal(n) // Its values came from JSON.
		spec[Member], _ = jsondoc.Parse(string(text))
	}
}

// take removes the member at a path, and returns its value or nil.
func take(spec map[string]any, path string) any {
	object, name := parentOf(spec, path, false)
	v := object[name]
	delete(object, name)
	return v
}

// put sets the member at a path, and makes the objects and the lists of one object that lead to it.
func put(spec map[string]any, path string, v any) {
	if object, name := parentOf(spec, path, true); object != nil {
		object[name] = v
	}
}

// parentOf returns the object that has the member at a path, or nil, and the name of that member.
func parentOf(spec map[string]any, path string, create bool) (object map[string]any, name string) {
	steps, _ := fieldpath.Parse(path) // This package has built it.
	var at any = spec
	for i, step := range steps[:len(steps)-1] {
		object, _ := at.(map[string]any)
		switch list, _ := at.([]any); {
		case step.IsIndex && step.Index < len(list):
			at = list[step.Index]
		case step.IsIndex || object == nil:
			return nil, ""
		case object[step.Key] != nil || !create:
			at = object[step.Key]
		default:
			at = map[string]any{}
			if steps[i+1].IsIndex {
				at = []any{at}
			}
			object[step.Key] = at
		}
	}
	object, _ = at.(map[string]any)
	return object, steps[len(steps)-1].Key
}
