package pass

import (
	"cmp"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/worker/internal/decide"
)

// setConditions updates the conditions for the way in which the pass ended. Conditions that the pass could not
// observe stay as they were.
func (p *pass) setConditions(end *ending) {
	p.setReadyFor(end)
	p.setDrift(end)
	l := p.m.GetLedger()
	switch end.Action {
	case decide.Fail, decide.Halt:
		p.setSynced(&p.status, cmp.Or(end.Reason, status.ReconcileError), end.Message)
	case decide.Rest, decide.Forget:
		p.setSynced(&p.status, status.ReconcileSuccess, "")
	case decide.Wait:
		// During a slow retry, the last error stays visible until the retry has an answer.
		if synced := p.status.Get(status.Synced); l.GetCall() == nil || synced.ObservedGeneration != p.m.GetGeneration() ||
			synced.Reason != status.ReconcileError && synced.Reason != status.NotConverging {
			p.setSynced(&p.status, status.ReconcileSuccess, "")
		}
	}
}

func (p *pass) setReadyFor(end *ending) {
	var waitingFor string
	if end.Action == decide.Wait {
		waitingFor = end.Message
	}
	switch availability := p.got.GetAvailability(); {
	case p.m.GetDeleting():
		p.setReady(&p.status, status.Deleting, waitingFor)
	case end.Reason == status.Missing:
		p.setReady(&p.status, status.Unavailable, "the external resource does not exist")
	case status.Parked(end.Reason) && !p.ours():
		p.setReady(&p.status, status.Unavailable, "")
	case p.got == nil && p.status.Get(status.Ready).Type != "" && !p.done[workerv1.Verb_VERB_DELETE]:
	case !p.ours():
		p.setReady(&p.status, status.Creating, waitingFor)
	case availability == providerv1.Availability_AVAILABILITY_CREATING:
		p.setReady(&p.status, status.Creating, p.got.GetMessage())
	case availability == providerv1.Availability_AVAILABILITY_DELETING,
		availability == providerv1.Availability_AVAILABILITY_UNAVAILABLE:
		p.setReady(&p.status, status.Unavailable, p.got.GetMessage())
	default:
		p.setReady(&p.status, status.Available, "")
	}
}

// setReady sets Ready. Its observedGeneration is the last generation that converged, so that a client that waits for
// Ready after an edit waits for that edit.
func (p *pass) setReady(s *status.Status, reason, message string) {
	s.Set(status.Condition{
		Type: status.Ready, Status: truth(reason == status.Available), Reason: reason, Message: message,
		ObservedGeneration: p.m.GetLedger().GetConvergedGeneration(),
	}, p.claim.Now())
}

func (p *pass) setSynced(s *status.Status, reason, message string) {
	s.Set(status.Condition{
		Type: status.Synced, Status: truth(reason == status.ReconcileSuccess), Reason: reason, Message: message,
		ObservedGeneration: p.m.GetGeneration(),
	}, p.claim.Now())
}

func truth(b bool) string {
	if b {
		return status.True
	}
	return status.False
}
