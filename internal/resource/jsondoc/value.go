package jsondoc

import (
	"encoding/json"
	"slices"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
)

// TypeName names a value's type for a message: "a string", "a list".
func TypeName(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case json.Number:
		return "a number"
	case string:
		return "a string"
	case []any:
		return "a list"
	default:
		return "an object"
	}
}

// Lookup returns the value at a field path, and whether there is one.
func Lookup(v any, path string) (any, bool) {
	steps, err := fieldpath.Parse(path)
	if err != nil {
		return nil, false
	}
	for _, step := range steps {
		var found bool
		if v, found = child(v, step); !found {
			return nil, false
		}
	}
	return v, true
}

// Follow is Lookup for a document in which a list of one object may be written as that object.
// The path may spell it either way.
func Follow(v any, path string) (any, bool) {
	steps, err := fieldpath.Parse(path)
	found := err == nil
	for i := 0; found && i < len(steps); i++ {
		step := steps[i]
		if list, _ := v.([]any); len(list) == 1 && !step.IsIndex {
			v = list[0]
		}
		if _, isObject := v.(map[string]any); !isObject || !step.IsIndex || step.Index != 0 {
			v, found = child(v, step)
		}
	}
	if !found {
		return nil, false
	}
	return v, true
}

func child(parent any, step fieldpath.Step) (v any, found bool) {
	switch parent := parent.(type) {
	case map[string]any:
		v, found = parent[step.Key]
		return v, found && !step.IsIndex
	case []any:
		if step.IsIndex && step.Index < len(parent) {
			return parent[step.Index], true
		}
	}
	return nil, false
}

// Remove deletes the member at a field path, if there is one.
func Remove(object map[string]any, path string) {
	steps, _ := fieldpath.Parse(path) // An invalid path has no steps.
	for i, step := range steps {
		if step.IsIndex {
			return
		}
		if i == len(steps)-1 {
			delete(object, step.Key)
		}
		object, _ = object[step.Key].(map[string]any)
	}
}

// Put sets the member at a field path, and makes the objects that lead to it. It does
// nothing if the path has an index.
func Put(object map[string]any, path string, v any) {
	steps, _ := fieldpath.Parse(path) // An invalid path has no steps.
	if slices.ContainsFunc(steps, func(step fieldpath.Step) bool { return step.IsIndex }) {
		return
	}
	for i, step := range steps {
		inner, isObject := object[step.Key].(map[string]any)
		if i == len(steps)-1 {
			object[step.Key] = v
		} else if !isObject {
			inner = map[string]any{}
			object[step.Key] = inner
		}
		object = inner
	}
}
