// Package pass runs one pass over a managed resource: observe, compare, act,
// observe again, and say what to record.
//
// What to do is package decide's business, and what follows from it is package
// ledger's. This package makes the calls, and words the status and the events.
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
	"github.com/setpoint/setpoint/services/worker/internal/budget"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

// Claim is what a pass needs from the state service.
type Claim interface {
	GetManaged() *workerv1.Managed
	GetAttempts() int32
	GetToken() string
	// Now and Latest return the earliest and the latest time that the store's clock may show.
	Now() time.Time
	Latest() time.Time
	// Live reports whether the claim is known to hold, so that a call may start.
	Live() bool
	// Mark makes progress durable, and asks to make the write of an intent, which may be
	// nil. Unless its verdict accepts it, the progress was not stored.
	Mark(traceparent string, progress *workerv1.Progress, intent *workerv1.Intent) (*workerv1.MarkResult, error)
	// Took notes a step that began at some time, and has just ended.
	Took(step string, began time.Time)
	// Owner names the other resource that holds a ledger's thing, if one does.
	Owner(l *workerv1.Ledger) (string, error)
}

// Runner runs passes.
type Runner struct {
	Providers *providers.Pool
	Budget    *budget.Budget
	Log       *slog.Logger
	Tracer    trace.Tracer
	Meter     *meter.Meter
}

// pass is one run. Its m changes as it goes, and always holds what is known.
type pass struct {
	*Runner
	claim  Claim
	m      *workerv1.Managed
	status status.Status
	// pay waits until the rate limit allows one more call. It returns nil if the pass goes on.
	pay func(context.Context) *ending

	// got is the observation since the last write, if any, and began is its start.
	got   *providerv1.Observation
	began time.Time
	// observed says that some observation of this pass has reached the resource's target.
	observed bool
	// differing is what counts of got's differences, before secrets were masked.
	differing []*providerv1.Difference
	// done lists the writes that have worked for this generation.
	done map[workerv1.Verb]bool
	// created says that a create was seen to finish, for whichever generation.
	created bool
	// refused is the id of a call of this pass that is known to have written nothing.
	refused string
	// asked says that the pass is in the lane of edits with no edit to make, so someone has asked for it.
	asked bool
	// newCopy is the copy of a target that the pass has found, if it is news.
	newCopy *workerv1.TargetCopy
	// acted says that the provider has been called.
	acted bool
	// triedConfig says that the latest observation has shown whether the ProviderConfig leads to
	// a connection. If it does not, connectError says why.
	triedConfig  bool
	connectError string
	// repaired lists the paths whose drift an update has corrected.
	repaired []string
	// gone says that the thing has been found to have vanished.
	gone bool

	// What has yet to be sent to the state service.
	events         []*workerv1.Event
	privateChanged bool
	tookOver       bool
	writeDone      bool
}

// Run carries out a pass, and returns its report. It stops waiting for its rate
// limit when stopping ends.
func (r *Runner) Run(ctx, stopping context.Context, claim Claim, lane workerv1.Lane) *workerv1.Report {
	p, admitted := r.newPass(claim), false
	p.asked = lane == workerv1.Lane_LANE_EDIT && ledger.Drifted(p.m)
	p.pay = func(context.Context) *ending {
		var later time.Duration
		var err error
		if admitted {
			err = r.Budget.Continue(stopping, p.m.GetRoute())
		} else {
			later, err = r.Budget.Admit(stopping, p.m.GetRoute(), lane)
		}
		if admitted = true; err != nil {
			later = firstBackoff
		}
		return deferred(later)
	}
	began, wasDrifted := time.Now(), p.drifted()
	end := p.run(ctx)
	defer p.count(ctx, end, wasDrifted, began)
	return p.report(ctx, end)
}

func (r *Runner) newPass(claim Claim) *pass {
	m := claim.GetManaged()
	m.Ledger, m.Private = cmp.Or(m.GetLedger(), &workerv1.Ledger{}), cmp.Or(m.GetPrivate(), &workerv1.Private{})
	p := &pass{Runner: r, claim: claim, m: m, done: map[workerv1.Verb]bool{}}
	// A status that cannot be read is written afresh.
	p.status, _ = status.Parse(m.GetStatus())
	return p
}

func (p *pass) run(ctx context.Context) *ending {
	if p.m.GetLedger().GetCall() != nil {
		if end := p.askAfter(ctx); end != nil {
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

// take carries out a step. It returns nil if the pass goes on.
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
			return p.refuseStranger(step)
		}
		return &ending{Step: step}
	}
}

func (p *pass) traits() *providerv1.Traits { return p.m.GetRoute().GetTraits() }

// setLedger keeps the name that calls go by in step with the ledger.
func (p *pass) setLedger(l *workerv1.Ledger) {
	if p.m.Ledger = l; l.GetTarget() != "" {
		p.m.ExternalName = l.GetExternalName()
	}
}

func (p *pass) keepPrivateState(state []byte) {
	if state != nil && string(state) != string(p.m.GetPrivate().GetProviderState()) {
		p.m.Private.ProviderState, p.privateChanged = state, true
	}
}
