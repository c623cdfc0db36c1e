// Package grpcserver serves the state service over gRPC. It authenticates each call before reading its request, limits
// the calls in flight and turns errors into statuses. It contains no use case.
package grpcserver

import (
	"context"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/grpc"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/metrics"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/node"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

// streamWorkers is how many goroutines gRPC reuses for calls.
const streamWorkers = 128

// Config is what the server needs.
type Config struct {
	Operations    []control.Operation
	Workers       Workers
	Agents        *node.Agents
	Authenticator *identity.Authenticator
	Limiter       *inflight.Limiter
	// Explain adds the likely cause to an error, such as a full disk.
	Explain func(error) error
	// Stopping is closed when the server shuts down, which ends the streams of workers and agents.
	Stopping <-chan struct{}

	Log     *slog.Logger
	Tracing trace.TracerProvider
	Metrics metrics.Registry
}

type server struct {
	Config
	grpc  *grpc.Server
	calls metrics.Calls
	// guarded has the full names of the methods that register has added.
	guarded map[string]bool
}

// Serve answers calls until ctx ends.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	s := &server{Config: config, calls: config.Metrics.Calls(), guarded: map[string]bool{}}
	options := []grpc.ServerOption{
		grpc.NumStreamWorkers(streamWorkers), grpc.StreamInterceptor(s.intercept),
		// A request that is waiting to be read buffers at most this much. gRPC widens the window once it is read.
		grpc.StaticStreamWindowSize(inflight.SmallRequest),
	}
	// Only the public API is traced here. A worker's call is a batch, whose items each carry their own trace.
	if _, off := config.Tracing.(noop.TracerProvider); !off {
		options = append(options, grpc.StatsHandler(otelgrpc.NewServerHandler(
			otelgrpc.WithTracerProvider(config.Tracing), otelgrpc.WithMeterProvider(metricnoop.NewMeterProvider()),
			otelgrpc.WithPropagators(propagation.TraceContext{}),
			otelgrpc.WithFilter(filters.ServiceName(apiv1.ResourceService_ServiceDesc.ServiceName)))))
	}
	s.grpc = rpc.NewServer(options...)
	if err := s.registerAPI(); err != nil {
		return err
	}
	s.registerInternal(&workerv1.WorkService_ServiceDesc, workService{Workers: config.Workers, stopping: config.Stopping},
		identity.Worker)
	s.registerInternal(&workerv1.NodeService_ServiceDesc, nodeService{agents: config.Agents, stopping: config.Stopping},
		identity.Admin, identity.Node)
	return rpc.ServeGRPC(ctx, s.grpc, listener)
}

type principalKey struct{}

// principalOf returns the caller. The context must come from guard.
func principalOf(ctx context.Context) identity.Principal {
	p, _ := ctx.Value(principalKey{}).(identity.Principal)
	return p
}

// register serves a service, and wraps each of its methods in guard.
func (s *server) register(service grpc.ServiceDesc, implementation any) {
	for i, method := range service.Streams {
		info := &grpc.StreamServerInfo{
			FullMethod: "/" + service.ServiceName + "/" + method.StreamName, IsServerStream: method.ServerStreams,
		}
		s.guarded[info.FullMethod] = true
		service.Streams[i].Handler = func(implementation any, stream grpc.ServerStream) error {
			return s.guard(implementation, stream, info, method.Handler)
		}
	}
	s.grpc.RegisterService(&service, implementation)
}

// intercept guards the streams that other packages register, such as that of reflection.
func (s *server) intercept(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	if s.guarded[info.FullMethod] || bearer.Exempt(info.FullMethod) {
		return handler(service, stream)
	}
	return s.guard(service, stream, info, handler)
}

// guard authenticates a call, counts it, and turns its error or its panic into a status.
func (s *server) guard(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) (err error) {
	ctx, method := stream.Context(), info.FullMethod
	defer func(began time.Time) { s.calls.Count(ctx, method, began, err) }(time.Now())
	defer func() {
		if r := recover(); r != nil {
			s.Log.ErrorContext(ctx, "a call panicked", "method", method, "panic", r, "stack", string(debug.Stack()))
			err = fault.New(fault.Internal, "the server failed; its log has the details")
		}
	}()

	err = s.authenticated(ctx, info.IsServerStream, func(ctx context.Context) error {
		return handler(service, streamWithContext{stream, ctx})
	})
	if err == nil {
		return nil
	}
	err = fault.ToGRPC(s.Explain(err))
	if fault.Is(err, fault.Internal) {
		s.Log.ErrorContext(ctx, "a call failed", "method", method, "error", err)
	}
	return err
}

// authenticated runs a call with a context that carries its principal. If the call is long-lived, that context is
// cancelled when the principal's token expires or is revoked.
func (s *server) authenticated(ctx context.Context, longLived bool, call func(context.Context) error) error {
	secret := bearer.Presented(ctx)
	principal, err := s.Authenticator.Authenticate(ctx, secret)
	if err != nil {
		return err
	}
	ctx = context.WithValue(ctx, principalKey{}, principal)
	if !longLived || principal.Token.GetExpireTime() == nil {
		return call(ctx)
	}

	ctx, end := context.WithCancelCause(ctx)
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	defer end(nil)
	watchdog.Go(func() { end(s.Authenticator.AwaitExpiry(ctx, principal, secret)) })
	err = call(ctx)
	if cause := context.Cause(ctx); fault.Is(cause, fault.Unauthenticated) {
		return cause
	}
	return err
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }

// asStreams returns a service in which each unary method is a stream of one request and one response, which is the
// same on the wire. The handler of a stream decides when its request is read, so it can refuse a call before that.
func asStreams(service grpc.ServiceDesc) grpc.ServiceDesc {
	service.Streams = slices.Clone(service.Streams)
	for _, method := range service.Methods {
		service.Streams = append(service.Streams, grpc.StreamDesc{
			StreamName: method.MethodName,
			Handler: func(implementation any, stream grpc.ServerStream) error {
				response, err := method.Handler(implementation, stream.Context(), stream.RecvMsg, nil)
				if err != nil {
					return err
				}
				return stream.SendMsg(response)
			},
		})
	}
	service.Methods = nil
	return service
}
