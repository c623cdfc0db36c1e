package worker

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/pass"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

// The bounds of the delay that a provider can ask for.
const (
	shortestRequeue = 100 * time.Millisecond
	longestRequeue  = 24 * time.Hour
)

// sync runs the pass of a composite resource. The state service applies the children in the answer.
func (w *worker) sync(ctx context.Context, j job) *workerv1.Report {
	c := j.GetComposite()
	release := w.targets.Enter(j.stopping, j.Lane, c.GetAddress())
	if release == nil {
		w.meter.Pass(ctx, c.GetProvider(), meter.Deferred, time.Since(j.began))
		return &workerv1.Report{AgainAfter: durationpb.New(deferral), Attempts: j.GetAttempts()}
	}
	defer release()

	began := time.Now()
	outcome := meter.Converged
	called, span := providers.StartSpan(ctx, w.tracer, "sync", c.GetAddress())
	if parent := c.GetParent(); parent != nil {
		parent.Traceparent = telemetry.Traceparent(called)
	}
	result := w.providers.Sync(c)
	span.End()
	j.Took("sync", began)
	w.meter.Call(ctx, c.GetProvider(), "sync", time.Since(began), result.GetError())
	if failure := result.GetError(); failure != nil {
		trace.SpanFromContext(ctx).SetStatus(codes.Error, failure.GetMessage())
		outcome = meter.Failed
	}
	w.meter.Pass(ctx, c.GetProvider(), outcome, time.Since(began))
	backoff := max(pass.Backoff(j.GetAttempts()), min(result.GetError().GetRetryAfter().AsDuration(), longestRequeue))
	report := &workerv1.Report{Result: &workerv1.Report_Synced{Synced: &workerv1.Synced{
		Ref: c.GetRef(), Generation: c.GetGeneration(), Result: result, Backoff: durationpb.New(backoff),
	}}}
	if after := result.GetDesired().GetRequeueAfter(); after != nil {
		report.AgainAfter = durationpb.New(min(max(after.AsDuration(), shortestRequeue), longestRequeue))
	}
	return report
}
