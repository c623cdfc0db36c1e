package write

import (
	"cmp"
	"errors"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/rules/inputs"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/references"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// maxDeleteRounds is how long a chain of dependent deletes one transaction completes. The rest of a longer chain
// follows through wake-ups.
const maxDeleteRounds = 4

// StartDeletes takes deletes that have just been accepted as far as they can go, and wakes those that need a pass.
func (w *Writer) StartDeletes(records ...*store.Record) error {
	uids := make([]string, len(records))
	for i, r := range records {
		uids[i] = r.UID()
	}
	needPass, err := w.ProgressDeletes(uids)
	for _, uid := range uids {
		if needPass[uid] {
			w.Tx.Wake(uid, w.cascadeLane())
		}
	}
	return err
}

// ProgressDeletes takes accepted deletes as far as they can go without a provider. It removes the records that have
// no external resource, and shows in the status of each blocked one what it is waiting for. It returns the UIDs of
// the rest, which need a pass.
func (w *Writer) ProgressDeletes(uids []string) (needPass map[string]bool, err error) {
	needPass = map[string]bool{}
	for round := 1; len(uids) > 0; round++ {
		var records []*store.Record
		for _, uid := range uids {
			if r := w.ByUID(uid); r != nil {
				records = append(records, r)
			}
		}
		users := references.Users(w, records, store.Filter{Limit: references.UsersToName})

		var blocked []string
		anyRemoved := false
		for _, r := range records {
			state, err := w.progressDelete(r.UID(), users[r.UID()])
			switch {
			case err != nil:
				return nil, err
			case state == deleteBlocked:
				blocked = append(blocked, r.UID())
			case state == deleteNeedsPass:
				needPass[r.UID()] = true
			case state == deleteDone:
				anyRemoved = true
			}
		}
		if !anyRemoved || round == maxDeleteRounds {
			return needPass, w.showBlockers(blocked, users)
		}
		uids = blocked
	}
	return needPass, nil
}

type deleteState int

const (
	deleteAlreadyDone deleteState = iota
	// deletePostponed is for a parent whose children are left to a later transaction.
	deletePostponed
	deleteBlocked
	deleteNeedsPass
	deleteDone
)

func (w *Writer) progressDelete(uid string, users []*store.Record) (deleteState, error) {
	r := w.ByUID(uid)
	if r == nil {
		return deleteAlreadyDone, nil // It was the connection secret of a record that has just been removed.
	}
	if w.Full() && len(r.GetComposite().GetChildren()) > 0 {
		w.Tx.Wake(uid, workerv1.Lane_LANE_BULK)
		return deletePostponed, nil
	}
	if r.GetComposite() != nil && w.deleteBlocker(r, users) == "" {
		if err := w.deleteChildren(r); err != nil {
			return 0, err
		}
		r = w.ByUID(uid)
	}
	ledger := r.GetLedger()
	switch {
	case w.deleteBlocker(r, users) != "" || len(ownership.Children(w, r)) > 0:
		return deleteBlocked, nil
	case r.HasExternal() || ledger.GetCall() != nil || ledger.GetHoldUntil().AsTime().After(w.Now()):
		return deleteNeedsPass, nil
	}
	if allowed, err := w.authorizeRemoval(r); !allowed || err != nil {
		return deleteBlocked, err
	}
	// If it has a connection secret, that is for an external resource that it only observed.
	return deleteDone, w.Remove(r, true)
}

// deleteBlocker says what the delete of r waits for, apart from its children, or returns "".
func (w *Writer) deleteBlocker(r *store.Record, users []*store.Record) string {
	if blocker := deletion.Blocker(w, r, users); blocker != "" {
		return blocker
	}
	return w.Strategy(w.KindOf(r)).DeleteBlocker(w, r)
}

// deleteChildren deletes or releases the children of a parent whose own delete waits for nothing else.
func (w *Writer) deleteChildren(parent *store.Record) error {
	if parent.GetComposite().GetOrphanChildren() {
		return w.releaseChildren(parent)
	}
	var accepted []*store.Record
	for _, child := range ownership.Children(w, parent) {
		next, err := w.AcceptChildDelete(child, parent)
		if err != nil {
			return err
		}
		if next != child {
			accepted = append(accepted, next)
		}
	}
	w.reached += len(accepted)
	inputs.LoadRelated(w, accepted)
	return w.StartDeletes(accepted...)
}

func (w *Writer) showBlockers(uids []string, users map[string][]*store.Record) error {
	for _, uid := range uids {
		next := w.ByUID(uid).Clone()
		if next == nil {
			continue
		}
		blocker := cmp.Or(w.deleteBlocker(next, users[uid]), deletion.AwaitedChildren(w, next))
		if err := errors.Join(deletion.ShowDeleting(w, next, blocker), holds.Show(next)); err != nil {
			return err
		}
		w.UpdateStatus(next)
	}
	return nil
}
