package fields

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// schema has the JSON Schema keywords that are useful as documentation.
type schema struct {
	ID          string             `json:"$id"`
	Ref         string             `json:"$ref"`
	Defs        map[string]*schema `json:"$defs"`
	Definitions map[string]*schema `json:"definitions"`
	AllOf       []*schema          `json:"allOf"`
	AnyOf       []*schema          `json:"anyOf"`
	OneOf       []*schema          `json:"oneOf"`

	Type                 types              `json:"type"`
	Description          string             `json:"description"`
	Properties           map[string]*schema `json:"properties"`
	Required             []string           `json:"required"`
	AdditionalProperties *schema            `json:"additionalProperties"`
	Items                *schema            `json:"items"`
	Enum                 []json.RawMessage  `json:"enum"`
	Default              json.RawMessage    `json:"default"`
	Minimum              json.Number        `json:"minimum"`
	Maximum              json.Number        `json:"maximum"`
	Pattern              string             `json:"pattern"`

	Immutable bool `json:"x-setpoint-immutable"`
	Identity  bool `json:"x-setpoint-identity"`
	Sensitive bool `json:"x-setpoint-sensitive"`
	Unordered bool `json:"x-setpoint-unordered"`

	// target is what Ref names, if that is in the same document.
	target *schema
}

// UnmarshalJSON reads true, false and a tuple's list as an empty schema.
func (s *schema) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("{")) {
		return nil
	}
	type plain schema
	return json.Unmarshal(text, (*plain)(s))
}

// types is one type's name, or a list of them.
type types []string

func (t *types) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) {
		return json.Unmarshal(text, (*[]string)(t))
	}
	*t = make(types, 1)
	return json.Unmarshal(text, &(*t)[0])
}

// parse reads a schema. Empty text is an empty schema.
func parse(text string) (*schema, error) {
	s := &schema{}
	if text == "" {
		return s, nil
	}
	if err := json.Unmarshal([]byte(text), s); err != nil {
		return nil, err
	}
	s.link(s)
	return s, nil
}

// link resolves each $ref within the nearest schema that has an $id.
func (s *schema) link(root *schema) {
	if s == nil {
		return
	}
	if s.ID != "" {
		root = s
	}
	if pointer, local := strings.CutPrefix(s.Ref, "#"); local {
		s.target = root.at(strings.Split(pointer, "/")[1:])
	}
	for _, child := range slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*schema{s.Items, s.AdditionalProperties}) {
		child.link(root)
	}
	for _, children := range s.named() {
		for _, child := range children {
			child.link(root)
		}
	}
}

func (s *schema) named() map[string]map[string]*schema {
	return map[string]map[string]*schema{"$defs": s.Defs, "definitions": s.Definitions, "properties": s.Properties}
}

// at follows the steps of a JSON Pointer, and returns nil if they lead nowhere.
func (s *schema) at(steps []string) *schema {
	switch {
	case s == nil || len(steps) == 0:
		return s
	case steps[0] == "items":
		return s.Items.at(steps[1:])
	case len(steps) == 1:
		return nil
	default:
		return s.named()[steps[0]][strings.NewReplacer("~1", "/", "~0", "~").Replace(steps[1])].at(steps[2:])
	}
}

// schemaSet is the set of schemas that describe one location in a document.
type schemaSet []*schema

// schemaSetOf returns the schemas together with those that they refer to or combine. It skips nil schemas.
func schemaSetOf(schemas ...*schema) schemaSet { return gather(schemas, true) }

func gather(schemas []*schema, alternatives bool) schemaSet {
	var p schemaSet
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; s != nil && !slices.Contains(p, s) {
			p = append(p, s)
			queue = append(append(queue, s.target), s.AllOf...)
			if alternatives {
				queue = slices.Concat(queue, s.AnyOf, s.OneOf)
			}
		}
	}
	return p
}

// requires reports whether a member is required. One that only some alternatives require does not count.
func (p schemaSet) requires(name string) bool {
	return len(p) > 0 &&
		slices.ContainsFunc(gather(p[:1], false), func(s *schema) bool { return slices.Contains(s.Required, name) })
}

// element returns the place of a list's items or a map's values.
func (p schemaSet) element() schemaSet {
	var found []*schema
	for _, s := range p {
		found = append(found, s.Items)
		if len(s.Properties) == 0 {
			found = append(found, s.AdditionalProperties)
		}
	}
	return schemaSetOf(found...)
}

// withElements returns p and then its elements, theirs, and so on.
func (p schemaSet) withElements() []schemaSet {
	var levels []schemaSet
	visited := func(level schemaSet) bool { return level[0] == p[0] }
	for ; len(p) > 0 && !slices.ContainsFunc(levels, visited); p = p.element() {
		levels = append(levels, p)
	}
	return levels
}
