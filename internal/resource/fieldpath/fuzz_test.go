package fieldpath_test

import (
	"slices"
	"testing"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
)

func spelling(steps []fieldpath.Step) (path string) {
	for _, step := range steps {
		if step.IsIndex {
			path = fieldpath.Index(path, step.Index)
		} else {
			path = fieldpath.Key(path, step.Key)
		}
	}
	return path
}

func FuzzAPathReadsAsTheStepsThatSpelledIt(f *testing.F) {
	f.Add(`a.b[0]["c.d"]`, "e")
	f.Add(`["a"][007]`, "\"]\xff")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, text, key string) {
		steps, err := fieldpath.Parse(text)
		if err != nil {
			return
		}
		parent := spelling(steps)
		child := fieldpath.Key(parent, key)
		if got, err := fieldpath.Parse(child); err != nil || !slices.Equal(got, append(steps, fieldpath.Step{Key: key})) {
			t.Errorf("%s reads as %v, %v; want %v and %q", child, got, err, steps, key)
		}
		if !fieldpath.Within(child, parent) || fieldpath.Within(parent, child) ||
			fieldpath.Within(fieldpath.Key(parent, key+"x"), child) {
			t.Errorf("Within is wrong about %s and %s", child, parent)
		}
	})
}
