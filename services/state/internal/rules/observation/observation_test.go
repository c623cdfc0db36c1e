package observation_test

import (
	"testing"
	"time"

	"github.com/setpoint/setpoint/services/state/internal/model/sweep"
	"github.com/setpoint/setpoint/services/state/internal/model/work"
	"github.com/setpoint/setpoint/services/state/internal/rules/observation"
	"github.com/setpoint/setpoint/services/state/internal/statetest"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

func TestLastObserved(t *testing.T) {
	const interval = time.Minute
	for _, c := range []struct {
		name string
		// due is when the sweep is next due, and want is the last observation. Both are relative to now.
		due, want time.Duration
		change    func(tx *store.Tx, r *store.Record)
	}{
		{"the last sweep counts", 20 * time.Second, -40 * time.Second, func(*store.Tx, *store.Record) {}},
		{"a later pass counts", 20 * time.Second, 0, func(tx *store.Tx, r *store.Record) { observation.NoteObserved(tx, r) }},
		{"a sweep skips a paused resource", 0, -time.Hour, func(_ *store.Tx, r *store.Record) { r.Paused = true }},
		{"a sweep does not count after a failed pass", 0, -time.Hour, func(_ *store.Tx, r *store.Record) {
			r.Ledger.Digest = []byte{0}
		}},
		{"the sweep that failed does not count", 0, -2 * interval, func(tx *store.Tx, r *store.Record) {
			observation.NoteUnobserved(tx, r, r, true)
		}},
		{"the time is never in the future", 5 * interval, -time.Hour, func(*store.Tx, *store.Record) {}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := statetest.New(t, statetest.Managed("role/r", ""))
			s.Converge("role/r")
			r := s.Record("role/r").Clone()
			r.ObserveMillis = s.Now().Add(-time.Hour).UnixMilli()
			s.Tx.Free(store.Work{ID: work.Parse(r.GetSweep()), Due: s.Now().Add(c.due)})
			c.change(s.Tx, r)
			last := observation.LastObserved(s.Tx, sweep.Schedule{Poll: interval}, r)
			statetest.Equal(t, "the last observation", last.AsTime().Sub(s.Now()), c.want)
		})
	}
}
