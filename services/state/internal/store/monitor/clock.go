package monitor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/setpoint/setpoint/internal/present/human"
	"github.com/setpoint/setpoint/services/state/internal/model/problem"
	"github.com/setpoint/setpoint/services/state/internal/store/internal/pg"
)

const (
	clockInterval = time.Second
	// toleratedSkew and toleratedStep are well above what a synchronised clock does.
	toleratedSkew = 5 * time.Second
	toleratedStep = 2 * time.Second
	// stepMemory is the longest that a step back counts as a problem.
	stepMemory = time.Hour
)

// clock is what a replica has learned by reading the database's clock beside its own.
type clock struct {
	mu sync.Mutex
	// offset is by how much, at least, the database's is ahead.
	offset time.Duration
	// step is the latest step back, and stepped when it was noticed.
	step    time.Duration
	stepped time.Time
}

func (c *clock) problems() (all []problem.Problem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.offset.Abs() > toleratedSkew {
		side := "ahead of"
		if c.offset < 0 {
			side = "behind"
		}
		all = append(all, problem.Problem{Cause: problem.ClockSkew, Message: fmt.Sprintf(
			"the store's clock is %s %s the state service's, so times and ages are off; synchronise both, as with NTP",
			human.Age(c.offset.Abs().Round(time.Second)), side)})
	}
	// Waits that resources keep for themselves last until the clock has caught up.
	if ago := time.Since(c.stepped); c.step > 0 && ago < min(max(c.step, time.Minute), stepMemory) {
		all = append(all, problem.Problem{Cause: problem.ClockStep, Message: fmt.Sprintf(
			"the store's clock stepped back by %s, %s ago; a resource that was being written then may wait that much longer",
			human.Age(c.step.Round(time.Second)), human.Age(ago))})
	}
	return all
}

// clockWatch follows the database's clock, and keeps work from waiting for it after a step back.
type clockWatch struct {
	*Monitor
	// shown is a time that the database's clock had reached by received, on this machine's monotonic clock.
	shown, received time.Time
}

func (w *clockWatch) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if w.shown.IsZero() {
		// The step may have come while no replica ran.
		const latest = `SELECT coalesce((SELECT at FROM changes ORDER BY revision DESC LIMIT 1), clock_timestamp())`
		if err := w.pool.QueryRow(ctx, latest).Scan(&w.shown); err != nil {
			return pg.Unavailable(err)
		}
		w.received = time.Now()
	}
	sent := time.Now()
	now, err := w.Now(ctx)
	if err != nil {
		return err
	}
	received := time.Now()
	w.refusals.noteAnswer()
	// Both are the least that the readings prove, so a slow answer raises no alarm.
	offset := max(now.Sub(received), 0) + min(now.Sub(sent), 0)
	step := w.shown.Add(sent.Sub(w.received)).Sub(now)

	w.clock.mu.Lock()
	w.clock.offset = offset
	if step > toleratedStep {
		w.clock.step, w.clock.stepped = step, received
	}
	w.clock.mu.Unlock()
	if step > toleratedStep {
		if err := w.bringForward(ctx, step); err != nil {
			return err
		}
		w.log.WarnContext(ctx, "the store's clock has stepped back", "step", step)
	}
	w.shown, w.received = now, received
	return nil
}

// bringForward moves what was scheduled before the clock stepped back. Every replica does it, which
// is safe: a pass that runs early looks at its own times, and no lease is left less than a minute.
func (m *Monitor) bringForward(ctx context.Context, step time.Duration) error {
	var b pgx.Batch
	// This takes the writers' lock, and the new serial makes them drop the rows that they have kept.
	b.Queue(`UPDATE store SET serial = serial + 1`)
	b.Queue(`UPDATE work SET due = CASE WHEN due > now() THEN greatest(due - $1::interval, now()) ELSE due END,
			claimed_at = CASE WHEN claimed_at > now() THEN now() ELSE claimed_at END,
			announced_at = CASE WHEN announced_at > now() THEN NULL ELSE announced_at END
		WHERE greatest(due, claimed_at, announced_at) > now()`, step)
	for _, leases := range []string{"workers", "replicas"} {
		b.Queue(`UPDATE `+leases+` SET expires_at = greatest(expires_at - $1::interval, now() + interval '1 minute')
			WHERE expires_at > now() + interval '1 minute'`, step)
	}
	b.Queue(`UPDATE relay SET expires_at = expires_at - $1::interval`, step)
	b.Queue(`UPDATE budgets SET spent_until = spent_until - $1::interval, queued_until = queued_until - $1::interval`, step)
	return pg.Unavailable(m.pool.SendBatch(ctx, &b).Close())
}
