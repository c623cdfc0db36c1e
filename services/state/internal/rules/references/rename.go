package references

import (
	"cmp"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
)

// RenameInSpec rewrites the references in a spec, given a map from their old spellings to the new ones. If the map
// has the key "", the spec's ProviderConfig is changed to name.
func RenameInSpec(text string, spellings map[string]string, name string) (string, error) {
	parsed, err := jsondoc.ParseObject(text)
	if err != nil {
		return "", err
	}
	spec, _ := reference.Replace(parsed, func(_ string, r reference.Reference) (any, bool) {
		r.From = cmp.Or(reference.FromSpelling(spellings[r.Spelling()]).From, r.From)
		return r.Object(), true
	}).(map[string]any)
	dependencies, _ := spec["dependsOn"].([]any)
	for i, dependency := range dependencies {
		if spelling, _ := dependency.(string); spelling != "" && spellings[spelling] != "" {
			dependencies[i] = spellings[spelling]
		}
	}
	if _, isConfig := spellings[""]; isConfig {
		ref := map[string]any{}
		if given, ok := spec["providerConfigRef"].(map[string]any); ok {
			ref = given
		}
		ref["name"] = name
		spec["providerConfigRef"] = ref
	}
	return jsondoc.Encode(spec), nil
}
