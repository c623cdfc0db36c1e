package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

// writes is what the provider should have done.
type writes struct{ creates, updates, deletes int }

// replay visits the entries of the provider's journal, from an offset on.
func (r *rig) replay(from int64, visit func(simworld.Entry)) error {
	journal, err := os.Open(r.Journal())
	if err != nil {
		return err
	}
	defer func() { _ = journal.Close() }()
	if _, err := journal.Seek(from, io.SeekStart); err != nil {
		return err
	}
	_, err = simworld.Replay(journal, visit)
	return err
}

// verify fails unless the provider's journal has just those writes beside the warm-ups, and no create of a name
// that was taken.
func (r *rig) verify(want writes) error {
	counts := map[simworld.Op]int{}
	if err := r.replay(0, func(e simworld.Entry) { counts[e.Op]++ }); err != nil {
		return err
	}
	want.creates += r.warmUps
	got := writes{counts[simworld.Create], counts[simworld.Update], counts[simworld.Delete]}
	if got != want || counts[simworld.Refused] > 0 {
		return fmt.Errorf("the provider's journal has %+v and %d refused creates, and should have %+v",
			got, counts[simworld.Refused], want)
	}
	return nil
}

// checkRate returns how many resources a second the provider has observed over a time, by its
// own count. It fails if the store has made a revision meanwhile.
func (r *rig) checkRate(ctx context.Context, over time.Duration) (rate float64, cost string, err error) {
	type reading struct{ observed, revision, logged float64 }
	read := func() (at reading, err error) {
		if at.revision, err = queryNumber(ctx, r.DatabaseURL, `SELECT revision::float8 FROM store`); err != nil {
			return at, err
		}
		if at.logged, err = queryNumber(ctx, r.DatabaseURL, `SELECT (pg_current_wal_lsn() - '0/0')::float8`); err != nil {
			return at, err
		}
		at.observed, err = metric(ctx, r.provider, "observations_total")
		return at, err
	}
	before, err := read()
	if err != nil {
		return 0, "", err
	}
	began := time.Now()
	cpu := r.meterCPU()
	loop.Sleep(ctx, over)
	after, err := read()
	if err != nil {
		return 0, "", err
	}
	if after.revision != before.revision {
		return 0, "", fmt.Errorf("checks that found no drift made %.0f revisions", after.revision-before.revision)
	}
	checks := after.observed - before.observed
	return checks / time.Since(began).Seconds(), fmt.Sprintf("%.1f bytes of WAL and %s",
		(after.logged-before.logged)/checks, cpu(int(checks))), nil
}

// pollContinuously has sweeps follow each other without a pause, and returns once they do.
func (r *rig) pollContinuously(ctx context.Context) error {
	const settle = 3 * time.Second
	err := r.restartState(ctx, "SETPOINT_POLL=10ms")
	loop.Sleep(ctx, settle)
	return err
}

// awaitChecks returns how long the provider takes to observe that many more resources.
func (r *rig) awaitChecks(ctx context.Context, count int) (time.Duration, error) {
	began := time.Now()
	first, err := metric(ctx, r.provider, "observations_total")
	for now := first; err == nil && now < first+float64(count); {
		loop.Sleep(ctx, 100*time.Millisecond)
		now, err = metric(ctx, r.provider, "observations_total")
	}
	return time.Since(began), err
}
