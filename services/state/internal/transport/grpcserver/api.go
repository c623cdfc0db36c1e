package grpcserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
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
		service.Streams[i].Handler = func(_ any, stream grpc.ServerStream) error {
			ctx := stream.Context()
			return s.Guard.Serve(ctx, s.Operations[j], bearer.Presented(ctx), exchange{stream})
		}
	}
	s.register(service, nil)
	return nil
}

// exchange is the guard.Exchange of a gRPC call.
type exchange struct{ stream grpc.ServerStream }

func (e exchange) Caller(p identity.Principal) control.Caller {
	retry := metadata.ValueFromIncomingContext(e.stream.Context(), guard.RetryHeader)
	return control.Caller{Principal: p, Retry: len(retry) > 0, Connection: e.connection()}
}

func (e exchange) connection() string {
	if from, known := peer.FromContext(e.stream.Context()); known {
		return from.Addr.String()
	}
	return ""
}

func (e exchange) Receive(ctx context.Context, request proto.Message, reservation *inflight.Reservation) error {
	var raw rpc.RawMessage
	err := reservation.Read(ctx, e.connection(), func() error { return e.stream.RecvMsg(&raw) })
	if errors.Is(err, io.EOF) {
		return fault.New(fault.Invalid, "the call ended without a request")
	}
	if err != nil {
		return err
	}
	return decode(raw.Data, request, reservation)
}

func (e exchange) Send(response proto.Message) error { return e.stream.SendMsg(response) }

// decode reserves the memory that a request will take, decodes it and frees its buffers.
func decode(data mem.BufferSlice, request proto.Message, reservation *inflight.Reservation) error {
	defer data.Free()
	if err := reservation.Cover(data.Len(), 0); err != nil {
		return err
	}
	encoded := data.Materialize()
	descriptor := request.ProtoReflect().Descriptor()
	if err := reservation.Cover(len(encoded), countElements(encoded, descriptor)); err != nil {
		return err
	}
	if err := proto.Unmarshal(encoded, request); err != nil {
		return fault.New(fault.Invalid, "the request is not a valid %s: %v", descriptor.Name(), err)
	}
	return nil
}
