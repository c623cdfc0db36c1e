package plainjson

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/timestamppb"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const exactNumbers = `{"huge":123456789012345678901234567890,"ratio":1.10,"serial":9007199254740993}`

func allowAll(int) error { return nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func widget() *apiv1.Resource {
	return &apiv1.Resource{
		ApiVersion: "toys.example/v1", Kind: "Widget", Spec: exactNumbers,
		Metadata: &apiv1.Metadata{Name: "a", Labels: map[string]string{"team": "\"a\"\n"}},
	}
}

// fill sets every field of a message.
func fill(m protoreflect.Message) protoreflect.Message {
	if m.Descriptor().FullName() == resourceMessage {
		return widget().ProtoReflect()
	}
	for field := range Fields(m.Descriptor()) {
		switch {
		case field.IsList():
			list := m.Mutable(field).List()
			list.Append(example(field, list.NewElement()))
			list.Append(example(field, list.NewElement()))
		case field.IsMap():
			entries := m.Mutable(field).Map()
			key := example(field.MapKey(), field.MapKey().Default()).MapKey()
			entries.Set(key, example(field.MapValue(), entries.NewValue()))
		default:
			m.Set(field, example(field, m.NewField(field)))
		}
	}
	return m
}

func example(field protoreflect.FieldDescriptor, zero protoreflect.Value) protoreflect.Value {
	switch v := zero.Interface().(type) {
	case protoreflect.Message:
		return protoreflect.ValueOf(fill(v))
	case string:
		if isJSONText(field) {
			return protoreflect.ValueOf(exactNumbers)
		}
		return protoreflect.ValueOf("<é>\n\"\\")
	case []byte:
		return protoreflect.ValueOf([]byte{0, 0xff})
	case bool:
		return protoreflect.ValueOf(true)
	case protoreflect.EnumNumber:
		return protoreflect.ValueOf(v + 1)
	case int32:
		return protoreflect.ValueOf(v + 7)
	case int64:
		if isWellKnown(field.ContainingMessage()) {
			return protoreflect.ValueOf(v + 7)
		}
		return protoreflect.ValueOf(v + 1<<53 + 1)
	default:
		return zero
	}
}

func TestEveryMessageSurvivesARoundTripAndMatchesItsSchema(t *testing.T) {
	schemas, err := NewSchemas()
	check(t, err)
	var messages []protoreflect.MessageType
	protoregistry.GlobalTypes.RangeMessages(func(m protoreflect.MessageType) bool {
		if m.Descriptor().ParentFile().Package() == "setpoint.api.v1" {
			schemas.Message(m.Descriptor())
			messages = append(messages, m)
		}
		return true
	})
	described, err := json.Marshal(map[string]any{"components": map[string]any{"schemas": schemas.Named}})
	check(t, err)
	document, err := openapi3.NewLoader().LoadFromData(described)
	check(t, err)

	for _, message := range messages {
		name := localName(message.Descriptor())
		if name == "Resource" || name == "Metadata" {
			continue // An empty one is no manifest. Other messages contain full ones.
		}
		for _, sent := range []proto.Message{message.New().Interface(), fill(message.New()).Interface()} {
			text, err := Marshal(sent)
			check(t, err)
			read := message.New().Interface()
			if err := Unmarshal(string(text), read, allowAll); err != nil || !proto.Equal(sent, read) {
				t.Errorf("%s: %s is read as %v, with the error %v", name, text, read, err)
			}
			var value any
			check(t, json.Unmarshal(text, &value))
			if err := document.Components.Schemas[name].Value.VisitJSON(value); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if got := schemas.Named["ApplyRequest"].Properties["adopt"].Description; !strings.Contains(got, "are adopted") {
		t.Errorf("adopt is described as %q", got)
	}
}

func TestEverySpecialFieldExists(t *testing.T) {
	for _, table := range []map[protoreflect.FullName]string{jsonText, renamed} {
		for name := range table {
			if _, err := protoregistry.GlobalFiles.FindDescriptorByName(name); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestEveryFieldWithJSONTextIsListed(t *testing.T) {
	described, err := readComments()
	check(t, err)
	for name, comment := range described {
		found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName("setpoint.api.v1." + name))
		field, isField := found.(protoreflect.FieldDescriptor)
		if isField && field.Kind() == protoreflect.StringKind && strings.Contains(comment, "JSON") &&
			field.Parent().FullName() != resourceMessage && !isJSONText(field) {
			t.Errorf("jsonText lacks %s, whose comment is: %s", name, comment)
		}
	}
}

func TestMarshal(t *testing.T) {
	stored := widget()
	stored.Metadata = &apiv1.Metadata{Name: "a", Generation: 2, CreationTimestamp: &timestamppb.Timestamp{}}
	stored.Status = "{\n  \"n\": 1.0\n}"
	for name, c := range map[string]struct {
		message proto.Message
		want    string
	}{
		"a resource is its manifest, on one line": {stored, `{"apiVersion":"toys.example/v1","kind":"Widget","metadata":` +
			`{"creationTimestamp":"1970-01-01T00:00:00Z","generation":2,"name":"a"},"spec":` + exactNumbers +
			`,"status":{"n":1.0}}`},
		"a ConfigMap has no spec": {&apiv1.Resource{ApiVersion: "v1", Kind: "ConfigMap", Spec: `{"data":{"a":"b"}}`},
			`{"apiVersion":"v1","data":{"a":"b"},"kind":"ConfigMap","metadata":{}}`},
		"an empty list has its items": {&apiv1.ListResponse{}, `{"items":[],"nextPageToken":"","cursor":""}`},
		"text that is not JSON is a string": {&apiv1.ConvertedRecord{Document: "{oops"},
			`{"document":"{oops","privateState":"","error":""}`},
	} {
		if got, err := Marshal(c.message); string(got) != c.want {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
}

func TestMarshalAllocatesNoMoreForALargerSpec(t *testing.T) {
	allocations := func(elements int) float64 {
		r := widget()
		r.Spec = `{"list":[` + strings.Repeat(`{"a":1},`, elements) + `{}]}`
		return testing.AllocsPerRun(3, func() { _, _ = Marshal(r) })
	}
	if small, large := allocations(1), allocations(1000); large > 2*small {
		t.Errorf("%v allocations for a small spec, and %v for a large one", small, large)
	}
}

func TestUnmarshalSaysWhatIsWrongAndWhere(t *testing.T) {
	apply, plan := &apiv1.ApplyRequest{}, &apiv1.PlanRequest{}
	for _, c := range []struct {
		into       proto.Message
		text, want string
	}{
		{apply, "{\n  \"adopt\": tru}", "the request is not JSON: line 2, column 15"},
		{apply, `{} {}`, "is not JSON"},
		{apply, "{\"requestId\":\"\xff\"}", "is not UTF-8"},
		{apply, `{"requestId":"\ud800"}`, "requestId: has half of a surrogate pair"},
		{apply, `[]`, "the request must be an object, not a list"},
		{apply, `{"adpot":true}`, "adpot: unknown field; did you mean adopt?"},
		{apply, `{"dryRun":true}`, "dryRun: unknown field; use one of resources, validateOnly"},
		{apply, `{"validateOnly":true,"validateOnly":false}`, "validateOnly: is given twice"},
		{apply, `{"validateOnly":null,"validate_only":false}`, "validate_only: is given twice"},
		{apply, `{"deleteData":"false"}`, "deleteData: must be true or false, not a string"},
		{apply, `{"set":{"maxDeletes":1.5}}`, "set.maxDeletes: must be a number of the type int32"},
		{apply, `{"set":{"maxDeletes":4294967297}}`, "set.maxDeletes: must be a number of the type int32"},
		{apply, `{"savedPlan":"?"}`, "savedPlan: is not base64"},
		{apply, `{"privateStates":{"1":"","01":""}}`, "is given twice"},
		{apply, `{"resources":{}}`, "resources: must be a list, not an object"},
		{apply, `{"resources":[{},null]}`, "resources[1]: must be an object, not null"},
		{apply, `{"resources":[{"spec":"{}"}]}`, "resources[0].spec: must be an object, not a string"},
		{apply, `{"resources":[{"metadata":{"title":"a"}}]}`, "resources[0].metadata.title: unknown field"},
		{apply, `{"resources":[{"spec":{"a":[{"b":1,"b":2}]}}]}`, "resources[0].spec.a[0].b: is given twice"},
		{apply, `{"resources":[{"spec":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}]}`, "nests deeper"},
		{apply, strings.Repeat("[", 1<<20), "is not JSON"},
		{plan, `{"apply":{},"adopt":true}`, "apply: its fields are also given beside it"},
		{plan, `{"resources":[{"kidn":""}]}`, "resources[0].kidn: unknown field"},
		{&apiv1.ListRequest{}, `{"health":"ready"}`, "health: must be one of HEALTH_UNSPECIFIED, HEALTH_READY"},
		{&apiv1.CreateTokenRequest{}, `{"ttl":"1h"}`, `ttl: must be a number of seconds such as "3600s"`},
		{&apiv1.FreezeRequest{}, `{"scope":{"namespace":"a","all":true}}`, "scope.all: cannot be given together with"},
	} {
		err := Unmarshal(c.text, proto.Clone(c.into), allowAll)
		if _, ok := errors.AsType[Problems](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestUnmarshalStopsAtALimit(t *testing.T) {
	full, most := errors.New("full"), 0
	err := Unmarshal(`{"resources":[`+strings.Repeat("{},", 1000)+`{}]}`, &apiv1.ApplyRequest{}, func(elements int) error {
		if most = elements; elements > 10 {
			return full
		}
		return nil
	})
	if !errors.Is(err, full) || most != 11 {
		t.Errorf("got %v after %d elements", err, most)
	}
	huge := `{"resources":[{"spec":{"a":"` + strings.Repeat("x", maxDocumentBytes) + `"}}]}`
	if err := Unmarshal(huge, &apiv1.ApplyRequest{}, allowAll); !fault.Is(err, fault.LimitExceeded) {
		t.Errorf("got %v for a huge manifest", err)
	}
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(`{"save":true,"resources":[{"kind":"Secret","data":{"a":"/w=="},"spec":` + exactNumbers + `}],` +
		`"set":{"maxDeletes":0},"privateStates":{"0":"AA=="}}`)
	f.Fuzz(func(t *testing.T, text string) {
		first, second := &apiv1.PlanRequest{}, &apiv1.PlanRequest{}
		if Unmarshal(text, first, allowAll) != nil {
			return
		}
		written, err := Marshal(first)
		check(t, err)
		check(t, Unmarshal(string(written), second, allowAll))
		if !proto.Equal(first, second) {
			t.Errorf("%v became %v", first, second)
		}
	})
}
