package rpc

import (
	"fmt"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// buffers has a size for each power of two. gRPC's default pool has none between 32 KiB and 1 MiB, and so clears a
// whole mebibyte for each batch.
var buffers, _ = mem.NewBinaryTieredBufferPool(8, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20) // None is too large.

// generated is a message that buf.gen.codecs.yaml lists.
type generated interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// codec is the protobuf codec. It uses a message's generated methods if it has them.
type codec struct{}

// Name is empty so that calls keep the plain content type, which a proxy may route by.
func (codec) Name() string { return "" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	switch m := v.(type) {
	case generated:
		return encoded(m.SizeVT(), func(into []byte) error {
			_, err := m.MarshalToSizedBufferVT(into)
			return err
		})
	case proto.Message:
		return encoded(proto.Size(m), func(into []byte) error {
			_, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(into[:0], m)
			return err
		})
	default:
		return encoding.GetCodecV2(grpcproto.Name).Marshal(v)
	}
}

func encoded(size int, write func([]byte) error) (mem.BufferSlice, error) {
	var buffer mem.Buffer
	if mem.IsBelowBufferPoolingThreshold(size) {
		buffer = make(mem.SliceBuffer, size)
	} else {
		buffer = mem.NewBuffer(buffers.Get(size), buffers)
	}
	if err := write(buffer.ReadOnlyData()); err != nil {
		buffer.Free()
		return nil, fmt.Errorf("encode a message: %w", err)
	}
	return mem.BufferSlice{buffer}, nil
}

// RawMessage receives a message without decoding or copying it. The receiver must free the data.
type RawMessage struct{ Data mem.BufferSlice }

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	if raw, isRaw := v.(*RawMessage); isRaw {
		data.Ref()
		raw.Data = data
		return nil
	}
	m, isMessage := v.(proto.Message)
	if !isMessage {
		return encoding.GetCodecV2(grpcproto.Name).Unmarshal(data, v)
	}
	buffer := data.MaterializeToBuffer(buffers)
	defer buffer.Free()
	if fast, ok := v.(generated); ok {
		proto.Reset(m)
		return fast.UnmarshalVT(buffer.ReadOnlyData())
	}
	return proto.Unmarshal(buffer.ReadOnlyData(), m)
}
