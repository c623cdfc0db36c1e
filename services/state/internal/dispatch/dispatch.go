// Package dispatch hands work to workers and records their results. An item has at most one claim at a time, and the
// report of a superseded claim cannot overwrite a newer one.
//
// A worker claims items of the work queue, and later reports on each. This package does what all types of work have
// in common. Each type has a Handler in a subpackage.
package dispatch

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Dispatcher serves the calls that all types of work share.
type Dispatcher struct {
	Store    *store.Store
	Pipeline *write.Pipeline
	Tracer   trace.Tracer
	// Handlers are offered each batch of claimed items, in order.
	Handlers []Handler
}

// Handler is the state service's side of one type of work. If workers report results of that work, it also implements
// ReportReader.
type Handler interface {
	// Claim decides on the items of its type in a batch.
	Claim(b *Batch) error
}

// ReportReader reads the results that workers report.
type ReportReader interface {
	// ReadReport runs before the store is locked, so anything slow belongs here. It returns nil for a report of another
	// type of work. It may add to needs the rows that recording the result will read.
	ReadReport(report *workerv1.Report, needs *store.Needs) Result
}

// Result is a report that its handler has read.
type Result interface {
	// Record stores the result of an item whose claim is still valid, and frees the item, usually by calling Requeue.
	// Like store.Op's Run, it may be called more than once.
	Record(w *write.Writer, item store.Work) error
}

// Prefetcher is a Result that needs further rows, which are known only once its resource has been read.
type Prefetcher interface {
	Prefetch(w *write.Writer, needs *store.Needs)
}

// LateResult is a Result of which a part must be stored even after its claim has passed to another worker.
type LateResult interface {
	RecordLate(w *write.Writer) error
}

// Heartbeat renews a worker's lease.
func (d *Dispatcher) Heartbeat(
	ctx context.Context, request *workerv1.HeartbeatRequest,
) (*workerv1.HeartbeatResponse, error) {
	if request.GetWorker() == "" {
		return nil, fault.New(fault.Invalid, "a heartbeat must name its worker")
	}
	err := d.Store.Heartbeat(ctx, request.GetWorker(), request.GetLease().AsDuration(), request.GetTokens())
	return &workerv1.HeartbeatResponse{}, err
}

// NeedItem adds to needs an item of work and, if it is a pass, its resource.
func NeedItem(needs *store.Needs, id work.ID) {
	needs.Work = append(needs.Work, id)
	if uid := id.UID(); uid != "" {
		needs.UIDs = append(needs.UIDs, uid)
	}
}

// StartSpans starts a span in the trace of each item of a batched call. It returns their traceparents, and a function
// that ends them.
func StartSpans[T interface{ GetTraceparent() string }](
	ctx context.Context, tracer trace.Tracer, name, method string, items []T,
) (traceparents []string, end func()) {
	traceparents = make([]string, len(items))
	var started []trace.Span
	for i, item := range items {
		if item.GetTraceparent() == "" {
			continue
		}
		traced, span := telemetry.Continue(ctx, tracer, item.GetTraceparent(), name,
			trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(
				attribute.String("rpc.system.name", "grpc"), attribute.String("rpc.method", strings.TrimPrefix(method, "/"))))
		traceparents[i] = telemetry.Traceparent(traced)
		started = append(started, span)
	}
	return traceparents, func() {
		for _, span := range started {
			span.End()
		}
	}
}
