package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/setpoint/setpoint/internal/lifecycle"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// The fleet is loaded in parts, each into a namespace of its own.
const (
	parts    = 10
	teams    = 1000
	pageSize = 500
)

// million loads a fleet with no sweeps, and then lists it, restarts under it and sweeps it.
func million(ctx context.Context, s settings) error {
	return withRig(ctx, s, tuning{env: []string{"SETPOINT_POLL=8760h"}}, func(r *rig) error {
		rates, err := r.loadFleet(ctx)
		if err != nil {
			return err
		}
		kept := rates[parts-1] / rates[0]
		table := [][]string{{"The last tenth's speed, of the first's", number(kept), atLeast(kept, 0.7)}}
		pages, err := r.timePages(ctx)
		if err != nil {
			return err
		}
		statePeak := r.servers()[1].peak()

		r.State.Kill()
		began := time.Now()
		if _, err := r.Restart(ctx, r.State, "SETPOINT_POLL="); err != nil {
			return err
		}
		if _, err := r.throughput(ctx, s.singly("later", 1)); err != nil {
			return err
		}
		restart := time.Since(began).Seconds()

		total := s.fleet/parts*parts + 1
		lag, sweep, sweepPeak, err := r.followSweeps(ctx, total)
		if err != nil {
			return err
		}
		statePeak, workerPeak := max(statePeak, sweepPeak, r.servers()[1].peak()), r.servers()[2].peak()
		table = append(slices.Concat(table, pages),
			[]string{"From kill -9 of state to a new Widget Ready, s", number(restart), atMost(restart, 5)},
			[]string{"The most that a sweep is behind at the default poll, s", number(lag), atMost(lag, 60)},
			[]string{"A full sweep without pauses, s", number(sweep), atMost(sweep, 60)},
			[]string{"State's peak resident memory, MiB", number(statePeak), atMost(statePeak, 300)},
			[]string{"A worker's, MiB", number(workerPeak), atMost(workerPeak, 300)})
		if err := printTable(table...); err != nil {
			return err
		}
		return r.verify(writes{creates: total})
	})
}

func (r *rig) loadFleet(ctx context.Context) (rates []float64, err error) {
	for part := range parts {
		l := r.inBulk(fmt.Sprint("part", part), r.fleet/parts)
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

// timePages times each filter until it has given a full page, or all that it matches.
func (r *rig) timePages(ctx context.Context) (table [][]string, err error) {
	const tries = 5
	each := r.fleet / parts
	perTeam := parts * ((each + teams - 1) / teams)
	for _, filter := range []struct {
		name     string
		selector *apiv1.Selector
		matches  int
	}{
		{"a namespace", &apiv1.Selector{Namespace: "part7"}, each},
		{"a label that all have", &apiv1.Selector{Labels: "env=prod"}, parts * each},
		{"a label of one in 1,000", &apiv1.Selector{Labels: "team=t0"}, perTeam},
		{"both labels", &apiv1.Selector{Labels: "env=prod,team=t0"}, perTeam},
		{"a set of values", &apiv1.Selector{Labels: "team in (t0,none)"}, perTeam},
		{"a label that ten have", &apiv1.Selector{Labels: "last=yes"}, parts},
		{"having that label", &apiv1.Selector{Labels: "last"}, parts},
		{"a name, in any namespace", &apiv1.Selector{Fields: "metadata.name=part9-0"}, 1},
		{"a negation that most match", &apiv1.Selector{Labels: "team!=t0"}, parts*each - perTeam},
		{"a negation that none match", &apiv1.Selector{Labels: "env!=prod"}, 0},
	} {
		filter.selector.Kind = "widget"
		var times runs
		for range tries {
			began, found := time.Now(), 0
			for request := (&apiv1.ListRequest{Selector: filter.selector, PageSize: pageSize}); ; {
				page, err := r.Client.List(ctx, request)
				if err != nil {
					return nil, err
				}
				if found, request.PageToken = found+len(page.GetResources()), page.GetNextPageToken(); found >= pageSize || request.GetPageToken() == "" {
					break
				}
			}
			if times = append(times, time.Since(began).Seconds()*1000); min(found, pageSize) != min(filter.matches, pageSize) {
				return nil, fmt.Errorf("the list by %s has %d Widgets, of %d that match", filter.name, found, filter.matches)
			}
		}
		table = append(table, []string{"A page by " + filter.name + ", ms", times.String(), atMost(slices.Max(times), 100)})
	}
	return table, nil
}

// followSweeps watches a round of sweeps at the default poll, and then one without pauses.
// That restarts the state service, so it returns its peak memory until then.
func (r *rig) followSweeps(ctx context.Context, total int) (lag, seconds, statePeak float64, err error) {
	const round = 75 * time.Second
	before, err := metric(ctx, r.provider, "observations_total")
	if err != nil {
		return 0, 0, 0, err
	}
	for end := time.Now().Add(round); time.Now().Before(end); lifecycle.Sleep(ctx, time.Second) {
		status, err := r.Client.GetStatus(ctx, &apiv1.GetStatusRequest{})
		if err != nil {
			return 0, 0, 0, err
		}
		lag = max(lag, status.GetSweepLag().AsDuration().Seconds())
	}
	checked, err := metric(ctx, r.provider, "observations_total")
	if err != nil {
		return 0, 0, 0, err
	}
	fmt.Printf("in %s at the default poll, the provider has made %.2f observations a Widget\n", round, (checked-before)/float64(total))
	if checked-before < float64(total) {
		lag = math.Inf(1) // The lag is the service's own word, and the provider's count decides.
	}
	statePeak = r.servers()[1].peak()
	if err := r.pollFlatOut(ctx); err != nil {
		return 0, 0, 0, err
	}
	cpu := r.meterCPU()
	took, err := r.awaitChecks(ctx, total)
	fmt.Printf("without pauses: %s\n", cpu(total))
	return lag, took.Seconds(), statePeak, err
}
