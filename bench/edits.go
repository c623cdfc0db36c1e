package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// editPause is that of a quick script. A connection that writes much faster counts as a load itself.
const editPause = 200 * time.Millisecond

// disturbance is what the installation is busy with, and what that has done to edits.
type disturbance struct {
	name        string
	latencies   []time.Duration
	p99s, rates runs
}

// edits times the edits of one Widget while the installation is busy. A round has too few for a
// p99 that is more than its slowest, so the target is judged on those of all rounds.
func edits(ctx context.Context, s settings) error {
	const target, sweeps = 250, 5
	many := 10 * s.widgets
	bulk, single, swept := &disturbance{name: "a load in bulk"}, &disturbance{name: "a load of single applies"}, &disturbance{name: "sweeps without a pause"}
	round := func(r *rig) error {
		probe := s.singly("probe", 1)
		if _, err := r.throughput(ctx, probe); err != nil {
			return err
		}
		if err := bulk.measure(ctx, r, &probe, func(ctx context.Context) (float64, error) { return r.throughput(ctx, s.inBulk("bulk", many)) }); err != nil {
			return err
		}
		if err := single.measure(ctx, r, &probe, func(ctx context.Context) (float64, error) { return r.throughput(ctx, s.singly("single", many)) }); err != nil {
			return err
		}
		if err := r.pollFlatOut(ctx); err != nil {
			return err
		}
		err := swept.measure(ctx, r, &probe, func(ctx context.Context) (float64, error) {
			took, err := r.awaitChecks(ctx, sweeps*2*many)
			return float64(sweeps*2*many) / took.Seconds(), err
		})
		if err != nil {
			return err
		}
		return r.verify(writes{creates: 2*many + 1, updates: probe.edition})
	}
	for range s.rounds {
		if err := withRig(ctx, s, tuning{}, round); err != nil {
			return err
		}
	}
	table := [][]string{{"ONE EDIT DURING", "EDITS", "P50, MS", "P99, MS", "TARGET", "P99 OF A ROUND", "SLOWEST", "BESIDE, A SECOND"}}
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
func (d *disturbance) measure(ctx context.Context, r *rig, probe *load, busy func(context.Context) (float64, error)) error {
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
			probe.edition++
			return probe.widget(0)
		})
		if err == nil {
			d.latencies, d.p99s = append(d.latencies, latencies...), append(d.p99s, percentile(latencies, 99))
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
