// Package reference parses and resolves the values that a spec takes from other resources, such as {$from: role/app,
// path: status.atProvider.name} and {$from: secret/admin, key: password}, and the strings that $join and $json build
// from them. It looks nothing up itself, and never modifies the document that it is given.
package reference

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/suggest"
)

const (
	fromMarker = "$from"
	joinMarker = "$join"
	jsonMarker = "$json"
)

// namespaceSeparator comes before the namespace in a spelling. No name contains it.
const namespaceSeparator = "@"

// Reference points to a value in another resource.
type Reference struct {
	// From is the other resource as it is written in the spec, such as "role/app".
	From string
	// Namespace is that of the other resource, if the spec gives it.
	Namespace string
	// Path is the path of the value in that resource's manifest. For a Secret or a ConfigMap, Key names the
	// value instead.
	Path string
	Key  string
}

// Whole reports whether the reference stands for all keys of a Secret or a ConfigMap, as an object of strings.
func (r Reference) Whole() bool { return r.Path == "" && r.Key == "" }

// Takes reports whether a reference to a Secret or a ConfigMap takes the value of any of some keys.
func (r Reference) Takes(keys []string) bool {
	return r.Whole() && len(keys) > 0 || slices.Contains(keys, r.Key)
}

// Spelling returns the text under which a record lists the other resource, such as "role/app" or "vpc/main@platform".
func (r Reference) Spelling() string {
	if r.Namespace == "" {
		return r.From
	}
	return r.From + namespaceSeparator + r.Namespace
}

// FromSpelling is the inverse of Spelling.
func FromSpelling(spelling string) (r Reference) {
	r.From, r.Namespace, _ = strings.Cut(spelling, namespaceSeparator)
	return r
}

// Object is the inverse of Parse.
func (r Reference) Object() map[string]any {
	object := map[string]any{fromMarker: r.From}
	for name, value := range map[string]string{"namespace": r.Namespace, "path": r.Path, "key": r.Key} {
		if value != "" {
			object[name] = value
		}
	}
	return object
}

// Is reports whether an object stands for one value, as a reference, a $join and a $json do.
func Is(object map[string]any) bool {
	_, ok := object[fromMarker]
	return ok || IsBuilt(object)
}

// MayOccurIn is a quick test on JSON text. If it returns false, the text has no object for which Is returns true.
func MayOccurIn(text string) bool {
	return strings.Contains(text, `"$`) && slices.ContainsFunc([]string{fromMarker, joinMarker, jsonMarker},
		func(marker string) bool { return strings.Contains(text, `"`+marker+`"`) })
}

// Parse parses an object that has $from.
func Parse(object map[string]any) (Reference, error) {
	if _, isReference := object[fromMarker]; !isReference {
		return Reference{}, errors.New("a reference needs " + fromMarker)
	}
	fields := []string{fromMarker, "namespace", "path", "key"}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(fields, name) {
			return Reference{}, errors.New("a reference has no field " + name + suggest.DidYouMean(name, fields))
		}
		if _, ok := object[name].(string); !ok {
			return Reference{}, errors.New("a reference's " + name + " must be a string")
		}
	}
	var r Reference
	r.From, _ = object[fromMarker].(string)
	r.Namespace, _ = object["namespace"].(string)
	r.Path, _ = object["path"].(string)
	r.Key, _ = object["key"].(string)
	if r.Path != "" && r.Key != "" {
		return Reference{}, errors.New("a reference takes either a path, such as status.atProvider.name, or a key")
	}
	// An empty key, as from a template, must not stand for all keys.
	if r.Whole() && (object["path"] != nil || object["key"] != nil) {
		return Reference{}, errors.New("a reference's path or key cannot be empty")
	}
	if r.Path == "" {
		return r, nil
	}
	steps, err := fieldpath.Parse(r.Path)
	if err != nil {
		return Reference{}, err
	}
	if len(steps) < 2 || !slices.Contains([]string{"metadata", "spec", "status"}, steps[0].Key) {
		return Reference{},
			errors.New("a reference's path must lead into status, spec or metadata, as status.atProvider.name does")
	}
	return r, nil
}

// Replace returns a copy of v in which each reference is replaced by what resolve returns for it and its path. If
// resolve returns false, the member or element is omitted. References are visited in a fixed order.
//
// A reference within a $join or a $json has the path of that whole value, which is omitted if any of its parts is.
func Replace(v any, resolve func(path string, r Reference) (any, bool)) any {
	replaced, _ := replace("", v, resolve)
	return replaced
}

func replace(path string, v any, resolve func(string, Reference) (any, bool)) (any, bool) {
	switch v := v.(type) {
	case []any:
		list := make([]any, 0, len(v))
		for i, element := range v {
			if element, ok := replace(fieldpath.Index(path, i), element, resolve); ok {
				list = append(list, element)
			}
		}
		return list, true
	case map[string]any:
		if marker, operand, err := parseBuilt(v); marker != "" && err == nil {
			complete := true
			operand, _ = replace(path, operand, func(_ string, r Reference) (any, bool) {
				value, ok := resolve(path, r)
				complete = complete && ok
				return value, ok
			})
			return map[string]any{marker: operand}, complete
		}
		if _, isReference := v[fromMarker]; isReference {
			if r, err := Parse(v); err == nil {
				return resolve(path, r)
			}
		}
		object := make(map[string]any, len(v))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if member, ok := replace(fieldpath.Key(path, name), v[name], resolve); ok {
				object[name] = member
			}
		}
		return object, true
	default:
		return v, true
	}
}
