package store

import (
	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// encode encodes a message for use as a statement's parameter.
func (f *flush) encode(m proto.Message) []byte {
	buffer := f.buffers.take(proto.Size(m))
	return f.check(proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(buffer, m))
}

// vtMessage is a message that has vtprotobuf's codecs, which need no reflection.
type vtMessage interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

// encodeVT is like encode, and leaves room to append spare bytes.
func (f *flush) encodeVT(m vtMessage, spare int) []byte {
	size := m.SizeVT()
	encoded := f.buffers.take(size + spare)[:size]
	_, err := m.MarshalToSizedBufferVT(encoded)
	return f.check(encoded, err)
}

// compress returns plain in Snappy's block format, which pg.Decompress reads.
func (f *flush) compress(plain []byte) []byte {
	return s2.EncodeSnappy(f.buffers.take(s2.MaxEncodedLen(len(plain))), plain)
}

// check fails the whole batch if a message could not be encoded, such as for text that is not UTF-8.
func (f *flush) check(encoded []byte, err error) []byte {
	if err != nil {
		f.err = pg.Unreadable(err)
	}
	return encoded
}

// encodeResource encodes each state of a resource once, although both its record and the change log hold it.
func (f *flush) encodeResource(r *apiv1.Resource) []byte {
	if f.encoded[r] == nil {
		f.encoded[r] = f.encode(r)
	}
	return f.encoded[r]
}

// encodeRecord encodes a record that was Put, which nothing else can be reading yet. The resource goes last, because
// Postgres leaves out of its log the end that a new row shares with the old one.
func (f *flush) encodeRecord(r *Record) []byte {
	resource := r.GetResource()
	r.Resource = nil
	defer func() { r.Resource = resource }()
	encodedResource := f.encodeResource(resource)
	encoded := f.encodeVT(r, protowire.SizeTag(resourceOfRecord)+protowire.SizeBytes(len(encodedResource)))
	encoded = protowire.AppendTag(encoded, resourceOfRecord, protowire.BytesType)
	return protowire.AppendBytes(encoded, encodedResource)
}
