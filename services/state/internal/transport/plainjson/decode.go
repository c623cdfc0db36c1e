package plainjson

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/setpoint/setpoint/internal/resource/fieldpath"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/internal/resource/suggest"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const (
	maxProblems = 20
	// maxDocumentBytes bounds the text of a manifest or another document, which takes many times its size while it is
	// parsed. It leaves space for indentation, escapes and a status. The use case checks the exact limit.
	maxDocumentBytes = 8 * limits.ResourceBytes
)

// Problem is what is wrong at one place in a request.
type Problem = jsondoc.Error

// Problems are the reasons why a request is invalid.
type Problems []*Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.Error()
	}
	return strings.Join(lines, "\n")
}

// Unmarshal reads JSON into a message. A field may also have its name in the proto file, and null leaves it unset.
//
// As it goes, it tells allow how many messages and list or map entries it has come to, and stops with allow's error.
// For JSON that does not fit the message, it returns Problems.
func Unmarshal(text string, m proto.Message, allow func(elements int) error) error {
	if err := checkSyntax(text); err != nil {
		return Problems{err}
	}
	root := gjson.Parse(text)
	if isBareManifest(root, m.ProtoReflect().Descriptor()) {
		return Problems{{Problem: `the request is a manifest or a list of them; send {"resources": [MANIFEST, ...]}`}}
	}
	d := decoder{allow: allow}
	parsed := d.message("", root, m.ProtoReflect().New())
	switch {
	case d.refusal != nil:
		return d.refusal
	case d.problems != nil:
		return d.problems[:min(len(d.problems), maxProblems)]
	}
	// The parsed strings are parts of the text. Without a copy, one cached name would keep all of it in memory.
	encoded, err := proto.Marshal(parsed.Interface())
	if err != nil {
		return err
	}
	return proto.Unmarshal(encoded, m)
}

// isBareManifest reports whether manifests were sent in place of a request that has a list of them.
func isBareManifest(v gjson.Result, request protoreflect.MessageDescriptor) bool {
	takesManifests := slices.ContainsFunc(members(request), func(field protoreflect.FieldDescriptor) bool {
		return field.IsList() && field.Message() != nil && field.Message().FullName() == resourceMessage
	})
	return takesManifests && (v.Get("apiVersion").Exists() || v.IsArray() && v.Get("0.apiVersion").Exists())
}

func checkSyntax(text string) *jsondoc.Error {
	if !utf8.ValidString(text) {
		return &jsondoc.Error{Problem: "the request is not UTF-8 text; save or send it as UTF-8"}
	}
	if jsondoc.Valid(text) {
		return nil
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	var before string
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before = text[:max(0, syntax.Offset-1)]
	}
	line, column := 1+strings.Count(before, "\n"), len(before)-strings.LastIndexByte(before, '\n')
	return &jsondoc.Error{Problem: fmt.Sprintf("the request is not JSON: line %d, column %d: %v", line, column, err)}
}

// decoder walks the text in place, and parses only one document or scalar at a time.
type decoder struct {
	allow    func(elements int) error
	elements int
	problems Problems
	refusal  error
}

func (d *decoder) continues() bool { return d.refusal == nil && len(d.problems) < maxProblems }

func (d *decoder) fail(path, problem string) {
	d.problems = append(d.problems, &jsondoc.Error{Path: path, Problem: problem})
}

func (d *decoder) count(elements int) {
	d.elements += elements
	if d.refusal == nil {
		d.refusal = d.allow(d.elements)
	}
}

// parse returns a jsondoc value, or false if there was a problem.
func (d *decoder) parse(path string, v gjson.Result) (any, bool) {
	if v.Type == gjson.JSON && len(v.Raw) > maxDocumentBytes {
		d.refusal = fault.New(fault.LimitExceeded, "%s: %d bytes are past the limit of 1 MiB for one resource",
			path, len(v.Raw))
		return nil, false
	}
	parsed, err := jsondoc.ParseDepth(v.Raw, manifest.Depth)
	if err != nil {
		problem := jsondoc.AsError(err)
		d.fail(fieldpath.Join(path, problem.Path), problem.Problem)
	}
	return parsed, err == nil
}

// expect reports a problem unless a value has the wanted type.
func (d *decoder) expect(path string, v gjson.Result, ok bool, want string) bool {
	if ok {
		return true
	}
	var got string
	switch {
	case v.IsObject():
		got = "an object"
	case v.IsArray():
		got = "a list"
	case v.Type == gjson.Number:
		got = "a number"
	default:
		got = jsondoc.TypeName(v.Value())
	}
	problem := "must be " + want + ", not " + got
	if path == "" {
		problem = "the request " + problem
	}
	d.fail(path, problem)
	return false
}

// message returns m with its fields set, or another message of its type.
func (d *decoder) message(path string, v gjson.Result, m protoreflect.Message) protoreflect.Message {
	switch descriptor := m.Descriptor(); {
	case isWellKnown(descriptor):
		if protojson.Unmarshal([]byte(v.Raw), m.Interface()) != nil {
			d.fail(path, "must be "+wellKnownSchema(descriptor).Description)
		}
	case !d.expect(path, v, v.IsObject(), "an object"):
	case descriptor.FullName() == resourceMessage:
		if doc, ok := d.parse(path, v); ok {
			return d.manifest(path, doc)
		}
	default:
		d.object(path, v, m)
	}
	return m
}

func (d *decoder) manifest(path string, doc any) protoreflect.Message {
	r, problems := manifest.Decode(doc)
	for _, problem := range problems {
		d.fail(fieldpath.Join(path, problem.Path), problem.Problem)
	}
	meta := r.GetMetadata()
	d.count(1 + len(meta.GetLabels()) + len(meta.GetAnnotations()) + len(meta.GetFinalizers()) +
		len(meta.GetOwnerReferences()) + len(r.GetStringData()) + len(r.GetData()))
	return r.ProtoReflect()
}

func (d *decoder) object(path string, v gjson.Result, m protoreflect.Message) {
	known, inner := members(m.Descriptor()), inlinedField(m.Descriptor())
	isInlined := func(field protoreflect.FieldDescriptor) bool { return field.ContainingMessage() != m.Descriptor() }
	var seen []protoreflect.FieldDescriptor
	v.ForEach(func(key, member gjson.Result) bool {
		at := fieldpath.Key(path, key.Str)
		i := slices.IndexFunc(known, func(field protoreflect.FieldDescriptor) bool {
			return key.Str == nameOf(field) || key.Str == field.TextName()
		})
		switch {
		case i < 0:
			d.fail(at, "unknown field"+hint(key.Str, known))
			return d.continues()
		case slices.Contains(seen, known[i]):
			d.fail(at, "is given twice")
		case isInlined(known[i]):
			d.field(at, member, m.Mutable(inner).Message(), known[i])
		default:
			d.field(at, member, m, known[i])
		}
		seen = append(seen, known[i])
		return d.continues()
	})
	if slices.Contains(seen, inner) && slices.ContainsFunc(seen, isInlined) {
		d.fail(fieldpath.Key(path, nameOf(inner)), "its fields are also given beside it; give them all in one place")
	}
}

func hint(typed string, fields []protoreflect.FieldDescriptor) string {
	var names []string
	for _, field := range fields {
		names = append(names, nameOf(field))
	}
	return Hint(typed, names)
}

// Hint continues a message about an unknown name with the name that was probably meant, or else with all of them.
func Hint(typed string, names []string) string {
	if meant := suggest.DidYouMean(typed, names); meant != "" || len(names) == 0 {
		return meant
	}
	return "; use one of " + strings.Join(names, ", ")
}

func (d *decoder) field(path string, v gjson.Result, m protoreflect.Message, field protoreflect.FieldDescriptor) {
	switch oneof := field.ContainingOneof(); {
	case v.Type == gjson.Null:
	case oneof != nil && m.WhichOneof(oneof) != nil:
		d.fail(path, "cannot be given together with "+nameOf(m.WhichOneof(oneof)))
	case field.IsList():
		if d.expect(path, v, v.IsArray(), "a list") {
			d.list(path, v, field, m.Mutable(field).List())
		}
	case field.IsMap():
		if d.expect(path, v, v.IsObject(), "an object") {
			d.entries(path, v, field, m.Mutable(field).Map())
		}
	default:
		m.Set(field, d.value(path, v, field, m.NewField(field)))
	}
}

func (d *decoder) list(path string, v gjson.Result, field protoreflect.FieldDescriptor, list protoreflect.List) {
	v.ForEach(func(_, element gjson.Result) bool {
		d.count(1)
		list.Append(d.value(fieldpath.Index(path, list.Len()), element, field, list.NewElement()))
		return d.continues()
	})
}

func (d *decoder) entries(path string, v gjson.Result, field protoreflect.FieldDescriptor, entries protoreflect.Map) {
	v.ForEach(func(name, element gjson.Result) bool {
		d.count(1)
		at := fieldpath.Key(path, name.Str)
		key := d.value(at, name, field.MapKey(), field.MapKey().Default()).MapKey()
		if entries.Has(key) {
			d.fail(at, "is given twice")
		}
		entries.Set(key, d.value(at, element, field.MapValue(), entries.NewValue()))
		return d.continues()
	})
}

// value reads one value of a field's type. After a problem it returns zero, which is that type's empty value.
func (d *decoder) value(
	path string, v gjson.Result, field protoreflect.FieldDescriptor, zero protoreflect.Value,
) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return protoreflect.ValueOfMessage(d.message(path, v, zero.Message()))
	case protoreflect.BoolKind:
		d.expect(path, v, v.IsBool(), "true or false")
		return protoreflect.ValueOfBool(v.Type == gjson.True)
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.EnumKind:
		if !isJSONText(field) && !d.expect(path, v, v.Type == gjson.String, "a string") {
			return zero
		}
		if parsed, ok := d.parse(path, v); ok {
			return d.text(path, parsed, field, zero)
		}
		return zero
	default:
		return d.number(path, v, zero)
	}
}

func (d *decoder) text(
	path string, parsed any, field protoreflect.FieldDescriptor, zero protoreflect.Value,
) protoreflect.Value {
	switch text, _ := parsed.(string); {
	case isJSONText(field):
		return protoreflect.ValueOfString(jsondoc.Encode(parsed))
	case field.Kind() == protoreflect.BytesKind:
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			d.fail(path, "is not base64")
		}
		return protoreflect.ValueOfBytes(decoded)
	case field.Kind() == protoreflect.EnumKind:
		if value := field.Enum().Values().ByName(protoreflect.Name(text)); value != nil {
			return protoreflect.ValueOfEnum(value.Number())
		}
		d.fail(path, "must be "+Expected(field))
		return zero
	default:
		return protoreflect.ValueOfString(text)
	}
}

// number also takes digits in quotes, as the keys of a map have them.
func (d *decoder) number(path string, v gjson.Result, zero protoreflect.Value) protoreflect.Value {
	if !d.expect(path, v, v.Type == gjson.Number || v.Type == gjson.String, "a number") {
		return zero
	}
	digits := strings.Trim(v.Raw, `"`)
	var number any
	var err error
	switch zero.Interface().(type) {
	case int32:
		number, err = convert[int32](strconv.ParseInt(digits, 10, 32))
	case int64:
		number, err = strconv.ParseInt(digits, 10, 64)
	case uint32:
		number, err = convert[uint32](strconv.ParseUint(digits, 10, 32))
	case uint64:
		number, err = strconv.ParseUint(digits, 10, 64)
	case float32:
		number, err = convert[float32](strconv.ParseFloat(digits, 32))
	default:
		number, err = strconv.ParseFloat(digits, 64)
	}
	if err != nil {
		d.fail(path, fmt.Sprintf("must be a number of the type %T", number))
	}
	return protoreflect.ValueOf(number)
}

func convert[To int32 | uint32 | float32, From int64 | uint64 | float64](number From, err error) (To, error) {
	return To(number), err
}
