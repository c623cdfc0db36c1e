// Package diff lists the fields in which two documents differ, for display to people. Its results are ordered by
// path, and never contain the values of a Secret.
package diff

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/reference"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Between returns the differences between two documents, ordered by path. Each path starts with root. Nil means no
// value. Lists and references are compared as single values.
func Between(root string, before, after any) []*apiv1.FieldChange {
	return between(root, before, after, false)
}

// Manifests is like Between, but for manifest paths. It also compares a list of objects element by element if its
// length is unchanged, as with a Pod's containers. It does not do that within forProvider, where the provider
// defines the paths.
func Manifests(root string, before, after any) []*apiv1.FieldChange {
	return between(root, before, after, true)
}

func between(root string, before, after any, intoLists bool) (changes []*apiv1.FieldChange) {
	had, _ := before.([]any)
	if has, _ := after.([]any); intoLists && len(has) > 0 && len(has) == len(had) && members(has[0]) != nil {
		for i := range has {
			changes = append(changes, between(fieldpath.Index(root, i), had[i], has[i], true)...)
		}
		return changes
	}
	was, is := members(before), members(after)
	if (was == nil && before != nil) || (is == nil && after != nil) || len(was)+len(is) == 0 {
		change := &apiv1.FieldChange{Path: root, Before: jsondoc.Text(before), After: jsondoc.Text(after)}
		if change.GetBefore() != change.GetAfter() {
			return []*apiv1.FieldChange{change}
		}
		return nil
	}
	intoLists = intoLists && root != "spec.forProvider"
	for _, name := range names(was, is) {
		changes = append(changes, between(fieldpath.Key(root, name), was[name], is[name], intoLists)...)
	}
	return changes
}

// Values returns the keys of a Secret whose values differ, given the generation at which each last changed.
func Values(before, after map[string]int64) []*apiv1.FieldChange {
	var changes []*apiv1.FieldChange
	for _, name := range names(before, after) {
		if before[name] != after[name] {
			changes = append(changes, &apiv1.FieldChange{Path: fieldpath.Key("stringData", name), Sensitive: true})
		}
	}
	return changes
}

func members(v any) map[string]any {
	if object, _ := v.(map[string]any); !reference.Is(object) {
		return object
	}
	return nil
}

func names[V any](a, b map[string]V) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}
