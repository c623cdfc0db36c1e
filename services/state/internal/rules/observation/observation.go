// Package observation says when a managed resource was last observed.
//
// A drift check that finds nothing new stores nothing. So the time is derived: it is that of the resource's last
// pass or of the last run of its sweep, whichever is later. Sweeps do not count while the resource is paused or
// cannot be observed.
package observation

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// Reader also reads the work queue, which knows when each sweep is due.
type Reader interface {
	rules.Reader
	Work(id work.ID) (store.Work, bool)
}

// NoteObserved records in next that a pass has just observed it. The caller stores next.
func NoteObserved(tx Reader, next *store.Record) {
	next.ObserveMillis = tx.Now().UnixMilli()
	next.Unobserved = nil
}

// NoteUnobserved records in next, a copy of r, that drift checks no longer observe it. Failed says that the last
// check failed.
func NoteUnobserved(tx Reader, r, next *store.Record, failed bool) {
	if next.GetUnobserved() == nil && r.GetSweep() != "" {
		next.Unobserved = &storev1.Unobserved{SweepDue: sweepDue(tx, r), Failed: failed}
	}
}

// sweepDue returns when the sweep that observes r is next due, or nil if no sweep observes it.
func sweepDue(tx Reader, r *store.Record) *timestamppb.Timestamp {
	// The digest of a failed observation is one byte.
	if r.GetPaused() || r.GetSweep() == "" || len(r.GetLedger().GetDigest()) <= 1 {
		return nil
	}
	if w, scheduled := tx.Work(work.Parse(r.GetSweep())); scheduled {
		return timestamppb.New(w.Due)
	}
	return nil
}

// LastObserved returns the latest time at which r is known to have been observed, or nil.
func LastObserved(tx Reader, schedule sweep.Schedule, r *store.Record) *timestamppb.Timestamp {
	millis := r.GetObserveMillis()
	due := r.GetUnobserved().GetSweepDue()
	if r.GetUnobserved() == nil {
		due = sweepDue(tx, r)
	}
	if due != nil {
		interval := schedule.Interval(work.Parse(r.GetSweep()), tx.Kinds())
		checked := due.AsTime().Add(-interval)
		if r.GetUnobserved().GetFailed() {
			checked = checked.Add(-interval)
		}
		// The result can be in the future if the interval was shortened after the sweep was scheduled.
		if checked.Before(tx.Now()) {
			millis = max(millis, checked.UnixMilli())
		}
	}
	if millis == 0 {
		return nil
	}
	return timestamppb.New(time.UnixMilli(millis))
}
