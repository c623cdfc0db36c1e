package pass

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

const (
	firstBackoff = 250 * time.Millisecond
	lastBackoff  = time.Minute
	// longestWait limits how long the completion of a slow create can go unnoticed.
	longestWait = 5 * time.Second
	// longestDelay limits the delay that a provider can ask for.
	longestDelay = time.Hour
)

// ending describes how a pass ends: with a step that needs no call, or with no step if it was interrupted.
type ending struct {
	decide.Step
	// event is the reason of a warning event to record with the Message.
	event string
	// after is how long the provider or the rate limit asked the worker to wait.
	after time.Duration
	// refused is true if the provider refused to observe with this spec.
	refused bool
	// recheck asks for another pass after a Halt.
	recheck bool
}

// interrupted ends a pass that is no longer allowed to continue. Another pass follows at once.
func interrupted() *ending { return &ending{} }

// deferred ends a pass that must wait before it makes a call. It returns nil if there is no need to wait.
func deferred(after time.Duration) *ending {
	if after <= 0 {
		return nil
	}
	return &ending{after: after}
}

// failed ends a pass with a provider's error.
func (p *pass) failed(event string, failure *providerv1.Error) *ending {
	message := cmp.Or(p.clean(failure.GetMessage()), "the provider failed and gave no reason")
	end := &ending{
		Step:  decide.Step{Action: decide.Fail, Reason: status.ReconcileError, Message: message},
		event: event, after: failure.GetRetryAfter().AsDuration(),
	}
	if failure.GetClass() == providerv1.ErrorClass_ERROR_CLASS_TERMINAL {
		end.Action = decide.Halt
	}
	return end
}

// Backoff returns the delay after that many consecutive failures. Its jitter keeps resources that failed together
// from being retried together.
func Backoff(attempts int32) time.Duration {
	pause := min(firstBackoff<<min(max(attempts, 0), 16), lastBackoff*4/5)
	return pause + rand.N(pause/4)
}

func (p *pass) report(ctx context.Context, end *ending) *workerv1.Report {
	l := p.m.GetLedger()
	if end.Action == "" && end.after > 0 && !p.acted {
		// The report has no outcome, so a client that is waiting for this pass keeps waiting.
		return &workerv1.Report{AgainAfter: durationpb.New(end.after), Attempts: p.claim.GetAttempts()}
	}
	p.announceRepairs(ctx, end)
	switch {
	case end.Action == decide.Rest:
		ledger.Rest(p.m, p.repaired, p.claim.Now())
		l.Unproven = l.GetUnproven() && len(p.differing) > 0
	case status.Waiting(end.Reason) && !p.m.GetObservable():
		l.Digest = nil
	case end.after > 0 && (end.Action == decide.Fail || end.Action == decide.Halt):
		l.NotBefore = timestamppb.New(p.claim.Latest().Add(min(end.after, longestDelay)))
	}
	was := p.status.Get(status.Synced)
	p.setConditions(end)
	p.recordEnding(ctx, end, was)

	outcome := &workerv1.Outcome{
		Progress: &workerv1.Progress{
			Generation: p.m.GetGeneration(), Ledger: l, Status: p.status.String(), Events: p.events, WriteDone: p.writeDone,
		},
		Converged: end.Action == decide.Rest, Forget: end.Action == decide.Forget,
		LeftBehind: end.LeftBehind, Created: p.created,
		RefusedOperation: p.refused, Copy: p.newCopy,
	}
	// A mark that appears to have been refused may still have stored a newer status than the one that was claimed.
	if end.Action == "" && p.refused != "" {
		outcome.Progress.Status = ""
	}
	if p.triedConfig {
		outcome.ConfigKey = p.m.GetRoute().GetConfigKey()
		outcome.ConnectError = p.connectError
	}
	if p.observed || end.Action == decide.Fail || end.Action == decide.Halt {
		outcome.Observed = new(p.observed)
	}
	if p.privateChanged {
		outcome.Progress.Private = p.m.GetPrivate()
	}
	if outcome.GetConverged() {
		outcome.Matched = len(p.changes()) == 0
		outcome.LateInit = p.got.GetLateInit()
		for _, d := range p.got.GetNotReset() {
			outcome.NotReset = append(outcome.NotReset, d.GetPath())
		}
		for _, d := range p.retained() {
			outcome.Retained = append(outcome.Retained, d.GetPath())
		}
		outcome.ConnectionDetails, outcome.DetailsStale = p.connectionDetails()
	}
	if p.created {
		outcome.Ref = &apiv1.ResourceRef{Kind: p.m.GetKind(), Namespace: p.m.GetNamespace(), Name: p.m.GetName()}
	}
	report := &workerv1.Report{
		Result: &workerv1.Report_Outcome{Outcome: outcome}, Frozen: end.Reason == status.ReconcilePaused,
	}
	p.schedule(report, end)
	return report
}

// schedule sets when the next pass is due, if one is needed without a wake-up.
func (p *pass) schedule(report *workerv1.Report, end *ending) {
	attempts := p.claim.GetAttempts()
	asked := min(max(end.after, 0), longestDelay)
	var after time.Duration
	switch {
	case end.Action == "":
		report.AgainAfter = durationpb.New(asked)
		report.Attempts = attempts
		return
	case end.Action == decide.Fail || end.recheck:
		after = max(Backoff(attempts), asked)
		report.Attempts = attempts + 1
	case end.Action == decide.Wait:
		after = cmp.Or(asked, min(Backoff(attempts), longestWait))
		report.Attempts = attempts + 1
	case end.Reason == status.WaitingForDependency && p.m.GetNotFoundTime() != nil:
		after = max(p.m.GetNotFoundTime().AsTime().Sub(p.claim.Now()), firstBackoff)
	case end.Action == decide.Rest:
		// A field must stop showing as contested when the window ends, even though no sweep sees a change.
		if contested, until := ledger.Contested(p.m.GetLedger()); len(contested) > 0 {
			after = until.Sub(p.claim.Now())
		}
	}
	// Run again once an unanswered call has settled, to correct whatever it did.
	if hold, now := p.m.GetLedger().GetHoldUntil(), p.claim.Now(); decide.Before(now, hold) && asked == 0 {
		untilSettled := hold.AsTime().Sub(now)
		after = min(cmp.Or(after, untilSettled), untilSettled)
	}
	if after > 0 {
		report.AgainAfter = durationpb.New(after)
	}
}

// recordEnding records the ending in the events, the log and the trace.
func (p *pass) recordEnding(ctx context.Context, end *ending, was status.Condition) {
	synced := p.status.Get(status.Synced)
	// The state service records the event for a hold, because the hold's message changes with the stored data.
	held := synced.Reason == status.AwaitingApproval
	isNew := synced.Reason != was.Reason || synced.Message != was.Message && !held
	trouble := end.Action == decide.Fail ||
		end.Action == decide.Halt && end.Reason != status.WaitingForDependency && end.Reason != status.ReconcilePaused
	isContested := func(path string) bool { return slices.Contains(p.status.Contested, path) }
	if end.Action == decide.Rest && slices.ContainsFunc(p.repaired, isContested) {
		p.events = append(p.events, warning(fighting, contestedMessage(p.status.Contested)))
	}
	switch {
	case end.LeftBehind:
		p.events = append(p.events, normal(orphaned, fmt.Sprintf("left %q in place", p.m.GetExternalName())))
	case end.event != "":
		p.events = append(p.events, warning(end.event, end.Message))
	case trouble && isNew && !held:
		p.events = append(p.events, warning(synced.Reason, end.Message))
	}
	if trouble && isNew {
		p.Log.InfoContext(ctx, "not synced", "kind", p.m.GetKind(), "namespace", p.m.GetNamespace(), "name", p.m.GetName(),
			"reason", synced.Reason, "error", end.Message)
	}
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.SetAttributes(attribute.String("setpoint.pass.outcome", cmp.Or(string(end.Action), "interrupted")))
		if trouble {
			span.SetStatus(codes.Error, end.Message)
		}
	}
}
