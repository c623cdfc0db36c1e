package tfschema

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/setpoint/setpoint/internal/platform/mask"
)

// JSONSchema is the part of JSON Schema that a plugin's schema needs.
type JSONSchema struct {
	Ref         string                 `json:"$ref,omitempty"`
	Type        json.RawMessage        `json:"type,omitempty"`
	Description string                 `json:"description,omitempty"`
	Properties  map[string]*JSONSchema `json:"properties,omitempty"`
	Required    []string               `json:"required,omitempty"`
	// PatternProperties has the schemas of a map's values whose keys match a pattern.
	PatternProperties map[string]*JSONSchema `json:"patternProperties,omitempty"`
	// AdditionalProperties is false, or the schema of a map's values.
	AdditionalProperties json.RawMessage `json:"additionalProperties,omitempty"`
	Items                *JSONSchema     `json:"items,omitempty"`
	MinItems             int64           `json:"minItems,omitempty"`
	MaxItems             int64           `json:"maxItems,omitempty"`
	Sensitive            bool            `json:"x-setpoint-sensitive,omitempty"`
	// AcceptsSecret lets a string come from a Secret. Masked hides a value that is given as plain text.
	AcceptsSecret bool `json:"x-setpoint-accepts-secret,omitempty"`
	Masked        bool `json:"x-setpoint-masked,omitempty"`
	Unordered     bool `json:"x-setpoint-unordered,omitempty"`
	Identity      bool `json:"x-setpoint-identity,omitempty"`

	Definitions map[string]json.RawMessage `json:"$defs,omitempty"`
}

// String returns the schema as text.
func (s *JSONSchema) String() string { return string(s.encode()) }

func (s *JSONSchema) encode() json.RawMessage {
	text, _ := json.Marshal(s) // Its raw parts were encoded here.
	return text
}

// InputSchema returns the schema of the fields that a manifest may set. In a ProviderConfig, each string may come from
// a Secret.
//
// Every list of objects also accepts a single object, because only the legacy SDK declares which lists allow just one.
func (n *Node) InputSchema(config bool) *JSONSchema {
	return n.schema(&schemaWriter{input: true, config: config})
}

// OutputSchema returns the schema of the objects that Show returns.
func (n *Node) OutputSchema() *JSONSchema { return n.schema(&schemaWriter{}) }

func (n *Node) schema(w *schemaWriter) *JSONSchema {
	w.names = map[string]string{}
	w.definitions = map[string]json.RawMessage{}
	root := w.members(n, sensitivity{})
	root.Type = typeName("object")
	root.Definitions = w.definitions
	return root
}

// schemaWriter defines each nested object once, since some types repeat one thousands of times.
type schemaWriter struct {
	input, config bool
	names         map[string]string
	definitions   map[string]json.RawMessage
}

// sensitivity is what a value inherits from the members that it lies within.
type sensitivity struct{ sensitive, masked, credential bool }

func (s sensitivity) of(m *Member) sensitivity {
	return sensitivity{
		sensitive:  s.sensitive || m.Secret(),
		masked:     s.masked || m.Masking != Unmasked,
		credential: m.Masking != Unmasked && credentialName.MatchString(m.Name),
	}
}

func typeName(name string) json.RawMessage { return json.RawMessage(strconv.Quote(name)) }

func (w *schemaWriter) members(n *Node, secret sensitivity) *JSONSchema {
	s := &JSONSchema{Properties: map[string]*JSONSchema{}}
	if w.input {
		s.AdditionalProperties = json.RawMessage("false")
	}
	for _, m := range n.Members {
		if w.input && !m.Settable() || !w.input && m.Hidden() {
			continue
		}
		member := w.node(m.Node, secret.of(m))
		member.Description = m.Description
		if m.WriteOnly {
			member.Description += " It is written, and never read back."
		}
		if m.Masking != Unmasked {
			member.Description += " It is masked, and may come from a Secret."
		}
		if m.Deprecated {
			member.Description = "Deprecated. " + member.Description
		}
		member.Description = strings.TrimSpace(member.Description)
		s.Properties[m.Field] = member
		if w.input && m.Required {
			s.Required = append(s.Required, m.Field)
		}
	}
	return s
}

func (w *schemaWriter) define(n *Node, secret sensitivity) string {
	text := w.members(n, secret).encode()
	if w.names[string(text)] == "" {
		name := strconv.Itoa(len(w.names))
		w.names[string(text)] = name
		w.definitions[name] = text
	}
	return "#/$defs/" + w.names[string(text)]
}

func (w *schemaWriter) node(n *Node, secret sensitivity) *JSONSchema {
	switch t := n.Type; {
	case t.IsObjectType():
		return &JSONSchema{Type: typeName("object"), Ref: w.define(n, secret)}
	case n.Element != nil && t.IsMapType():
		s := &JSONSchema{Type: typeName("object"), AdditionalProperties: w.node(n.Element, secret).encode()}
		if w.input && secret.masked && !secret.sensitive && n.Element.Type == cty.String {
			secret.credential = true
			s.PatternProperties = map[string]*JSONSchema{mask.CredentialName: w.node(n.Element, secret)}
		}
		return s
	case n.Element != nil:
		s := &JSONSchema{Type: typeName("array"), Items: w.node(n.Element, secret), Unordered: t.IsSetType()}
		if !w.input {
			return s
		}
		s.MinItems, s.MaxItems = n.Min, n.Max
		if n.Element.Type.IsObjectType() {
			s.Type = json.RawMessage(`["array","object"]`)
			s.Ref = s.Items.Ref
		}
		return s
	case t == cty.Bool:
		return &JSONSchema{Type: typeName("boolean")}
	case t == cty.Number:
		return &JSONSchema{Type: typeName("number")}
	case t == cty.String:
		s := w.text(secret)
		s.Type = typeName("string")
		return s
	default:
		return w.text(secret)
	}
}

// text returns the x-setpoint keywords for a value that may be a string.
func (w *schemaWriter) text(secret sensitivity) *JSONSchema {
	if secret.sensitive {
		return &JSONSchema{Sensitive: true}
	}
	return &JSONSchema{AcceptsSecret: w.config || secret.masked, Masked: w.config && secret.masked || secret.credential}
}
