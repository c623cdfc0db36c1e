// Package sweep looks for drift: through a slice of a kind, or where a provider's
// hints point. It only reads: a resource gets a pass only if it looks different
// from what its last pass saw.
package sweep

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/services/worker/internal/budget"
	"github.com/setpoint/setpoint/services/worker/internal/meter"
	"github.com/setpoint/setpoint/services/worker/internal/providers"
)

const (
	// laggard is how long a sweep waits for a target. The check of a slower one goes on
	// by itself, so one that hangs holds up no other and keeps no slot.
	laggard     = time.Second
	callTimeout = 30 * time.Second
	// tenure is how long one claim may start new rounds of its slice.
	tenure = 2 * time.Second
	// callChecks is the most that one call observes, since they share its deadline.
	callChecks = 500
)

// Sweeper runs sweeps and follows hints.
type Sweeper struct {
	State     workerv1.WorkServiceClient
	Providers *providers.Pool
	Budget    *budget.Budget
	Log       *slog.Logger
	Meter     *meter.Meter
	Window    *Window

	checks sync.WaitGroup
	// running has the share of each check that is under way, and when it began.
	running sync.Map
}

// share is one target's part of a page.
type share struct {
	slice, page string
	scope       providers.Scope
}

// Run checks the slice with an id, for as long as live says that it may. Checks
// that it leaves behind end with ctx.
//
// A slice whose next turn has come by then is checked again. Giving it back would
// skip that turn, and claiming it anew costs as much as a hundred checks.
func (s *Sweeper) Run(ctx context.Context, id string, turns *workerv1.Sweep, live func() bool) error {
	began, interval, next := time.Now(), turns.GetInterval().AsDuration(), turns.GetNextTurn().AsDuration()
	for {
		err := s.round(ctx, id, live)
		held := time.Since(began)
		if err != nil || interval <= 0 || held < next || held > tenure {
			return err
		}
		// Turns that have passed meanwhile are not made up for.
		next += (held - next).Truncate(interval) + interval
	}
}

func (s *Sweeper) round(ctx context.Context, id string, live func() bool) error {
	for token := ""; live() && ctx.Err() == nil; {
		reading, cancel := context.WithTimeout(ctx, callTimeout)
		page, err := s.State.ReadSlice(reading, &workerv1.ReadSliceRequest{Id: id, PageToken: token})
		if cancel(); err != nil {
			return fmt.Errorf("read %s: %w", id, err)
		}
		s.checkPage(ctx, id, token, page)
		if token = page.GetNextPageToken(); token == "" {
			return ctx.Err()
		}
	}
	return fmt.Errorf("sweep %s: it was interrupted", id)
}

// Oldest returns how long the oldest check has been under way. One that has outlasted its
// sweep shows in no sweep's lag.
func (s *Sweeper) Oldest() (age time.Duration) {
	for _, value := range s.running.Range {
		began, _ := value.(time.Time)
		age = max(age, time.Since(began))
	}
	return age
}

// Wait returns when the last check has ended.
func (s *Sweeper) Wait() { s.checks.Wait() }

func (s *Sweeper) checkPage(ctx context.Context, id, token string, page *workerv1.ReadSliceResponse) {
	groups := byScope(page.GetResources())
	ended, started := make(chan struct{}, len(groups)), 0
	for scope, members := range groups {
		key := share{id, token, scope}
		if _, stuck := s.running.LoadOrStore(key, time.Now()); stuck {
			continue
		}
		started++
		s.checks.Go(func() {
			for part := range slices.Chunk(members, callChecks) {
				leave := s.Window.Enter(ctx, scope, len(part))
				err := s.check(ctx, part)
				if leave(); err != nil {
					s.Log.DebugContext(ctx, "a check for drift did not finish", "slice", id, "error", err)
					break
				}
			}
			s.running.Delete(key)
			ended <- struct{}{}
		})
	}
	var patience <-chan time.Time
	// One target's pages follow each other at its own pace, as do those under a rate limit.
	if len(groups) > 1 || len(groups) == 1 && page.GetNextPageToken() == "" && page.GetResources()[0].GetRoute().GetRateLimit() == nil {
		patience = time.After(laggard)
	}
	for range started {
		select {
		case <-ended:
		case <-patience:
			return
		}
	}
}

func byScope(resources []*workerv1.Managed) map[providers.Scope][]*workerv1.Managed {
	groups := map[providers.Scope][]*workerv1.Managed{}
	var scope providers.Scope
	for i, m := range resources {
		if m.GetRoute() == nil && i > 0 {
			m.Route = resources[i-1].GetRoute()
		} else {
			scope = providers.ScopeOf(m.GetRoute())
		}
		groups[scope] = append(groups[scope], m)
	}
	return groups
}
