package store

import (
	"errors"
	"testing"
	"time"
)

func TestSlowWorkRunsUnderTheLockOnlyIfItsInputsKeepChanging(t *testing.T) {
	for name, c := range map[string]struct {
		changes, wantRehearsals, wantLocked int
	}{
		"the inputs stay":          {0, 1, 0},
		"the inputs change once":   {1, 2, 0},
		"the inputs keep changing": {100, maxRehearsals, 1},
	} {
		t.Run(name, func(t *testing.T) {
			input, locked, got := 0, 0, -1
			p := &pending{ctx: t.Context(), Op: Op{Run: func(tx *Tx) (err error) {
				got, err = Precomputed(tx, true, func() []byte { return []byte{byte(input)} }, func() (int, error) {
					if !tx.view {
						locked++
					}
					return input, nil
				})
				return err
			}}}
			run := func(view bool) error {
				tx := NewMemoryTx(nil, "", time.Time{})
				tx.view = view
				return tx.store.run(tx, p)
			}
			for errors.Is(run(false), errNeedsRehearsal) {
				p.rehearsal.begin()
				if err := run(true); err != nil {
					t.Fatal(err)
				}
				input = min(input+1, c.changes)
			}
			if got != input || p.rehearsal.count != c.wantRehearsals || locked != c.wantLocked {
				t.Errorf("got %d for the input %d, after %d rehearsals and %d runs under the lock",
					got, input, p.rehearsal.count, locked)
			}
		})
	}
}
