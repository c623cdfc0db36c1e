package grpcserver

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/rpc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

const (
	// retryHeader says that an earlier attempt of a request was never answered.
	retryHeader = "setpoint-retry"
	// maxRequestBytes leaves space for a saved plan, which wraps an apply. The exact limit is checked on the apply.
	maxRequestBytes = 2 * limits.RequestBytes
)

// registerAPI serves each method of the public API with the operation of the same name.
func (s *server) registerAPI() error {
	service := asStreams(apiv1.ResourceService_ServiceDesc)
	for i, method := range service.Streams {
		j := slices.IndexFunc(s.Operations, func(op control.Operation) bool { return op.Name == method.StreamName })
		if j < 0 {
			return fmt.Errorf("the API's method %s has no operation", method.StreamName)
		}
		// For a client stream, gRPC leaves a missing request to the handler, and does not wait for the client to close.
		service.Streams[i].ClientStreams = true
		service.Streams[i].Handler = func(_ any, stream grpc.ServerStream) error { return s.call(s.Operations[j], stream) }
	}
	s.register(service, nil)
	return nil
}

// call authorises a call, admits it, reads its request and runs its operation.
func (s *server) call(op control.Operation, stream grpc.ServerStream) error {
	ctx := stream.Context()
	caller := control.Caller{
		Principal: principalOf(ctx),
		Retry:     len(metadata.ValueFromIncomingContext(ctx, retryHeader)) > 0,
	}
	if from, known := peer.FromContext(ctx); known {
		caller.Connection = from.Addr.String()
	}
	if err := op.Authorize(caller.Principal); err != nil {
		return err
	}
	reservation, err := s.Limiter.Admit(op.Class)
	defer reservation.Release()
	if err != nil {
		return err
	}

	var raw rpc.RawMessage
	err = reservation.Read(ctx, caller.Connection, func() error { return stream.RecvMsg(&raw) })
	if errors.Is(err, io.EOF) {
		return fault.New(fault.Invalid, "the call ended without a request")
	}
	if err != nil {
		return err
	}
	request := op.NewRequest()
	if err := decode(raw.Data, request, reservation); err != nil {
		return err
	}
	return op.Call(ctx, caller, request, func(response proto.Message) error { return stream.SendMsg(response) })
}

// decode reserves the memory that a request will take, decodes it and frees its buffers.
func decode(data mem.BufferSlice, request proto.Message, reservation *inflight.Reservation) error {
	defer data.Free()
	if data.Len() > maxRequestBytes {
		return fault.New(fault.LimitExceeded,
			"%d bytes are past the limit of 32 MiB for one request; send them in parts", data.Len())
	}
	if err := reservation.Resize(data.Len()); err != nil {
		return err
	}
	encoded := data.Materialize()
	descriptor := request.ProtoReflect().Descriptor()
	elements := countElements(encoded, descriptor)
	if elements > maxElements {
		return fault.New(fault.LimitExceeded, "the request is past the limit of 10,000 resources, "+
			"or of 1,000,000 labels and other entries in all; send them in parts")
	}
	if err := reservation.Resize(len(encoded) + elements*elementBytes); err != nil {
		return err
	}
	if err := proto.Unmarshal(encoded, request); err != nil {
		return fault.New(fault.Invalid, "the request is not a valid %s: %v", descriptor.Name(), err)
	}
	return nil
}
