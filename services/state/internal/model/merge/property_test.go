package merge_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	"github.com/setpoint/setpoint/internal/testkit/proptest"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
)

// anySpec draws from few field names, so that three specs often overlap.
func anySpec(depth int) *rapid.Generator[map[string]any] {
	values := rapid.SampledFrom([]any{
		"x", "y", nil, []any{"x"}, []any{"y", "x"},
		map[string]any{"$from": "a/b", "key": "k"}, map[string]any{"$from": "a/c", "path": "spec.p"},
	})
	if depth > 0 {
		values = rapid.OneOf(anySpec(depth-1).AsAny(), values)
	}
	return rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c.d"}), values, 0, 3)
}

// flat is a spec as the paths of its leaf values and of its objects.
type flat struct {
	values  map[string]string
	objects []string
}

func flatten(spec map[string]any) flat {
	f := flat{values: map[string]string{}}
	var walk func(parent string, object map[string]any)
	walk = func(parent string, object map[string]any) {
		for name, v := range object {
			path := fieldpath.Key(parent, name)
			if inner, ok := v.(map[string]any); ok && !reference.Is(inner) {
				f.objects = append(f.objects, path)
				walk(path, inner)
			} else {
				f.values[path] = jsondoc.Encode(v)
			}
		}
	}
	walk("", spec)
	return f
}

// covers reports whether the spec declares a path, either directly or through a leaf value at one of its parents.
func (f flat) covers(path string) bool {
	return slices.Contains(f.objects, path) || fieldpath.WithinAny(path, slices.Collect(maps.Keys(f.values)))
}

func TestPropertyApplySetsItsFieldsRemovesOmittedOnesAndKeepsTheRest(t *testing.T) {
	specs := anySpec(2)
	proptest.Check(t, 2000, func(t *rapid.T) {
		live := specs.Draw(t, "live")
		last := specs.Draw(t, "last")
		applied := specs.Draw(t, "applied")
		arguments := jsondoc.Encode([]any{live, last, applied})
		merged := merge.Spec(live, last, applied)
		if jsondoc.Encode([]any{live, last, applied}) != arguments {
			t.Fatal("the arguments were changed")
		}
		now := flatten(applied)
		before := flatten(last)
		got := flatten(merged)
		for path, value := range now.values {
			if got.values[path] != value {
				t.Fatalf("%s is %s, and was applied as %s", path, got.values[path], value)
			}
		}
		others := flatten(live).values
		for path, value := range others {
			if !now.covers(path) && !before.covers(path) && got.values[path] != value {
				t.Fatalf("%s was set by others, and is lost from %s", path, jsondoc.Encode(merged))
			}
		}
		for path, value := range got.values {
			if _, wasApplied := before.values[path]; now.values[path] == "" && (wasApplied || others[path] != value) {
				t.Fatalf("%s is in %s, and no one declares it", path, jsondoc.Encode(merged))
			}
		}
		if again := jsondoc.Encode(merge.Spec(merged, applied, applied)); again != jsondoc.Encode(merged) {
			t.Fatalf("the same apply again changes %s to %s", jsondoc.Encode(merged), again)
		}
		if alone := jsondoc.Encode(merge.Spec(last, last, applied)); alone != jsondoc.Encode(applied) {
			t.Fatalf("with no other writer, the result is %s and not the manifest", alone)
		}
	})
}

func TestPropertyARemovedFieldStaysPendingUntilItIsDeclaredAgain(t *testing.T) {
	edits := rapid.SliceOfN(anySpec(2), 2, 5)
	proptest.Check(t, 1000, func(t *rapid.T) {
		var pending []string
		var before map[string]any
		// A value that is replaced by an object, or the reverse, counts as changed and not as removed.
		toReset := map[string]bool{}
		for _, after := range edits.Draw(t, "edits") {
			pending = merge.Removed(pending, before, after)
			is := flatten(after)
			for path := range flatten(before).values {
				toReset[path] = true
			}
			maps.DeleteFunc(toReset, func(path string, _ bool) bool { return is.covers(path) })
			for path := range toReset {
				if !slices.Contains(pending, path) {
					t.Fatalf("%s was removed, and is not among %q", path, pending)
				}
			}
			if i := slices.IndexFunc(pending, is.covers); i >= 0 {
				t.Fatalf("%s is declared, and would be reset", pending[i])
			}
			before = after
		}
	})
}

func TestPropertyMapsAndSetsMergeAsSpecsDo(t *testing.T) {
	specs := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), rapid.SampledFrom([]any{"x", "y"}), 0, 4)
	names := func(spec map[string]any) []string { return slices.Sorted(maps.Keys(spec)) }
	proptest.Check(t, 300, func(t *rapid.T) {
		live := specs.Draw(t, "live")
		last := specs.Draw(t, "last")
		applied := specs.Draw(t, "applied")
		want := merge.Spec(live, last, applied)
		if got := merge.Map(live, names(last), applied); !maps.Equal(got, want) {
			t.Fatalf("Map gives %v, want %v", got, want)
		}
		if got := merge.Set(names(live), names(last), names(applied)); !slices.Equal(got, names(want)) {
			t.Fatalf("Set gives %v, want %v", got, names(want))
		}
	})
}
