package composite

import (
	"strings"

	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

const maxMessageBytes = 4000

// show stores a parent's status after a Sync.
func (s Store) show(r *store.Record, a *Answer, outcome *Outcome) error {
	tx, next, generation := s.Tx, r.Clone(), r.Generation()
	if outcome.Problem != "" {
		return showProblem(tx, next, outcome.Problem, "CannotSync")
	}
	if outcome.held != "" {
		return showUnsynced(tx, next, status.AwaitingApproval, outcome.held)
	}
	known, err := graph.Reported(tx, r, a.status, status.Ready, status.Synced)
	if err != nil {
		return err
	}
	changed, rewritten := tell(tx, r, outcome.Results)
	if rewritten != "" {
		countRewrite(tx, next.GetFamily())
	} else {
		next.Family.Rewrites, next.Family.RestingUntil = 0, nil
	}
	synced := status.Condition{Type: status.Synced, Status: status.True, Reason: status.ReconcileSuccess, ObservedGeneration: generation}
	if next.GetFamily().GetRestingUntil() != nil {
		synced.Status, synced.Reason, synced.Message = status.False, status.NotConverging, "every pass rewrites "+rewritten
	} else if held := graph.HeldBelow(tx, r); held != "" {
		synced.Status, synced.Reason, synced.Message = status.False, status.AwaitingApproval, clip(held)
	} else if outcome.Holdup != "" {
		synced.Status, synced.Reason, synced.Message = status.False, status.WaitingForDependency, outcome.Holdup
	}
	if a.desired().GetNotFound() && !a.desired().GetReady() && synced.Status == status.True {
		outcome.Recheck = r.GetAuthorship().GetTime().AsTime().Add(inputs.NotFoundGrace).Sub(tx.Now())
		if outcome.Recheck <= 0 {
			synced.Status, synced.Reason, synced.Message = status.False, status.DependencyNotFound, clip(a.desired().GetMessage())
		}
	}
	known.Set(synced, tx.Now())
	consent.NoteSync(next, outcome.postponed)
	switch settled := !changed && !outcome.changed && outcome.Holdup == "" && !dropsUnderWay(tx, r); {
	case !a.desired().GetReady():
		setUnready(tx, &known, clip(a.desired().GetMessage()))
		showFailure(tx, r, &known)
	case settled:
		known.Set(status.Condition{Type: status.Ready, Status: status.True, Reason: status.Available, ObservedGeneration: generation}, tx.Now())
		next.Adopt, next.Pending = false, nil
		store.EndPending(next)
		if err := supersedeFailedPods(tx, r); err != nil {
			return err
		}
	case known.Get(status.Ready).Status != status.True:
		setUnready(tx, &known, "")
	}
	if !outcome.stale {
		next.Family.Rendered = graph.Rendering(tx, r)
	}
	put(tx, next, known)
	return graph.PassOn(tx, r, consent.Consenting(r))
}

func setUnready(tx *store.Tx, s *status.Status, message string) {
	ready := status.Condition{Type: status.Ready, Status: status.False, Reason: status.Unavailable, Message: message, ObservedGeneration: s.Get(status.Ready).ObservedGeneration}
	if ready.ObservedGeneration == 0 {
		ready.Reason = status.Creating
	}
	s.Set(ready, tx.Now())
}

// showProblem stores that a pass over next has failed.
func showProblem(tx *store.Tx, next *store.Record, problem, event string) error {
	tx.Record(store.Event{Key: next.Key(), UID: next.UID(), Type: apiv1.EventType_EVENT_TYPE_WARNING, Reason: event, Message: clip(problem)})
	return showUnsynced(tx, next, status.ReconcileError, problem)
}

// showUnsynced stores why a pass over next has changed no child. What was known before stays.
func showUnsynced(tx *store.Tx, next *store.Record, reason, message string) error {
	s, err := status.ParseOpen(next.Status())
	if err != nil {
		return err
	}
	if s.Get(status.Ready).Type == "" {
		setUnready(tx, &s, "")
	}
	s.Set(status.Condition{Type: status.Synced, Status: status.False, Reason: reason, Message: clip(message), ObservedGeneration: next.Generation()}, tx.Now())
	put(tx, next, s)
	return nil
}

func put(tx *store.Tx, next *store.Record, s status.Status) {
	if text := s.String(); text != next.Status() {
		next.Resource.Status = text
		tx.WakeUsers(next.Key(), tx.Lane())
	}
	tx.Put(next)
}

// tell records an event for each sort of change to a parent's children. It reports
// whether there was any, and names the children that were rewritten.
func tell(tx *store.Tx, parent *store.Record, results []*apiv1.Result) (changed bool, rewritten string) {
	for _, sort := range []struct {
		outcome      apiv1.Outcome
		reason, verb string
	}{
		{apiv1.Outcome_OUTCOME_CREATED, "CreatedChildren", "created "},
		{apiv1.Outcome_OUTCOME_CONFIGURED, "UpdatedChildren", "updated "},
		{apiv1.Outcome_OUTCOME_PRUNED, "DeletedChildren", "deleted "},
	} {
		var children []*store.Record
		for _, result := range results {
			if result.GetOutcome() == sort.outcome {
				children = append(children, &store.Record{Resource: result.GetResource()})
			}
		}
		if len(children) == 0 {
			continue
		}
		names := graph.Name(parent, children)
		if changed = true; sort.outcome == apiv1.Outcome_OUTCOME_CONFIGURED {
			rewritten = names
		}
		tx.Record(store.Event{Key: parent.Key(), UID: parent.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: sort.reason, Message: sort.verb + names})
	}
	return changed, rewritten
}

func clip(text string) string {
	if len(text) > maxMessageBytes {
		return strings.ToValidUTF8(text[:maxMessageBytes], "") + "…"
	}
	return text
}
