package composite

import (
	"errors"
	"maps"
	"slices"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/graph"
	"github.com/setpoint/setpoint/services/state/internal/model/merge"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// errHeld says that an answer would drop protected children without consent. Such an answer
// changes no child at all, so that undoing the edit behind it leaves nothing to clean up.
var errHeld = errors.New("a delete is held for approval")

// dropping returns the Deletion of the children that a parent no longer wants.
func dropping(parent *store.Record) write.Deletion {
	causeOf := func(child string) *consent.Cause { return consent.ForChild(parent, child) }
	return write.Deletion{CauseOf: causeOf, Why: syncOf(parent), Verb: write.Drop}
}

func syncOf(parent *store.Record) string {
	return "sync of " + parent.ShortName()
}

// anyUnapproved reports whether any of the holds, which are by UID, has yet to be approved.
func anyUnapproved(tx *store.Tx, holds map[string]*storev1.Hold) bool {
	for uid, hold := range holds {
		if !graph.Approved(tx.ByUID(uid), hold.GetIntent()) {
			return true
		}
	}
	return false
}

// holdDrops holds those of the deletes that have not been approved, and ends the holds of the
// parent's earlier Syncs. It returns the resources that are held.
func holdDrops(tx *store.Tx, uid string, holds map[string]*storev1.Hold) (held []*store.Record, err error) {
	before, awaited := tx.ByUID(uid).GetFamily().GetAwaited(), slices.Sorted(maps.Keys(holds))
	if len(before)+len(awaited) == 0 {
		return nil, nil
	}
	if err := graph.EndDrops(tx, merge.Set(before, awaited, nil)); err != nil {
		return nil, err
	}
	for _, below := range awaited {
		next, hold := tx.ByUID(below).Clone(), holds[below]
		// An ancestor that drops this parent has held the delete already.
		if by := next.GetHold().GetDroppedBy(); by != "" && by != uid {
			held = append(held, next)
			continue
		}
		if graph.Approved(next, hold.GetIntent()) {
			continue
		}
		// The cause of a step that is held already stays, whatever else has changed since.
		if was := next.GetHold(); was.GetDroppedBy() == uid {
			hold.Cause = was.GetCause()
		}
		hold.DroppedBy = uid
		graph.SetHold(tx, next, hold)
		if err := graph.ShowHold(next); err != nil {
			return nil, err
		}
		tx.Put(next)
		held = append(held, next)
	}
	parent := tx.ByUID(uid).Clone()
	parent.Family.Awaited = awaited
	tx.Put(parent)
	return held, nil
}
