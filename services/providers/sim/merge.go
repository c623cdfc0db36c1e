package sim

import (
	"maps"
	"slices"
)

// merge returns the stored object at the path keys, with the declared keys set and the removed ones deleted.
// A key that was never declared stays.
func merge(m *mutation, keys []string, stored, declared map[string]any) map[string]any {
	merged := make(map[string]any, len(declared))
	maps.Copy(merged, declared)
	for key, old := range stored {
		path := append(slices.Clip(keys), key)
		value, isDeclared := declared[key]
		oldObject, _ := old.(map[string]any)
		newObject, _ := value.(map[string]any)
		switch {
		case isDeclared && oldObject != nil && newObject != nil:
			merged[key] = merge(m, path, oldObject, newObject)
		case isDeclared, m.Removed(path...):
		case len(oldObject) > 0:
			if left := merge(m, path, oldObject, nil); len(left) > 0 {
				merged[key] = left
			}
		default:
			merged[key] = old
		}
	}
	return merged
}
