package ledger

import (
	"bytes"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
)

const (
	// A field that is repaired ContestedRepairs times within ContestedWindow is contested by another writer.
	ContestedRepairs = 3
	ContestedWindow  = time.Hour

	maxRepairedPaths = 20
)

// Drifted reports whether the external resource has already matched the current desired state, so that any
// difference is drift.
func Drifted(m *workerv1.Managed) bool {
	l := m.GetLedger()
	return l.GetConvergedGeneration() == m.GetGeneration() && bytes.Equal(l.GetConvergedReferenced(), m.GetReferenced())
}

// Rest records that nothing is left to change, after the given paths have been repaired.
func Rest(m *workerv1.Managed, repaired []string, now time.Time) {
	l := m.GetLedger()
	if !Drifted(m) {
		l.Repairs = nil
	}
	l.ConvergedGeneration = m.GetGeneration()
	l.ConvergedReferenced = m.GetReferenced()
	l.StalledUpdates = 0
	l.Restored = false
	if !l.GetDeleteUnresolved() {
		l.Deleted = false
		l.Replacing = false
	}
	for _, path := range repaired {
		i := slices.IndexFunc(l.GetRepairs(), func(r *workerv1.Repairs) bool { return r.GetPath() == path })
		if i < 0 {
			i = len(l.GetRepairs())
			l.Repairs = append(l.Repairs, &workerv1.Repairs{Path: path})
		}
		times := append(l.Repairs[i].Times, timestamppb.New(now))
		l.Repairs[i].Times = times[max(0, len(times)-ContestedRepairs):]
	}
	l.Repairs = slices.DeleteFunc(l.Repairs, func(r *workerv1.Repairs) bool {
		r.Times = slices.DeleteFunc(r.Times, func(t *timestamppb.Timestamp) bool {
			return now.Sub(t.AsTime()) >= ContestedWindow
		})
		return len(r.GetTimes()) == 0
	})
	l.Repairs = l.Repairs[:min(len(l.Repairs), maxRepairedPaths)]
}

// Contested returns the paths that another writer keeps changing, and when the first of them stops being contested
// if it is not changed again.
func Contested(l *workerv1.Ledger) (paths []string, until time.Time) {
	for _, r := range l.GetRepairs() {
		if len(r.GetTimes()) < ContestedRepairs {
			continue
		}
		if ends := r.GetTimes()[0].AsTime().Add(ContestedWindow); paths == nil || ends.Before(until) {
			until = ends
		}
		paths = append(paths, r.GetPath())
	}
	slices.Sort(paths)
	return paths, until
}
