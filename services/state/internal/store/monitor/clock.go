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
	// toleratedSkew and toleratedStep are well above what a synchronised clock shows.
	toleratedSkew = 5 * time.Second
	toleratedStep = 2 * time.Second
	// stepMemory is the longest time for which a step back is reported as a problem.
	stepMemory = time.Hour
)

// clock is what a replica has learned by comparing the database's clock with its own.
type clock struct {
	mu sync.Mutex
	// offset is a lower bound on how far the database's clock is ahead. It is negative if that clock is behind.
	offset time.Duration
	// step is the size of the latest step back, and stepped is when it was noticed.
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
	// Deadlines that are stored in resources are not adjusted, so they last until the clock has caught up.
	if ago := time.Since(c.stepped); c.step > 0 && ago < min(max(c.step, time.Minute), stepMemory) {
		all = append(all, problem.Problem{Cause: problem.ClockStep, Message: fmt.Sprintf(
			"the store's clock stepped back by %s, %s ago; a resource that was being written then may wait that much longer",
			human.Age(c.step.Round(time.Second)), human.Age(ago))})
	}
	return all
}

// clockWatch monitors the database's clock. After a step back, it keeps work from waiting for the clock to catch up.
type clockWatch struct {
	*Monitor
	// shown is a time that the database's clock had reached at the moment received, which is on this machine's
	// monotonic clock.
	shown, received time.Time
}

func (w *clockWatch) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if w.shown.IsZero() {
		// The clock may have stepped back while no replica was running, so start from the time of the latest change.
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
	w.failures.noteAnswer()
	// Both values are the smallest that the readings prove, so a slow answer does not raise an alarm.
	offset := max(now.Sub(received), 0) + min(now.Sub(sent), 0)
	step := w.shown.Add(sent.Sub(w.received)).Sub(now)

	w.clock.mu.Lock()
	w.clock.offset = offset
	if step > toleratedStep {
		w.clock.step = step
		w.clock.stepped = received
	}
	w.clock.mu.Unlock()
	if step > toleratedStep {
		if err := w.bringForward(ctx, step); err != nil {
			return err
		}
		w.log.WarnContext(ctx, "the store's clock has stepped back", "step", step)
	}
	w.shown = now
	w.received = received
	return nil
}

// bringForward reschedules everything that was scheduled before the clock stepped back. It is safe for every replica
// to do this: a pass that runs early checks its own deadlines, and no lease is cut to less than a minute.
func (m *Monitor) bringForward(ctx context.Context, step time.Duration) error {
	var b pgx.Batch
	// This takes the store's lock, and the new serial makes the writers drop their caches.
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
	b.Queue(`UPDATE budgets SET spent_until = spent_until - $1::interval,
		queued_until = queued_until - $1::interval`, step)
	return pg.Unavailable(m.pool.SendBatch(ctx, &b).Close())
}
