// Package dispatch serves WorkService: it hands work to workers, and fences and
// records what they send back.
package dispatch

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/queries"
	"github.com/setpoint/setpoint/services/state/internal/model/seal"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Service implements workerv1.WorkServiceServer.
type Service struct {
	workerv1.UnimplementedWorkServiceServer

	Store    *store.Store
	Key      *seal.Ring
	Schedule sweep.Schedule
	Tracer   trace.Tracer
	Queries  *queries.Hub
	// Slices bounds the pages of sweeps that are read at once.
	Slices *semaphore.Weighted
	// Stopping is closed when the server drains, which ends the workers' streams.
	Stopping <-chan struct{}
}

// Attend carries queries to a worker and its answers back.
func (s *Service) Attend(stream workerv1.WorkService_AttendServer) error {
	return queries.Attend(s.Queries, stream, s.Stopping, func(q *workerv1.Query) *workerv1.AttendResponse { return &workerv1.AttendResponse{Query: q} })
}

// Heartbeat renews a worker's lease.
func (s *Service) Heartbeat(ctx context.Context, request *workerv1.HeartbeatRequest) (*workerv1.HeartbeatResponse, error) {
	if request.GetWorker() == "" {
		return nil, fault.New(fault.Invalid, "a heartbeat must name its worker")
	}
	return &workerv1.HeartbeatResponse{}, s.Store.Heartbeat(ctx, request.GetWorker(), request.GetLease().AsDuration(), request.GetTokens())
}

// spans starts a span in the trace of each item of a batched call. It returns
// their traceparents, and a function that ends them.
func spans[T interface{ GetTraceparent() string }](ctx context.Context, tracer trace.Tracer, name string, items []T) ([]string, func()) {
	traceparents := make([]string, len(items))
	method, _ := grpc.Method(ctx)
	var started []trace.Span
	for i, item := range items {
		if item.GetTraceparent() != "" {
			traced, span := telemetry.Continue(ctx, tracer, item.GetTraceparent(), name, trace.WithSpanKind(trace.SpanKindServer),
				trace.WithAttributes(attribute.String("rpc.system.name", "grpc"), attribute.String("rpc.method", strings.TrimPrefix(method, "/"))))
			traceparents[i], started = telemetry.Traceparent(traced), append(started, span)
		}
	}
	return traceparents, func() {
		for _, span := range started {
			span.End()
		}
	}
}
