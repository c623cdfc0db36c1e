package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// editPause is the pause between the edits of a fast script. A connection that writes much faster counts as bulk
// traffic.
const editPause = 200 * time.Millisecond

// disturbance is a background load, and the latencies of the edits that were made during it.
type disturbance struct {
	name        string
	latencies   []time.Duration
	p99s, rates runs
}

// edits times the edits of one Widget while the installation is busy. One round has too few edits for a meaningful
// p99, so the target applies to the edits of all rounds together.
func edits(ctx context.Context, s settings) error {
	const target, sweeps = 250, 5
	many := 10 * s.widgets
	bulk := &disturbance{name: "a load in bulk"}
	single := &disturbance{name: "a load of single applies"}
	swept := &disturbance{name: "sweeps without a pause"}
	round := func(r *rig) error {
		probe := s.singly("probe", 1)
		if _, err := r.throughput(ctx, probe); err != nil {
			return err
		}
		if err := bulk.measure(ctx, r, &probe,
			func(ctx context.Context) (float64, error) { return r.throughput(ctx, s.inBulk("bulk", many)) }); err != nil {
			return err
		}
		if err := single.measure(ctx, r, &probe,
			func(ctx context.Context) (float64, error) { return r.throughput(ctx, s.singly("single", many)) }); err != nil {
			return err
		}
		if err := r.pollContinuously(ctx); err != nil {
			return err
		}
		err := swept.measure(ctx, r, &probe, func(ctx context.Context) (float64, error) {
			took, err := r.awaitChecks(ctx, sweeps*2*many)
			return float64(sweeps*2*many) / took.Seconds(), err
		})
		if err != nil {
			return err
		}
		return r.verify(writes{creates: 2*many + 1, updates: probe.version})
	}
	for range s.rounds {
		if err := withRig(ctx, s, tuning{}, round); err != nil {
			return err
		}
	}
	table := [][]string{
		{"ONE EDIT DURING", "EDITS", "P50, MS", "P99, MS", "TARGET", "P99 OF A ROUND", "SLOWEST", "BESIDE, A SECOND"},
	}
	for _, d := range []*disturbance{bulk, single, swept} {
		p99 := percentile(d.latencies, 99)
		table = append(table, []string{
			d.name, fmt.Sprint(len(d.latencies)), number(percentile(d.latencies, 50)), number(p99), atMost(p99, target),
			d.p99s.String(), fmt.Sprint(slices.Max(d.latencies).Milliseconds()), d.rates.String(),
		})
	}
	return printTable(table...)
}

// measure edits the probe until busy has returned its rate.
func (d *disturbance) measure(
	ctx context.Context, r *rig, probe *load, busy func(context.Context) (float64, error),
) error {
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	group.Go(func() error {
		defer close(done)
		rate, err := busy(ctx)
		d.rates = append(d.rates, rate)
		return err
	})
	group.Go(func() error {
		latencies, err := r.latencies(ctx, *probe, editPause, func(i int) *apiv1.Resource {
			if i > 0 && isClosed(done) {
				return nil
			}
			probe.version++
			return probe.widget(0)
		})
		if err == nil {
			d.latencies = append(d.latencies, latencies...)
			d.p99s = append(d.p99s, percentile(latencies, 99))
		}
		return err
	})
	return group.Wait()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
