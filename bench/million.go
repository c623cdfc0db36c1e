package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/platform/loop"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The fleet is loaded in parts, each into a namespace of its own.
const (
	parts = 10
	teams = 1000
)

// sliceTime is how far apart the slices of a kind are swept at the default poll.
const sliceTime = time.Minute / 16

// million loads the fleet without sweeps. It then lists the fleet, restarts the state service, and sweeps it.
func million(ctx context.Context, s settings) error {
	return withRig(ctx, s, tuning{env: []string{"SETPOINT_POLL=8760h"}}, func(r *rig) error {
		rates, err := r.loadFleet(ctx)
		if err != nil {
			return err
		}
		kept := rates[parts-1] / rates[0]
		table := [][]string{{"The last tenth's speed, of the first's", number(kept), atLeast(kept, 0.7)}}
		unswept, err := r.timePages(ctx, "without sweeps", 0)
		if err != nil {
			return err
		}
		planted, err := r.plantDrift(ctx)
		if err != nil {
			return err
		}
		statePeak := r.servers()[1].peak()

		r.State.Kill()
		began := time.Now()
		if _, err := r.Restart(ctx, r.State, "SETPOINT_POLL="); err != nil {
			return err
		}
		if err := r.warmUp(ctx); err != nil {
			return err
		}
		restart := time.Since(began).Seconds()

		total := s.fleet / parts * parts
		lag, err := r.followSweeps(ctx, total, planted)
		if err != nil {
			return err
		}
		swept, err := r.timePages(ctx, "at the default poll", sliceTime)
		if err != nil {
			return err
		}
		// The state service is about to be restarted.
		statePeak = max(statePeak, r.servers()[1].peak())
		sweep, err := r.timeFullSweep(ctx, total)
		if err != nil {
			return err
		}
		statePeak = max(statePeak, r.servers()[1].peak())
		workerPeak := r.servers()[2].peak()
		table = append(slices.Concat(table, unswept, swept),
			[]string{"From kill -9 of state to a new Widget Ready, s", number(restart), atMost(restart, 5)},
			[]string{"The most that a sweep is behind at the default poll, s", number(lag), atMost(lag, 60)},
			[]string{"A full sweep without pauses, s", number(sweep), atMost(sweep, 60)},
			[]string{"State's peak resident memory, MiB", number(statePeak), atMost(statePeak, 300)},
			[]string{"A worker's, MiB", number(workerPeak), atMost(workerPeak, 300)})
		if err := printTable(table...); err != nil {
			return err
		}
		return r.verify(writes{creates: total, updates: 2 * planted.count})
	})
}

func (s settings) part(number int) load { return s.inBulk(fmt.Sprint("part", number), s.fleet/parts) }

func (r *rig) loadFleet(ctx context.Context) (rates []float64, err error) {
	for part := range parts {
		l := r.part(part)
		l.labels = func(i int) map[string]string {
			labels := map[string]string{"env": "prod", "team": fmt.Sprint("t", i%teams)}
			if i == l.widgets-1 {
				labels["last"] = "yes"
			}
			return labels
		}
		cpu := r.meterCPU()
		rate, err := r.throughput(ctx, l)
		if err != nil {
			return nil, err
		}
		size, err := r.storeMiB(ctx)
		if err != nil {
			return nil, err
		}
		fmt.Printf("%s: %.0f/s; the store has %.0f MiB; %s\n", l.namespace, rate, size, cpu(l.widgets))
		rates = append(rates, rate)
	}
	return rates, nil
}

// followSweeps watches a round of sweeps at the default poll, which must repair all that was planted.
func (r *rig) followSweeps(ctx context.Context, total int, planted drift) (lag float64, err error) {
	const round = 75 * time.Second
	before, err := metric(ctx, r.provider, "observations_total")
	if err != nil {
		return 0, err
	}
	for end := time.Now().Add(round); time.Now().Before(end); loop.Sleep(ctx, time.Second) {
		status, err := r.Client.GetStatus(ctx, &apiv1.GetStatusRequest{})
		if err != nil {
			return 0, err
		}
		lag = max(lag, status.GetSweepLag().AsDuration().Seconds())
	}
	checked, err := metric(ctx, r.provider, "observations_total")
	if err != nil {
		return 0, err
	}
	repaired, err := r.repairsOf(planted)
	fmt.Printf("in %s at the default poll, the provider has made %.2f observations a Widget, "+
		"and %d of %d that had drifted were repaired\n",
		round, (checked-before)/float64(total), repaired, planted.count)
	if checked-before < float64(total) || repaired < planted.count {
		lag = math.Inf(1) // The service reports the lag itself, so trust the provider's counts instead.
	}
	return lag, err
}

func (r *rig) timeFullSweep(ctx context.Context, total int) (seconds float64, err error) {
	if err := r.pollContinuously(ctx); err != nil {
		return 0, err
	}
	cpu := r.meterCPU()
	took, err := r.awaitChecks(ctx, total)
	fmt.Printf("without pauses: %s\n", cpu(total))
	return took.Seconds(), err
}
