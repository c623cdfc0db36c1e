package schema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Shape is what a schema says about one location in a document, other than which values are valid there. A nil Shape
// means that the schema does not constrain the location.
type Shape struct {
	// schemas are all the schemas that apply to the location, including those reached through $ref, allOf and the
	// like.
	schemas []*jsonschema.Schema
}

// markers is the compiled form of the x-setpoint keywords.
type markers struct{ sensitive, acceptsSecret, masked, immutable, identity, unordered bool }

func (markers) Validate(*jsonschema.ValidatorContext, any) {}

func vocabulary() *jsonschema.Vocabulary {
	return &jsonschema.Vocabulary{
		URL: "setpoint:///vocabulary",
		Compile: func(_ *jsonschema.CompilerContext, keywords map[string]any) (jsonschema.SchemaExt, error) {
			has := func(name string) bool { return keywords["x-setpoint-"+name] == true }
			m := markers{
				sensitive: has("sensitive"), acceptsSecret: has("accepts-secret"), masked: has("masked"),
				immutable: has("immutable"), identity: has("identity"), unordered: has("unordered"),
			}
			if m != (markers{}) {
				return m, nil
			}
			return nil, nil
		},
	}
}

// shapeOf returns the shape of the location that the schemas describe. Nil schemas are skipped.
func shapeOf(schemas ...*jsonschema.Schema) *Shape {
	var all []*jsonschema.Schema
	add := func(more ...*jsonschema.Schema) {
		for _, s := range more {
			if s != nil && !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	add(schemas...)
	for i := 0; i < len(all); i++ {
		s := all[i]
		add(s.Ref, s.RecursiveRef, s.Then, s.Else)
		add(slices.Concat(s.AllOf, s.AnyOf, s.OneOf)...)
		if s.DynamicRef != nil {
			add(s.DynamicRef.Ref)
		}
		for _, dependent := range s.DependentSchemas {
			add(dependent)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return &Shape{all}
}

func (s *Shape) all() []*jsonschema.Schema {
	if s == nil {
		return nil
	}
	return s.schemas
}

func (s *Shape) hasMarker(has func(markers) bool) bool {
	for _, s := range s.all() {
		for _, extension := range s.Extensions {
			if m, ok := extension.(markers); ok && has(m) {
				return true
			}
		}
	}
	return false
}

// Sensitive reports whether the value here must come from a Secret.
func (s *Shape) Sensitive() bool { return s.hasMarker(func(m markers) bool { return m.sensitive }) }

// AcceptsSecret reports whether the value here may come from a Secret.
func (s *Shape) AcceptsSecret() bool {
	return s.hasMarker(func(m markers) bool { return m.sensitive || m.acceptsSecret })
}

// Masked reports whether a plain value here is never shown.
func (s *Shape) Masked() bool { return s.hasMarker(func(m markers) bool { return m.masked }) }

// Immutable reports whether changing the value here requires replacing the external resource.
func (s *Shape) Immutable() bool {
	return s.hasMarker(func(m markers) bool { return m.immutable || m.identity })
}

// Identity reports whether the value here says where the external resource is.
func (s *Shape) Identity() bool { return s.hasMarker(func(m markers) bool { return m.identity }) }

// Unordered reports whether the list here is a set.
func (s *Shape) Unordered() bool { return s.hasMarker(func(m markers) bool { return m.unordered }) }

// Default returns the default value here, or nil. The caller must not modify it.
func (s *Shape) Default() any {
	for _, s := range s.all() {
		if s.Default != nil {
			return *s.Default
		}
	}
	return nil
}

// Requires reports whether the object here must have a member.
func (s *Shape) Requires(name string) bool {
	return slices.ContainsFunc(s.all(), func(s *jsonschema.Schema) bool { return slices.Contains(s.Required, name) })
}

// Allows reports whether the value here may be an object with a member.
func (s *Shape) Allows(name string) bool {
	return s.Member(name) != nil || !slices.ContainsFunc(s.all(), func(s *jsonschema.Schema) bool {
		return s.AdditionalProperties == false || s.Types != nil && !slices.Contains(s.Types.ToStrings(), "object")
	})
}

// AllowsList reports whether the value here may be a list.
func (s *Shape) AllowsList() bool {
	return s.Element() != nil || !slices.ContainsFunc(s.all(), func(s *jsonschema.Schema) bool {
		return s.Types != nil && !slices.Contains(s.Types.ToStrings(), "array")
	})
}

// AllowsObject reports whether the value here may be an object.
func (s *Shape) AllowsObject() bool { return s.allowsType("object") }

// AllowsString reports whether the value here may be a string.
func (s *Shape) AllowsString() bool { return s.allowsType("string") }

func (s *Shape) allowsType(name string) bool {
	typed := false
	for _, s := range s.all() {
		if s.Types != nil && slices.Contains(s.Types.ToStrings(), name) {
			return true
		}
		typed = typed || s.Types != nil
	}
	return !typed
}

// Block reports whether the value here is a list of objects that may also be written as a single object.
func (s *Shape) Block() bool {
	return slices.ContainsFunc(s.all(), func(s *jsonschema.Schema) bool {
		return s.Types != nil && slices.Contains(s.Types.ToStrings(), "array") &&
			slices.Contains(s.Types.ToStrings(), "object")
	})
}

// AtMostOne reports whether the list here can have only one element.
func (s *Shape) AtMostOne() bool {
	return slices.ContainsFunc(s.all(), func(s *jsonschema.Schema) bool { return s.MaxItems != nil && *s.MaxItems == 1 })
}

// Declares reports whether the schema names a member of the object here.
func (s *Shape) Declares(name string) bool {
	return slices.ContainsFunc(s.all(), func(s *jsonschema.Schema) bool { return s.Properties[name] != nil })
}

// Member returns the shape of a member of the object here.
func (s *Shape) Member(name string) *Shape {
	var found, fallbacks []*jsonschema.Schema
	for _, s := range s.all() {
		before := len(found)
		if member := s.Properties[name]; member != nil {
			found = append(found, member)
		}
		for pattern, member := range s.PatternProperties {
			if pattern.MatchString(name) {
				found = append(found, member)
			}
		}
		if other, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && len(found) == before {
			found = append(found, other)
		}
		if s.UnevaluatedProperties != nil {
			fallbacks = append(fallbacks, s.UnevaluatedProperties)
		}
	}
	if len(found) == 0 {
		found = fallbacks
	}
	return shapeOf(found...)
}

// Values returns the shape of the values of the map here, which is an object that takes any keys. It reports false if
// the value here is not a map.
func (s *Shape) Values() (values *Shape, isMap bool) {
	var found []*jsonschema.Schema
	for _, s := range s.all() {
		other, _ := s.AdditionalProperties.(*jsonschema.Schema)
		found = append(found, other)
		isMap = isMap || other != nil || s.Types != nil && slices.Contains(s.Types.ToStrings(), "object") &&
			len(s.Properties) == 0 && s.AdditionalProperties != false
	}
	return shapeOf(found...), isMap
}

// Element returns the shape of the elements of the list here.
func (s *Shape) Element() *Shape {
	var found []*jsonschema.Schema
	for _, s := range s.all() {
		// Drafts before 2020-12 use Items for both PrefixItems and Items2020.
		one, _ := s.Items.(*jsonschema.Schema)
		each, _ := s.Items.([]*jsonschema.Schema)
		found = slices.Concat(found, s.PrefixItems, each, []*jsonschema.Schema{one, s.Items2020, s.UnevaluatedItems})
	}
	return shapeOf(found...)
}

// Fields returns the names of the members that the schema declares here.
func (s *Shape) Fields() []string {
	var names []string
	for _, s := range s.all() {
		names = slices.AppendSeq(names, maps.Keys(s.Properties))
	}
	return names
}
