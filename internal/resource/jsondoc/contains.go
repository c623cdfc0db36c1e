package jsondoc

import "slices"

// Contains reports whether outer has all that inner has: each member of an object, and each element
// of a list, in any order. An object may stand for an element of a list.
func Contains(outer, inner any) bool {
	list, isList := outer.([]any)
	inList := func(v any) bool {
		return slices.ContainsFunc(list, func(element any) bool { return Contains(element, v) })
	}
	switch inner := inner.(type) {
	case map[string]any:
		if isList {
			return inList(inner)
		}
		object, _ := outer.(map[string]any)
		for key, member := range inner {
			if !Contains(object[key], member) {
				return false
			}
		}
		return true
	case []any:
		return !slices.ContainsFunc(inner, func(element any) bool { return !inList(element) })
	default:
		return Text(outer) == Text(inner) || outer == nil && inner == ""
	}
}
