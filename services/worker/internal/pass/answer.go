package pass

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
	"github.com/setpoint/setpoint/services/worker/internal/ledger"
)

// If no replica knows of a create, passes ask about it every askInterval until its deadline, but for no less than
// minAsking and no more than maxAsking.
const (
	askInterval = time.Second
	minAsking   = 5 * time.Second
	maxAsking   = 30 * time.Second
)

// recoverCall finds out the outcome of a call that an earlier pass sent.
func (p *pass) recoverCall(ctx context.Context) *ending {
	call := p.m.GetLedger().GetCall()
	p.acted = true
	if call.GetRefused() {
		ledger.Refused(p.m.GetLedger(), p.claim.Now())
		return nil
	}
	if !p.claim.Live() {
		return interrupted()
	}
	began := time.Now()
	operation, unsure, err := p.Providers.Operation(ctx, p.m.GetRoute().GetAddress(), call.GetOperationId())
	p.claim.Took("ask", began)
	p.Meter.Failure(p.m.GetRoute().GetProvider(), verbName(call.GetVerb()), operation.GetError())
	// Orphaning must work even if the provider is gone for good.
	givingUp := p.m.GetDeleting() && p.m.GetOrphan() && !p.m.GetCancelling() &&
		p.claim.Now().After(ledger.Settled(call, p.traits()))
	switch {
	case err != nil && !givingUp:
		return p.failed(cannot(call.GetVerb()), &providerv1.Error{Message: err.Error()})
	case operation.GetState() == nil && unsure && !givingUp && p.worthAskingAgain():
		const message = "asking the provider's replicas what became of the create"
		return &ending{Step: decide.Step{Action: decide.Wait, Message: message}, after: askInterval}
	case operation.GetState() == nil:
		ledger.Unanswered(p.m.GetLedger(), p.traits())
		return nil
	}
	end := p.settle(ctx, operation)
	if call.GetGeneration() == p.m.GetGeneration() {
		return end
	}
	// The outcome of a call for an older spec says nothing about the current one.
	clear(p.done)
	if operation.GetRunning() == nil {
		return nil
	}
	return end
}

// worthAskingAgain reports whether to keep asking about a create that would otherwise park the resource. The replica
// that is running it, or the worker that never sent it, may still report.
func (p *pass) worthAskingAgain() bool {
	l := p.m.GetLedger()
	now := p.claim.Now()
	if !l.GetCreateUnresolved() || p.traits().GetFoundBy() != providerv1.FoundBy_FOUND_BY_NOTHING {
		return false
	}
	if l.GetCall().GetAskUntil() == nil {
		asking := min(max(l.GetCall().GetDeadline().AsTime().Sub(now), minAsking), maxAsking)
		l.Call.AskUntil = timestamppb.New(now.Add(asking))
	}
	return decide.Before(now, l.GetCall().GetAskUntil())
}

// settle records the provider's answer to the outstanding call.
func (p *pass) settle(ctx context.Context, operation *providerv1.Operation) *ending {
	l := p.m.GetLedger()
	call := l.GetCall()
	done := operation.GetDone()
	failure := operation.GetError()
	if done != nil && call.GetVerb() == workerv1.Verb_VERB_CREATE &&
		l.GetExternalName() == "" && done.GetExternalName() == "" {
		done = nil
		failure = &providerv1.Error{Message: "the provider says that it created the external resource, but gave no id"}
	}
	partial := operation.GetPartial()
	made := partial != nil && call.GetVerb() == workerv1.Verb_VERB_CREATE &&
		cmp.Or(l.GetExternalName(), partial.GetExternalName()) != ""
	if made || partial != nil && call.GetVerb() != workerv1.Verb_VERB_CREATE {
		p.keepPrivateState(partial.PrivateState)
	}
	if call.GetVerb() == workerv1.Verb_VERB_UPDATE {
		ledger.Updated(l, partial)
	}
	switch class := failure.GetClass(); {
	case operation.GetRunning() != nil:
		return &ending{Step: decide.Step{Action: decide.Wait}, after: operation.GetRunning().GetPollAfter().AsDuration()}
	case done != nil:
		ledger.Done(l, p.traits(), done, p.claim.Latest())
		p.setLedger(l)
		p.keepPrivateState(done.PrivateState)
		p.done[call.GetVerb()] = true
		p.created = p.created || call.GetVerb() == workerv1.Verb_VERB_CREATE
		p.got = nil
		p.repaired = append(p.repaired, call.GetRepairs()...)
		// A delete may have to be sent again while its external resource lingers.
		p.writeDone = call.GetVerb() != workerv1.Verb_VERB_DELETE && call.GetGeneration() == p.m.GetGeneration()
		p.announce(ctx, call)
		return nil
	case made:
		ledger.PartlyCreated(l, p.traits(), partial, p.claim.Latest())
		p.setLedger(l)
		p.created = true
		p.got = nil
		p.announce(ctx, call)
		// Whatever the error's class, another pass must observe what was created.
		failure = &providerv1.Error{Message: failure.GetMessage(), RetryAfter: failure.GetRetryAfter()}
	case partial != nil && call.GetVerb() == workerv1.Verb_VERB_CREATE:
		ledger.Unanswered(l, p.traits())
	case class == providerv1.ErrorClass_ERROR_CLASS_RETRY || class == providerv1.ErrorClass_ERROR_CLASS_TERMINAL:
		p.refused = call.GetOperationId()
		ledger.Refused(l, p.claim.Now())
	case failure.GetEnded():
		ledger.Ended(l, p.traits(), p.claim.Latest())
	default:
		ledger.Unanswered(l, p.traits())
	}
	return p.failed(cannot(call.GetVerb()), failure)
}
