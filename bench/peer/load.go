package main

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// idlePause lets the servers fall idle between samples.
const idlePause = 20 * time.Millisecond

// probe returns when a controller has made a Widget Ready in a new namespace, so that
// no figure includes the controller's start.
func (b *bench) probe(ctx context.Context, namespace string) error {
	seen, err := b.watchNew(ctx, namespace)
	if err != nil {
		return err
	}
	defer seen.stop()
	if err := b.admin.createWidget(ctx, namespace, 0); err != nil {
		return err
	}
	b.created++
	return seen.await(ctx, 1)
}

// throughput returns Widgets a second, from the first create until a watch has seen
// them all Ready. Each client has a connection of its own.
func (b *bench) throughput(ctx context.Context) (float64, error) {
	const namespace = "single"
	group, ctx := errgroup.WithContext(ctx)
	seen, err := b.watchNew(ctx, namespace)
	if err != nil {
		return 0, err
	}
	defer seen.stop()

	var taken atomic.Int64
	began := time.Now()
	for range b.clients {
		group.Go(func() error {
			api := b.connect()
			defer api.http.CloseIdleConnections()
			for {
				serial := int(taken.Add(1)) - 1
				if serial >= b.widgets {
					return nil
				}
				if err := api.createWidget(ctx, namespace, serial); err != nil {
					return err
				}
			}
		})
	}
	group.Go(func() error { return seen.await(ctx, b.widgets) })
	err = group.Wait()
	b.created += b.widgets
	return float64(b.widgets) / time.Since(began).Seconds(), err
}

// idleLatencies returns, sorted, how long single Widgets take from create to Ready.
func (b *bench) idleLatencies(ctx context.Context) ([]time.Duration, error) {
	const namespace = "idle"
	seen, err := b.watchNew(ctx, namespace)
	if err != nil {
		return nil, err
	}
	defer seen.stop()
	if err := b.settle(ctx); err != nil {
		return nil, err
	}
	latencies := make([]time.Duration, b.samples)
	for i := range latencies {
		if err := sleep(ctx, idlePause); err != nil {
			return nil, err
		}
		began := time.Now()
		if err := b.admin.createWidget(ctx, namespace, i); err != nil {
			return nil, err
		}
		if err := seen.await(ctx, i+1); err != nil {
			return nil, err
		}
		latencies[i] = time.Since(began)
	}
	b.created += b.samples
	slices.Sort(latencies)
	return latencies, nil
}

// percentile returns milliseconds, by the nearest rank.
func percentile(sorted []time.Duration, p int) float64 {
	return sorted[(len(sorted)*p+99)/100-1].Seconds() * 1000
}
