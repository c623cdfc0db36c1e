package pass

import (
	"cmp"
	"context"
	"fmt"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

// maxObservationBytes allows an observation to be somewhat larger than the largest spec.
const maxObservationBytes = 3 * limits.ResourceBytes / 2

// mayCall waits until the provider may be called. It returns nil if the pass continues.
func (p *pass) mayCall(ctx context.Context) *ending {
	if l, now := p.m.GetLedger(), p.claim.Now(); decide.Before(now, l.GetNotBefore()) {
		return deferred(l.GetNotBefore().AsTime().Sub(now))
	}
	p.m.Ledger.NotBefore = nil
	if end := p.awaitRateLimit(ctx); end != nil {
		return end
	}
	if !p.claim.Live() {
		return interrupted()
	}
	p.acted = true
	return nil
}

func (p *pass) observe(ctx context.Context) *ending {
	if end := p.mayCall(ctx); end != nil {
		return end
	}
	began := p.claim.Now()
	resource, end := p.call(ctx, "observe", false)
	resource.Recheck = p.asked && len(p.done) == 0
	result := p.Providers.Observe(providers.ScopeOf(p.m.GetRoute()), resource)
	end(result.Error)
	got := result.Observation
	ledger.Observed(p.m, got, began)
	p.triedConfig = got != nil || result.Error.GetConnectFailed()
	p.connectError = ""
	if result.Error.GetConnectFailed() {
		p.connectError = p.clean(result.Error.GetMessage())
	}
	if got == nil && p.m.GetWaiting() != "" {
		// The fields that are still unresolved may be the cause of the error.
		return &ending{Step: decide.Waiting(p.m, began), after: result.Error.GetRetryAfter().AsDuration()}
	}
	if got == nil {
		// Even a terminal error is retried, because otherwise only a person could make the resource continue.
		failure := p.failed(cannotObserve, result.Error)
		failure.refused = failure.Action == decide.Halt
		failure.Action = decide.Fail
		return failure
	}
	p.got = p.masked(got)
	p.differing = decide.Differences(p.m, got)
	p.began = began
	p.newCopy = cmp.Or(decide.NewCopy(p.m, got), p.newCopy)
	if !decide.SameTarget(p.m.GetLedger(), got) {
		return nil
	}
	p.observed = true
	if !p.ours() {
		p.status.AtProvider = nil
		return nil
	}
	p.keepPrivateState(got.PrivateState)
	if err := p.keepAtProvider(got.GetAtProvider()); err != nil {
		return p.failed(cannotObserve, &providerv1.Error{Message: "the provider's atProvider " + err.Error()})
	}
	return nil
}

// ours reports whether the latest observation is of an external resource that the resource owns or only observes.
func (p *pass) ours() bool {
	return p.got.GetExists() && decide.SameTarget(p.m.GetLedger(), p.got) &&
		decide.Ownership(p.m, p.got) != workerv1.Origin_ORIGIN_UNSPECIFIED
}

func (p *pass) keepAtProvider(text string) error {
	if len(text) > maxObservationBytes {
		return fmt.Errorf("has %d bytes, past the limit of %d", len(text), maxObservationBytes)
	}
	canonical, err := jsondoc.CanonicalObject(text)
	if err == nil {
		p.status.AtProvider = []byte(canonical)
	}
	return err
}
