// Package merge implements the three-way merge of an apply. Fields that the last apply set and this one omits are
// removed, and fields that others have set are kept.
//
// Its functions never modify their arguments.
package merge

import (
	"maps"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/reference"
)

// Spec merges objects member by member. Lists and references are single values.
func Spec(live, last, applied map[string]any) map[string]any {
	merged := make(map[string]any, len(live))
	maps.Copy(merged, live)
	for name, lastValue := range last {
		if _, kept := applied[name]; kept {
			continue
		}
		delete(merged, name)
		// Others may have added to an object that this apply no longer mentions.
		liveObject, isLive := object(live[name])
		if lastObject, wasObject := object(lastValue); isLive && wasObject {
			if rest := Spec(liveObject, lastObject, nil); len(rest) > 0 {
				merged[name] = rest
			}
		}
	}
	for name, value := range applied {
		merged[name] = value
		liveObject, isLive := object(live[name])
		if appliedObject, isObject := object(value); isLive && isObject {
			lastObject, _ := object(last[name])
			merged[name] = Spec(liveObject, lastObject, appliedObject)
		}
	}
	return merged
}

// Map merges labels, annotations or a Secret's values, given the keys that the
// last apply set.
func Map[V any](live map[string]V, last []string, applied map[string]V) map[string]V {
	merged := make(map[string]V, len(live)+len(applied))
	maps.Copy(merged, live)
	for _, name := range last {
		delete(merged, name)
	}
	maps.Copy(merged, applied)
	return merged
}

// Set merges lists in which order does not matter, and sorts the result.
func Set(live, last, applied []string) []string {
	merged := slices.DeleteFunc(slices.Clone(live), Among(last))
	merged = append(merged, applied...)
	slices.Sort(merged)
	return slices.Compact(merged)
}

// Among returns a function that reports whether a list has an element, without going through the whole list.
func Among(list []string) func(string) bool {
	sorted := slices.Sorted(slices.Values(list))
	return func(s string) bool {
		_, found := slices.BinarySearch(sorted, s)
		return found
	}
}

// Removed returns the paths that must be reset to their defaults after an edit from before to after. Pending lists
// the paths that were still waiting to be reset before the edit.
func Removed(pending []string, before, after map[string]any) []string {
	var paths []string
	for _, path := range pending {
		if !declared(after, path) {
			paths = append(paths, path)
		}
	}
	paths = appendRemoved(paths, "", before, after)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// appendRemoved lists a removed object and also everything that was declared inside it, so that its members are
// still reset if the object is declared again without them.
func appendRemoved(paths []string, parent string, before, after map[string]any) []string {
	for name, value := range before {
		path := fieldpath.Key(parent, name)
		afterValue, kept := after[name]
		if !kept {
			paths = append(paths, path)
		}
		beforeObject, wasObject := object(value)
		if afterObject, isObject := object(afterValue); wasObject && (isObject || !kept) {
			paths = appendRemoved(paths, path, beforeObject, afterObject)
		}
	}
	return paths
}

// declared reports whether doc has a value at path, or a value other than an object at one of its parents.
func declared(doc map[string]any, path string) bool {
	steps, err := fieldpath.Parse(path)
	if err != nil {
		return false
	}
	for _, step := range steps {
		value, found := doc[step.Key]
		if !found {
			return false
		}
		if doc, found = object(value); !found {
			return true
		}
	}
	return true
}

func object(v any) (map[string]any, bool) {
	o, ok := v.(map[string]any)
	if !ok || reference.Is(o) {
		return nil, false
	}
	return o, true
}
