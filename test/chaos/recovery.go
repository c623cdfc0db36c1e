package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/internal/platform/loop"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/sim/simworld"
)

const (
	recoveryRuns  = 5
	defaultLease  = 5 * time.Second
	recoveryLimit = defaultLease + 2*time.Second
	// pauseLimit is the longest allowed gap between two external writes under a steady load.
	pauseLimit = 500 * time.Millisecond
	applyEvery = 10 * time.Millisecond
	// beforeKill is longer than the 5 s that a worker loses if it asks NATS for its stream while the cluster is still
	// forming. The worker has no work until then.
	beforeKill   = 6 * time.Second
	afterKill    = recoveryLimit + time.Second
	steadyCreate = `,"latency":"200ms"`
)

// recovery measures how long the resources of a killed worker wait. It measures speed, so it needs an idle machine.
func (h *harness) recovery(ctx context.Context) error {
	shape := fullShape()
	shape.Lease = defaultLease
	shape.Poll = time.Minute
	shape.WriteTimeout = 30 * time.Second
	shape.Grace = 0
	var failures []error
	for i := range recoveryRuns {
		var result string
		_, err := h.withCluster(ctx, fmt.Sprint("recovery-", i+1), shape, func(ctx context.Context, r *run) (err error) {
			if result, err = r.loseWorker(ctx); err != nil {
				return err
			}
			return r.checkPromises(ctx)
		})
		h.report(err, "%s", result)
		failures = append(failures, err)
	}
	return summarised(errors.Join(failures...))
}

func (r *run) loseWorker(ctx context.Context) (string, error) {
	start, err := r.inspector.List(ctx, &apiv1.ListRequest{PageSize: 1})
	if err != nil {
		return "", err
	}
	var group errgroup.Group
	watching, done := context.WithCancel(ctx)
	defer done()
	ready := map[string]time.Time{}
	group.Go(func() error {
		for response, err := range r.inspector.Watch(watching, &apiv1.WatchRequest{Cursor: start.GetCursor()}) {
			if err != nil && watching.Err() == nil {
				return err
			}
			for _, change := range response.GetChanges() {
				if uid := change.GetResource().GetMetadata().GetUid(); client.IsReady(change.GetResource()) && ready[uid].IsZero() {
					ready[uid] = time.Now()
				}
			}
		}
		return nil
	})
	var killed time.Time
	for i, began := 0, time.Now(); err == nil && time.Since(began) < beforeKill+afterKill; i++ {
		if killed.IsZero() && time.Since(began) > beforeKill {
			r.Workers[0].Process().Kill()
			killed = time.Now()
		}
		_, err = r.inspector.apply(ctx, fmt.Sprint("widget/w", i), steadyCreate, nil)
		loop.Sleep(ctx, time.Until(began.Add(time.Duration(i)*applyEvery)))
	}
	if err == nil {
		_, _, err = r.converge(ctx, time.Second)
	}
	done()
	pause, pauseErr := r.longestPause(killed, killed.Add(recoveryLimit))
	if err = errors.Join(err, pauseErr, group.Wait(), r.Workers[0].Start(ctx)); err != nil {
		return "", err
	}
	var last time.Duration
	held := 0
	for _, op := range r.history.all() {
		if waited := ready[op.Result.UID].Sub(op.End); waited > time.Second {
			held = held + 1
			last = max(last, ready[op.Result.UID].Sub(killed))
		}
	}
	result := fmt.Sprintf(
		"%d of %d resources waited, the last until %.2f s after the kill; the longest pause in writes was %d ms",
		held, len(ready), last.Seconds(), pause.Milliseconds())
	if held == 0 || last > recoveryLimit || pause > pauseLimit {
		return result, fmt.Errorf("some must wait, for at most %s, and writes may pause for at most %s",
			recoveryLimit, pauseLimit)
	}
	return result, nil
}

func (r *run) longestPause(from, to time.Time) (longest time.Duration, err error) {
	file, err := os.Open(r.Journal())
	if err != nil {
		return 0, err
	}
	_, err = simworld.Replay(file, func(e simworld.Entry) {
		if e.Op == simworld.Create && e.Time.After(from) && e.Time.Before(to) {
			longest = max(longest, e.Time.Sub(from))
			from = e.Time
		}
	})
	return max(longest, to.Sub(from)), errors.Join(err, file.Close())
}
