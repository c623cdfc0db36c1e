package worker

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/platform/bus"
	"github.com/setpoint/setpoint/internal/platform/failpoint"
	"github.com/setpoint/setpoint/internal/platform/telemetry"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/claims"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/pass"
	"github.com/setpoint/setpoint/services/worker/internal/sweep"
)

const (
	// deferral is the delay before work that could not be started or finished is tried again.
	deferral = time.Second
	// describeInterval is how soon an upgraded provider's kinds are noticed.
	describeInterval = 30 * time.Second
	// longestDescribePause is short, because all of a provider's kinds depend on its description.
	longestDescribePause = 2 * time.Second
	// longestHintPause is short, so that hints resume soon after a target has recovered.
	longestHintPause = 5 * time.Second
)

// job is a claim together with the circumstances in which it was taken.
type job struct {
	*claims.Claim
	began time.Time
	// woken is the trace context of the wake-up, which may be older than the claim's.
	woken string
	// stopping ends when the worker is asked to stop.
	stopping context.Context
}

// work carries out a claim and reports it.
func (w *worker) work(ctx context.Context, j job) {
	// Routine checks create no spans. A drift repair has no parent span, so it starts a new trace.
	if j.GetManaged() != nil || j.GetComposite() != nil || j.GetTraceparent() != "" && j.GetHints() == nil {
		var span trace.Span
		ctx, span = w.startSpan(ctx, j)
		defer span.End()
	}
	w.meter.Queued(ctx, bus.LaneName(j.Lane), j.Queued())
	var report *workerv1.Report
	switch {
	case j.GetManaged() != nil:
		report = w.reconcile(ctx, j)
	case j.GetRegistration() != nil:
		report = w.describe(ctx, j)
	case j.GetComposite() != nil:
		report = w.sync(ctx, j)
	case j.GetHints() != nil:
		report = w.follow(j)
	case j.GetSweep() != nil:
		report = w.sweep(ctx, j)
	default:
		// The state service is newer than this worker. Another worker may know the type of work.
		report = &workerv1.Report{AgainAfter: durationpb.New(deferral), Attempts: j.GetAttempts()}
	}
	if j.GetManaged() != nil {
		failpoint.Hit("worker/before-report")
	}
	report.Traceparent = telemetry.Traceparent(ctx)
	if err := j.Report(report); err != nil {
		w.log.WarnContext(ctx, "cannot report a pass; it will run again", "id", j.GetId(), "error", err)
	}
}

func (w *worker) startSpan(ctx context.Context, j job) (context.Context, trace.Span) {
	ctx, span := w.tracer.Start(ctx, "reconcile", trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(j.began))
	if !span.IsRecording() {
		return ctx, span
	}
	// A pass has one parent span but may apply other changes too, so it links to their traces.
	linked := map[trace.TraceID]bool{span.SpanContext().TraceID(): true}
	for _, cause := range []string{j.GetOrigin(), j.woken} {
		if other := telemetry.SpanOf(cause); other.IsValid() && !linked[other.TraceID()] {
			linked[other.TraceID()] = true
			span.AddLink(trace.Link{SpanContext: other})
		}
	}
	ref := j.GetComposite().GetRef()
	if m := j.GetManaged(); m != nil {
		ref = &apiv1.ResourceRef{Kind: m.GetKind(), Namespace: m.GetNamespace(), Name: m.GetName()}
	}
	span.SetAttributes(
		attribute.String("messaging.system", "nats"),
		attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.destination.name", bus.WorkStream),
		attribute.String("setpoint.lane", bus.LaneName(j.Lane)),
		attribute.Int("setpoint.attempts", int(j.GetAttempts())),
		attribute.String("setpoint.uid", j.GetId()),
		attribute.String("setpoint.kind", ref.GetKind()),
		attribute.String("setpoint.namespace", ref.GetNamespace()),
		attribute.String("setpoint.name", ref.GetName()))
	_, claim := w.tracer.Start(ctx, "claim", trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(j.began))
	claim.End()
	return ctx, span
}

func (w *worker) reconcile(ctx context.Context, j job) *workerv1.Report {
	release := w.targets.Enter(j.stopping, j.Lane, j.GetManaged().GetRoute().GetConfigKey())
	if release == nil {
		w.meter.Pass(ctx, j.GetManaged().GetRoute().GetProvider(), meter.Deferred, time.Since(j.began))
		return &workerv1.Report{AgainAfter: durationpb.New(deferral), Attempts: j.GetAttempts()}
	}
	defer release()
	return w.runner.Run(ctx, j.stopping, j.Claim, j.Lane)
}

func (w *worker) describe(ctx context.Context, j job) *workerv1.Report {
	described := &workerv1.Described{
		Generation: j.GetRegistration().GetGeneration(), Provider: j.GetRegistration().GetProvider(),
	}
	report := &workerv1.Report{
		Result: &workerv1.Report_Described{Described: described}, AgainAfter: durationpb.New(describeInterval),
	}
	var err error
	if described.Description, err = w.providers.Describe(ctx, j.GetRegistration()); err != nil {
		w.meter.Failure(described.GetProvider(), "describe",
			&providerv1.Error{Class: providerv1.ErrorClass_ERROR_CLASS_RETRY})
		described.Error = strings.ToValidUTF8(err.Error(), "")
		report.AgainAfter = durationpb.New(min(pass.Backoff(j.GetAttempts()), longestDescribePause))
		report.Attempts = j.GetAttempts() + 1
	}
	return report
}

func (w *worker) sweep(ctx context.Context, j job) *workerv1.Report {
	if err := w.sweeper.Run(j.stopping, j.GetId(), j.GetSweep(), j.Live); err != nil {
		w.log.DebugContext(ctx, "a sweep did not finish", "error", err)
		return &workerv1.Report{AgainAfter: durationpb.New(deferral)}
	}
	return &workerv1.Report{}
}

// follow keeps a stream of hints open until it breaks, its config changes or the worker stops.
func (w *worker) follow(j job) *workerv1.Report {
	heard, err := w.sweeper.Follow(j.stopping, j.Claim.Claim)
	if j.stopping.Err() != nil || errors.Is(err, sweep.ErrOutdated) {
		return &workerv1.Report{AgainAfter: durationpb.New(0)}
	}
	w.log.DebugContext(j.stopping, "a stream of hints ended", "config", j.GetHints().GetConfigKey(), "error", err)
	attempts := j.GetAttempts()
	if heard {
		attempts = 0
	}
	return &workerv1.Report{
		AgainAfter: durationpb.New(min(pass.Backoff(attempts), longestHintPause)), Attempts: attempts + 1,
	}
}
