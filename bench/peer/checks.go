package main

import (
	"context"
	"time"
)

const (
	// checksWarmUp is how many observations pass before the count starts.
	checksWarmUp = 500
	checksWindow = 10 * time.Second
)

// checks returns the observations a second of a controller that polls the settled
// Widgets as fast as it can. No other controller may be running.
func (b *bench) checks(ctx context.Context) (float64, error) {
	poller, err := b.startReplica(ctx, "poller", "-poll", "1ms")
	if err != nil {
		return 0, err
	}
	defer poller.kill()
	if err := poller.awaitObservations(ctx, checksWarmUp); err != nil {
		return 0, err
	}
	before, err := poller.observations(ctx)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := sleep(ctx, checksWindow); err != nil {
		return 0, err
	}
	after, err := poller.observations(ctx)
	return float64(after-before) / time.Since(began).Seconds(), err
}
