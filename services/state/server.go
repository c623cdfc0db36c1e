package state

import (
	"context"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/redact"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

// streamWorkers keep their grown stacks from call to call.
const streamWorkers = 128

// server checks each call's token, admits it, and maps its errors.
type server struct {
	*grpc.Server
	tokens *identity.Authenticator
	log    *slog.Logger
	gate   *inflight.Gate
	calls  metrics.Calls
	// kinds says which fields of a response to redact.
	kinds func() *catalog.Catalog
	// explain adds to an error what is known of its cause.
	explain func(error) error
}

func newServer(tokens *identity.Authenticator, log *slog.Logger, tracing trace.TracerProvider, registry metrics.Registry) *server {
	s := &server{tokens: tokens, log: log, gate: inflight.New(), calls: registry.Calls()}
	options := []grpc.ServerOption{grpc.NumStreamWorkers(streamWorkers), grpc.StreamInterceptor(s.stream)}
	// Workers' calls are batches, whose items each carry a trace of their own.
	if _, off := tracing.(noop.TracerProvider); !off {
		options = append(options, grpc.StatsHandler(otelgrpc.NewServerHandler(
			otelgrpc.WithTracerProvider(tracing), otelgrpc.WithMeterProvider(metricnoop.NewMeterProvider()),
			otelgrpc.WithPropagators(propagation.TraceContext{}),
			otelgrpc.WithFilter(filters.ServiceName(apiv1.ResourceService_ServiceDesc.ServiceName)))))
	}
	s.Server = rpc.NewServer(options...)
	return s
}

// RegisterService guards a service's unary methods. An interceptor would run only
// once the request had been read and decoded, whoever sent it.
func (s *server) RegisterService(service *grpc.ServiceDesc, implementation any) {
	guarded := *service
	guarded.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		guarded.Methods[i].Handler = s.unary("/"+service.ServiceName+"/"+method.MethodName, method.Handler)
	}
	s.Server.RegisterService(&guarded, implementation)
}

func (s *server) unary(method string, handler grpc.MethodHandler) grpc.MethodHandler {
	public := isPublic(method)
	return func(service any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (response any, err error) {
		err = s.guard(ctx, method, func(ctx context.Context) (err error) {
			if public {
				var pass *inflight.Pass
				ctx, pass = s.gate.Enter(ctx)
				defer pass.Leave()
				decode = func(request any) error { return pass.Receive(ctx, request) }
			}
			response, err = handler(service, ctx, decode, nil)
			if message, ok := response.(proto.Message); ok && public && err == nil {
				redact.Response(s.kinds(), message)
			}
			return err
		})
		return response, err
	}
}

func (s *server) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.guard(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		ctx, end := context.WithCancelCause(ctx)
		var watchdog sync.WaitGroup
		defer watchdog.Wait()
		defer end(nil)
		if identity.From(ctx).GetExpireTime() != nil {
			watchdog.Go(func() { end(s.tokens.Lapse(ctx)) })
		}
		guarded := guardedStream{ServerStream: stream, ctx: ctx}
		if isPublic(info.FullMethod) {
			_, guarded.pass = s.gate.Enter(ctx)
			defer guarded.pass.Leave()
		}
		err := handler(service, guarded)
		if cause := context.Cause(ctx); fault.Is(cause, fault.Unauthenticated) {
			return cause
		}
		return err
	})
}

// guardedStream has a context that knows its caller, and that ends when the caller's token does.
type guardedStream struct {
	grpc.ServerStream
	ctx context.Context
	// pass is nil for a call that does not go through the gate.
	pass *inflight.Pass
}

func (s guardedStream) Context() context.Context { return s.ctx }

func (s guardedStream) RecvMsg(request any) error {
	if s.pass == nil {
		return s.ServerStream.RecvMsg(request)
	}
	return s.pass.Receive(s.ServerStream.Context(), request)
}

func isPublic(method string) bool {
	return strings.HasPrefix(method, "/"+apiv1.ResourceService_ServiceDesc.ServiceName+"/")
}

func (s *server) guard(ctx context.Context, method string, call func(context.Context) error) (err error) {
	if !bearer.Exempt(method) {
		defer func(began time.Time) { s.calls.Count(ctx, method, began, err) }(time.Now())
	}
	defer func() {
		if r := recover(); r != nil {
			s.log.ErrorContext(ctx, "a call panicked", "method", method, "panic", r, "stack", string(debug.Stack()))
			err = fault.New(fault.Internal, "the server failed; its log has the details")
		}
	}()
	allowed, err := s.tokens.Check(ctx, method)
	if err == nil {
		err = call(allowed)
	}
	if err == nil {
		return nil
	}
	if err = fault.ToGRPC(s.explain(err)); fault.Is(err, fault.Internal) {
		s.log.ErrorContext(ctx, "a call failed", "method", method, "error", err)
	}
	return err
}
