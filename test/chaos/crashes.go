package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/setpoint/setpoint/test/chaos/internal/cluster"
	"github.com/setpoint/setpoint/test/chaos/internal/judge"
)

// failpoints are the places that the sweep must reach.
func failpoints() []string {
	return []string{
		"state/before-commit", "state/after-commit", "provider/before-write", "provider/after-write",
		"worker/after-claim", "worker/before-report", "worker/before-create", "worker/after-create",
		"worker/before-update", "worker/after-update", "worker/before-delete", "worker/after-delete",
	}
}

// crashes kills each service after its first side effect of a create, an update and a delete. It then does so after
// the second, and so on, until the operation completes without a crash.
func (h *harness) crashes(ctx context.Context) error {
	// With one replica of each service and no polls, every side effect belongs to this resource, and their order is
	// fixed.
	shape := fullShape()
	shape.States = 1
	shape.Workers = 1
	shape.Providers = 1
	shape.Poll = 24 * time.Hour
	shape.Lease = time.Second
	var group errgroup.Group
	for _, kind := range kinds() {
		group.Go(func() error {
			places := map[string]int{}
			t, err := h.withCluster(ctx, "crashes-"+kind, shape, func(ctx context.Context, r *run) error {
				for _, s := range r.Services() {
					for _, verb := range []judge.Verb{judge.Apply, judge.Patch, judge.Delete} {
						if err := r.crashThrough(ctx, s, kind, verb, places); err != nil {
							return err
						}
					}
				}
				for _, place := range failpoints() {
					if places[place] == 0 {
						return fmt.Errorf("nothing crashed at %s", place)
					}
				}
				return r.checkPromises(ctx)
			})
			var counts []string
			for _, place := range slices.Sorted(maps.Keys(places)) {
				counts = append(counts, fmt.Sprintf("%s %d", place, places[place]))
			}
			h.report(err, "%s: %s\n     %s", kind, t, strings.Join(counts, ", "))
			return err
		})
	}
	return summarised(group.Wait())
}

func (r *run) crashThrough(
	ctx context.Context, s *cluster.Service, kind string, verb judge.Verb, places map[string]int,
) error {
	// Publishing to the bus runs concurrently with commits. Counting both would make the sweep skip some commits.
	of := ""
	if s == r.States[0] {
		of = "commit"
	}
	for count := 1; ; count++ {
		key := fmt.Sprintf("%s/%s-%s-%d", kind, s.Name, verb, count)
		before := s.Process()
		if verb != judge.Apply {
			if err := r.request(ctx, judge.Apply, key); err != nil {
				return err
			}
		}
		if _, err := s.Ask(ctx, fmt.Sprintf("/failpoint/%d?of=%s", count, of)); err != nil {
			return err
		}
		parked, place := r.stats.unknown, ""
		group, during := errgroup.WithContext(ctx)
		pending, done := context.WithCancel(during)
		group.Go(func() error {
			defer done()
			return r.request(during, verb, key)
		})
		group.Go(func() error {
			select {
			case <-before.Done():
			case <-pending.Done():
			}
			return recoverFromFailpoint(during, s, func(format string, args ...any) {
				place, _ = s.AtFailpoint()
				places[place]++
				r.stats.faults++
				r.timeline.Printf(key+": "+format, args...)
			})
		})
		if err := group.Wait(); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		// Only in these cases is the outcome of a create lost with the process.
		excused := verb == judge.Apply && (s == r.Providers[0] || place == "worker/before-create")
		if r.stats.unknown > parked && !excused {
			return judge.Broken(judge.Converges, "%s parked after a crash at %s", key, place)
		}
		if s.Process() == before && count == 1 {
			return fmt.Errorf("%s passed no failpoint for %s", s.Name, key)
		}
		if s.Process() == before {
			return nil
		}
	}
}

// request makes one request, and waits until the external resources match it.
func (r *run) request(ctx context.Context, verb judge.Verb, key string) (err error) {
	switch verb {
	case judge.Apply:
		_, err = r.inspector.apply(ctx, key, "", nil)
	case judge.Patch:
		_, err = r.inspector.patch(ctx, key)
	default:
		_, err = r.inspector.delete(ctx, key)
	}
	if err == nil {
		_, _, err = r.converge(ctx, 0)
	}
	return err
}
