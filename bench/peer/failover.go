package main

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// tricklePause keeps the backlog small, so that it adds little to the figure.
	tricklePause = 250 * time.Millisecond
	// beforeKill is how many Widgets of the trickle the leader makes Ready. Meanwhile the
	// standby fills its cache and sees the lease renewed.
	beforeKill = 20
)

// failover kills the leader of two replicas while creates trickle in. It returns the time
// from the kill until a Widget that was sent after it is seen Ready. No other controller
// may be running.
func (b *bench) failover(ctx context.Context) (time.Duration, error) {
	const namespace = "failover"
	leader, err := b.startReplica(ctx, "leader", "-elect")
	if err != nil {
		return 0, err
	}
	// Only a leader observes, so the replica that starts after this is the standby.
	if err := leader.awaitObservations(ctx, b.created); err != nil {
		return 0, err
	}
	if _, err := b.startReplica(ctx, "standby", "-elect"); err != nil {
		return 0, err
	}

	// The watch outlives the group, so the group cannot own its context.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	seen, err := b.watchNew(ctx, namespace)
	if err != nil {
		return 0, err
	}
	defer seen.stop()

	var (
		group   errgroup.Group
		sent    atomic.Int64 // Counts a Widget before its request starts.
		done    atomic.Bool
		resumed time.Duration
	)
	group.Go(func() error {
		for !done.Load() && sleep(ctx, tricklePause) == nil {
			if err := b.admin.createWidget(ctx, namespace, int(sent.Add(1))-1); err != nil {
				cancel(err)
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		defer done.Store(true)
		if err := seen.await(ctx, beforeKill); err != nil {
			return err
		}
		killed := time.Now()
		leader.kill()
		for firstAfter := int(sent.Load()); ; {
			serial, err := seen.next(ctx)
			if err != nil || serial >= firstAfter {
				resumed = time.Since(killed)
				return err
			}
		}
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	b.created += int(sent.Load())
	return resumed, seen.await(ctx, int(sent.Load()))
}
