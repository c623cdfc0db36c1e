package plainjson

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Schema is a Schema Object of OpenAPI 3.0.
type Schema struct {
	Ref         string             `json:"$ref,omitempty"`
	AllOf       []*Schema          `json:"allOf,omitempty"`
	OneOf       []*Schema          `json:"oneOf,omitempty"`
	Type        string             `json:"type,omitempty"`
	Format      string             `json:"format,omitempty"`
	Description string             `json:"description,omitempty"`
	Nullable    bool               `json:"nullable,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// AdditionalProperties is a *Schema or a bool.
	AdditionalProperties any `json:"additionalProperties,omitempty"`
}

// Schemas describes the JSON of messages.
type Schemas struct {
	// Named has the components that the returned schemas refer to.
	Named    map[string]*Schema
	comments comments
}

// NewSchemas returns a Schemas that has described nothing yet.
func NewSchemas() (*Schemas, error) {
	c, err := readComments()
	return &Schemas{Named: map[string]*Schema{}, comments: c}, err
}

// Ref returns a reference to a component.
func Ref(name string) *Schema { return &Schema{Ref: "#/components/schemas/" + name} }

// Comment returns what the proto files say about a method, a message or a field.
func (s *Schemas) Comment(d protoreflect.Descriptor) string {
	if description, ok := jsonText[d.FullName()]; ok {
		return description
	}
	return s.comments[localName(d)]
}

func localName(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}

// Message returns the schema of a message.
func (s *Schemas) Message(message protoreflect.MessageDescriptor) *Schema {
	if isWellKnown(message) {
		return wellKnownSchema(message)
	}
	name := localName(message)
	if s.Named[name] != nil {
		return Ref(name)
	}
	object := &Schema{
		Type: "object", Description: s.Comment(message), Properties: map[string]*Schema{}, AdditionalProperties: false,
	}
	s.Named[name] = object
	for _, field := range members(message) {
		property := s.Field(field)
		if comment := s.Comment(field); comment != "" {
			if property.Ref != "" {
				property = &Schema{AllOf: []*Schema{property}} // A reference may have no other members.
			}
			property.Description = comment
		}
		object.Properties[nameOf(field)] = property
	}
	if inner := inlinedField(message); inner != nil {
		object.Properties[nameOf(inner)].Description += " Its fields may be given directly in the request instead."
	}
	if message.FullName() == resourceMessage {
		describeManifest(object)
	}
	return Ref(name)
}

// describeManifest changes the schema of a Resource where its manifest differs.
func describeManifest(resource *Schema) {
	document := func(description string) *Schema {
		return &Schema{Type: "object", AdditionalProperties: true, Description: description}
	}
	values := func(description string) *Schema {
		return &Schema{Type: "object", AdditionalProperties: &Schema{Type: "string"}, Description: description}
	}
	resource.Description = "A resource's manifest, as `setpoint get -o json` prints it."
	resource.Required = []string{"apiVersion", "kind", "metadata"}
	p := resource.Properties
	p["spec"] = document("The desired state. ListKinds returns the schema of each kind's spec.")
	p["status"] = document("The observed state. Apply ignores it.")
	p["data"] = values("A ConfigMap's values, or a Secret's values in base64.")
	p["binaryData"] = values("A ConfigMap's values in base64.")
	p["type"] = &Schema{Type: "string", Description: "A Secret's type."}
	p["immutable"] = &Schema{Type: "boolean", Description: "If true, a Secret's or a ConfigMap's values cannot change."}
}

// Field returns the schema of a field's value.
func (s *Schemas) Field(field protoreflect.FieldDescriptor) *Schema {
	switch {
	case field.IsMap():
		return &Schema{Type: "object", AdditionalProperties: s.element(field.MapValue())}
	case field.IsList():
		return &Schema{Type: "array", Items: s.element(field)}
	default:
		return s.element(field)
	}
}

func (s *Schemas) element(field protoreflect.FieldDescriptor) *Schema {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return s.Message(field.Message())
	case protoreflect.EnumKind:
		return s.enum(field.Enum())
	case protoreflect.StringKind:
		if isJSONText(field) {
			return &Schema{Nullable: true}
		}
		return &Schema{Type: "string"}
	case protoreflect.BytesKind:
		return &Schema{Type: "string", Format: "byte"}
	case protoreflect.BoolKind:
		return &Schema{Type: "boolean"}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return &Schema{Type: "number"}
	case protoreflect.Int32Kind:
		return &Schema{Type: "integer", Format: "int32"}
	default:
		return &Schema{Type: "integer", Format: "int64"}
	}
}

func (s *Schemas) enum(enum protoreflect.EnumDescriptor) *Schema {
	name := localName(enum)
	schema := &Schema{Type: "string", Enum: enumNames(enum), Description: s.Comment(enum)}
	for _, value := range schema.Enum {
		if comment := s.comments[name+"."+value]; comment != "" {
			schema.Description += "\n- `" + value + "`: " + comment
		}
	}
	s.Named[name] = schema
	return Ref(name)
}

func wellKnownSchema(message protoreflect.MessageDescriptor) *Schema {
	switch message.Name() {
	case "Timestamp":
		return &Schema{Type: "string", Format: "date-time", Description: `a time such as "2030-01-02T15:04:05Z"`}
	case "Duration":
		return &Schema{Type: "string", Format: "google-duration", Description: `a number of seconds such as "3600s"`}
	default:
		return &Schema{Nullable: true, Description: "the JSON of a " + string(message.FullName())}
	}
}
