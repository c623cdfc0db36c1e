package redact

import (
	"strings"

	"github.com/setpoint/setpoint/internal/platform/mask"
	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

// Restore takes a spec that was edited from a redacted one, and replaces its placeholders with the values in the
// stored spec. It returns a violation for each placeholder that has no such value.
func Restore(kind *catalog.Kind, spec, stored string) (restored string, violations []fault.Violation) {
	if !strings.Contains(spec, mask.Placeholder) {
		return spec, nil
	}
	// A new resource has no stored spec, and the others were encoded by this service.
	was, _ := jsondoc.Parse(stored)
	shown, _ := jsondoc.Parse(Spec(kind, stored))
	given, _ := jsondoc.Parse(spec)
	restored = replaceIn(shapeOf(kind), spec, func(path, value string, masked bool) string {
		whole := masked && value == mask.Placeholder
		if !whole && !mask.InURL(value) {
			return value
		}
		found, _ := jsondoc.Follow(was, path)
		original, ok := found.(string)
		// If the URL has changed, its password is not restored, because it could be sent to another host.
		if !ok || !whole && mask.URLs(original) != value || !sameElements(shown, given, path) {
			violations = append(violations, fault.Field(fieldpath.Join("spec", path),
				"is only the placeholder of a credential; take the value from a Secret: {$from: secret/NAME, key: KEY}"))
		}
		return original
	})
	return restored, violations
}

// sameElements reports whether a path leads through the same list elements in both documents. Once a list has been
// edited, a position may belong to another element, which must not get this one's credential.
func sameElements(shown, given any, path string) bool {
	steps, _ := fieldpath.Parse(path)
	for _, step := range steps {
		if !step.IsIndex {
			shownObject, _ := shown.(map[string]any)
			givenObject, _ := given.(map[string]any)
			shown, given = shownObject[step.Key], givenObject[step.Key]
			continue
		}
		shownList, _ := shown.([]any)
		givenList, _ := given.([]any)
		if step.Index >= min(len(shownList), len(givenList)) {
			return false
		}
		shown, given = shownList[step.Index], givenList[step.Index]
		if max(len(shownList), len(givenList)) > 1 && jsondoc.Encode(shown) != jsondoc.Encode(given) {
			return false
		}
	}
	return true
}
