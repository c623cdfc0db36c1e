package graph

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/setpoint/setpoint/services/state/internal/gen/store/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// A drift check that finds nothing new stores nothing for a resource. So the time of its last
// observation is that of its last pass or of its sweep's last turn, whichever is later.

// NoteObserved notes on next, which has yet to be Put, that a pass has just observed it.
func NoteObserved(tx *store.Tx, next *store.Record) {
	next.ObserveMillis, next.Unobserved = tx.Now().UnixMilli(), nil
}

// NoteUnobserved notes on next, which is to take the place of r, that drift checks no longer confirm it.
func NoteUnobserved(tx *store.Tx, r, next *store.Record, failed bool) {
	if next.GetUnobserved() == nil && r.GetSweep() != "" {
		next.Unobserved = &storev1.Unobserved{SweepDue: sweepDue(tx, r), Failed: failed}
	}
}

// sweepDue returns when the sweep that confirms r is next due, or nil if none does.
func sweepDue(tx *store.Tx, r *store.Record) *timestamppb.Timestamp {
	// The digest of a failed observation is one byte.
	if r.GetPaused() || r.GetSweep() == "" || len(r.GetLedger().GetDigest()) <= 1 {
		return nil
	}
	if w, scheduled := tx.Work(r.GetSweep()); scheduled {
		return timestamppb.New(w.Due)
	}
	return nil
}

// LastObserved returns the latest time at which r is known to have been observed, or nil.
func LastObserved(tx *store.Tx, schedule sweep.Schedule, r *store.Record) *timestamppb.Timestamp {
	millis, due := r.GetObserveMillis(), r.GetUnobserved().GetSweepDue()
	if r.GetUnobserved() == nil {
		due = sweepDue(tx, r)
	}
	if due != nil {
		interval := schedule.Interval(r.GetSweep(), tx.Kinds())
		checked := due.AsTime().Add(-interval)
		if r.GetUnobserved().GetFailed() {
			checked = checked.Add(-interval)
		}
		// The interval may have been shortened since that turn was planned.
		if checked.Before(tx.Now()) {
			millis = max(millis, checked.UnixMilli())
		}
	}
	if millis == 0 {
		return nil
	}
	return timestamppb.New(time.UnixMilli(millis))
}
