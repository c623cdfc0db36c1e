// Package grpcserver serves the state service over gRPC. Each call passes through the guard before its request is
// read. It contains no use case.
package grpcserver

import (
	"context"
	"net"
	"slices"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/grpc"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bearer"
	"github.com/setpoint/setpoint/internal/platform/rpc"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/control"
	"github.com/setpoint/setpoint/services/state/internal/identity"
	"github.com/setpoint/setpoint/services/state/internal/kinds/node"
	"github.com/setpoint/setpoint/services/state/internal/kinds/notifier"
	"github.com/setpoint/setpoint/services/state/internal/transport/guard"
	"github.com/setpoint/setpoint/services/state/internal/transport/inflight"
)

// streamWorkers is how many goroutines gRPC reuses for calls.
const streamWorkers = 128

// Config is what the server needs.
type Config struct {
	Operations []control.Operation
	Workers    Workers
	Agents     *node.Agents
	Notifiers  notifier.Service
	Guard      *guard.Guard
	// HTTPAddress is where the HTTP API is served, or nil.
	HTTPAddress net.Addr
	// Stopping is closed when the server shuts down, which ends the streams of workers and agents.
	Stopping <-chan struct{}
	Tracing  trace.TracerProvider
}

type server struct {
	Config
	grpc *grpc.Server
	// guarded has the full names of the methods that register has added.
	guarded map[string]bool
}

// Serve answers calls until ctx ends.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	s := &server{Config: config, guarded: map[string]bool{}}
	options := []grpc.ServerOption{
		grpc.NumStreamWorkers(streamWorkers), grpc.StreamInterceptor(s.intercept),
		grpc.Creds(newExplainToHTTP(config.HTTPAddress)),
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
	s.registerInternal(&workerv1.NotifierService_ServiceDesc, config.Notifiers, identity.Notifier)
	return rpc.ServeGRPC(ctx, s.grpc, listener)
}

// register serves a service whose methods all call the guard themselves.
func (s *server) register(service grpc.ServiceDesc, implementation any) {
	for _, method := range service.Streams {
		s.guarded["/"+service.ServiceName+"/"+method.StreamName] = true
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
	call := guard.Call{Method: info.FullMethod, Secret: bearer.Presented(stream.Context()), LongLived: info.IsServerStream}
	return s.Guard.Run(stream.Context(), call, func(ctx context.Context) error {
		return handler(service, streamWithContext{stream, ctx})
	})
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
