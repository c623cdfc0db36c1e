package pass

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/setpoint/setpoint/internal/platform/telemetry"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

// call starts timing and tracing a call to the provider. It returns the resource to send, and a function to call
// afterwards with the provider's error, if any.
func (p *pass) call(ctx context.Context, verb string, creating bool) (*providerv1.Resource, func(*providerv1.Error)) {
	resource := providers.Resource(p.m, p.status.AtProvider, creating)
	route := p.m.GetRoute()
	resource.Claim = p.claim.GetToken()
	span := trace.SpanFromContext(context.Background())
	began := time.Now()
	if trace.SpanContextFromContext(ctx).IsValid() {
		ctx, span = providers.StartSpan(ctx, p.Tracer, verb, route.GetAddress())
		resource.Traceparent = telemetry.Traceparent(ctx)
	}
	return resource, func(failure *providerv1.Error) {
		span.End()
		p.claim.Took(verb, began)
		p.Meter.Call(ctx, route.GetProvider(), verb, time.Since(began), failure)
	}
}

// count updates the metrics for a finished pass. Drift is counted as found only once, however many passes it lasts.
func (p *pass) count(ctx context.Context, end *ending, wasDrifted bool, began time.Time) {
	provider := p.m.GetRoute().GetProvider()
	p.Meter.Pass(ctx, provider, end.outcome(), time.Since(began))
	repaired := len(p.repaired) > 0 && end.Action == decide.Rest || p.gone && p.created
	seen := p.gone || len(p.repaired) > 0 || p.drifted()
	p.Meter.Drift(provider, seen && !wasDrifted && p.claim.GetAttempts() == 0, repaired)
}

func (p *pass) drifted() bool { return p.status.Get(status.UpToDate).Reason == status.Drifted }

func (end *ending) outcome() meter.Outcome {
	switch {
	case end.Action == "":
		return meter.Deferred
	case end.Action == decide.Rest:
		return meter.Converged
	case end.Action == decide.Forget:
		return meter.Deleted
	case end.Action == decide.Fail:
		return meter.Failed
	case end.Action == decide.Wait, end.Reason == status.WaitingForDependency, end.Reason == status.ReconcilePaused:
		return meter.Waiting
	default:
		return meter.Parked
	}
}
