package fieldpath_test

import (
	"testing"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
)

func TestASetAgreesWithWithin(t *testing.T) {
	paths := []string{"", "a", "ab", "a.b", "a.bc", "a.b.c", "a[0]", "a[0].b", "a[1]", `a["b.c"]`, `["a.b"]`, `["a.b"].c`}
	for _, member := range paths {
		set := fieldpath.NewSet(member)
		for _, path := range paths {
			covers := fieldpath.Within(path, member)
			below := fieldpath.Within(member, path) && member != path
			if set.Has(path) != (member == path) || set.Covers(path) != covers || set.HasBelow(path) != below ||
				set.Overlaps(path) != (covers || below) {
				t.Errorf("a set of %q misplaces %q", member, path)
			}
		}
	}
	if new(fieldpath.Set).Overlaps("") {
		t.Error("an empty set overlaps the root")
	}
}
