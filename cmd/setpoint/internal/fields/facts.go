package fields

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Description returns what the field is for, or "".
func (f Field) Description() string {
	return f.schemas.first(func(s *schema) string { return s.Description })
}

// Pattern returns the regular expression that a string must match, or "".
func (f Field) Pattern() string {
	if f.schemas.isDuration() {
		return ""
	}
	return f.schemas.first(func(s *schema) string { return s.Pattern })
}

// Type returns the field's type in Go's notation: "string", "[]string", "map[string]integer".
func (f Field) Type() string {
	text := ""
	for _, level := range f.schemas.withElements() {
		switch name := level.typeName(); {
		case name == "array":
			text += "[]"
		case name == "object" && level.element().typeName() != "any":
			text += "map[string]"
		default:
			return text + name
		}
	}
	return text + "any"
}

// Attributes returns the field's attributes, out of required, immutable, identity, sensitive and unordered.
func (f Field) Attributes() []string {
	var marks []string
	add := func(mark string, applies func(*schema) bool) {
		if slices.ContainsFunc(f.schemas, applies) {
			marks = append(marks, mark)
		}
	}
	add("required", func(*schema) bool { return f.required })
	add("immutable", func(s *schema) bool { return s.Immutable })
	add("identity", func(s *schema) bool { return s.Identity })
	add("sensitive", func(s *schema) bool { return s.Sensitive })
	add("unordered", func(s *schema) bool { return s.Unordered })
	return marks
}

// Default returns the default as JSON text, or "".
func (f Field) Default() string {
	return f.schemas.first(func(s *schema) string { return string(s.Default) })
}

// Enum returns, as JSON texts, the only values that the field or its elements may have.
func (f Field) Enum() []string {
	var values []string
	for _, s := range slices.Concat(f.schemas.withElements()...) {
		for _, value := range s.Enum {
			if !slices.Contains(values, string(value)) {
				values = append(values, string(value))
			}
		}
	}
	return values
}

// Range returns a number's bounds in words, or "". Bounds that are only the limits of an integer type are left out.
func (f Field) Range() string {
	bound := func(of func(*schema) json.Number) string {
		switch text := f.schemas.first(func(s *schema) string { return of(s).String() }); text {
		case "-2147483648", "2147483647", "4294967295", "-9223372036854775808", "9223372036854775807", "18446744073709551615":
			return ""
		default:
			return text
		}
	}
	least := bound(func(s *schema) json.Number { return s.Minimum })
	most := bound(func(s *schema) json.Number { return s.Maximum })
	switch {
	case least != "" && most != "":
		return least + " to " + most
	case least != "":
		return "at least " + least
	case most != "":
		return "at most " + most
	default:
		return ""
	}
}

func (p schemaSet) first(of func(*schema) string) string {
	for _, s := range p {
		if text := of(s); text != "" {
			return text
		}
	}
	return ""
}

// isDuration recognises a duration by the units in its pattern, which is how providers describe one.
func (p schemaSet) isDuration() bool {
	return strings.Contains(p.first(func(s *schema) string { return s.Pattern }), "|ms|s|m|h)")
}

func (p schemaSet) typeName() string {
	if p.isDuration() {
		return "duration"
	}
	var names []string
	for _, s := range p {
		names = append(names, s.Type...)
		switch {
		case len(s.Type) > 0:
		case len(s.Properties) > 0:
			names = append(names, "object")
		case len(s.Enum) > 0 && strings.HasPrefix(string(s.Enum[0]), `"`):
			names = append(names, "string")
		}
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "null" })
	return cmp.Or(strings.Join(names, " or "), "any")
}
