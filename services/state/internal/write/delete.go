package write

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/binding"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Delete accepts the deletes of some records, all or nothing, and takes them as far as they can go without a
// provider. A nil record gets the outcome Missing.
func (w *Writer) Delete(request deletion.Request, records []*store.Record) ([]*apiv1.Result, error) {
	protection := func(r *store.Record) string { return w.Strategy(w.KindOf(r)).Protection(r) }
	if err := request.Check(w, records, protection); err != nil {
		return nil, err
	}
	var accepted []*store.Record
	results := make([]*apiv1.Result, len(records))
	for i, r := range records {
		results[i] = &apiv1.Result{Outcome: apiv1.Outcome_OUTCOME_MISSING}
		if r == nil {
			continue
		}
		next, warning, err := w.acceptRequested(request, w.ByUID(r.UID()))
		if err != nil {
			return nil, err
		}
		results[i] = &apiv1.Result{Outcome: apiv1.Outcome_OUTCOME_DELETED, Resource: next.GetResource(), Warning: warning}
		accepted = append(accepted, next)
	}

	inputs.LoadRelated(w, accepted)
	for i, r := range records {
		r = w.current(r)
		if r != nil && request.Abandon && (w.KindOf(r).Pausable() || r.GetComposite() != nil) {
			warning, err := w.abandon(r)
			if err != nil {
				return nil, err
			}
			results[i].Warning = cmp.Or(warning, results[i].GetWarning())
		}
	}
	if err := w.StartDeletes(accepted...); err != nil {
		return nil, err
	}
	for i, r := range records {
		if r = w.current(r); r != nil {
			results[i].Outcome, results[i].Resource = apiv1.Outcome_OUTCOME_DELETING, r.GetResource()
		}
	}
	return results, nil
}

// current returns r as it is now, or nil if it is nil or has been removed.
func (w *Writer) current(r *store.Record) *store.Record {
	if r == nil {
		return nil
	}
	return w.ByUID(r.UID())
}

func (w *Writer) acceptRequested(
	request deletion.Request, live *store.Record,
) (next *store.Record, warning string, err error) {
	withOptions := live.Clone()
	withOptions.DroppedByParent = request.Verb == deletion.Drop && (live.GetDroppedByParent() || !live.Deleting())
	// Once a delete has asked to keep the children, repeating it without the flag must not delete them.
	if request.OrphanChildren && withOptions.GetComposite() != nil {
		withOptions.Composite.OrphanChildren = true
	}
	w.UpdateStatus(withOptions)
	next, err = w.AcceptDelete(withOptions, request.CauseOf(live.Key()), request.Reason)
	if err != nil || !request.Abandon && !request.OrphanChildren {
		return next, "", err
	}
	// An earlier delete may have reached the children that this one is to keep.
	tooLate, err := w.CancelDeletesBelow(next)
	if len(tooLate) > 0 {
		warning = "a delete had been sent already for " + references.ListNames(next, tooLate)
	}
	return next, warning, err
}

// AcceptDelete gives a resource its deletion timestamp, and returns the updated resource. A delete that was
// accepted before changes only if the new cause allows more. The reason is for the history.
func (w *Writer) AcceptDelete(live *store.Record, cause *consent.Cause, reason string) (*store.Record, error) {
	if live.Deleting() && !live.GetCancelling() && !consent.AllowsMore(cause, consent.Deletion(live)) {
		return live, nil
	}
	next := live.Clone()
	next.Deletion = cause
	next.DeleteData = consent.HasDeleteData(cause)
	next.Cancelling = false
	next.Pending = nil
	next.Hold = nil
	if !live.Deleting() {
		next.Meta().DeletionTimestamp = timestamppb.New(w.Now())
	}
	if err := errors.Join(holds.Hide(next), deletion.ShowDeleting(w, next, "")); err != nil {
		return nil, err
	}
	return next, w.Update(live, next, Cause{Reason: reason, NewGeneration: true})
}

// AcceptChildDelete accepts the delete of a child, with the cause and the consent of its parent's delete.
func (w *Writer) AcceptChildDelete(child, parent *store.Record) (*store.Record, error) {
	cause := consent.ToChild(consent.Deletion(parent), parent.Key())
	return w.AcceptDelete(child, cause, "delete of "+parent.ShortName())
}

// abandon removes a resource's record, and leaves its external resource and its children in place. It returns a
// warning for the user, or "".
func (w *Writer) abandon(r *store.Record) (warning string, err error) {
	if err := w.releaseChildren(r); err != nil {
		return "", err
	}
	switch ledger := r.GetLedger(); {
	case ledger.GetDeleted():
		warning = "its external resource had been deleted already"
	case ledger.GetDeleteUnresolved():
		warning = "a delete had been sent, and may yet be carried out"
	case ledger.GetCreateUnresolved():
		warning = "a create had been sent; if it completes, no resource manages what it makes"
	}
	message := w.Tx.Actor() + " dropped the resource, and left all that it had made as it is"
	if kind := w.KindOf(r); kind.Managed() {
		message = fmt.Sprintf("%s dropped the resource and left %q as it is", w.Tx.Actor(), binding.ExternalName(kind, r))
	}
	if warning == "" {
		w.Event(r, "Abandoned", message)
	} else {
		w.Warn(r, "Abandoned", message+"; "+warning)
	}
	return warning, w.Remove(r, true)
}

// Remove deletes a record, and wakes the deletes that were waiting for it. LeftBehind says that its external
// resource still exists.
func (w *Writer) Remove(r *store.Record, leftBehind bool) error {
	kind := w.KindOf(r)
	w.Tx.Remove(r)
	w.noteRemover(r)
	w.wakeFollowers(r)
	w.wakeDefinitions(r)
	w.wakeBlockedDeletes(r)
	if source := w.Get(kind.Source()); source.Deleting() {
		w.Tx.Wake(source.UID(), workerv1.Lane_LANE_EDIT)
	}
	w.wakeNamespace(r)
	return w.Strategy(kind).AfterRemove(w, r, leftBehind)
}

// wakeNamespace wakes the delete of r's Namespace, which may have been waiting for the delete of r to end.
func (w *Writer) wakeNamespace(r *store.Record) {
	if namespace := deletion.NamespaceOf(w, r); namespace.Deleting() {
		w.Tx.Wake(namespace.UID(), workerv1.Lane_LANE_BULK)
	}
}

// wakeBlockedDeletes wakes the deletes that may have been waiting for r to stop referring to them.
func (w *Writer) wakeBlockedDeletes(r *store.Record) {
	for _, k := range r.ReferenceKeys() {
		for _, blocked := range references.DeletesBlockedBy(w, k) {
			w.Tx.Wake(blocked.UID(), workerv1.Lane_LANE_EDIT)
		}
	}
}
