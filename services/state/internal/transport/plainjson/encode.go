package plainjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// Marshal returns a message as one line of JSON. Empty lists, zeros and the like are written out, so that a reader need
// not know the defaults. Only a field that can be unset is left out when it is.
func Marshal(m proto.Message) ([]byte, error) {
	size := proto.Size(m)
	return appendMessage(make([]byte, 0, 256+size+size/2), m.ProtoReflect())
}

func appendMessage(b []byte, m protoreflect.Message) (_ []byte, err error) {
	if r, ok := m.Interface().(*apiv1.Resource); ok {
		return appendManifest(b, r)
	}
	if isWellKnown(m.Descriptor()) {
		return protojson.MarshalOptions{}.MarshalAppend(b, m.Interface())
	}
	b = append(b, '{')
	for field := range Fields(m.Descriptor()) {
		if !m.Has(field) && (field.HasPresence() || isJSONText(field) && !field.IsList()) {
			continue
		}
		b = appendKey(b, nameOf(field))
		switch v := m.Get(field); {
		case field.IsList():
			b, err = appendList(b, field, v.List())
		case field.IsMap():
			b, err = appendMap(b, field, v.Map())
		default:
			b, err = appendValue(b, field, v)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(b, '}'), nil
}

// appendManifest copies the spec and the status as text, because parsing them would take most of a read's time.
func appendManifest(b []byte, r *apiv1.Resource) ([]byte, error) {
	rest, spec, status := r, "", ""
	if manifest.TopLevelFields(r.GetApiVersion(), r.GetKind()) == nil {
		spec, status = r.GetSpec(), r.GetStatus()
		rest = &apiv1.Resource{
			ApiVersion: r.GetApiVersion(), Kind: r.GetKind(), Metadata: r.GetMetadata(),
			StringData: r.GetStringData(), Data: r.GetData(),
		}
	}
	doc, err := manifest.Encode(rest)
	if err != nil {
		return nil, err
	}
	b = append(b, strings.TrimSuffix(jsondoc.Encode(doc), "}")...)
	if spec != "" {
		b = appendJSONText(append(b, `,"spec":`...), spec)
	}
	if status != "" {
		b = appendJSONText(append(b, `,"status":`...), status)
	}
	return append(b, '}'), nil
}

// appendKey starts a member of the object that b has open.
func appendKey(b []byte, key string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(gjson.AppendJSONString(b, key), ':')
}

func appendList(b []byte, field protoreflect.FieldDescriptor, list protoreflect.List) (_ []byte, err error) {
	b = append(b, '[')
	for i := range list.Len() {
		if i > 0 {
			b = append(b, ',')
		}
		if b, err = appendValue(b, field, list.Get(i)); err != nil {
			return nil, err
		}
	}
	return append(b, ']'), nil
}

func appendMap(b []byte, field protoreflect.FieldDescriptor, entries protoreflect.Map) (_ []byte, err error) {
	var keys []protoreflect.MapKey
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
	b = append(b, '{')
	for _, key := range keys {
		if b, err = appendValue(appendKey(b, key.String()), field.MapValue(), entries.Get(key)); err != nil {
			return nil, err
		}
	}
	return append(b, '}'), nil
}

func appendValue(b []byte, field protoreflect.FieldDescriptor, v protoreflect.Value) ([]byte, error) {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return appendMessage(b, v.Message())
	case protoreflect.StringKind:
		if isJSONText(field) {
			return appendJSONText(b, v.String()), nil
		}
		return gjson.AppendJSONString(b, v.String()), nil
	case protoreflect.BytesKind:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), v.Bytes()), '"'), nil
	case protoreflect.EnumKind:
		if value := field.Enum().Values().ByNumber(v.Enum()); value != nil {
			return gjson.AppendJSONString(b, string(value.Name())), nil
		}
		return strconv.AppendInt(b, int64(v.Enum()), 10), nil
	default:
		text, err := json.Marshal(v.Interface())
		return append(b, text...), err
	}
}

// appendJSONText appends JSON on one line. Text that is not JSON, which a provider may send, becomes a string.
func appendJSONText(b []byte, text string) []byte {
	// gjson recurses, which is safe at the size of a resource.
	if len(text) <= limits.ResourceBytes && !strings.Contains(text, "\n") && !strings.Contains(text, "\r") &&
		gjson.Valid(text) {
		return append(b, text...)
	}
	compact := bytes.NewBuffer(b)
	if json.Compact(compact, []byte(text)) != nil {
		return gjson.AppendJSONString(b, text)
	}
	return compact.Bytes()
}
