package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// keptScratch is the most that the writer keeps for its next batch.
const keptScratch = 2 << 20

var errUnreadable = errors.New("a stored row cannot be read")

func unreadable(err error) error { return fmt.Errorf("%w: %w", errUnreadable, err) }

// scratch is the memory that one batch after another encodes into.
type scratch struct {
	// values backs the parameters of a batch, until it has been sent.
	values        []byte
	row, resource []byte
	// roundTrip is lent to pgx.
	roundTrip room
}

func (s *scratch) reset() {
	if s.values, s.row = s.values[:0], s.row[:0]; cap(s.values)+cap(s.row)+cap(s.resource) > keptScratch {
		s.values, s.row, s.resource = nil, nil, nil
	}
}

// value returns what write has appended to its argument, for use as a parameter.
func (s *scratch) value(write func([]byte) []byte) []byte {
	if len(s.values) > keptScratch {
		s.values = nil // Growing would copy them all.
	}
	start := len(s.values)
	s.values = write(s.values)
	return slices.Clip(s.values[start:])
}

func (f *flush) appendMessage(to []byte, m proto.Message) []byte {
	encoded, err := proto.MarshalOptions{}.MarshalAppend(to, m)
	if err != nil {
		f.err = unreadable(err)
		return to
	}
	return encoded
}

// encode returns a parameter.
func (f *flush) encode(m proto.Message) []byte {
	return f.scratch.value(func(to []byte) []byte { return f.appendMessage(to, m) })
}

// encodeResource returns a resource as the field of a change. The bytes outlast the batch.
func (f *flush) encodeResource(r *apiv1.Resource) []byte {
	if f.encoded[r] == nil {
		var err error
		if f.scratch.resource, err = appendResource(f.scratch.resource[:0], r); err != nil {
			f.err = unreadable(err)
		}
		field := make([]byte, 0, protowire.SizeTag(resourceOfChange)+protowire.SizeBytes(len(f.scratch.resource)))
		f.encoded[r] = protowire.AppendBytes(protowire.AppendTag(field, resourceOfChange, protowire.BytesType), f.scratch.resource)
	}
	return f.encoded[r]
}

// encodeRecord takes a record that was Put, and that no one else can be reading yet. The spec
// goes last: within a page, Postgres logs a new row without the end that it shares with the old.
func (f *flush) encodeRecord(r *Record) []byte {
	resource := r.GetResource()
	r.Resource = nil
	untagged := f.encodeResource(resource)[protowire.SizeTag(resourceOfChange):]
	defer func() { r.Resource = resource }()
	return f.scratch.value(func(to []byte) []byte {
		size := r.SizeVT()
		to = slices.Grow(to, size)[:len(to)+size]
		if _, err := r.MarshalToSizedBufferVT(to); err != nil {
			f.err = unreadable(err)
		}
		return append(protowire.AppendTag(to, resourceOfRecord, protowire.BytesType), untagged...)
	})
}

// compress returns a parameter in Snappy's block format.
func (f *flush) compress(plain []byte) []byte {
	return f.scratch.value(func(to []byte) []byte {
		to = slices.Grow(to, s2.MaxEncodedLen(len(plain)))
		return append(to, s2.EncodeSnappy(to[len(to):cap(to)], plain)...)
	})
}

func decompress(compressed []byte) ([]byte, error) {
	plain, err := s2.Decode(nil, compressed)
	if err != nil {
		return nil, unreadable(err)
	}
	return plain, nil
}

func decode(encoded []byte, into proto.Message) (err error) {
	if r, isRecord := into.(*Record); isRecord {
		r.Reset()
		err = r.UnmarshalVT(encoded)
	} else {
		err = proto.Unmarshal(encoded, into)
	}
	if err != nil {
		return unreadable(err)
	}
	return nil
}

func fieldNumber(m proto.Message, name protoreflect.Name) protowire.Number {
	return m.ProtoReflect().Descriptor().Fields().ByName(name).Number()
}
