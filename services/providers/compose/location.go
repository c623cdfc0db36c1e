package compose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// location is the path of a value in a KindDefinition.
type location string

const configLocation location = "spec.controller.config"

func (p location) key(name string) location {
	odd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' }
	if name == "" || strings.ContainsFunc(name, odd) {
		return location(fmt.Sprintf("%s[%q]", p, name))
	}
	return p + "." + location(name)
}

func (p location) index(i int) location { return location(fmt.Sprintf("%s[%d]", p, i)) }

func (p location) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// object returns the value at p, which must be an object or absent. If fields are
// given, it may have no others.
func (p location) object(v any, fields ...string) (object, error) {
	o, ok := v.(object)
	if !ok && v != nil {
		return nil, p.errorf("must be an object, not %s", typeName(v))
	}
	for _, name := range sortedKeys(o) {
		if fields != nil && !slices.Contains(fields, name) {
			return nil, p.key(name).errorf("unknown field; the fields here are %s", strings.Join(fields, ", "))
		}
	}
	return o, nil
}

// text returns the value at p, which must be a string that is not empty.
func (p location) text(v any) (string, error) {
	switch text, ok := v.(string); {
	case v == nil:
		return "", p.errorf("is required")
	case !ok:
		return "", p.errorf("must be a string, not %s", typeName(v))
	case text == "":
		return "", p.errorf("must not be empty")
	default:
		return text, nil
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// truncate keeps a message short, whatever a definition or a spec holds.
func truncate(text string) string {
	const most = 300
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
