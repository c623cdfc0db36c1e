package write

import (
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
		w.Tx.Wake(next.UID(), workerv1.Lane_LANE_EDIT)
		w.Event(next, "Resumed", "resumed by "+w.Tx.Actor())
	}
	next.Resource.Status = s.String()

	for _, child := range ownership.Children(w, next) {
		if err := w.setPausedAncestor(child, pause.Source(w, next)); err != nil {
			return err
		}
	}
	return nil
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
