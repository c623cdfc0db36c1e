package store

import (
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/setpoint/setpoint/internal/testkit/proptest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// drawFields fills in a message from its descriptor, so that fields which are added later are covered too.
func drawFields(t *rapid.T, m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch f := fields.Get(i); {
		case rapid.IntRange(0, 2).Draw(t, string(f.Name())) == 0:
		case f.IsMap():
			entries := m.Mutable(f).Map()
			for range 2 {
				entries.Set(drawValue(t, f.MapKey(), nil).MapKey(), drawValue(t, f.MapValue(), entries.NewValue))
			}
		case f.IsList():
			list := m.Mutable(f).List()
			list.Append(drawValue(t, f, list.NewElement))
		default:
			m.Set(f, drawValue(t, f, func() protoreflect.Value { return m.NewField(f) }))
		}
	}
}

func drawValue(t *rapid.T, f protoreflect.FieldDescriptor, empty func() protoreflect.Value) protoreflect.Value {
	// The repeat counts make the encoded length take one, two or three bytes.
	text := func() string {
		piece := rapid.StringN(0, 3, -1).Draw(t, "text")
		return strings.Repeat(piece, rapid.SampledFrom([]int{1, 1, 50, 6000}).Draw(t, "times"))
	}
	switch f.Kind() {
	case protoreflect.MessageKind:
		v := empty()
		drawFields(t, v.Message())
		return v
	case protoreflect.StringKind:
		return protoreflect.ValueOf(text())
	case protoreflect.BytesKind:
		return protoreflect.ValueOf([]byte(text()))
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(true)
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(protoreflect.EnumNumber(1))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOf(rapid.Int32().Draw(t, "number"))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(0.5)
	default:
		return protoreflect.ValueOf(rapid.Int64().Draw(t, "number"))
	}
}

func drawRecord(t *rapid.T) *Record {
	r := &Record{}
	drawFields(t, r.ProtoReflect())
	proto.Merge(r, &Record{Resource: &apiv1.Resource{Metadata: &apiv1.Metadata{}}})
	return r
}

func newFlush() *flush {
	return &flush{Tx: &Tx{}, buffers: &buffers{encodings: make([]byte, 4096)}, encoded: map[*apiv1.Resource][]byte{}}
}

func stored(t *rapid.T, r *Record) []byte {
	f := newFlush()
	encoded := f.encodeRecord(r)
	if f.err != nil {
		t.Fatal(f.err)
	}
	return encoded
}

func TestEveryFieldOfARecordSurvivesCloningAndEncoding(t *testing.T) {
	proptest.Check(t, 300, func(t *rapid.T) {
		want := drawRecord(t)
		encoded := stored(t, want.Clone())
		for _, read := range []func([]byte, proto.Message) error{pg.Decode, proto.Unmarshal} {
			got := &Record{}
			if err := read(encoded, got); err != nil || !proto.Equal(got, want) {
				t.Fatalf("got %v, %v; want %v", got, err, want)
			}
		}
	})
}

func TestAResourceThatCannotBeDecodedIsNotStored(t *testing.T) {
	f := newFlush()
	metadata := &apiv1.Metadata{CreationTimestamp: timestamppb.Now()}
	f.encodeRecord(&Record{Resource: &apiv1.Resource{Status: "\xff", Metadata: metadata}})
	if !errors.Is(f.err, pg.ErrUnreadable) {
		t.Errorf("got %v, want ErrUnreadable", f.err)
	}
}

func TestEncodedChangeHasEveryFieldOfChange(t *testing.T) {
	want := (&storev1.Change{}).ProtoReflect().Descriptor().Fields()
	got := (&storev1.EncodedChange{}).ProtoReflect().Descriptor().Fields()
	for i := range want.Len() {
		if field := got.ByName(want.Get(i).Name()); field == nil || field.Number() != want.Get(i).Number() {
			t.Errorf("EncodedChange lacks the field %s, or has it under another number", want.Get(i).Name())
		}
	}
}
