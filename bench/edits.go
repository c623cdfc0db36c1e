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

// edits times the edits of one Widget while the installation is busy.
func edits(ctx context.Context, s settings) error {
	const target, sweeps = 250, 5
	many := 10 * s.widgets
	return withRig(ctx, s, tuning{}, func(r *rig) error {
		probe := s.singly("probe", 1)
		if _, err := r.throughput(ctx, probe); err != nil {
			return err
		}
		table := [][]string{{"ONE EDIT DURING", "EDITS", "P50, MS", "P99, MS", "SLOWEST, MS", "TARGET", "BESIDE, A SECOND"}}
		during := func(what string, busy func(context.Context) (float64, error)) error {
			group, ctx := errgroup.WithContext(ctx)
			done := make(chan struct{})
			var rate float64
			var latencies []time.Duration
			group.Go(func() (err error) {
				defer close(done)
				rate, err = busy(ctx)
				return err
			})
			group.Go(func() (err error) {
				latencies, err = r.latencies(ctx, probe, editPause, func(i int) *apiv1.Resource {
					if i > 0 && isClosed(done) {
						return nil
					}
					probe.edition++
					return probe.widget(0)
				})
				return err
			})
			if err := group.Wait(); err != nil {
				return err
			}
			slowest := fmt.Sprintf("%d, edit %d", slices.Max(latencies).Milliseconds(), 1+slices.Index(latencies, slices.Max(latencies)))
			p99 := percentile(latencies, 99)
			table = append(table, []string{what, fmt.Sprint(len(latencies)), number(percentile(latencies, 50)), number(p99), slowest, atMost(p99, target), number(rate)})
			return nil
		}
		if err := during("a load in bulk", func(ctx context.Context) (float64, error) { return r.throughput(ctx, s.inBulk("bulk", many)) }); err != nil {
			return err
		}
		if err := during("a load of single applies", func(ctx context.Context) (float64, error) { return r.throughput(ctx, s.singly("single", many)) }); err != nil {
			return err
		}
		if err := r.pollFlatOut(ctx); err != nil {
			return err
		}
		err := during("sweeps without a pause", func(ctx context.Context) (float64, error) {
			took, err := r.awaitChecks(ctx, sweeps*2*many)
			return float64(sweeps*2*many) / took.Seconds(), err
		})
		if err == nil {
			err = r.verify(writes{creates: 2*many + 1, updates: probe.edition})
		}
		if err != nil {
			return err
		}
		return printTable(table...)
	})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
