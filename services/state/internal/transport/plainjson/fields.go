// Package plainjson converts the API's messages to and from the JSON of the HTTP API, and describes that JSON.
//
// It works from the messages' descriptors, so a new field or message needs no code here. It follows the JSON mapping of
// Protocol Buffers, except that a Resource is its manifest, a field that holds JSON text is that JSON itself, and
// 64-bit integers are numbers. No number loses a digit.
package plainjson

import (
	"cmp"
	"iter"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	resourceMessage  = "setpoint.api.v1.Resource"
	wellKnownPackage = "google.protobuf"
)

// jsonText has the string fields that hold JSON text, each with a description of its value.
var jsonText = map[protoreflect.FullName]string{
	"setpoint.api.v1.ConvertRecordsRequest.records":      "Up to 10,000 records, in the format of the kind's provider.",
	"setpoint.api.v1.ConvertRecordsResponse.description": "A document about the kind.",
	"setpoint.api.v1.ConvertedRecord.document":           "A document in the format of the provider.",
	"setpoint.api.v1.ExportedRecord.document":            "A document in the format of the provider, with secrets.",
	"setpoint.api.v1.FieldChange.after":                  "The new value. It is left out if there is none.",
	"setpoint.api.v1.FieldChange.before":                 "The old value. It is left out if there is none.",
	"setpoint.api.v1.Generation.spec":                    "The spec as it was declared.",
	"setpoint.api.v1.GetCallerResponse.claims":           "For an identity from an issuer, its claims.",
	"setpoint.api.v1.Kind.at_provider_schema":            "The JSON Schema of status.atProvider, if it was asked for.",
	"setpoint.api.v1.Kind.spec_schema":                   "The JSON Schema of spec, if it was asked for.",
	"setpoint.api.v1.PatchRequest.patch":                 "The patch, which is applied to the manifest.",
	"setpoint.api.v1.UpdateStatusRequest.status":         "The whole status, which is an object of at most 1 MiB.",
}

// renamed has the fields whose name in JSON is not the usual one.
var renamed = map[protoreflect.FullName]string{"setpoint.api.v1.ListResponse.resources": "items"}

// inlined has, for some requests, a message field whose members may be given directly in the request.
var inlined = map[protoreflect.FullName]protoreflect.Name{"setpoint.api.v1.PlanRequest": "apply"}

func isJSONText(field protoreflect.FieldDescriptor) bool { return jsonText[field.FullName()] != "" }

func isWellKnown(message protoreflect.MessageDescriptor) bool {
	return message.ParentFile().Package() == wellKnownPackage
}

func nameOf(field protoreflect.FieldDescriptor) string {
	return cmp.Or(renamed[field.FullName()], field.JSONName())
}

// Fields iterates over the fields of a message.
func Fields(message protoreflect.MessageDescriptor) iter.Seq[protoreflect.FieldDescriptor] {
	return func(yield func(protoreflect.FieldDescriptor) bool) {
		fields := message.Fields()
		for i := range fields.Len() {
			if !yield(fields.Get(i)) {
				return
			}
		}
	}
}

// inlinedField returns nil if the message has none.
func inlinedField(message protoreflect.MessageDescriptor) protoreflect.FieldDescriptor {
	return message.Fields().ByName(inlined[message.FullName()])
}

// members returns the fields that the object of a message may have, which include those of its inlined field.
func members(message protoreflect.MessageDescriptor) (all []protoreflect.FieldDescriptor) {
	for field := range Fields(message) {
		all = append(all, field)
	}
	if inner := inlinedField(message); inner != nil {
		for field := range Fields(inner.Message()) {
			if message.Fields().ByName(field.Name()) == nil {
				all = append(all, field)
			}
		}
	}
	return all
}

func enumNames(enum protoreflect.EnumDescriptor) []string {
	names := make([]string, enum.Values().Len())
	for i := range names {
		names[i] = string(enum.Values().Get(i).Name())
	}
	return names
}

// Expected says, for an error message, which values a field takes. The field must not be a string or a list.
func Expected(field protoreflect.FieldDescriptor) string {
	switch field.Kind() {
	case protoreflect.EnumKind:
		return "one of " + strings.Join(enumNames(field.Enum()), ", ")
	case protoreflect.BoolKind:
		return "true or false"
	case protoreflect.MessageKind:
		return wellKnownSchema(field.Message()).Description
	default:
		return "a value of the type " + field.Kind().String()
	}
}
