package graph

import (
	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Withdraw cancels a delete. While one that was sent may still land, the record
// must stay as it is: were it live, a thing that went would be created again, empty.
func Withdraw(tx *store.Tx, live *store.Record) (*apiv1.Result, error) {
	result := &apiv1.Result{Resource: live.GetResource(), Outcome: apiv1.Outcome_OUTCOME_DELETING}
	next := live.Clone()
	switch l := live.GetLedger(); {
	case !live.Deleting():
		result.Outcome = apiv1.Outcome_OUTCOME_UNCHANGED
		return result, nil
	case live.GetCancelling(), l.GetDeleted():
		return result, nil
	case l.GetDeleteUnresolved():
		next.Cancelling, next.DeleteData = true, false
		next.Deletion = consent.WithoutConsent(consent.Deletion(live))
		consent.Withdraw(next)
		tx.Renew(next, "cancel of the delete")
		tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
	default:
		if err := Undelete(tx, next, "delete cancelled"); err != nil {
			return nil, err
		}
		result.Outcome = apiv1.Outcome_OUTCOME_CONFIGURED
	}
	tx.Put(next)
	result.Resource = next.GetResource()
	return result, nil
}

// WithdrawBelow cancels the deletes of all that r owns. It returns those for which that
// is, or may be, too late.
func WithdrawBelow(tx *store.Tx, r *store.Record) (late []*store.Record, err error) {
	for _, below := range Descendants(tx, r) {
		result, err := Withdraw(tx, below)
		if err != nil {
			return nil, err
		}
		if result.GetOutcome() == apiv1.Outcome_OUTCOME_DELETING {
			late = append(late, below)
		}
	}
	return late, nil
}
