package httpserver

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
	"github.com/setpoint/setpoint/services/state/internal/transport/plainjson"
)

const overview = `Every call of the gRPC API is a POST of its request to its own path. Resources can also be read, ` +
	`watched, patched and deleted by their paths.

Resources are plain manifests, and numbers keep every digit. Unknown fields and parameters are refused. Descriptions ` +
	`name fields as the proto files do, so request_id is requestId, and errors by their code.

A write that fails with a retryable error, or gets no answer, may have been committed. Sending it again ` +
	`with the same requestId is safe, and returns the first answer.`

type (
	object = map[string]any
	schema = plainjson.Schema
)

// describe returns the OpenAPI document of the routes.
func describe(routes []route) ([]byte, error) {
	schemas, err := plainjson.NewSchemas()
	if err != nil {
		return nil, err
	}
	d := describer{schemas}
	d.addErrors()
	paths := map[string]object{openAPIPath: {"get": object{
		"operationId": "GetOpenAPI", "description": "Returns this document.",
		"responses": responses(object{jsonType: media(&schema{Type: "object"})}),
	}}}
	for _, r := range routes {
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = d.operation(r)
	}
	return json.MarshalIndent(object{
		"openapi":  "3.0.3",
		"info":     object{"title": "Setpoint", "version": "v1", "description": overview},
		"servers":  []object{{"url": "/"}},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas":         schemas.Named,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"responses": object{"Error": object{
				"description": "The call has failed.", "content": object{jsonType: media(plainjson.Ref("ErrorResponse"))},
			}},
		},
	}, "", "  ")
}

type describer struct{ *plainjson.Schemas }

func media(s *schema) object { return object{"schema": s} }

func responses(content object) object {
	return object{
		"200":     object{"description": "The call has succeeded, or its stream has begun.", "content": content},
		"default": object{"$ref": "#/components/responses/Error"},
	}
}

func (d describer) operation(r route) object {
	content := object{}
	d.addResponse(content, r.binding)
	if r.watch != nil {
		d.addResponse(content, *r.watch)
	}
	operation := object{
		"operationId": r.id, "description": d.Comment(r.rpc), "parameters": d.parameters(r), "responses": responses(content),
	}
	if r.op.Open() {
		operation["security"] = []object{}
	}
	switch r.body {
	case bodyIsRequest:
		operation["requestBody"] = object{"content": object{jsonType: media(d.Message(r.rpc.Input()))}}
	case bodyIsPatch:
		anyObject := &schema{Type: "object", AdditionalProperties: true}
		operation["requestBody"] = object{"required": true, "content": object{
			mergePatchType: media(anyObject), jsonPatchType: media(&schema{Type: "array", Items: anyObject}),
		}}
	case noBody:
	}
	return operation
}

func (d describer) addResponse(content object, b binding) {
	switch {
	case b.unwrap != nil:
		content[jsonType] = media(d.Field(b.unwrap))
	case b.rpc.IsStreamingServer():
		content[streamType] = media(d.line(b.rpc.Output()))
	default:
		content[jsonType] = media(d.Message(b.rpc.Output()))
	}
}

// line returns the schema of one line of a stream.
func (d describer) line(response protoreflect.MessageDescriptor) *schema {
	return &schema{
		Description: "Each line is one response. If the server ends the stream, its last line is an error.",
		OneOf:       []*schema{d.Message(response), plainjson.Ref("ErrorResponse")},
	}
}

func (d describer) parameters(r route) []object {
	all := []object{}
	add := func(name, in, description string, s *schema) {
		all = append(all, object{"name": name, "in": in, "required": in == "path", "description": description, "schema": s})
	}
	for _, variable := range [][2]string{
		{"namespace", "The namespace. It is ignored for a cluster-scoped kind."},
		{"kind", `The kind, in the singular or plural, with or without ".group". Without a namespace in the path, ` +
			`a list covers all namespaces, and a name is looked for in "default".`},
		{"name", "The resource's name."},
	} {
		if strings.Contains(r.path, "{"+variable[0]+"}") {
			add(variable[0], "path", variable[1], &schema{Type: "string"})
		}
	}
	addQuery := func(b binding, name, note string) {
		field := fieldAt(b.rpc.Input(), b.query[name])
		add(name, "query", strings.TrimSpace(d.Comment(field)+note), d.Field(field))
	}
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		if r.watch != nil && r.watch.query[name] == "" {
			addQuery(r.binding, name, " Not for a watch.")
		} else {
			addQuery(r.binding, name, "")
		}
	}
	if r.watch != nil {
		add(watchParameter, "query", "If true, changes are streamed. "+d.Comment(r.watch.rpc), &schema{Type: "boolean"})
		for _, name := range slices.Sorted(maps.Keys(r.watch.query)) {
			if r.query[name] == "" {
				addQuery(*r.watch, name, " Only for a watch.")
			}
		}
	}
	if fieldAt(r.rpc.Input(), "requestId") != nil {
		add(guard.RetryHeader, "header", "Says that an earlier attempt with this requestId got no answer. "+
			"This attempt's answer is then final.", &schema{Type: "string", Enum: []string{"true"}})
	}
	return all
}

func (d describer) addErrors() {
	closed := func(properties map[string]*schema) *schema {
		return &schema{
			Type: "object", Properties: properties, Required: slices.Sorted(maps.Keys(properties)), AdditionalProperties: false,
		}
	}
	text := func(description string) *schema { return &schema{Type: "string", Description: description} }
	d.Named["ErrorResponse"] = closed(map[string]*schema{"error": plainjson.Ref("Error")})
	d.Named["Error"] = closed(map[string]*schema{
		"code":       text("The gRPC code, such as FAILED_PRECONDITION."),
		"reason":     text("The cause, for programs, such as INVALID, NOT_FOUND, CONFLICT or PROTECTED."),
		"message":    text("The cause and the way out, for people."),
		"retryable":  {Type: "boolean", Description: "If true, send the same request again, with the same requestId."},
		"violations": {Type: "array", Items: plainjson.Ref("ErrorViolation")},
	})
	d.Named["ErrorViolation"] = closed(map[string]*schema{
		"field":       text("The place in the request, such as resources[2].spec.forProvider.owner."),
		"reason":      text("The cause, for programs."),
		"description": text("What is wrong there."),
	})
}
