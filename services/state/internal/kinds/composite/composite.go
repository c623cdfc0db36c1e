// Package composite is the strategy for kinds whose resources expand into children. It is also the state service's
// half of their passes: it describes a resource for its provider's Sync, and turns the answer into children and a
// status. A plan runs the same code without committing.
//
// An answer is applied completely or not at all. One that is invalid, out of date or empty changes no child, and
// neither does one that would delete a protected child without consent.
package composite

import (
	"maps"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/status"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/fault"
	"github.com/setpoint/setpoint/services/state/internal/rules/consent"
	"github.com/setpoint/setpoint/services/state/internal/store"
	"github.com/setpoint/setpoint/services/state/internal/write"
)

// Registration registers the strategy.
func Registration() write.Registration {
	return write.Registration{Serves: (*catalog.Kind).Composite, New: func() write.Strategy { return strategy{} }}
}

// Syncer is implemented by the strategies of the kinds whose passes call a provider's Sync.
type Syncer interface {
	// Gather describes a resource for its Sync. It returns nil if there is no provider to call.
	Gather(w *write.Writer, r *store.Record) (*workerv1.Composite, error)
	// Record stores the answer.
	Record(w *write.Writer, r *store.Record, a *Answer) (Outcome, error)
}

type strategy struct{ write.Defaults }

// Validate enforces the immutable fields and transition rules of the kind's schema.
func (strategy) Validate(w *write.Writer, edit write.Edit) ([]fault.Violation, error) {
	return w.CheckTransition(edit)
}

func (strategy) Declare(w *write.Writer, edit write.Edit, next *store.Record) (bool, error) {
	if edit.SpecChanged() {
		// An earlier --adopt applied only to the children of the earlier spec.
		next.Adopt = false
		if composite := next.GetComposite(); composite != nil {
			composite.Rewrites, composite.BackoffUntil = 0, nil
		}
	}
	if edit.Adopt && (edit.SpecChanged() || !settled(edit.Live)) {
		next.Adopt = true
	}
	// A Sync that the restriction has refused is due again once that is lifted.
	lifted := updateRestriction(w, edit, next)
	return addsConsent(edit) || lifted && !settled(edit.Live), nil
}

func (strategy) Prepare(w *write.Writer, old, next *store.Record) error {
	restrictMoved(w, old, next)
	return nil
}

// AfterUpdate starts a Sync after a change of the labels or the annotations, which a controller may read too.
func (strategy) AfterUpdate(w *write.Writer, old, next *store.Record) {
	was, is := old.Meta(), next.Meta()
	same := maps.Equal(was.GetLabels(), is.GetLabels()) && maps.Equal(was.GetAnnotations(), is.GetAnnotations())
	if !same && !write.GenerationChanged(old, next) && !next.Deleting() {
		w.Tx.Wake(next.UID(), w.Tx.Lane())
	}
}

// settled reports whether r already has all its children, in which case --adopt would change nothing.
func settled(r *store.Record) bool {
	return r.Condition(status.Ready).Status == status.True && r.Condition(status.Synced).Status == status.True
}

// addsConsent reports whether the edit adds --delete-data to an earlier change that has not reached the children
// yet.
func addsConsent(edit write.Edit) bool {
	live := edit.Live
	return !edit.Rendered && consent.HasDeleteData(edit.Cause) && !consent.HasUnusedDeleteData(live) &&
		consent.Unsynced(live) && len(live.GetComposite().GetChildren()) > 0
}

// Complete records the cause of a new generation, which the next Sync passes on to the children.
func (strategy) Complete(_ *write.Writer, edit write.Edit, next *store.Record) error {
	switch {
	case !write.GenerationChanged(edit.Live, next):
	case edit.Rendered || edit.SpecChanged():
		consent.NoteComposite(next, edit.Cause)
	default:
		consent.NoteRepeat(next, edit.Cause)
	}
	return nil
}
