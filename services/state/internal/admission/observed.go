package admission

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/reference"
)

// Observed returns those members of a forProvider from a provider that a user could
// have declared as they are. What is no JSON object has none.
func Observed(kind *catalog.Kind, text string) map[string]any {
	values, err := jsondoc.ParseObject(text)
	s, schemaErr := kind.Schema()
	if err != nil || schemaErr != nil || len(values) == 0 {
		return nil
	}
	var faulty []string
	for _, problem := range s.Check(map[string]any{"forProvider": values}, nil) {
		faulty = append(faulty, problem.Path)
	}
	maps.DeleteFunc(values, func(name string, v any) bool {
		path := fieldpath.Key("forProvider", name)
		// The target's data must not be able to pass for a reference to a Secret.
		return v == nil || kind.ForProvider().Member(name).Sensitive() || reference.MayOccurIn(jsondoc.Encode(map[string]any{name: v})) ||
			slices.ContainsFunc(faulty, func(fault string) bool { return fieldpath.Within(fault, path) })
	})
	return values
}
