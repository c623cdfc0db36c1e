package write

import (
	"slices"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/rules/observation"
	"github.com/setpoint/setpoint/services/state/internal/rules/ownership"
	"github.com/setpoint/setpoint/services/state/internal/rules/pause"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// applyPause shows in the status of next whether it is paused, asks for a pass if a pause has ended, and passes
// the pause on to everything that the resource owns.
func (w *Writer) applyPause(old, next *store.Record) error {
	if !old.GetPaused() && !next.GetPaused() {
		return nil
	}
	s, err := status.Parse(next.Status())
	if err != nil {
		return err
	}
	if next.GetPaused() {
		pause.SetCondition(w, next, &s)
		observation.NoteUnobserved(w.Tx, old, next, false)
		if !old.GetPaused() {
			w.Event(next, "Paused", "paused by "+w.Tx.Actor())
		}
	} else {
		s.Remove(status.Synced)
		w.Tx.Wake(next.UID(), w.cascadeLane())
		w.Event(next, "Resumed", "resumed by "+w.Tx.Actor())
	}
	next.Resource.Status = s.String()

	if w.Full() && len(next.GetComposite().GetChildren()) > 0 {
		next.PausePending = true
		w.Tx.Wake(next.UID(), workerv1.Lane_LANE_BULK)
		return nil
	}
	return w.passOnPause(next)
}

// passOnPause pauses or resumes the children of next, which the caller stores.
func (w *Writer) passOnPause(next *store.Record) error {
	next.PausePending = false
	children, source := ownership.Children(w, next), pause.Source(w, next)
	w.reached += len(children)
	for _, child := range children {
		if err := w.setPausedAncestor(child, source); err != nil {
			return err
		}
	}
	return nil
}

// catchUpWithPauses continues a pause or a resume that a full transaction has left pending at r or at one of its
// ancestors. It works down from the topmost ancestor, as far as r's children.
func (w *Writer) catchUpWithPauses(r *store.Record) error {
	if r.GetParent() == "" && !r.GetPausePending() {
		return nil
	}
	for _, owner := range slices.Backward(ownership.Lineage(w, r)) {
		if owner = w.ByUID(owner.UID()); !owner.GetPausePending() {
			continue
		}
		next := owner.Clone()
		if err := w.passOnPause(next); err != nil {
			return err
		}
		w.UpdateStatus(next)
	}
	return nil
}

// cascadeLane returns the transaction's lane, or the bulk lane once a change has reached many resources.
func (w *Writer) cascadeLane() workerv1.Lane {
	if w.reached > store.SmallOp {
		return workerv1.Lane_LANE_BULK
	}
	return w.Tx.Lane()
}

// setPausedAncestor stores the key of the ancestor whose pause covers a child, or "" for none.
func (w *Writer) setPausedAncestor(child *store.Record, source string) error {
	if child.GetPausedAncestor() == source || !w.KindOf(child).Pausable() {
		return nil
	}
	next := child.Clone()
	next.PausedAncestor = source
	next.Paused = source != "" || pause.Direct(w, child)
	if err := w.applyPause(child, next); err != nil {
		return err
	}
	w.UpdateStatus(next)
	return nil
}
