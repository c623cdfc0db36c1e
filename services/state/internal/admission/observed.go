package admission

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
)

// Observed takes a forProvider that a provider has returned, and returns the fields that a user could declare
// unchanged. It returns nil if the text is not a JSON object.
func Observed(kind *catalog.Kind, text string) map[string]any {
	values, err := jsondoc.ParseObject(text)
	s, schemaErr := kind.Schema()
	if err != nil || schemaErr != nil || len(values) == 0 {
		return nil
	}
	var invalidPaths []string
	for _, problem := range s.Check(map[string]any{"forProvider": values}, nil) {
		invalidPaths = append(invalidPaths, problem.Path)
	}
	maps.DeleteFunc(values, func(name string, v any) bool {
		path := fieldpath.Key("forProvider", name)
		invalid := slices.ContainsFunc(invalidPaths, func(other string) bool { return fieldpath.Within(other, path) })
		// Data from the target must never be mistaken for a reference to a Secret.
		looksLikeReference := reference.MayOccurIn(jsondoc.Encode(map[string]any{name: v}))
		return v == nil || invalid || looksLikeReference || kind.ForProvider().Member(name).Sensitive()
	})
	return values
}
