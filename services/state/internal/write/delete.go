package write

import (
	"cmp"
	"fmt"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Deletion is how many resources are deleted together.
type Deletion struct {
	// CauseOf returns the cause of the delete of the resource with a key. Why is for its history.
	CauseOf func(k string) *consent.Cause
	Why     string

	Abandon, OrphanChildren bool
	// Verb is Prune or Drop if no request names the resources.
	Verb string
}

// What is done to resources that an apply, or their parent, leaves out.
const (
	Prune = "prune"
	Drop  = "drop"
)

// Requested returns the Deletion of the resources that a request names.
func Requested(request *consent.Cause) Deletion {
	return Deletion{CauseOf: func(k string) *consent.Cause { return consent.On(request, k) }, Why: request.GetAction()}
}

// Run deletes the records, all or nothing. A nil one counts as missing.
func (d Deletion) Run(tx *store.Tx, records []*store.Record) ([]*apiv1.Result, error) {
	if err := d.check(tx, records); err != nil {
		return nil, err
	}
	var marked []*store.Record
	results := make([]*apiv1.Result, len(records))
	for i, r := range records {
		if results[i] = (&apiv1.Result{Outcome: apiv1.Outcome_OUTCOME_MISSING}); r == nil {
			continue
		}
		next, err := d.mark(tx, tx.ByUID(r.UID()))
		if err != nil {
			return nil, err
		}
		// An earlier delete may have reached the children that this one is to leave.
		if d.Abandon || d.OrphanChildren {
			late, err := graph.WithdrawBelow(tx, next)
			if err != nil {
				return nil, err
			}
			if len(late) > 0 {
				results[i].Warning = "a delete had been sent already for " + graph.Name(next, late)
			}
		}
		results[i].Outcome, results[i].Resource, marked = apiv1.Outcome_OUTCOME_DELETED, next.GetResource(), append(marked, next)
	}
	inputs.LoadRelated(tx, marked)
	for i, r := range records {
		if r = current(tx, r); d.Abandon && r != nil && (tx.KindOf(r).Pausable() || r.GetFamily() != nil) {
			if err := graph.ReleaseChildren(tx, r); err != nil {
				return nil, err
			}
			results[i].Warning = cmp.Or(abandon(tx, r), results[i].GetWarning())
		}
	}
	err := graph.Carry(tx, marked)
	for i, r := range records {
		if still := current(tx, r); still != nil {
			results[i].Outcome, results[i].Resource = apiv1.Outcome_OUTCOME_DELETING, still.GetResource()
		}
	}
	return results, err
}

func current(tx *store.Tx, r *store.Record) *store.Record {
	if r == nil {
		return nil
	}
	return tx.ByUID(r.UID())
}

func (d Deletion) mark(tx *store.Tx, live *store.Record) (*store.Record, error) {
	live = live.Clone()
	live.Dropped = d.Verb == Drop && (live.GetDropped() || !live.Deleting())
	// Once asked for, the children stay: a repeat without the flag must not cost them.
	if d.OrphanChildren && live.GetFamily() != nil {
		live.Family.OrphanChildren = true
	}
	tx.Put(live)
	return graph.Mark(tx, live, d.CauseOf(live.Key()), d.Why)
}

// abandon drops a resource's record, and says what its user should know.
func abandon(tx *store.Tx, r *store.Record) (warning string) {
	switch l := r.GetLedger(); {
	case l.GetDeleted():
		warning = "its thing had been deleted already"
	case l.GetDeleteUnresolved():
		warning = "a delete had been sent, and may yet be carried out"
	case l.GetCreateUnresolved():
		warning = "a create had been sent; if it makes a thing, no resource manages that"
	}
	event := store.Event{
		Key: r.Key(), UID: r.UID(), Type: apiv1.EventType_EVENT_TYPE_NORMAL, Reason: "Abandoned",
		Message: fmt.Sprintf("%s dropped the resource and left %q as it is", tx.Actor(), graph.ExternalName(tx.KindOf(r), r)),
	}
	if !tx.KindOf(r).Managed() {
		event.Message = tx.Actor() + " dropped the resource, and left all that it had made as it is"
	}
	if warning != "" {
		event.Type, event.Message = apiv1.EventType_EVENT_TYPE_WARNING, event.Message+"; "+warning
	}
	tx.Record(event)
	graph.Remove(tx, r, true)
	return warning
}
