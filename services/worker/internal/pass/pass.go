// Package pass runs one pass over a managed resource: it observes, compares, writes, observes again, and returns
// what to record. Every write is preceded by a mark in the store, and no call starts once the claim may have been
// lost.
//
// Package decide chooses the steps, and package ledger records their results. This package makes the calls, and
// produces the status and the events.
package pass

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/trace"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
	"github.com/setpoint/setpoint/services/worker/internal/ratelimit"
)

// Claim is what a pass needs from the state service.
type Claim interface {
	GetManaged() *workerv1.Managed
	GetAttempts() int32
	GetToken() string
	// Now and Latest return the earliest and the latest time that the store's clock may show.
	Now() time.Time
	Latest() time.Time
	// Live reports whether the claim is known to be valid, so that a call may start.
	Live() bool
	// Mark stores progress, and asks for permission to make the write that intent describes. The intent may be nil.
	// Unless the verdict is ACCEPTED, the progress was not stored.
	Mark(traceparent string, progress *workerv1.Progress, intent *workerv1.Intent) (*workerv1.MarkResult, error)
	// Took records a step that began at the given time and has just ended.
	Took(step string, began time.Time)
	// Owner returns the name of the other resource that owns a ledger's external resource, if there is one.
	Owner(l *workerv1.Ledger) (string, error)
}

// Runner runs passes.
type Runner struct {
	Providers  *providers.Pool
	RateLimits *ratelimit.Limiter
	Log        *slog.Logger
	Tracer     trace.Tracer
	Meter      *meter.Meter
}

// pass is the state of one run. m is the resource as the claim describes it, and the pass keeps it up to date with
// everything that it learns. A method that returns an *ending returns nil if the pass continues.
type pass struct {
	*Runner
	claim  Claim
	m      *workerv1.Managed
	status status.Status
	// awaitRateLimit waits until the rate limit allows one more call. It returns nil if the pass continues.
	awaitRateLimit func(context.Context) *ending

	// got is the latest observation since the last write, if any, and began is when it started.
	got   *providerv1.Observation
	began time.Time
	// observed is true if any observation in this pass has reached the resource's target.
	observed bool
	// differing holds the differences in got that count, before secrets were masked.
	differing []*providerv1.Difference
	// done lists the writes that have succeeded for this generation.
	done map[workerv1.Verb]bool
	// created is true if the pass learned that a create has finished, for any generation.
	created bool
	// refused is the id of a call in this pass that is known to have written nothing.
	refused string
	// asked is true if the pass is in the edit lane but has no edit to apply, which means that someone requested it.
	asked bool
	// newCopy is a copy of the target that this pass was the first to find.
	newCopy *workerv1.TargetCopy
	// acted is true once the provider has been called.
	acted bool
	// triedConfig is true if the latest observation showed whether a connection can be made with the ProviderConfig.
	// If it cannot, connectError says why.
	triedConfig  bool
	connectError string
	// repaired lists the paths whose drift an update has corrected.
	repaired []string
	// gone is true if the external resource was found to have vanished.
	gone bool

	// These have not been sent to the state service yet.
	events         []*workerv1.Event
	privateChanged bool
	tookOver       bool
	writeDone      bool
}

// Run carries out a pass and returns its report. When stopping ends, it stops waiting for the rate limit.
func (r *Runner) Run(ctx, stopping context.Context, claim Claim, lane workerv1.Lane) *workerv1.Report {
	p := r.newPass(claim)
	admitted := false
	p.asked = lane == workerv1.Lane_LANE_EDIT && ledger.Drifted(p.m)
	p.awaitRateLimit = func(context.Context) *ending {
		var later time.Duration
		var err error
		if admitted {
			err = r.RateLimits.Continue(stopping, p.m.GetRoute())
		} else {
			later, err = r.RateLimits.Admit(stopping, p.m.GetRoute(), lane)
		}
		admitted = true
		if err != nil {
			later = firstBackoff
		}
		return deferred(later)
	}
	began := time.Now()
	wasDrifted := p.drifted()
	end := p.run(ctx)
	defer p.count(ctx, end, wasDrifted, began)
	return p.report(ctx, end)
}

func (r *Runner) newPass(claim Claim) *pass {
	m := claim.GetManaged()
	m.Ledger = cmp.Or(m.GetLedger(), &workerv1.Ledger{})
	m.Private = cmp.Or(m.GetPrivate(), &workerv1.Private{})
	p := &pass{Runner: r, claim: claim, m: m, done: map[workerv1.Verb]bool{}}
	// A status that cannot be parsed is replaced.
	p.status, _ = status.Parse(m.GetStatus())
	return p
}

// run first finds out what became of a call that an earlier pass left unanswered. It then takes the steps that
// package decide picks, until one ends the pass.
func (p *pass) run(ctx context.Context) *ending {
	if p.m.GetLedger().GetCall() != nil {
		if end := p.recoverCall(ctx); end != nil {
			return end
		}
	}
	for {
		if end := p.take(ctx, p.next()); end != nil {
			return end
		}
	}
}

func (p *pass) next() decide.Step {
	if p.got == nil {
		return decide.Next(p.m, nil, p.claim.Now())
	}
	return decide.Next(p.m, p.got, p.began)
}

// take carries out a step. It returns nil if the pass continues.
func (p *pass) take(ctx context.Context, step decide.Step) *ending {
	switch step.Action {
	case decide.Observe:
		return p.observe(ctx)
	case decide.Bind:
		return p.bind(ctx, step.Origin)
	case decide.Release:
		p.release(step.LeftBehind)
		return nil
	case decide.Create:
		return p.write(ctx, workerv1.Verb_VERB_CREATE, step)
	case decide.Update:
		return p.write(ctx, workerv1.Verb_VERB_UPDATE, step)
	case decide.Delete:
		return p.write(ctx, workerv1.Verb_VERB_DELETE, step)
	default:
		if step.Reason == status.AlreadyExists && !p.ours() {
			return p.haltOnConflict(step)
		}
		return &ending{Step: step}
	}
}

func (p *pass) traits() *providerv1.Traits { return p.m.GetRoute().GetTraits() }

// setLedger replaces the ledger, and updates the external name that calls use to match it.
func (p *pass) setLedger(l *workerv1.Ledger) {
	p.m.Ledger = l
	if l.GetTarget() != "" {
		p.m.ExternalName = l.GetExternalName()
	}
}

func (p *pass) keepPrivateState(state []byte) {
	if state != nil && string(state) != string(p.m.GetPrivate().GetProviderState()) {
		p.m.Private.ProviderState = state
		p.privateChanged = true
	}
}
