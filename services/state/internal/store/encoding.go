package store

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

// encode encodes a message for use as a statement's parameter.
func (f *flush) encode(m proto.Message) []byte { return f.check(proto.Marshal(m)) }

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
	size, encodedResource := r.SizeVT(), f.encodeResource(resource)
	encoded := make([]byte, size, size+protowire.SizeTag(resourceOfRecord)+protowire.SizeBytes(len(encodedResource)))
	_, err := r.MarshalToSizedBufferVT(encoded)
	encoded = protowire.AppendTag(encoded, resourceOfRecord, protowire.BytesType)
	return f.check(protowire.AppendBytes(encoded, encodedResource), err)
}
