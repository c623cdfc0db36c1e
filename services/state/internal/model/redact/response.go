package redact

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
)

// Response redacts every resource and plan step anywhere in an API response. A resource may be shared with the
// store, so it is replaced by a copy and never modified.
func Response(kinds *catalog.Catalog, response proto.Message) {
	if step, ok := response.(*apiv1.PlanStep); ok {
		Changes(kinds.Get(step.GetResource().GetKind()), step.GetManifestChanges())
		return
	}
	m := response.ProtoReflect()
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := range v.List().Len() {
				if shown, exchanged := part(kinds, v.List().Get(i)); exchanged {
					v.List().Set(i, shown)
				}
			}
		default:
			if shown, exchanged := part(kinds, v); exchanged {
				m.Set(field, shown)
			}
		}
		return true
	})
}

// part redacts a message within a response, and reports whether the result must replace it.
func part(kinds *catalog.Catalog, v protoreflect.Value) (shown protoreflect.Value, exchanged bool) {
	r, isResource := v.Message().Interface().(*apiv1.Resource)
	if !isResource {
		Response(kinds, v.Message().Interface())
		return v, false
	}
	redacted := Shown(kinds, r)
	return protoreflect.ValueOfMessage(redacted.ProtoReflect()), redacted != r
}
