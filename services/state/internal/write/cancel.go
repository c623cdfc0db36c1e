package write

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// CancelDelete withdraws the delete of a resource. While a delete that was sent to the provider may still complete,
// the resource stays in deletion. Otherwise, if that delete completed, the external resource would be created again
// without its data.
func (w *Writer) CancelDelete(live *store.Record) (*apiv1.Result, error) {
	next := live.Clone()
	switch ledger := live.GetLedger(); {
	case !live.Deleting():
		return &apiv1.Result{Resource: live.GetResource(), Outcome: apiv1.Outcome_OUTCOME_UNCHANGED}, nil
	case live.GetCancelling(), ledger.GetDeleted():
		return &apiv1.Result{Resource: live.GetResource(), Outcome: apiv1.Outcome_OUTCOME_DELETING}, nil
	case ledger.GetDeleteUnresolved():
		next.Cancelling = true
		next.Deletion = consent.WithoutConsent(consent.Deletion(live))
		next.DeleteData = false
		consent.Withdraw(next)
		w.Tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
		err := w.Update(live, next, Cause{Reason: "cancel of the delete", NewGeneration: true})
		return &apiv1.Result{Resource: next.GetResource(), Outcome: apiv1.Outcome_OUTCOME_DELETING}, err
	default:
		err := w.Undelete(live, next, "delete cancelled")
		return &apiv1.Result{Resource: next.GetResource(), Outcome: apiv1.Outcome_OUTCOME_CONFIGURED}, err
	}
}

// CancelDeletesBelow withdraws the deletes of r's descendants. It returns those for which that may be too late.
func (w *Writer) CancelDeletesBelow(r *store.Record) (tooLate []*store.Record, err error) {
	for _, below := range ownership.Descendants(w, r) {
		result, err := w.CancelDelete(w.ByUID(below.UID()))
		if err != nil {
			return nil, err
		}
		if result.GetOutcome() == apiv1.Outcome_OUTCOME_DELETING {
			tooLate = append(tooLate, below)
		}
	}
	return tooLate, nil
}

// Undelete is like Update, for a resource whose delete is withdrawn. It also withdraws the consent to the delete.
func (w *Writer) Undelete(old, next *store.Record, reason string) error {
	next.Meta().DeletionTimestamp = nil
	next.Deletion = nil
	next.DeleteData = false
	next.Cancelling = false
	next.DroppedByParent = false
	if next.GetComposite() != nil {
		next.Composite.OrphanChildren = false
	}
	consent.Withdraw(next)
	w.Event(next, "DeleteCancelled", "the delete was withdrawn")

	s, err := status.Parse(next.Status())
	if err != nil {
		return err
	}
	s.Remove(status.Synced)
	// The strategy of a data kind makes it Ready again at once.
	if !w.KindOf(next).Data() {
		s.Set(status.Condition{
			Type: status.Ready, Status: status.False, Reason: status.Unavailable,
			Message:            "it has not been observed since its delete was withdrawn",
			ObservedGeneration: s.Get(status.Ready).ObservedGeneration,
		}, w.Now())
		w.Tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
	}
	next.Resource.Status = s.String()
	return w.Update(old, next, Cause{Reason: reason, NewGeneration: true})
}
