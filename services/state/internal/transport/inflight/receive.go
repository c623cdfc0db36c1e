package inflight

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/resource/limits"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
)

const (
	// maxMessage leaves room for a saved plan, which wraps an apply. The exact limit
	// is checked on the apply itself.
	maxMessage = 2 * limits.RequestBytes

	// A caller that sends less than a piece in stallTimeout loses its room.
	piece        = 256 << 10
	stallTimeout = 30 * time.Second
)

// wire is gRPC's own stream of a call. Its public API shows a message only once all
// of it is in memory, which is too late to refuse it; these methods give the length first.
type wire interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
}

// Receive reads the one request of the call with that context, if there is room for it.
func (p *Pass) Receive(ctx context.Context, into any) error {
	stream, isWire := grpc.ServerTransportStreamFromContext(ctx).(wire)
	request, isMessage := into.(proto.Message)
	if !isWire || !isMessage {
		return errors.New("read the request: this version of gRPC does not hand over its stream and a message")
	}
	return p.receive(stream, request)
}

func (p *Pass) receive(stream wire, request proto.Message) error {
	if err := p.hold(request, 0); err != nil {
		return err
	}
	var header [5]byte
	if err := stream.ReadMessageHeader(header[:]); err != nil {
		return cutShort(err)
	}
	compressed, size := header[0] != 0, binary.BigEndian.Uint32(header[1:])
	if size > maxMessage {
		return fault.New(fault.LimitExceeded, "%d bytes are past the limit of 32 MiB for one request; send them in parts", size)
	}
	if err := p.hold(request, int(size)); err != nil {
		return err
	}
	encoded, err := readBody(stream, int(size))
	if err == nil && compressed {
		encoded, err = p.decompress(request, stream.RecvCompress(), encoded)
	}
	if err != nil {
		return err
	}
	parts := countParts(encoded, request.ProtoReflect().Descriptor())
	if parts > maxParts {
		return fault.New(fault.LimitExceeded, "the request is past the limit of 10,000 resources, or of 1,000,000 labels and other entries in all; send them in parts")
	}
	if err := p.hold(request, len(encoded)+parts*partBytes); err != nil {
		return err
	}
	if err := proto.Unmarshal(encoded, request); err != nil {
		return fault.New(fault.Invalid, "the request is not a %s: %v", request.ProtoReflect().Descriptor().Name(), err)
	}
	return nil
}

func readBody(stream wire, size int) ([]byte, error) {
	body := make([]byte, size)
	if size <= smallRequest {
		return body, fill(stream, body)
	}
	// Returning from the handler ends the stream, and with it a read that is stuck.
	filled := make(chan error, 1)
	for rest := body; len(rest) > 0; {
		next := rest[:min(len(rest), piece)]
		go func() { filled <- fill(stream, next) }()
		select {
		case err := <-filled:
			if err != nil {
				return nil, err
			}
		case <-time.After(stallTimeout):
			return nil, fault.New(fault.Overloaded, "the request stopped arriving for %s; this call did nothing, send it again", stallTimeout)
		}
		rest = rest[len(next):]
	}
	return body, nil
}

func fill(stream wire, into []byte) error {
	data, err := stream.Read(len(into))
	if err != nil {
		return cutShort(err)
	}
	data.CopyTo(into)
	data.Free()
	return nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(fault.Invalid, "the call ended before its request did")
	}
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	return fault.New(fault.Unavailable, "read the request: %v", err)
}

// decompress takes room as the request grows, since nothing says how large it will be.
func (p *Pass) decompress(request proto.Message, name string, compressed []byte) ([]byte, error) {
	compressor := encoding.GetCompressor(name)
	if compressor == nil {
		return nil, fault.New(fault.Invalid, "the request is compressed as %q, which this server does not read; send it uncompressed", name)
	}
	var pieces [][]byte
	source, err := compressor.Decompress(bytes.NewReader(compressed))
	for size := 0; err == nil; {
		if size > maxMessage {
			return nil, fault.New(fault.LimitExceeded, "once decompressed, the request is past the limit of 32 MiB; send it in parts")
		}
		if err := p.hold(request, len(compressed)+size); err != nil {
			return nil, err
		}
		var next []byte
		if next, err = io.ReadAll(io.LimitReader(source, smallRequest)); err == nil && len(next) == 0 {
			return slices.Concat(pieces...), nil
		}
		pieces, size = append(pieces, next), size+len(next)
	}
	return nil, fault.New(fault.Invalid, "decompress the request: %v", err)
}
