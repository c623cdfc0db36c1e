package composite

import (
	"strings"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/conditions"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

const maxMessageBytes = 4000

// show stores a parent's status after a Sync.
func show(w *write.Writer, r *store.Record, a *Answer, outcome *Outcome) error {
	next := r.Clone()
	generation := r.Generation()
	if outcome.Problem != "" {
		return ShowProblem(w, next, outcome.Problem, "CannotSync")
	}
	if outcome.held != "" {
		return showUnsynced(w, next, status.AwaitingApproval, outcome.held)
	}
	known, err := conditions.Reported(w, r, a.status, status.Ready, status.Synced)
	if err != nil {
		return err
	}
	changed, rewritten := recordChildEvents(w, r, outcome.Results)
	if rewritten != "" {
		countRewrite(w, next.GetComposite())
	} else {
		next.Composite.Rewrites, next.Composite.BackoffUntil = 0, nil
	}
	synced := status.Condition{
		Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: generation,
	}
	notSynced := func(reason, message string) {
		synced.Status, synced.Reason, synced.Message = status.False, reason, message
	}
	if next.GetComposite().GetBackoffUntil() != nil {
		notSynced(status.NotConverging, "every pass rewrites "+rewritten)
	} else if held := holds.DescribeBelow(w, r); held != "" {
		notSynced(status.AwaitingApproval, clip(held))
	} else if outcome.Blocker != "" {
		notSynced(status.WaitingForDependency, outcome.Blocker)
	}
	if a.desired().GetNotFound() && !a.desired().GetReady() && synced.Status == status.True {
		outcome.Recheck = r.GetAuthorship().GetTime().AsTime().Add(inputs.NotFoundGrace).Sub(w.Now())
		if outcome.Recheck <= 0 {
			notSynced(status.DependencyNotFound, clip(a.desired().GetMessage()))
		}
	}
	known.Set(synced, w.Now())
	consent.NoteSync(next, outcome.postponed)
	changed = changed || outcome.childDeleted || r.GetComposite().GetChildrenOutdated()
	switch settled := !changed && outcome.Blocker == "" && !dropsUnderWay(w, r); {
	case !a.desired().GetReady():
		SetUnready(w, &known, clip(a.desired().GetMessage()))
		showFailure(w, r, &known)
	case settled:
		known.Set(status.Condition{
			Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: generation,
		}, w.Now())
		next.Adopt = false
		next.Pending = nil
		if !outcome.stale {
			next.Authors = nil
		}
		store.EndPending(next)
		if err := supersedeAttempts(w, r); err != nil {
			return err
		}
	case known.Get(status.Ready).Status != status.True:
		SetUnready(w, &known, "")
	}
	if !outcome.stale {
		next.Composite.PolicyDigest = deletion.PolicyDigest(w, r)
	}
	StoreStatus(w, next, known)
	return w.PassOnConsent(r, consent.Consenting(r))
}

// SetUnready sets Ready to False. The reason is Creating if the resource has never been Ready, and Unavailable
// otherwise.
func SetUnready(w *write.Writer, s *status.Status, message string) {
	ready := status.Condition{
		Type: status.Ready, Status: status.False, Reason: status.Unavailable, Message: message,
		ObservedGeneration: s.Get(status.Ready).ObservedGeneration,
	}
	if ready.ObservedGeneration == 0 {
		ready.Reason = status.Creating
	}
	s.Set(ready, w.Now())
}

// ShowProblem records that a pass over next has failed, in its status and as an event.
func ShowProblem(w *write.Writer, next *store.Record, problem, event string) error {
	w.Warn(next, event, clip(problem))
	return showUnsynced(w, next, status.ReconcileError, problem)
}

// showUnsynced stores why a pass over next has changed no child. The rest of the status stays as it is.
func showUnsynced(w *write.Writer, next *store.Record, reason, message string) error {
	s, err := status.ParseOpen(next.Status())
	if err != nil {
		return err
	}
	if s.Get(status.Ready).Type == "" {
		SetUnready(w, &s, "")
	}
	s.Set(status.Condition{
		Type: status.Synced, Status: status.False, Reason: reason,
		Message: clip(message), ObservedGeneration: next.Generation(),
	}, w.Now())
	StoreStatus(w, next, s)
	return nil
}

// StoreStatus stores next with a status, and wakes its users if the status has changed.
func StoreStatus(w *write.Writer, next *store.Record, s status.Status) {
	if text := s.String(); text != next.Status() {
		next.Resource.Status = text
		w.Tx.WakeUsers(next.Key(), w.Tx.Lane())
	}
	w.UpdateStatus(next)
}

// recordChildEvents records an event for each type of change to a parent's children. It reports whether any child
// changed, and lists the children that were updated.
func recordChildEvents(
	w *write.Writer, parent *store.Record, results []*apiv1.Result,
) (changed bool, rewritten string) {
	for _, event := range []struct {
		outcome      apiv1.Outcome
		reason, verb string
	}{
		{apiv1.Outcome_OUTCOME_CREATED, "CreatedChildren", "created "},
		{apiv1.Outcome_OUTCOME_CONFIGURED, "UpdatedChildren", "updated "},
		{apiv1.Outcome_OUTCOME_PRUNED, "DeletedChildren", "deleted "},
	} {
		var children []*store.Record
		for _, result := range results {
			if result.GetOutcome() == event.outcome {
				children = append(children, &store.Record{Resource: result.GetResource()})
			}
		}
		if len(children) == 0 {
			continue
		}
		names := references.ListNames(parent, children)
		changed = true
		if event.outcome == apiv1.Outcome_OUTCOME_CONFIGURED {
			rewritten = names
		}
		w.Event(parent, event.reason, event.verb+names)
	}
	return changed, rewritten
}

func clip(text string) string {
	if len(text) > maxMessageBytes {
		return strings.ToValidUTF8(text[:maxMessageBytes], "") + "…"
	}
	return text
}
