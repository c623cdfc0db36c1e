package composite

import (
	"errors"
	"maps"
	"slices"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/rules/deletion"
	"github.com/setpoint/setpoint/services/state/internal/rules/holds"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// errHeld says that an answer would delete protected children without consent. Such an answer changes no child at
// all, so undoing the edit that caused it leaves nothing to clean up.
var errHeld = errors.New("a delete is held for approval")

// dropping returns the request to delete the children that a parent no longer wants.
func dropping(parent *store.Record) deletion.Request {
	causeOf := func(child string) *consent.Cause { return consent.ForChild(parent, child) }
	return deletion.Request{CauseOf: causeOf, Reason: syncOf(parent), Verb: deletion.Drop}
}

func syncOf(parent *store.Record) string {
	return "sync of " + parent.ShortName()
}

// anyUnapproved reports whether any of the deletes, which are keyed by UID, still needs an approval.
func anyUnapproved(w *write.Writer, drops map[string]*storev1.Hold) bool {
	for uid, hold := range drops {
		if holds.Approval(w, w.ByUID(uid), hold.GetIntent()) == nil {
			return true
		}
	}
	return false
}

// holdDrops holds the deletes that have not been approved, and ends the holds that the parent's earlier Syncs no
// longer need. It returns the resources that are held.
func holdDrops(w *write.Writer, uid string, drops map[string]*storev1.Hold) (held []*store.Record, err error) {
	before := w.ByUID(uid).GetComposite().GetHeldDescendants()
	awaited := slices.Sorted(maps.Keys(drops))
	if len(before)+len(awaited) == 0 {
		return nil, nil
	}
	if err := w.EndDropHolds(merge.Set(before, awaited, nil)); err != nil {
		return nil, err
	}
	for _, descendant := range awaited {
		next := w.ByUID(descendant).Clone()
		hold := drops[descendant]
		// An ancestor that drops this parent has held the delete already.
		if by := next.GetHold().GetDroppedBy(); by != "" && by != uid {
			held = append(held, next)
			continue
		}
		if holds.Approval(w, next, hold.GetIntent()) != nil {
			continue
		}
		// A step that is already held keeps its original cause.
		if was := next.GetHold(); was.GetDroppedBy() == uid {
			hold.Cause = was.GetCause()
		}
		hold.DroppedBy = uid
		w.SetHold(next, hold)
		if err := holds.Show(next); err != nil {
			return nil, err
		}
		w.UpdateStatus(next)
		held = append(held, next)
	}
	parent := w.ByUID(uid).Clone()
	parent.Composite.HeldDescendants = awaited
	w.UpdateStatus(parent)
	return held, nil
}
