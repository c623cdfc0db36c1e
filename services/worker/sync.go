package worker

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/telemetry"
	"github.com/setpoint/setpoint/services/worker/internal/pass"
)

// The bounds on a pause that a provider asks for.
const (
	shortestRequeue = 100 * time.Millisecond
	longestRequeue  = 24 * time.Hour
)

// sync is the pass of a composite resource. The state service makes children of the answer.
func (w *worker) sync(ctx context.Context, j job) *workerv1.Report {
	c := j.GetComposite()
	leave := w.targets.Enter(j.stopping, c.GetAddress())
	if leave == nil {
		return &workerv1.Report{AgainAfter: durationpb.New(deferral), Attempts: j.GetAttempts()}
	}
	defer leave()

	called, span := w.tracer.Start(ctx, "sync", trace.WithSpanKind(trace.SpanKindClient))
	if parent := c.GetParent(); parent != nil {
		parent.Traceparent = telemetry.Traceparent(called)
	}
	result := w.providers.Sync(c)
	span.End()
	if failure := result.GetError(); failure != nil {
		trace.SpanFromContext(ctx).SetStatus(codes.Error, failure.GetMessage())
	}
	backoff := max(pass.Backoff(j.GetAttempts()), min(result.GetError().GetRetryAfter().AsDuration(), longestRequeue))
	report := &workerv1.Report{Result: &workerv1.Report_Synced{Synced: &workerv1.Synced{
		Ref: c.GetRef(), Generation: c.GetGeneration(), Result: result, Backoff: durationpb.New(backoff),
	}}}
	if after := result.GetDesired().GetRequeueAfter(); after != nil {
		report.AgainAfter = durationpb.New(min(max(after.AsDuration(), shortestRequeue), longestRequeue))
	}
	return report
}
